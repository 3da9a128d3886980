"""Finding the address that a read starts with, through up to two errors."""

from collections.abc import Sequence

import numpy as np

from semai_jax.dna.bases import A, Bases
from semai_jax.dna.ragged import Indices, Reads

MAX_EDITS = 2
_WORDS_AT_ONCE = 1 << 21


class Directory:
    """Addresses of one length, each packed into a number with its first base in the lowest bits."""

    def __init__(self, addresses: Sequence[Bases]) -> None:
        self._length = addresses[0].shape[1]
        words = np.concatenate([_packed(each) for each in addresses])
        self._order = np.argsort(words)
        self._words = words[self._order]

    def chance(self, edits: int) -> float:
        """At most how often a foreign read is within this many edits of some address."""
        return (8 * self._length) ** edits / max(edits, 1) * len(self._words) / 4**self._length

    def find(self, reads: Reads, edits: int) -> Indices:
        """The number of the one address within `edits` of each read's start, or else -1."""
        found = np.full(len(reads), -1)
        width = self._length + MAX_EDITS
        rows = np.flatnonzero(reads.lengths >= width)
        chunk = max(1, _WORDS_AT_ONCE // max(width, (9 * self._length) ** edits))
        for part in np.split(rows, range(chunk, len(rows), chunk)):
            words = _packed(reads.bases[reads.offsets[part, None] + np.arange(width)])[:, None]
            for _ in range(edits):
                words = _edited(words, self._length)
            found[part] = self._only_match(words & 4**self._length - 1)
        return found

    def _only_match(self, words: Indices) -> Indices:
        places = np.searchsorted(self._words, words).clip(max=len(self._words) - 1)
        hits = self._words[places] == words
        last = np.where(hits, places, -1).max(1)
        first = np.where(hits, places, len(self._words)).min(1)
        return np.where(first == last, self._order[last], -1)


def _packed(bases: Bases) -> Indices:
    words = np.zeros(len(bases), np.int64)
    for column in bases.T[::-1]:
        words = words << 2 | (column - A) & 3
    return words


def _edited(words: Indices, length: int) -> Indices:
    """[reads, words] to [reads, more words]: each with one edit among its first `length` bases."""
    shifts = 2 * np.arange(length)
    before, after = words[..., None] & (1 << shifts) - 1, words[..., None] >> shifts
    variants = [before | after >> 2 << shifts]
    variants += [before | (after ^ change) << shifts for change in (1, 2, 3)]
    variants += [before | (after << 2 | base) << shifts for base in range(4)]
    return np.concatenate(variants, -1).reshape(len(words), words.shape[1] * 8 * length)
