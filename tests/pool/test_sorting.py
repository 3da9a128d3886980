import random

import numpy as np
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.primers import DEFAULT, PAIRS
from semai_jax.pool.sorting import sort_reads


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def molecule(rng, pair, rate=0.0):
    bases = pair.left + dna(rng, 160) + pair.right
    errors = (rng.choice([dna(rng, 1), "", base + dna(rng, 1)]) for base in bases)
    text = "".join(e if rng.random() < rate else b for b, e in zip(bases, errors, strict=True))
    return rng.choice([str, flip])(text)


@pytest.mark.parametrize(("rate", "least"), [(0, 1), (0.06, 0.98), (0.12, 0.8)])
def test_reads_go_to_their_own_pair_behind_any_adapter(rate, least):
    rng, truth = random.Random(0), np.arange(960) % 96
    reads = [dna(rng, rng.randint(0, 60)) + molecule(rng, PAIRS[index], rate) for index in truth]
    found = sort_reads(Reads.from_texts(reads))
    assert (found.pairs == truth).mean() >= least
    assert ((found.pairs != truth) & (found.pairs >= 0)).sum() <= 1
    assert (found.pairs == truth)[found.sure].all()


def test_one_exact_primer_is_sure_only_at_the_end_of_a_read():
    rng, pair = random.Random(0), PAIRS[9]
    reads = [pair.left + dna(rng, 99), dna(rng, 99) + flip(pair.left), dna(rng, 30) + pair.left]
    found = sort_reads(Reads.from_texts(reads))
    assert found.pairs.tolist() == [9, 9, 9]
    assert found.sure.tolist() == [True, True, False]
    assert not found.clear.any()


def test_other_reads_prove_no_pair():
    rng = random.Random(0)
    reads = [DEFAULT.left + dna(rng, 240) + DEFAULT.right for _ in range(3000)]
    found = sort_reads(Reads.from_texts([*reads, "", "ACG", "N" * 300, "A" * 300]))
    assert len(found.reads) == 3004
    assert not found.sure.any()
    assert (found.pairs >= 0).mean() < 0.003


def test_oligos_of_different_pairs_are_cut_apart():
    rng = random.Random(0)
    molecules = [molecule(rng, pair) for pair in PAIRS]
    found = sort_reads(Reads.from_texts("".join(molecules[at : at + 4]) for at in range(0, 96, 4)))
    assert found.reads.texts() == molecules
    assert found.pairs.tolist() == list(range(96))
