"""Tells which known oligo a noisy read came from, so that it need not be kept or clustered.

A seed is a stretch of 20 bases. Only a sequence's first seed and those with certain hashes are
used, so a read and its oligo pick the same few, and a read of no known oligo costs few look-ups.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.kernels import compiled, over_ranges
from semai_jax.dna.ragged import Indices, Reads

_SEED = 20
_SEED_MASK = 4**_SEED - 1
_DRIFT = 20  # How far insertions and deletions may move a seed.
_SPREAD = 0x9E3779B97F  # Odd, so multiplying by it permutes the seeds.
# A table entry is a seed's fingerprint, then its oligo's row plus one, then where it ends.
_PRINT_BITS, _ROW_BITS, _END_BITS = 29, 25, 9
_LARGE = 1 << 17  # From this many oligos on, half the seeds are traded for memory.


class Traced(NamedTuple):
    rows: Indices  # Of each read's oligo, or -1.
    exact: NDArray[np.bool_]  # Whether the read is that oligo, with no errors.
    shifts: Indices  # About where in the oligo the read starts.

    @classmethod
    def inexact(cls, rows: Indices) -> "Traced":
        return cls(rows, np.zeros(len(rows), bool), np.zeros(len(rows), np.int64))


class Atlas:
    def __init__(self, inserts: Bases, rows: Indices, *, dense: bool = False) -> None:
        """Indexes these rows of [count, length] inserts; by every seed if `dense`."""
        length = inserts.shape[1]
        spacing = 1 if dense else 2 ** ((length // 32).bit_length() + (len(rows) >= _LARGE))
        most = length // spacing + 1
        bits = max(12, (4 * len(rows) * most // 3).bit_length())
        self._index = (inserts, np.zeros(2**bits, np.int64), bits, spacing)
        _fill(*self._index, rows, most)

    def find(self, reads: Reads, *, anywhere: bool) -> Traced:
        """For whole inserts, or for reads that may start `anywhere` in or before theirs."""
        drift = 2**30 if anywhere else _DRIFT
        traced = Traced.inexact(np.full(len(reads), -1))

        def work(start: int, stop: int) -> None:
            offsets = reads.offsets[start : stop + 1]
            results = (result[start:stop] for result in traced)
            _find(*self._index, drift, reads.bases, offsets, *results)

        over_ranges(work, len(reads), 8192)
        return traced


@compiled
def _place(seed: int, end: int, bits: int, spacing: int) -> tuple[int, int]:
    """Where a seed belongs in the table, or -1 if it is not used, and its fingerprint."""
    spread = (seed * _SPREAD) & _SEED_MASK
    used = end == _SEED or (end > _SEED and (spread >> 8) & (spacing - 1) == 0)
    return spread >> (2 * _SEED - bits) if used else -1, spread & (2**_PRINT_BITS - 1)


@compiled
def _fill(
    inserts: Bases, table: Indices, bits: int, spacing: int, rows: Indices, most: int
) -> None:
    for row in rows:
        seed = count = 0
        for at in range(inserts.shape[1]):
            seed = (seed << 2 | inserts[row, at] & 3) & _SEED_MASK
            place, fingerprint = _place(seed, at + 1, bits, spacing)
            if place >= 0 and count < most:
                while table[place]:
                    place = (place + 1) & (len(table) - 1)
                table[place] = (fingerprint << _ROW_BITS | row + 1) << _END_BITS | at
                count += 1


@compiled
def _find(
    inserts: Bases,
    table: Indices,
    bits: int,
    spacing: int,
    drift: int,
    bases: Bases,
    offsets: Indices,
    rows: Indices,
    exact: NDArray[np.bool_],
    shifts: Indices,
) -> None:
    for index in range(len(rows)):
        read = bases[offsets[index] : offsets[index + 1]]
        seed, row = 0, -1
        for at in range(len(read)):
            seed = (seed << 2 | read[at] & 3) & _SEED_MASK
            place, fingerprint = _place(seed, at + 1, bits, spacing)
            while place >= 0 and table[place]:
                entry = table[place]
                shift = (entry & (2**_END_BITS - 1)) - at
                if abs(shift) <= drift and entry >> (_ROW_BITS + _END_BITS) == fingerprint:
                    shifts[index] = shift
                    row = ((entry >> _END_BITS) & (2**_ROW_BITS - 1)) - 1
                place = (place + 1) & (len(table) - 1)
            if row >= 0:
                break
        rows[index] = row
        if row >= 0 and len(read) == inserts.shape[1]:
            different = False
            for at in range(len(read)):
                different |= read[at] != inserts[row, at]
            exact[index] = not different
