"""Guesses at whole inserts from two halves that overlap too little to be assembled, or not at all.

The oligos' check chooses among the guesses, so there may be thousands for each half.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from semai_jax.dna.bases import A, T
from semai_jax.dna.ragged import Indices, Reads, counted_out

MAX_GAP = 6

_MAX_OVERLAP = 20
_TRIALS = 4**MAX_GAP  # For each half and each overlap, on average.
_CHUNK = 1 << 15


def bridges(lefts: Reads, rights: Reads, length: int, most_gap: int) -> Iterator[Reads]:
    """Joins inserts' starts to inserts' ends, the longest overlaps first.

    Args:
      lefts: what follows the left primer, as far as it is known.
      rights: what precedes the right primer.
      length: that of an insert.
      most_gap: how many bases between two halves may be guessed.
    """
    for overlap in range(_MAX_OVERLAP, -most_gap - 1, -1):
        shared, gap = max(overlap, 0), max(-overlap, 0)
        firsts, seconds = (side.where(side.lengths >= shared) for side in (lefts, rights))
        ours = _words(firsts, firsts.lengths - shared, shared)
        theirs = _words(seconds, np.zeros(len(seconds), np.int64), shared)
        # Halves fit if they share the overlap's bases, and their lengths add up.
        ours = ours << 10 | firsts.lengths
        theirs = theirs << 10 | np.clip(length + overlap - seconds.lengths, 0, 1023)
        order = np.argsort(theirs)
        starts, stops = (np.searchsorted(theirs[order], ours, side) for side in ("left", "right"))
        if (stops - starts).sum() * 4**gap > _TRIALS * len(firsts):
            return
        rests = seconds.spans(np.arange(len(seconds)), shared, seconds.lengths)
        rows, ranks = counted_out(stops - starts)
        yield from _filled(firsts, rows, rests, order[starts[rows] + ranks], gap)


def with_gap_filled(inserts: Reads, joint: int, gap: int) -> Iterator[Reads]:
    """Each insert with every spelling of `gap` more bases after its first `joint`."""
    rows = np.flatnonzero(inserts.lengths >= joint)
    lefts = inserts.spans(rows, 0, joint)
    rights = inserts.spans(rows, joint, inserts.lengths[rows])
    return _filled(lefts, np.arange(len(rows)), rights, np.arange(len(rows)), gap)


def _words(reads: Reads, starts: Indices, size: int) -> Indices:
    bases = reads.bases[(reads.offsets[:-1] + starts)[:, None] + np.arange(size)]
    return (bases & 3) @ 4 ** np.arange(size)


def _filled(
    lefts: Reads, left_rows: Indices, rights: Reads, right_rows: Indices, gap: int
) -> Iterator[Reads]:
    fillers = Reads.from_dense(list(itertools.product(range(A, T + 1), repeat=gap)))
    count = len(left_rows) * len(fillers)
    for start in range(0, count, _CHUNK):
        pairs, filler = np.divmod(np.arange(start, min(start + _CHUNK, count)), len(fillers))
        yield Reads.joined(
            lefts.take(left_rows[pairs]), fillers.take(filler), rights.take(right_rows[pairs])
        )
