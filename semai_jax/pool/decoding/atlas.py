"""Tells which known oligo a noisy read came from, so that it need not be kept or clustered.

A seed is a stretch of 20 bases. Only a sequence's first seed and those with certain hashes are
used, so a read and its oligo pick the same few, and a read of no known oligo costs few look-ups.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads

_SEED = 20
_SEED_MASK = 4**_SEED - 1
_DRIFT = 20  # How far insertions and deletions may move a seed.
_SPREAD = 0x9E3779B97F  # Odd, so multiplying by it permutes the seeds.
# A table entry is a seed's fingerprint, then its oligo's row plus one, then where it ends.
_PRINT_BITS, _ROW_BITS, _END_BITS = 29, 25, 9
_STRETCH = 1 << _END_BITS  # Bases whose seeds are listed at once.
_BUCKET, _PRINT, _END, _FETCHED = range(4)
_LARGE = 1 << 17  # From this many oligos on, half the seeds are traded for memory.


class Traced(NamedTuple):
    rows: Indices  # Of each read's oligo, or -1.
    exact: NDArray[np.bool_]  # Whether the read is that oligo, with no errors.
    shifts: Indices  # About where in the oligo the read starts.

    @classmethod
    def inexact(cls, rows: Indices) -> Traced:
        return cls(rows, np.zeros(len(rows), bool), np.zeros(len(rows), np.int64))


class Atlas:
    """An index of [count, length] inserts, whose rows are added as they become known."""

    def __init__(self, inserts: Bases, *, dense: bool = False) -> None:
        """It holds every seed if `dense`."""
        count, length = inserts.shape
        spacing = 1 if dense else 2 ** ((length // 32).bit_length() + (count >= _LARGE))
        self._most = length // spacing + 1  # Seeds of one row.
        table = np.zeros(max(4096, 4 * count * self._most // 3), np.int64)
        self._index = (inserts, table, spacing)
        self.room = (len(table) - 1) // self._most  # Rows that can still be added.

    def add(self, rows: Indices) -> None:
        """A row that has changed may be added again. Its old seeds then match nothing."""
        self.room -= len(rows)
        _fill(*self._index, _empty_seeds(), rows, self._most)

    def find(self, reads: Reads, *, anywhere: bool) -> Traced:
        """For whole inserts, or for reads that may start `anywhere` in or before theirs."""
        drift = 2**30 if anywhere else _DRIFT
        traced = Traced.inexact(np.full(len(reads), -1))

        def work(start: int, stop: int) -> None:
            offsets = reads.offsets[start : stop + 1]
            results = (result[start:stop] for result in traced)
            _find(*self._index, _empty_seeds(), drift, reads.bases, offsets, *results)

        over_ranges(work, len(reads), 4096)
        return traced


def _empty_seeds() -> Indices:
    return np.empty((_STRETCH, 4), np.int64)


@inlined
def _list_seeds(
    sequence: Bases, start: int, stop: int, table: Indices, spacing: int, seeds: Indices
) -> int:
    """Lists the seeds in use that end from `start` to `stop`, and returns how many there are.

    Their buckets are fetched in one loop with no branch, so that the waits for memory overlap.
    """
    seed = count = 0
    for at in range(max(start - _SEED, 0), stop):
        seed = (seed << 2 | sequence[np.uint64(at)] & 3) & _SEED_MASK
        spread = (seed * _SPREAD) & _SEED_MASK
        if ((spread >> 8) & (spacing - 1) == 0 or at == _SEED - 1) and at >= start:
            seeds[count, _PRINT], seeds[count, _END] = spread, at
            count += 1
    for n in range(count):
        seeds[n, _BUCKET] = bucket = (seeds[n, _PRINT] >> 2 * _SEED - 31) * len(table) >> 31
        seeds[n, _PRINT] &= 2**_PRINT_BITS - 1
        seeds[n, _FETCHED] = table[bucket]
    return count


@kernel
def _fill(
    inserts: Bases, table: Indices, spacing: int, seeds: Indices, rows: Indices, most: int
) -> None:
    for row in rows:
        count = _list_seeds(inserts[row], _SEED - 1, inserts.shape[1], table, spacing, seeds)
        for n in range(min(count, most)):
            bucket = seeds[n, _BUCKET]
            while table[bucket]:
                bucket = bucket + 1 if bucket + 1 < len(table) else 0
            table[bucket] = (seeds[n, _PRINT] << _ROW_BITS | row + 1) << _END_BITS | seeds[n, _END]


@inlined
def _same(ours: Bases, theirs: Bases) -> bool:
    different = 0
    for at in range(len(ours)):
        different |= ours[at] ^ theirs[at]
    return different == 0


@kernel
def _find(
    inserts: Bases,
    table: Indices,
    spacing: int,
    seeds: Indices,
    drift: int,
    bases: Bases,
    offsets: Indices,
    rows: Indices,
    exact: NDArray[np.bool_],
    shifts: Indices,
) -> None:
    for index in range(len(rows)):
        read = bases[offsets[index] : offsets[index + 1]]
        start, stop = _SEED - 1, _SEED  # The first seed is usually enough.
        while start < len(read) and rows[index] < 0:
            for n in range(_list_seeds(read, start, stop, table, spacing, seeds)):
                bucket, at = seeds[n, _BUCKET], seeds[n, _END]
                while table[bucket]:
                    entry = table[bucket]
                    row, end = (entry >> _END_BITS & 2**_ROW_BITS - 1) - 1, entry & _STRETCH - 1
                    if (
                        entry >> _ROW_BITS + _END_BITS == seeds[n, _PRINT]
                        and abs(end - at) <= drift
                        and _same(read[at + 1 - _SEED : at + 1], inserts[row, end + 1 - _SEED :])
                    ):
                        rows[index], shifts[index] = row, end - at
                        exact[index] = len(read) == inserts.shape[1] and _same(read, inserts[row])
                    bucket = bucket + 1 if bucket + 1 < len(table) else 0
                if rows[index] >= 0:
                    break
            start, stop = stop, min(stop + _STRETCH, len(read))
