import random

import numpy as np
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.edits import find_pattern
from semai_jax.dna.neighbours import WordIndex
from semai_jax.dna.ragged import Reads


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def noisy(rng, text, rate):
    return "".join(
        rng.choice(["", dna(rng, 1), b + dna(rng, 1)]) if rng.random() < rate else b for b in text
    )


def test_copies_are_found_on_either_strand_and_strangers_are_not():
    rng = random.Random(0)
    designs = [dna(rng, 150) for _ in range(200)]
    copies = Reads.from_texts(noisy(rng, design, 0.25) for design in designs * 5)
    flipped = np.arange(len(copies)) % 3 == 0
    found = WordIndex(copies.take(np.arange(1000), flipped)).near(Reads.from_texts(designs), 5.5)
    assert len(set(found.read)) == len(found.read) > 980
    assert (found.read % 200 == found.query).all()
    assert (found.flipped == flipped[found.read]).all()


def test_a_pattern_is_found_wherever_a_plain_search_finds_it():
    rng = random.Random(1)
    pattern = dna(rng, 20)
    texts = [dna(rng, 15) + noisy(rng, pattern, 0.25) + dna(rng, 15) for _ in range(100)]
    reads = Reads.from_texts(texts)

    def distance(text, end):
        return min(Levenshtein.distance(pattern, text[start:end]) for start in range(end + 1))

    rows, ends = find_pattern(reads, pattern, 4)
    least = [min(distance(text, end) for end in range(len(text) + 1)) for text in texts]
    assert set(rows) == {row for row, edits in enumerate(least) if edits <= 4}
    assert 20 < len(rows) < 90
    for row, end in zip(rows, ends - reads.offsets[rows], strict=True):
        assert distance(texts[row], end) <= 4
