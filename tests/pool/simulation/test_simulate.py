"""Each profile's reads, measured by an aligner and by plain text search."""

import collections
import dataclasses
import gzip
import hashlib
import random

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import semai_jax
from semai_jax.cli import main
from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads import read_batches
from semai_jax.pool.simulation.library import prepare
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.simulation.sequencer import draw_copies, read_library

_rng = random.Random(0)
OLIGOS = ["".join(_rng.choices("ACGT", k=180)) for _ in range(200)]


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def run(name, oligos=OLIGOS, read_length=None, paired=False, **changes):
    """Each read's oligo, and then the reads or each of the mates."""
    profile, rng = dataclasses.replace(PROFILES[name], **changes), np.random.default_rng(0)
    pool = Reads.from_texts(oligos)
    library = prepare(pool, draw_copies(len(pool), profile, rng), profile, rng)
    batches = read_library(pool, library, profile, rng, read_length=read_length, paired=paired)
    sides = [Reads.concatenate(side).texts() for side in zip(*batches, strict=True)]
    return [oligos[i] for i in library.oligo_of_read], *sides


def percent_errors(truths, reads):
    edits = collections.Counter()
    for truth, read in zip(truths, reads, strict=True):
        edits.update(
            e.tag for e in min((Levenshtein.editops(truth, s) for s in (read, flip(read))), key=len)
        )
    bases = sum(map(len, truths))
    return [100 * edits[tag] / bases for tag in ("replace", "insert", "delete")]


@pytest.fixture
def pool(tmp_path):
    (tmp_path / "pool.txt").write_text("\n".join(OLIGOS))
    return tmp_path / "pool.txt"


@pytest.mark.parametrize(
    ("name", "changes", "rates"),
    [
        ("paper", {"coverage": 40}, (0.17, 0.40, 0.43)),
        ("illumina", {"coverage": 200}, (0.05, 0.005, 0.03)),
        ("electrochemical", {"coverage": 40}, (0.9, 0.1, 0.4)),
        ("decay", {"decay": None, "molecules": 100}, (0.5 + 0.2, 0, 0.07)),
    ],
)
def test_error_rates(name, changes, rates):
    assert percent_errors(*run(name, **changes)) == pytest.approx(rates, rel=0.1, abs=0.002)


@pytest.mark.parametrize(
    ("name", "rates"), [("nanopore", (1.7, 1.9, 2.2)), ("photolithography", (2.5 + 0.2, 1.2, 7.5))]
)
def test_error_rates_where_an_aligner_would_merge_errors(name, rates):
    """At a tenth of the profile's rate, errors are far enough apart to be told singly."""
    rate = PROFILES[name].error_rate
    found = percent_errors(*run(name, error_rate=rate / 10, ragged=0, coverage=100))
    assert 10 * np.array(found) == pytest.approx(rates, rel=0.1)
    _, reads = run(name, ragged=0)
    assert 100 * (np.mean([len(s) for s in reads]) / 180 - 1) == pytest.approx(
        rates[1] - rates[2], abs=0.15
    )


@pytest.mark.parametrize(
    ("name", "coverage", "spread", "dropout", "molecules"),
    [
        ("electrochemical", 15, 0.66, 0.02, np.inf),
        ("photolithography", 50, 0.44, 0, 200),
        ("decay", 30, 0.3, 0, 10),
    ],
)
def test_coverage(name, coverage, spread, dropout, molecules):
    profile, rng = dataclasses.replace(PROFILES[name], decay=None), np.random.default_rng(0)
    pool = Reads.from_texts(["ACGT" * 9] * 10_000)
    library = prepare(pool, draw_copies(len(pool), profile, rng), profile, rng)
    counts = np.bincount(library.oligo_of_read, minlength=len(pool))
    assert (counts == 0).mean() == pytest.approx(dropout, abs=0.005)
    counts = counts[counts > 0]
    assert counts.mean() == pytest.approx(coverage, rel=0.03)
    excess = counts.var() / counts.mean() ** 2 - 1 / coverage - 1 / molecules
    assert np.sqrt(np.log1p(excess)) == pytest.approx(spread, abs=0.03)


def test_photolithography_leaves_ends_ragged():
    truths, reads = run("photolithography", error_rate=0)
    missing = []
    for truth, read in zip(truths, reads, strict=True):
        start = max(truth.find(read), truth.find(flip(read)))
        missing += [start, 180 - start - len(read)]
    shares = np.bincount(missing) / len(missing)
    assert len(shares) == 10 and shares[0] == pytest.approx(0.63, abs=0.015)
    assert shares[1:4].sum() > 0.75 * shares[1:].sum()


def test_decay_breaks_strands_at_purines_adds_tails_and_selects_by_size():
    decay = PROFILES["decay"].decay

    def pieces(**changes):
        """Each read's strand, and the bounds of the piece on it."""
        changed = dataclasses.replace(decay, tail=(0, 0), **changes)
        truths, reads = run("decay", error_rate=0, decay=changed, molecules=100, coverage=200)
        for truth, read in zip(truths, reads, strict=True):
            strand = truth if read in truth else flip(truth)
            yield strand, strand.index(read), strand.index(read) + len(read)

    unselected = list(pieces(selection=(11, 12)))
    cuts = [strand[stop] for strand, _, stop in unselected if stop < 180]
    assert np.isin(cuts, ["A", "G"]).mean() == pytest.approx(0.9, abs=0.01)
    exposed = sum(stop - start - 12 + (stop < 180) for _, start, stop in unselected)
    assert len(cuts) / exposed == pytest.approx(0.023, rel=0.04)

    bins = [12, 20, 40, 60, 80, 99, 181]
    lengths = [[stop - start for _, start, stop in found] for found in (pieces(), unselected)]
    ramp = np.clip((np.array(lengths[1]) - 19) / 80, 0, 1)
    expected = np.histogram(lengths[1], bins, weights=ramp)[0] / ramp.sum()
    assert np.histogram(lengths[0], bins)[0] / len(lengths[0]) == pytest.approx(expected, abs=0.015)
    assert min(lengths[0]) >= 19

    unbroken = dataclasses.replace(decay, breaks=0)
    _, reads = run("decay", ["A" * 180], error_rate=0, coverage=300, decay=unbroken)
    tails = [read[180:] for read in reads]
    assert {len(tail) for tail in tails} == {6, 7, 8} and set("".join(tails)) == {"C", "T"}


def test_reads_of_one_molecule_share_its_errors():
    _, reads = run("photolithography", OLIGOS[:1], molecules=8, coverage=500, miscalled=0, spread=0)
    assert 2 <= len({min(read, flip(read)) for read in reads}) <= 20 < len(reads)


def test_mates_share_errors_of_synthesis_but_not_miscalls():
    truths, first, second = run("electrochemical", read_length=300, paired=True, coverage=40)
    molecules = [
        (truth, one[:end], flip(other[:end]))
        for truth, one, other in zip(truths, first, second, strict=True)
        if (end := one.rfind("AGATCGGAAGAGCACAC")) > 0
    ]
    assert len(molecules) > 0.98 * len(truths)
    truths, first, second = zip(*molecules, strict=True)
    assert percent_errors(first, second) == pytest.approx([2 * 0.05, 0, 0], abs=0.01)
    assert percent_errors(truths, second) == pytest.approx([0.9, 0.1, 0.4], rel=0.1)


def test_paired_files_merge_back_into_the_oligos(pool, tmp_path, capsysbinary):
    options = ["--paired", "--read-length", "250", "--error-rate", "0", "--coverage", "3"]
    assert main(["simulate", str(pool), "--out", str(tmp_path / "run.fastq.gz"), *options]) == 0
    files = [tmp_path / "run_R1.fastq.gz", tmp_path / "run_R2.fastq.gz"]
    first, second = (gzip.decompress(path.read_bytes()).decode().splitlines() for path in files)
    assert (first[0], second[0]) == ("@read1 1:N:0:1", "@read1 2:N:0:1")
    assert {(len(read), read[180:193]) for read in first[1::4] + second[1::4]} == {
        (250, "AGATCGGAAGAGC")
    }
    merged = Reads.concatenate(read_batches(files)).texts()
    assert len(merged) == len(first) // 4 and set(merged) <= {*OLIGOS, *map(flip, OLIGOS)}

    capsysbinary.readouterr()
    assert main(["simulate", str(pool), "--out", "-", *options]) == 0
    assert capsysbinary.readouterr().out.decode().splitlines()[:8] == first[:4] + second[:4]


def test_single_reads_stop_at_their_length(pool, tmp_path):
    semai_jax.simulate(pool, tmp_path / "r.fa", read_length=100, error_rate=0)
    starts = {strand(oligo)[:100] for oligo in OLIGOS for strand in (str, flip)}
    assert set((tmp_path / "r.fa").read_text().split()[1::2]) <= starts


@pytest.mark.parametrize(
    ("profile", "digest"),
    [("paper", "dd2bf5b8b24f"), ("illumina", "42e11676be97"), ("nanopore", "83492f792e1c")],
)
def test_a_seed_gives_the_reads_that_release_0_2_gave(profile, digest, pool, tmp_path):
    semai_jax.simulate(pool, tmp_path / "r.fq", profile=profile, seed=3)
    assert hashlib.sha256((tmp_path / "r.fq").read_bytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--read-length 0", "read length"), ("--paired --profile nanopore", "no paired ends")],
)
def test_impossible_runs_are_refused(options, cause, pool, tmp_path, capsys):
    assert main(["simulate", str(pool), "--out", str(tmp_path / "r.fq"), *options.split()]) == 2
    assert cause in capsys.readouterr().err
