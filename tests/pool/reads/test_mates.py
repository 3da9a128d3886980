import gzip
import random

import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads import RunTally, pairing, read_batches, streams
from semai_jax.pool.reads.mates import merge_mates

ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
LEFT, RIGHT = "ACCGACCTTGCTAATGTGAG", "GTTGGTGTCAATCCACAAGC"

NAMINGS = {
    "casava": "M1:7:FC:1:1101:{i}:2 {mate}:N:0:ACGT",
    "slash": "r{i}/{mate}",
    "old illumina": "HWI:6:73:{i}:1973#0/{mate}",
    "mgi with umi": "V1L1C001R001{i:07}/{mate}:ACGT_TTGA",
    "sra": "SRR0000001.{i} {i} length=150",
    "sra read ids": "SRR0000001.{i}.{mate} {i} length=150",
    "sra with umi": "SRR0000001.{i}.{mate}_ACGTTGCA {i}",
    "ena": "ERR0000001.{i} M1:7:{i}/{mate}",
    "suffix": "read{i}_R{mate}",
    "bare": "read{i}",
    "counted": "read_{i}",
}


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def oligos(count, length=280, seed=0):
    rng = random.Random(seed)
    return [rng.choice([str, flip])(LEFT + dna(rng, length - 40) + RIGHT) for _ in range(count)]


def mates(fragments, length=150, filler=lambda: "G" * 150):
    return [
        [(strand(s) + adapter + filler())[:length] for s in fragments]
        for strand, adapter in zip((str, flip), ADAPTERS, strict=True)
    ]


def records(reads, mate, naming="casava", score="I"):
    return [
        f"@{NAMINGS[naming].format(i=i, mate=mate)}\n{read}\n+\n{score * len(read)}\n"
        for i, read in enumerate(reads, 1)
    ]


def both(fragments, naming="casava", length=150):
    return [records(reads, i, naming) for i, reads in enumerate(mates(fragments, length), 1)]


def interleaved(*sides):
    return [record for group in zip(*sides, strict=True) for record in group]


@pytest.fixture
def load(tmp_path):
    def load(*files, names="abcdefgh", tally=None):
        paths = [tmp_path / name for name in names[: len(files)]]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file if isinstance(file, bytes) else "".join(file).encode())
        return Reads.concatenate(read_batches(paths, tally)).texts()

    return load


def merged(first, second):
    return merge_mates(Reads.from_texts(first), Reads.from_texts(second)).reads.texts()


@pytest.mark.parametrize("length", [100, 150, 200, 280, 297, 300])
def test_mates_merge_into_their_fragment(length, load):
    rng = random.Random(length)
    fragments = [dna(rng, length - (i % 20 == 7 and length < 290)) for i in range(100)]
    first, second = both(fragments)
    assert load(first, second) == fragments
    assert load(second, first) == fragments
    assert load(interleaved(first, second)) == fragments


@pytest.mark.parametrize("dark", [True, False])
def test_broken_strands_of_every_length_lose_their_adapters(dark):
    rng = random.Random(0)
    fragments = [dna(rng, length) for length in range(15, 289) for _ in range(3)]
    rng.shuffle(fragments)
    first, second = mates(fragments, filler=lambda: "G" * 150 if dark else dna(rng, 150))
    assert merged(first, second) == fragments
    # A miscall leaves too little of a short overlap, but the adapters vouch for it.
    short = [s for s in fragments if len(s) < 20]
    first, second = mates(short, filler=lambda: dna(rng, 150))
    assert merged(first, [s[:5] + flip(s[5]) + s[6:] for s in second]) == short


def test_short_overlaps_are_settled_beside_another_pool_and_primer_dimers():
    fragments = oligos(100, 297) + oligos(150, 200) + oligos(50, 45)
    random.Random(0).shuffle(fragments)
    assert merged(*mates(fragments)) == fragments


def test_a_dark_tail_or_an_indel_in_one_mate_garbles_nothing():
    fragments = oligos(60, 200)
    first, second = mates(fragments)
    second[3] = second[3][:80] + "G" * 40 + "T" + "G" * 29
    second[4] = second[4][:55] + second[4][56:]
    first[5] = first[5][:60] + "AC" + first[5][60:148]
    found = merged(first, second)
    assert found[:4] + found[6:] == fragments[:4] + fragments[6:]
    assert found[4] in (fragments[4], fragments[4][:144] + fragments[4][145:])
    assert found[5] in (fragments[5], fragments[5][:60] + "AC" + fragments[5][60:])


def test_the_better_mate_wins(tmp_path):
    fragments = oligos(30, 240)
    first, second = mates(fragments)
    first = [s[:140] + flip(s[140]) + s[141:] for s in first]
    (tmp_path / "a").write_text("".join(records(first, 1, "bare", "+")))
    (tmp_path / "b").write_text("".join(records(second, 2, "bare")))
    reads = Reads.concatenate(read_batches(tmp_path))
    assert reads.texts() == fragments
    assert reads.qualities[[0, 139, 140, 239]].tolist() == [10, 50, 30, 40]


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("length", [280, 300])
def test_mates_pair_by_name_however_they_are_named_filtered_and_ordered(naming, length, load):
    rng = random.Random(0)
    fragments = oligos(400, length)
    reads, (first, second) = mates(fragments), both(fragments, naming)
    assert load(first, second) == fragments
    assert load(interleaved(first, second)) == fragments
    assert load(first + second) == fragments

    first, second = first[10:], second[:-20]
    expected = sorted(reads[1][:10] + fragments[10:-20] + reads[0][-20:])
    tally = RunTally()
    assert sorted(load(first, rng.sample(second, len(second)), tally=tally)) == expected
    assert (tally.pairs, tally.lone_mates) == (370, 30)
    assert sorted(load(first + second)) == expected


def test_spike_ins_and_dark_clusters_do_not_turn_pairing_off(load):
    rng = random.Random(0)
    ours = oligos(120)
    first, second = mates([dna(rng, 500) for _ in range(200)] + ours)
    first, second = ["G" * 150] * 60 + first, ["G" * 150] * 60 + second
    order = rng.sample(range(len(first)), len(first))
    files = [records([reads[i] for i in order], 0, "bare") for reads in (first, second)]
    assert set(ours) <= set(load(*files))


@pytest.mark.parametrize("zipped", [True, False])
def test_far_mates_wait_on_disk_and_are_seen_beyond_the_lookahead(zipped, load, monkeypatch):
    monkeypatch.setattr(pairing, "MAX_WAITING_BYTES", 50_000)
    monkeypatch.setattr(streams, "LOOKAHEAD_BASES", 50_000)
    monkeypatch.setattr("semai_jax.pool.reads.folders.CHUNK_BYTES", 1 << 16)
    fragments = oligos(3000)
    first, second = both(fragments)
    assert sorted(load(first, second[::-1])) == sorted(fragments)
    parts = ["".join(side).encode() for side in (first, second)]
    assert sorted(load(b"".join(map(gzip.compress, parts) if zipped else parts))) == sorted(
        fragments
    )


def test_second_mates_that_come_too_late_are_kept_with_a_warning(load, monkeypatch, caplog):
    monkeypatch.setattr(streams, "LOOKAHEAD_BASES", 50_000)
    monkeypatch.setattr("semai_jax.pool.reads.folders.CHUNK_BYTES", 1 << 16)
    fragments = oligos(2000)
    first, second = both(fragments)
    found = load(gzip.compress("".join(first + second).encode()))
    assert found == [read for side in mates(fragments) for read in side]
    assert "2000 second mates were not paired" in caplog.text


@pytest.mark.parametrize("naming", ["bare", "counted", "slash", "casava"])
@pytest.mark.parametrize("names", ["ab", ["run_1.fq", "run_2.fq"], ["R1.fq", "R2.fq"]])
def test_two_runs_with_the_same_read_names_are_not_mates(naming, names, load):
    pool = oligos(9, 150)
    rng = random.Random(0)
    reads = [rng.choice([str, flip])(rng.choice(pool)) for _ in range(400)]
    assert (
        load(records(reads[:200], 1, naming), records(reads[200:], 1, naming), names=names) == reads
    )


def test_runs_with_no_primers_are_not_mates_for_their_names_alone(load):
    rng = random.Random(2)
    reads = [dna(rng, 150) for _ in range(60)]
    files = records(reads[:30], 1, "bare"), records(reads[30:], 1, "bare")
    assert load(*files, names=["run_1.fq", "run_2.fq"]) == reads
    assert load(files[0] + files[1]) == reads
    reads = [read[: rng.randrange(140, 150)] for read in reads]
    files = records(reads[:30], 1, "bare"), records(reads[30:], 1, "bare")
    assert load(*files, names=["R1.fq", "R2.fq"]) == reads


@pytest.mark.parametrize("length", [280, 300])
def test_two_paired_runs_with_the_same_read_names_stay_apart(length, load):
    ours, theirs = oligos(100, length), oligos(100, length, seed=1)
    (a1, a2), (b1, b2) = both(ours, "slash"), both(theirs, "slash")
    assert load(a1, b1, a2, b2) == ours + theirs
    assert load(a1 + b1, a2 + b2) == ours + theirs


def test_copies_that_are_named_for_their_oligo_are_not_mates(load):
    rng = random.Random(0)
    for copies in (2, 8):
        reads = [rng.choice([str, flip])(oligo) for oligo in oligos(100) for _ in range(copies)]
        assert load([f">oligo{i // copies}\n{read}\n" for i, read in enumerate(reads)]) == reads


def test_an_illumina_folder_with_lanes_indexes_and_umis(tmp_path, load):
    rng = random.Random(0)
    lanes = [oligos(80, 300, seed) for seed in range(3)]
    for lane, fragments in enumerate(lanes, 1):
        first, second = mates(fragments)
        files = {"R1": first, "R2": [dna(rng, 12) for _ in first], "R3": second}
        files["I1"] = ["ACGTTGCA"] * len(first)
        for kind, reads in files.items():
            text = "".join(records(reads, kind[1])).replace("FC:1", f"FC:{lane}")
            (tmp_path / f"S1_L00{lane}_{kind}_001.fastq").write_text(text)
    (tmp_path / "SampleSheet.csv").write_text(f"[Settings]\nAdapter,{ADAPTERS[0]}\n")
    assert Reads.concatenate(read_batches(tmp_path)).texts() == [s for lane in lanes for s in lane]

    first, second = both(lanes[0])
    index = records(["ACGTTGCA"] * len(first), 1)
    assert load(index + first + second) == lanes[0]
    assert load(interleaved(first, index, second)) == lanes[0]
    assert load(index, first) == mates(lanes[0])[0]


@pytest.mark.parametrize(
    ("length", "cycles"),
    [(280, (150, 150)), (100, (150, 150)), (296, (150, 150)), (300, (150, 150)), (240, (170, 131))],
)
def test_unsplit_spots_are_split_and_merged(length, cycles, load):
    fragments = oligos(200, length)
    first, second = (mates(fragments, size)[side] for side, size in enumerate(cycles))
    spots = [one + other for one, other in zip(first, second, strict=True)]
    assert load(records(spots, 0, "sra")) == fragments


def test_whole_reads_are_not_taken_for_spots(load):
    rng = random.Random(0)
    twins = [one + other for one, other in zip(oligos(200, 150), oligos(200, 150, 1), strict=True)]
    hairpins = [LEFT + RIGHT + dna(rng, 60) + flip(LEFT + RIGHT) for _ in range(200)]
    for reads in (oligos(200, 300), twins, hairpins):
        assert load(records(reads, 0, "sra")) == reads


def test_mates_that_miss_each_other_or_run_out_are_kept_and_tallied(load, caplog):
    rng = random.Random(3)
    fragments = [dna(rng, 330) for _ in range(50)]
    first, second = mates(fragments)
    second = [read[:140] for read in second[:40]]
    tally = RunTally()
    found = load(records(first, 1, "slash"), records(second, 2, "slash"), tally=tally)
    assert found == [s[:150] + s[190:] for s in fragments[:40]] + first[40:]
    assert (tally.pairs, tally.pairs_joined, tally.lone_mates) == (40, 40, 10)
    assert tally.mate_lengths == (150, 140)
    assert "do not overlap" in caplog.text
    assert "no mate, which are used alone: 10" in caplog.text
