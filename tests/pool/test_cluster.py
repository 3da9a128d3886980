import random

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.edits import edit_distance
from semai_jax.dna.ragged import Reads
from semai_jax.pool.cluster import label_reads


def dna(rng, length, letters="ACGT"):
    return "".join(rng.choices(letters, k=length))


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def noisy(rng, text, rate):
    def damaged(base):
        return rng.choice(["", base + dna(rng, 1), rng.choice("ACGT".replace(base, ""))])

    return "".join(damaged(base) if rng.random() < rate else base for base in text)


def test_edit_distance_agrees_with_rapidfuzz():
    rng = random.Random(0)
    for _ in range(300):
        first = dna(rng, rng.randrange(300))
        second = noisy(rng, first, rng.random() / 4)[rng.randrange(12) :]
        reads = Reads.from_texts([first, second, flip(second)])
        expected = Levenshtein.distance(first, second)
        assert edit_distance(reads[0], reads[1], False, 999) == expected
        assert edit_distance(reads[0], reads[2], True, expected) == expected
        assert edit_distance(reads[0], reads[1], False, expected - 1) >= expected


def shared_prefix(rng, shared, own):
    prefix = dna(rng, shared)
    return [prefix + dna(rng, own) for _ in range(150)]


DESIGNS = {
    "random": (0.06, 15, lambda rng: shared_prefix(rng, 0, 240)),
    "two reads each": (0.01, 2, lambda rng: shared_prefix(rng, 0, 240)),
    "one read each": (0.01, 1, lambda rng: shared_prefix(rng, 0, 240)),
    "one oligo": (0.03, 500, lambda rng: [dna(rng, 100)]),
    "long prefix": (0.01, 5, lambda rng: shared_prefix(rng, 120, 80)),
    "only an address differs": (0.002, 5, lambda rng: shared_prefix(rng, 170, 30)),
    "two letters": (0.02, 8, lambda rng: [dna(rng, 200, "AC") for _ in range(150)]),
    "siblings": (
        0.06,
        20,
        lambda rng: [half + dna(rng, 60) for half in [dna(rng, 60) for _ in range(50)] * 2],
    ),
}


@pytest.mark.parametrize("either_strand", [False, True])
@pytest.mark.parametrize("name", DESIGNS)
def test_copies_and_only_copies_share_a_label(name, either_strand):
    rng = random.Random(1)
    rate, depth, make = DESIGNS[name]
    designs = make(rng)
    sources = rng.sample(list(range(len(designs))) * depth, len(designs) * depth)
    turns = [str, flip] if either_strand else [str]
    reads = Reads.from_texts(rng.choice(turns)(noisy(rng, designs[s], rate)) for s in sources)
    labels = label_reads(reads, either_strand=either_strand)
    table = np.zeros((len(designs), labels.max() + 1))
    np.add.at(table, (sources, labels), 1)
    assert table.max(axis=0).sum() >= 0.998 * len(reads)
    assert table.max(axis=1).sum() >= 0.99 * len(reads)


def test_labels_count_up_and_short_reads_get_none():
    rng = random.Random(2)
    first, second = dna(rng, 80), dna(rng, 80)
    reads = Reads.from_texts(["", first, "ACGT", second, first, flip(second)])
    assert label_reads(reads).tolist() == [-1, 0, -1, 1, 0, 2]
    assert label_reads(reads, either_strand=True).tolist() == [-1, 0, -1, 1, 0, 1]
    assert label_reads(Reads.from_texts([])).tolist() == []
    assert label_reads(Reads.from_texts([""])).tolist() == [-1]
