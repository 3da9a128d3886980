import gzip
import random
import zlib

import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.pool.reads import read_batches
from semai_jax.pool.reads.formats import file_records

ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC" * 5


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def fastq(reads, suffix="", score="I"):
    return "".join(f"@r{i}{suffix}\n{s}\n+\n{score * len(s)}\n" for i, s in enumerate(reads))


def wrapped(text):
    return "\n".join(text[i : i + 25] for i in range(0, len(text), 25))


FORMATS = {
    "fastq": lambda reads: fastq(reads, score="@"),
    "wrapped fastq": lambda reads: "".join(
        f"@{i}\n{wrapped(s)}\n+{i}\n{wrapped('+' * len(s))}\n" for i, s in enumerate(reads)
    ),
    "fasta": lambda reads: "".join(f">same name\n{wrapped(s)}\n" for s in reads),
    "lines": lambda reads: "".join(f"{s}\n" for s in reads),
    "column": lambda reads: "Sequence\n" + "".join(f"{s}\n" for s in reads),
    "csv": lambda reads: "name,sequence\n" + "".join(f'"cat, a","{s}"\n' for s in reads),
    "semicolons": lambda reads: "Order 7\n;\nseq;nm\n" + "".join(f"{s};25\n;\n" for s in reads),
    "tsv": lambda reads: "".join(f"{i}\t{s}\n" for i, s in enumerate(reads)),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="reads.dat"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def load(*paths):
    return Reads.concatenate(read_batches(paths))


@pytest.mark.parametrize("kind", FORMATS)
def test_every_way_of_saving_gives_the_same_reads(kind, save):
    for seed in range(40):
        rng = random.Random(seed)
        reads = [dna(rng, rng.randrange(12, 90)) + "N" for _ in range(rng.randrange(1, 20))]
        text = FORMATS[kind]([rng.choice([s, s.lower()]) for s in reads])
        text = rng.choice([text, text.rstrip("\n"), f"\n{text}\n\n"])
        text = text.replace("\n", rng.choice(["\n", "\r\n", "\r", "\n\n", " \n"]))
        data = rng.choice([b"", b"\xef\xbb\xbf"]) + text.encode()
        cut = rng.randrange(len(data))
        data = rng.choice([data, gzip.compress(data[:cut]) + gzip.compress(data[cut:])])
        batches = file_records(save(data), rng.choice([8, 61, 4096]))
        assert Reads.concatenate(batch.reads for batch in batches).texts() == reads, seed


def test_qualities_and_empty_reads(save):
    reads = load(save("@a\nACG\n+\n!+I\n@b\n\n+\n\n@c\nT\n+\n5"))
    assert reads.texts() == ["ACG", "", "T"]
    assert reads.qualities.tolist() == [1, 10, 40, 20]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_cut_off_file_gives_every_whole_read_and_a_warning(zipped, save, caplog):
    rng = random.Random(0)
    reads = [dna(rng, 100) for _ in range(300)]
    data = fastq(reads).encode()
    data = gzip.compress(data)[:6000] if zipped else data[:6000]
    readable = zlib.decompressobj(31).decompress(data) if zipped else data
    assert load(save(data)).texts() == reads[: readable.count(b"\n") // 4]
    assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no reads"),
        ("Dear reader,\nthis is a letter.\n", "not FASTQ, FASTA"),
        (">a\nACGT\n>b\nPEPTIDE\n", "line 4: expected a DNA sequence"),
        ("@a\nACGT\n+\nIIII\nACGT\n", "line 5: expected a FASTQ record"),
        ("@a\nACGT\n+\nIII\n@b\nAC\n+\nII\n", "line 5: the qualities"),
        ("a,ACGTACGTACGTAC\nb,ACGTACG7ACGTAC\n", "line 2: no cell"),
        ("a,ACGTACGTACGTAC/3Phos/\nb,ACGTACGTACGTAC\n", "line 1: no cell"),
        (">a\nACGT\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"BAM\x01rest"), "samtools"),
        (gzip.compress(b"ACGT\n" * 9)[:-8] + bytes(8), "damaged gzip"),
    ],
    ids=range(10),
)
def test_bad_files_are_refused_with_the_cause(content, cause, save):
    with pytest.raises(InputError, match=cause):
        load(save(content))


def test_mangled_files_give_reads_or_one_clear_error(save):
    outcomes = set()
    for seed in range(300):
        rng = random.Random(seed)
        data = bytearray(rng.choice(list(FORMATS.values()))([dna(rng, 30)] * 4).encode())
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(9)] = rng.choice([b"\n", b"@", b"+\n", b">", b"\xff", b""])
        try:
            reads = load(save(bytes(data)))
        except InputError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
        else:
            assert set(reads.bases) <= {1, 2, 3, 4, 5}
            outcomes.add("read")
    assert outcomes == {"refused", "read"}


def mates(fragments, length=150):
    return [[(strand(s) + ADAPTER)[:length] for s in fragments] for strand in (str, flip)]


@pytest.mark.parametrize("length", [100, 150, 200, 280, 297, 300])
@pytest.mark.parametrize("interleaved", [False, True])
def test_mates_merge_into_their_fragment(length, interleaved, save):
    rng = random.Random(length)
    fragments = [dna(rng, length - (i % 20 == 7 and length < 290)) for i in range(100)]
    first, second = mates(fragments)
    texts = fastq(first, " 1:N:0:ACGT"), fastq(second, " 2:N:0:ACGT")
    if interleaved:
        records = zip(*(text.split("@")[1:] for text in texts), strict=True)
        paths = [save("".join(f"@{one}@{two}" for one, two in records))]
    else:
        paths = [save(texts[0], "a"), save(texts[1], "b")]
    assert load(*paths).texts() == fragments


def test_the_better_mate_wins_and_unmarked_mates_are_told_by_their_overlap(save):
    rng = random.Random(1)
    fragments = [dna(rng, 240) for _ in range(30)]
    first, second = mates(fragments)
    first = [s[:140] + flip(s[140]) + s[141:] for s in first]
    reads = load(save(fastq(first, score="+"), "a"), save(fastq(second), "b"))
    assert reads.texts() == fragments
    assert reads.qualities[[0, 139, 140, 239]].tolist() == [10, 50, 30, 40]


def test_two_runs_with_the_same_read_names_are_not_mates(save):
    rng = random.Random(2)
    reads = [dna(rng, 150) for _ in range(60)]
    assert load(save(fastq(reads[:30]), "a"), save(fastq(reads[30:]), "b")).texts() == reads


def test_mates_that_miss_each_other_or_run_out_are_kept_with_a_warning(save, caplog):
    rng = random.Random(3)
    fragments = [dna(rng, 330) for _ in range(50)]
    first, second = mates(fragments)
    reads = load(save(fastq(first, "/1"), "a"), save(fastq(second[:40], "/2"), "b"))
    assert reads.texts() == [s[:150] + s[180:] for s in fragments[:40]] + first[40:]
    assert "do not overlap" in caplog.text
    assert "10 reads have no mate" in caplog.text
