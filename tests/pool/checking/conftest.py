"""A laboratory that shares no code with the package, and that counts the errors it makes."""

import collections
import random

import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.checking.measuring import against_design


class Laboratory:
    left, right = "TGCATCAGGTCAACTGAGCA", "CCTAGAGTTGACGCATTAGG"

    def __init__(self):
        self.rng, self.made = random.Random(0), collections.Counter()

    def dna(self, length):
        return "".join(self.rng.choices("ACGT", k=length))

    def pool(self, count, length=100):
        return [self.left + self.dna(length) + self.right for _ in range(count)]

    def flip(self, text):
        return text[::-1].translate(str.maketrans("ACGT", "TGCA"))

    def read(self, oligo, substitution=0.0, insertion=0.0, deletion=0.0):
        letters = []
        for base in oligo:
            while self.rng.random() < insertion:
                letters.append(self.dna(1))
                self.made["insertion"] += 1
            draw = self.rng.random()
            if draw < deletion:
                self.made["deletion"] += 1
            elif draw < deletion + substitution:
                letters.append(self.rng.choice("ACGT".replace(base, "")))
                self.made["substitution"] += 1
            else:
                letters.append(base)
        self.made["bases"] += len(oligo)
        return self.rng.choice([str, self.flip])("".join(letters))

    def true_rates(self):
        kinds = "substitution", "insertion", "deletion"
        return [self.made[kind] / self.made["bases"] for kind in kinds]

    def check(self, reads, oligos):
        batches = [Reads.from_texts(reads[n : n + 700]) for n in range(0, len(reads), 700)]
        return against_design(batches, Reads.from_texts(oligos), list(map(str, range(len(oligos)))))


@pytest.fixture
def lab():
    return Laboratory()
