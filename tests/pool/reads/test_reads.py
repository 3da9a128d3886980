import gzip
import logging
import os
import random
import subprocess
import sys
import tarfile
import threading
import zlib

import pysam
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.pool.reads import RunTally, read_batches
from semai_jax.pool.reads.sources import Source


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
    "pasted": lambda reads: "".join(f"oligo,{s[:3]}\N{NO-BREAK SPACE}{s[3:]}\n" for s in reads),
    "tsv": lambda reads: "".join(f"{i}\t{s}\n" for i, s in enumerate(reads)),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="reads.dat"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def load(*paths, tally=None):
    return Reads.concatenate(read_batches(paths, tally))


def in_chunks(path, size, tally, monkeypatch):
    """Parses a file a few bytes at a time, so that records straddle the chunks."""
    monkeypatch.setattr("semai_jax.pool.reads.sources.START_BYTES", 8)
    monkeypatch.setattr("semai_jax.pool.reads.formats.START_BYTES", 256)
    return [text for batch in Source(path, size).batches(tally) for text in batch.reads.texts()]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_way_of_saving_gives_the_same_reads(kind, save, monkeypatch):
    for seed in range(40):
        rng = random.Random(seed)
        reads = [dna(rng, rng.randrange(12, 90)) + "N" for _ in range(rng.randrange(1, 20))]
        text = FORMATS[kind]([rng.choice([s, s.lower()]) for s in reads])
        text = rng.choice([text, text.rstrip("\n"), f"\n{text}\n\n"])
        text = text.replace("\n", rng.choice(["\n", "\r\n", "\r", "\n\n", " \n"]))
        data = rng.choice([b"", b"\xef\xbb\xbf"]) + text.encode()
        cut = rng.randrange(len(data))
        data = rng.choice([data, gzip.compress(data[:cut]) + gzip.compress(data[cut:])])
        found = in_chunks(save(data), rng.choice([8, 61, 4096]), RunTally(), monkeypatch)
        assert found == reads, seed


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
        (">a\nPEPTIDE\n>b\nPEPTIDE\n", "line 2: expected a DNA sequence"),
        ("@article{a,\ntitle = {Reads}}\n@book{b}\n", "line 2: expected a DNA sequence"),
        ("@a\nACGT\n+\nIII\n@b\nAC\n+\nIII\n", "line 4: the qualities"),
        ("a,ACGTACGTACGTAC7\nb,ACGTACGTACGTAC7\n", "line 1: no cell"),
        (b"\x8bPOD\r\n\x1a\n" + bytes(99), "POD5.*basecall"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "FAST5.*basecall"),
        (random.Random(0).randbytes(99_999), "not FASTQ, FASTA"),
        (b"PK\x03\x04" + bytes(99), "zip archive that is damaged"),
        (gzip.compress(b"BAM\x01rest"), "is damaged"),
        (gzip.compress(b"ACGT\n" * 9)[:-8] + bytes(8), "damaged gzip"),
    ],
    ids=range(12),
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


DAMAGE = {
    "short qualities": lambda name, read: f"{name}\n{read}\n+\n{'@' * 5}\n",
    "short by the next name": lambda name, read: f"{name}\n{read}\n+\n{'@' * (len(read) - 4)}\n",
    "long qualities": lambda name, read: f"{name}\n{read}\n+\n{'@' * 99}\n",
    "no qualities": lambda name, read: f"{name}\n{read}\n+\n",
    "no plus": lambda name, read: f"{name}\n{read}\n{'@' * len(read)}\n",
    "no name": lambda name, read: f"{read}\n+\n{'@' * len(read)}\n",
    "a name alone": lambda name, read: f"{name}\n",
    "zeros": lambda name, read: f"{name}\n{read[:9]}{chr(0) * 21}\n+\n{'@' * len(read)}\n",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("size", [16, 1 << 20])
def test_a_bad_record_costs_only_itself(damage, size, save, monkeypatch, caplog):
    rng = random.Random(0)
    reads, bad = [dna(rng, 30) for _ in range(300)], [0, 120, 250]
    records = [f"@{i:03}\n{read}\n+\n{'@' * 30}\n" for i, read in enumerate(reads)]
    for i in bad:
        records[i] = DAMAGE[damage](f"@{i:03}", reads[i])
    tally = RunTally()
    found = in_chunks(save("".join(records)), size, tally, monkeypatch)
    assert found == [read for i, read in enumerate(reads) if i not in bad]
    assert tally.bad_records == 3
    assert "skipped 3 bad records (the first: line" in caplog.text


@pytest.mark.parametrize("kind", ["fasta", "lines", "csv"])
def test_other_formats_skip_a_bad_record_and_drop_a_vendors_codes(kind, save):
    rng = random.Random(0)
    reads = [dna(rng, 14) for _ in range(6)]
    spelt = [f"/5Phos/{reads[0]}", reads[1].replace("T", "U"), f"5'-{reads[2]}-3'"]
    spelt += [f"{reads[3][:2]}*{reads[3][2:]}[Btn]", reads[4][:7] + "7" + reads[4][7:], reads[5]]
    tally = RunTally()
    assert load(save(FORMATS[kind](spelt)), tally=tally).texts() == reads[:4] + reads[5:]
    assert tally.bad_records == 1


def test_a_sheets_total_is_no_record(save, caplog):
    reads = [dna(random.Random(seed), 40) for seed in range(3)]
    assert load(save(FORMATS["csv"](reads) + "Total,120\n\nPrices exclude tax\n")).texts() == reads
    assert caplog.text == ""


@pytest.mark.parametrize("line", [b"A\n", b"\n", b"#" * 99_999 + b"\n"], ids=range(3))
@pytest.mark.parametrize("opening", [b"", b">a\n", b"@a\n"])
def test_a_gzip_bomb_is_refused(line, opening, save):
    member = gzip.compress(line * ((1 << 24) // len(line)))
    with pytest.raises(InputError, match=r"too short for reads|times its size|over 32 MB"):
        load(save(gzip.compress(opening) + member * 16))


def test_a_tar_archive_is_told_to_be_unpacked(save, tmp_path):
    reads = save(fastq(["ACGT" * 9]))
    for mode in ("w", "w:gz"):
        with tarfile.open(tmp_path / "run", mode) as archive:
            archive.add(reads)
        with pytest.raises(InputError, match="tar xf"):
            load(tmp_path / "run")


def write_alignments(path, records, mode="wb", references=()):
    """Each record is a name, a flag, and the bases as the file holds them."""
    header = {"HD": {"VN": "1.6"}, "SQ": [{"SN": name, "LN": 999} for name in references]}
    with pysam.AlignmentFile(path, mode, header=header) as file:
        for name, flag, bases in records:
            place = "*\t0\t0\t*" if flag & 4 else f"{references[0]}\t1\t60\t{len(bases)}M"
            scores = "+" + "I" * (len(bases) - 1)
            line = f"{name}\t{flag}\t{place}\t*\t0\t0\t{bases}\t{scores}"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    return path


@pytest.mark.parametrize("mode", ["wb", "w", "wc"])
def test_unaligned_bam_sam_and_cram_with_pairs(mode, tmp_path):
    fragments = [dna(random.Random(seed), 100) for seed in range(30)]
    records = [(i, 77, fragment[:70]) for i, fragment in enumerate(fragments)]
    records += [(i, 141, flip(fragment)[:70]) for i, fragment in enumerate(fragments)]
    assert load(write_alignments(tmp_path / "calls", records, mode)).texts() == fragments


def test_aligned_records_give_each_read_once_as_it_was_sequenced(tmp_path):
    one, two = (dna(random.Random(seed), 40) for seed in range(2))
    records = [("a", 0, one), ("a", 256, one), ("b", 2048, two[:20]), ("b", 16, flip(two))]
    reads = load(write_alignments(tmp_path / "calls", records, references=["oligo"]))
    assert reads.texts() == [one, two]
    assert reads.qualities[[0, 39, 40, 79]].tolist() == [10, 40, 40, 10]


def test_a_cut_off_bam_and_a_bad_line_of_sam_keep_the_other_reads(tmp_path, save, caplog):
    reads = [dna(random.Random(seed), 300) for seed in range(1000)]
    records = [(f"r{i}", 4, read) for i, read in enumerate(reads)]
    data = write_alignments(tmp_path / "calls", records).read_bytes()
    found = load(save(data[: len(data) // 2])).texts()
    assert len(found) > 300 and found == reads[: len(found)]
    assert "cut off" in caplog.text
    text = write_alignments(tmp_path / "calls", records, "w").read_text()
    tally = RunTally()
    assert load(save(text.replace(reads[5], "ACGT")), tally=tally).texts() == reads[:5] + reads[6:]
    assert tally.bad_records == 1


def test_standard_input_as_text_or_bam(tmp_path):
    reads = [dna(random.Random(seed), 200) for seed in range(2000)]
    bam = write_alignments(tmp_path / "calls", [(f"r{i}", 4, s) for i, s in enumerate(reads)])
    program = (
        "import sys; from semai_jax.pool.reads import read_batches; "
        "print(*(s for batch in read_batches('-') for s in batch.texts()), 'pysam' in sys.modules)"
    )
    for data, needed in [(gzip.compress(fastq(reads).encode()), False), (bam.read_bytes(), True)]:
        done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True)
        assert done.stdout.decode().split() == [*reads, str(needed)]


def test_two_pipes_that_one_program_writes_in_turn(tmp_path):
    fragments = [dna(random.Random(seed), 100) for seed in range(3000)]
    pipes = {tmp_path / "a": [s[:70] for s in fragments]}
    pipes[tmp_path / "b"] = [flip(s)[:70] for s in fragments]

    def write():
        for pipe in reversed(pipes):
            pipe.write_text(fastq(pipes[pipe]))

    for pipe in pipes:
        os.mkfifo(pipe)
    threading.Thread(target=write, daemon=True).start()
    assert load(*pipes).texts() == fragments


def test_a_nanopore_folder(tmp_path, save, caplog):
    caplog.set_level(logging.INFO)
    rng = random.Random(0)
    chunks = [[dna(rng, rng.randrange(200, 300)) for _ in range(60)] for _ in range(13)]
    for folder in ("bam_pass", "fastq_pass/barcode01", "fastq_fail", "pod5"):
        (tmp_path / folder).mkdir(parents=True)
    for number, reads in enumerate(chunks[1:]):
        text = fastq(reads, f"-{number}f ch=1")
        save(gzip.compress(text.encode()), f"fastq_pass/barcode01/run_{number}.fastq.gz")
    save(fastq(chunks[0], "-f"), "fastq_fail/run_0.fastq")
    save("", "fastq_fail/run_1.fastq")
    save(b"\x8bPOD\r\n\x1a\n", "pod5/run.pod5")
    save("read_id\tlength\n" + "r1\t200\n" * 99, "sequencing_summary.txt")
    save("barcode,sequence\nbarcode01,AAGAAAGTTGTCGGTGTCTTTGTG\n", "sample_sheet.csv")
    save("<html>A run</html>", "report.html")
    save(gzip.compress(b"{" + b"0," * (1 << 25), 1), "report.json.gz")
    everything = [read for reads in chunks for read in reads]
    assert load(tmp_path).texts() == everything
    assert caplog.text.count("passed over") == 1

    # The copy that comes first was cut short, and loses nothing.
    records = [(f"r{i}-f", 4, read) for i, read in enumerate(chunks[0][:55])]
    write_alignments(tmp_path / "bam_pass/run_0.bam", records)
    assert load(tmp_path).texts() == everything


def test_a_folder_with_no_reads_says_what_to_do(tmp_path, save):
    with pytest.raises(InputError, match="no reads in"):
        load(tmp_path)
    save("A run", "a_report.txt")
    save(b"\x8bPOD\r\n\x1a\n", "run.pod5")
    with pytest.raises(InputError, match="basecall"):
        load(tmp_path)
