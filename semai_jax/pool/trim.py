"""Finding the primers in raw reads, and cutting out what lies between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.edits import pattern_masks, search_step
from semai_jax.dna.kernels import compiled, over_ranges
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.primers import Primers

MIN_INSERT = 12  # Anything shorter is a primer dimer.

# Edits, as shares of the primers' length. A random read's best match is about 0.35 away.
_CLEAR = 0.15  # One primer this good vouches for the read.
_PLAUSIBLE = 0.27  # So do both together.
_CHANCE = 0.35  # From here on, a match counts only at the read's end.


class Trimmed(NamedTuple):
    inserts: Reads  # As on the written strand, with their qualities.
    source: Indices  # Which read of the batch each insert came from.
    flipped: NDArray[np.bool_]  # Whether that read was of the other strand.


def trim(batch: Reads, primers: Primers) -> Trimmed:
    """Cuts out each read's insert, whatever its length, and leaves out foreign reads.

    A read with one clear primer is kept to its far end if the other primer is missing.
    """
    # Each primer is sought from its own end of the read inwards, so the closing ones are reversed.
    opening, closing = primers.other_strand
    patterns = [primers.left, primers.right[::-1], opening, closing[::-1]]
    masks = np.stack([pattern_masks(pattern) for pattern in patterns])
    sizes = np.array([len(pattern) for pattern in patterns])
    starts, stops = np.zeros((2, len(batch)), np.int64)
    flipped = np.zeros(len(batch), bool)

    def locate(first: int, last: int) -> None:
        part, bounds = slice(first, last), batch.offsets[first : last + 1]
        _locate(batch.bases, bounds, masks, sizes, starts[part], stops[part], flipped[part])

    over_ranges(locate, len(batch), 8192)
    kept = np.flatnonzero(stops - starts >= MIN_INSERT)
    return Trimmed(batch.cut(starts[kept], stops[kept], flipped[kept]), kept, flipped[kept])


@compiled
def _find(
    bases: Bases, origin: int, step: int, reach: int, masks: NDArray[np.uint64], size: int
) -> tuple[int, int]:
    """Searches for a primer, over `reach` bases from one end of a read.

    Returns:
      The best match's cost in edits, and how far from that end of the read it stops.
    """
    # Alternating steps down the first column: primer bases lost off the read's end cost half.
    rises, falls = np.uint64(0x5555555555555555), np.uint64(0)
    edits = best = (size + 1) // 2
    best_depth, may_tie = 0, False
    for depth in range(1, reach + 1):
        equal = masks[bases[np.uint64(origin + step * (depth - 1))]]
        rises, falls, change = search_step(equal, rises, falls, size)
        edits += change
        if edits > best:
            continue
        # The deeper into the read, the more places there were for a match by chance.
        cost = edits + (2 * depth > 3 * size) + (depth > 6 * size)
        if 2 * depth > 3 * size and cost >= _CHANCE * size:
            continue
        if cost < best:
            best, best_depth, may_tie = cost, depth, True
            if edits == 0:
                break
        elif cost == best and may_tie and depth == best_depth + 1:
            # The primer's last base is likelier substituted than deleted.
            best_depth, may_tie = depth, False
    return best, best_depth


@compiled
def _locate(
    bases: Bases,
    offsets: Indices,
    masks: NDArray[np.uint64],
    sizes: Indices,
    starts: Indices,
    stops: Indices,
    flipped: NDArray[np.bool_],
) -> None:
    both = sizes[0] + sizes[1]
    for read in range(len(starts)):
        start, stop = offsets[read], offsets[read + 1]
        best = 2 * both
        # Most reads have good primers at their very ends, so look there first.
        for attempt in range(4):
            opening, closing = 2 * (attempt % 2), 2 * (attempt % 2) + 1
            reach = min(stop - start, 3 * both // 4) if attempt < 2 else stop - start
            cost1, depth1 = _find(bases, start, 1, reach, masks[opening], sizes[opening])
            if attempt < 2 and cost1 > _CLEAR * sizes[opening]:
                continue
            reach = min(reach, stop - start - depth1)
            cost2, depth2 = _find(bases, stop - 1, -1, reach, masks[closing], sizes[closing])
            if attempt < 2 and cost2 > _CLEAR * sizes[closing]:
                continue
            clear = cost1 <= _CLEAR * sizes[opening] or cost2 <= _CLEAR * sizes[closing]
            if cost1 + cost2 < best and (clear or cost1 + cost2 <= _PLAUSIBLE * both):
                best = cost1 + cost2
                starts[read], stops[read] = start + depth1, stop - depth2
                flipped[read] = opening > 0
                if best <= 3:  # The two strands' primers differ by more than this.
                    break
