import random

import numpy as np
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim

LEFT, RIGHT = DEFAULT.left, DEFAULT.right


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (LEFT, RIGHT),
        ("GATTACA" * 12 + LEFT, RIGHT + "TTGACC" * 9),
        (LEFT[:4] + "NN" + LEFT[6:11] + LEFT[12:], RIGHT[:9] + "TT" + RIGHT[9:]),
        (LEFT[:-1] + "C", "A" + RIGHT[1:]),
        (LEFT[10:], RIGHT),
        (LEFT, RIGHT[:10]),
    ],
    ids=["clean", "adapters", "edits", "inner bases", "short left", "short right"],
)
def test_inserts_of_any_length_come_out_on_the_written_strand(left, right):
    rng = random.Random(0)
    inserts = [dna(rng, rng.randrange(60, 311)) for _ in range(200)]
    reads = [(flip if i % 2 else str)(left + s + right) for i, s in enumerate(inserts)]
    trimmed = trim(Reads.from_texts(reads), DEFAULT)
    assert trimmed.source.tolist() == list(range(200))
    assert trimmed.flipped.tolist() == [False, True] * 100
    assert np.mean(np.array(trimmed.inserts.texts()) == inserts) >= 0.98


def test_foreign_reads_and_dimers_are_left_out():
    rng = random.Random(1)
    reads = ["", "A", LEFT, LEFT + RIGHT, "N" * 280, *(dna(rng, 280) for _ in range(3000))]
    kept = trim(Reads.from_texts(reads), DEFAULT).source
    assert len(kept) <= 6
    assert (kept >= 5).all()


def test_real_nanopore_reads(shared):
    flanks = Primers("TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG", "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC")
    reads = Reads.concatenate(read_batches(shared / "reads/nanopore-raw/reads.fastq.gz"))
    assert (np.abs(trim(reads, flanks).inserts.lengths - 140) <= 10).sum() >= 0.9 * len(reads)


def test_no_base_is_cut_where_the_far_primer_is_absent():
    rng = random.Random(2)
    inserts = [dna(rng, 130) for _ in range(2000)]
    trimmed = trim(Reads.from_texts(LEFT + insert for insert in inserts), DEFAULT)
    assert len(set(trimmed.inserts.texts()) & set(inserts)) >= 0.99 * len(inserts)
