"""Growing a shared word into an alignment, until the read and the oligo part ways.

This is the greedy method of Zhang, Schwartz, Wagner and Miller (2000). Each round allows one more
edit, and follows every diagonal as far as it then matches, so a clean read costs one comparison a
base. A score is the bases aligned, less three for each edit: it rises up to a third of edits.
"""

from typing import NamedTuple

import numpy as np

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import inlined, subroutine
from semai_jax.dna.ragged import Indices

DIAGONALS = 512
CHANCE_BASE = 3.45  # Each point of score is this many times rarer between random sequences.

_EDIT = 3
_DEAD = -(1 << 30)


class Alignment(NamedTuple):
    """In a read of the other strand, places are counted from its far end."""

    start: int  # In the oligo.
    stop: int
    read_start: int
    read_stop: int
    edits: int


@inlined
def score(found: Alignment) -> float:
    bases = found.stop - found.start + found.read_stop - found.read_start
    return bases / 2 - _EDIT * found.edits


@subroutine
def extended(
    found: Alignment,
    oligo: Bases,
    bounds: tuple[int, int],
    read: Bases,
    flipped: bool,
    patience: int,
    front: Indices,
) -> Alignment:
    """Extends both ways, within `bounds` of the oligo, until the score falls by `patience`."""
    start, stop, read_start, read_stop, edits = found
    for step in (1, -1):
        if step > 0:
            origins, rooms = (stop, read_stop), (bounds[1] - stop, len(read) - read_stop)
        else:
            origins, rooms = (start - 1, read_start - 1), (start - bounds[0], read_start)
        ours, theirs, more = _reach(oligo, read, flipped, origins, step, rooms, patience, front)
        edits += more
        if step > 0:
            stop, read_stop = stop + ours, read_stop + theirs
        else:
            start, read_start = start - ours, read_start - theirs
    return Alignment(start, stop, read_start, read_stop, edits)


@inlined
def _reach(
    oligo: Bases,
    read: Bases,
    flipped: bool,
    origins: tuple[int, int],
    step: int,
    rooms: tuple[int, int],
    patience: int,
    front: Indices,
) -> tuple[int, int, int]:
    """The bases of the oligo and of the read, and the edits, that score best in one direction."""
    read_origin = len(read) - 1 - origins[1] if flipped else origins[1]
    read_step, complement, sign = (-step, 5, -1) if flipped else (step, 0, 1)
    low = high = middle = DIAGONALS // 2
    front[middle - 1] = front[middle + 1] = _DEAD
    front[middle] = -1
    best, result, edits = 0, (0, 0, 0), 0  # Scores are doubled here, to keep them whole.
    while low <= high and 2 * min(rooms) - (2 * _EDIT - 1) * edits > best:
        below, first, last = _DEAD, DIAGONALS, 0
        for diagonal in range(low, high + 1):
            shift = diagonal - middle
            limit = min(rooms[0], rooms[1] - shift)
            ours = min(max(front[diagonal] + 1, front[diagonal + 1] + 1, below), limit)
            below, front[diagonal] = front[diagonal], _DEAD
            if ours < max(0, -shift):
                continue
            while ours < limit:
                base = oligo[np.uint64(origins[0] + step * ours)]
                other = read[np.uint64(read_origin + read_step * (ours + shift))]
                if base != complement + sign * np.int64(other) and base != N:
                    break
                ours += 1
            points = 2 * ours + shift - 2 * _EDIT * edits
            if points >= best - 2 * patience:
                front[diagonal], first, last = ours, min(first, diagonal), diagonal
            if points > best:
                best, result = points, (ours, ours + shift, edits)
        low, high, edits = max(first - 1, 1), min(last + 1, DIAGONALS - 3), edits + 1
        if low <= high:
            front[low] = front[high] = front[high + 1] = _DEAD
    return result
