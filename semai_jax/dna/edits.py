"""Edit distances by Myers' bit-parallel method. A word holds one column of the table, as the rows
at which it rises and those at which it falls."""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import COMPLEMENT, Bases, N, from_text
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads

Word = np.uint64

_BAND = 64
_ONE = Word(1)


def pattern_masks(pattern: str) -> NDArray[np.uint64]:
    """For each base, the places at which a pattern of up to 64 bases has it."""
    masks = np.zeros(N + 1, Word)
    np.add.at(masks, from_text(pattern), _ONE << np.arange(len(pattern), dtype=Word))
    return masks


@inlined
def _step(equal: Word, rises: Word, falls: Word) -> tuple[Word, Word, Word]:
    """The next column's rows that equal their diagonal, and are more and fewer than before."""
    diagonal = (((equal & rises) + rises) ^ rises) | equal | falls
    return diagonal, falls | ~(diagonal | rises), diagonal & rises


@inlined
def search_step(equal: Word, rises: Word, falls: Word, size: int) -> tuple[Word, Word, int]:
    """Moves the search for a pattern on by a base, and says how the whole pattern's cost moves."""
    diagonal, more, fewer = _step(equal, rises, falls)
    top = Word(size - 1)
    change = np.int64(more >> top & _ONE) - np.int64(fewer >> top & _ONE)
    return fewer << _ONE | ~(diagonal | more << _ONE), diagonal & more << _ONE, int(change)


@inlined
def nearest_match(bases: Bases, masks: NDArray[np.uint64], size: int) -> tuple[int, int]:
    """The fewest edits that put a pattern among the bases, and where the first such match ends."""
    rises, falls, edits = ~Word(0), Word(0), size
    best, end = size, 0
    for place in range(len(bases)):
        rises, falls, change = search_step(masks[bases[place]], rises, falls, size)
        edits += change
        if edits < best:
            best, end = edits, place + 1
    return best, end


@kernel
def edit_distance(first: Bases, second: Bases, flipped: bool, limit: int) -> int:
    """Between two reads, over 64 diagonals (Hyyrö's banded form of Myers' algorithm).

    It is exact while the alignment stays in the band, and too high otherwise. It stops early with
    some value over `limit`. N matches nothing.
    """
    rows, columns = len(first), len(second)
    edits = abs(rows - columns)
    if edits > min(limit, _BAND - 4):
        return max(rows, columns)
    top = Word(_BAND - 1)
    main = _BAND // 2 - 1 - (rows - columns) // 2  # The bit of the main diagonal.
    goal = Word(main + rows - columns)
    rises = ~Word(0) << Word(main)
    falls = ~rises
    # The band's bases of the first read, as their two bits and whether they are there at all.
    low = high = present = Word(0)
    row_origin = _BAND - 1 - main
    origin, step = (columns - 1, -1) if flipped else (0, 1)
    for column in range(main + 1 - _BAND, columns):
        entering = Word(first[Word(row_origin + column)] if row_origin + column < rows else N)
        low = (low >> _ONE) | (entering << top)
        high = (high >> _ONE) | ((entering >> _ONE) << top)
        present = (present >> _ONE) | (Word(entering != N) << top)
        if column < 0:
            continue
        base = second[Word(origin + step * column)]
        code = np.int64(COMPLEMENT[base] if flipped else base)
        unlike = (low ^ Word(-(code & 1))) | (high ^ Word(-(code >> 1 & 1)))
        equal = ~unlike & present & Word(-np.int64(code != N))
        diagonal, more, fewer = _step(equal, rises, falls)
        rises, falls = fewer | ~((diagonal >> _ONE) | more), (diagonal >> _ONE) & more
        edits += int(np.int64(~(diagonal >> goal) & _ONE))
        if edits > limit:
            break
    return edits


def find_pattern(reads: Reads, pattern: str, limit: int) -> tuple[Indices, Indices]:
    """Every match within `limit` edits: its read, and the place in `reads.bases` where it ends."""
    ends, masks = np.zeros(len(reads.bases) + 1, bool), pattern_masks(pattern)

    def work(start: int, stop: int) -> None:
        _mark_matches(
            reads.bases, reads.offsets[start : stop + 1], masks, len(pattern), limit, ends
        )

    over_ranges(work, len(reads), 8192)
    places = np.flatnonzero(ends)
    return np.searchsorted(reads.offsets, places) - 1, places


@kernel
def _mark_matches(
    bases: Bases,
    offsets: Indices,
    masks: NDArray[np.uint64],
    size: int,
    limit: int,
    ends: NDArray[np.bool_],
) -> None:
    """Of the ends within the limit that lie side by side, marks the first of the best."""
    for read in range(len(offsets) - 1):
        rises, falls, edits = ~Word(0), Word(0), size
        best, marked = limit + 1, 0
        for place in range(offsets[read], offsets[read + 1]):
            rises, falls, change = search_step(masks[bases[place]], rises, falls, size)
            edits += change
            if edits > limit:
                best, marked = limit + 1, 0
            elif edits < best:
                ends[marked], ends[place + 1] = False, True
                best, marked = edits, place + 1
