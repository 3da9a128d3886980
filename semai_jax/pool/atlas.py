"""Tells which known oligo a noisy read came from, so that it need not be kept or clustered."""

import numba
import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.dna.threads import over_ranges

_SEED = 20  # Bases. Among a million scrambled oligos, one read in 2,000 shares a seed by chance.
_STRIDE = 16
_DRIFT = 20  # How far insertions and deletions may move a seed.
_SEED_MASK = 4**_SEED - 1
_SPREAD = 0x9E3779B97F  # Odd, so multiplying by it permutes the seeds.
# A table entry is a seed's fingerprint, then its oligo's row plus one, then its rank in the oligo.
_ROW_BITS, _RANK_BITS, _PRINT_BITS = 25, 5, 33


class Atlas:
    def __init__(self, inserts: Bases, rows: Indices) -> None:
        """Indexes these rows of [count, length] inserts."""
        self._inserts = inserts
        self._bits = max(10, (3 * len(rows) * (inserts.shape[1] // _STRIDE) // 2).bit_length())
        self._table = np.zeros(2**self._bits, np.int64)
        _index(inserts, rows, self._table, self._bits)

    def find(self, reads: Reads) -> tuple[Indices, NDArray[np.bool_]]:
        """Each read's row, or -1, and whether the read has no errors."""
        rows, exact = np.full(len(reads), -1), np.zeros(len(reads), bool)

        def work(start: int, stop: int) -> None:
            offsets = reads.offsets[start : stop + 1]
            found = rows[start:stop], exact[start:stop]
            _find(reads.bases, offsets, self._inserts, self._table, self._bits, *found)

        over_ranges(work, len(reads), 8192)
        return rows, exact


@numba.njit(cache=True)
def _hashed(seed: int, bits: int) -> tuple[int, int]:
    spread = (seed * _SPREAD) & _SEED_MASK
    return spread >> (2 * _SEED - bits), spread & (2**_PRINT_BITS - 1)


@numba.njit(cache=True)
def _index(inserts: Bases, rows: Indices, table: Indices, bits: int) -> None:
    for row in rows:
        for rank in range((inserts.shape[1] - _SEED) // _STRIDE + 1):
            seed = 0
            for at in range(rank * _STRIDE, rank * _STRIDE + _SEED):
                seed = seed << 2 | inserts[row, at] & 3
            place, fingerprint = _hashed(seed, bits)
            while table[place]:
                place = (place + 1) & (len(table) - 1)
            table[place] = (fingerprint << _ROW_BITS | row + 1) << _RANK_BITS | rank


@numba.njit(cache=True, nogil=True)
def _find(
    bases: Bases,
    offsets: Indices,
    inserts: Bases,
    table: Indices,
    bits: int,
    rows: Indices,
    exact: NDArray[np.bool_],
) -> None:
    for index in range(len(rows)):
        read = bases[offsets[index] : offsets[index + 1]]
        seed, row = 0, -1
        for at in range(len(read)):
            seed = (seed << 2 | read[at] & 3) & _SEED_MASK
            place, fingerprint = _hashed(seed, bits)
            while at >= _SEED - 1 and table[place]:
                entry = table[place]
                if entry >> (_ROW_BITS + _RANK_BITS) == fingerprint:
                    end = (entry & (2**_RANK_BITS - 1)) * _STRIDE + _SEED
                    if abs(end - at) <= _DRIFT:
                        row = ((entry >> _RANK_BITS) & (2**_ROW_BITS - 1)) - 1
                place = (place + 1) & (len(table) - 1)
            if row >= 0:
                break
        rows[index] = row
        if row >= 0 and len(read) == inserts.shape[1]:
            different = False
            for at in range(len(read)):
                different |= read[at] != inserts[row, at]
            exact[index] = not different
