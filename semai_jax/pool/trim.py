"""Finding the primers in raw reads, and cutting out what lies between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.edits import find_pattern, pattern_masks, search_step
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.primers import Primers

MIN_INSERT = 12  # Anything shorter is a primer dimer.
SHORTEST_OLIGO = 70

# Edits, as shares of the primers' length. A random read's best match is about 0.4 away.
_CLEAR = 0.15  # One primer this good vouches for the read.
_PLAUSIBLE = 0.27  # So do both together.
_PRESENT = 0.3  # Beside a clear primer of up to 20 nt, a worse match is only chance.
_CHANCE = 0.35  # From here on, a match counts only at the read's end.
_INNER = 0.2  # Between two oligos. No insert comes this close to a primer.

_ADAPTERS = ("AGATCGGAAGAGC", "CTGTCTCTTATACAC")  # How Illumina's TruSeq and Nextera ones start.
_MAX_TAIL = 12


class Trimmed(NamedTuple):
    inserts: Reads  # As on the written strand, with their qualities.
    source: Indices  # Which read of the batch each insert came from.
    flipped: NDArray[np.bool_]  # Whether that read was of the other strand.


class Found(NamedTuple):
    """Where the primers fit each read of a batch best, however badly."""

    batch: Reads
    starts: Indices  # Of what lies between them, in the batch's bases.
    stops: Indices
    flipped: NDArray[np.bool_]
    costs: NDArray[np.float64]  # [reads, 2] at each read's start and end, as shares of the primer.
    shortest: int  # Of the two primers.

    @property
    def present(self) -> NDArray[np.bool_]:
        """[reads, 2] whether each end has its primer, in a read that shows any."""
        # No match at all costs half, and chance seldom saves four edits on that.
        by_chance = max(_PRESENT, 0.5 - 4 / self.shortest)
        worst_allowed = np.where(self._clear, by_chance, 1)[:, None]
        vouched = self._clear | (self.costs.mean(axis=1) <= _PLAUSIBLE)
        return vouched[:, None] & (self.costs <= worst_allowed)

    @property
    def likely(self) -> NDArray[np.bool_]:
        """Whether both primers fit better than chance: enough, in a very noisy run with them."""
        return (self.costs.mean(axis=1) <= _CHANCE) & (self.costs.min(axis=1) > 0)

    @property
    def _clear(self) -> NDArray[np.bool_]:
        return self.costs.min(axis=1) <= _CLEAR

    def cut(self, present: NDArray[np.bool_]) -> Trimmed:
        """Takes the [reads, 2] primers off. Reads with neither are left out, and so are dimers."""
        starts = np.where(present[:, 0], self.starts, self.batch.offsets[:-1])
        stops = np.where(present[:, 1], self.stops, self.batch.offsets[1:])
        kept = np.flatnonzero(present.any(axis=1) & (stops - starts >= MIN_INSERT))
        flipped = self.flipped[kept]
        return Trimmed(self.batch.cut(starts[kept], stops[kept], flipped), kept, flipped)

    def halves(self) -> tuple[Reads, NDArray[np.bool_], NDArray[np.bool_]]:
        """What `trim` gives, and whether each had the left primer, and the right one."""
        present = self.present
        inserts, source, flipped = self.cut(present)
        has_left, has_right = np.where(flipped[:, None], present[source, ::-1], present[source]).T
        return inserts, has_left, has_right

    def whole(self, chosen: NDArray[np.bool_]) -> Reads:
        """The inserts of the chosen reads, with both ends cut."""
        return self.cut(np.column_stack([chosen, chosen])).inserts


def trim(batch: Reads, primers: Primers) -> Trimmed:
    """Cuts out each read's insert, whatever its length, and leaves out foreign reads.

    A read with one clear primer is kept to its far end if the other primer is missing.
    """
    found = find_primers(batch, primers)
    return found.cut(found.present)


def find_primers(batch: Reads, primers: Primers) -> Found:
    # Each primer is sought from its own end of the read inwards, so the closing ones are reversed.
    opening, closing = primers.other_strand
    patterns = [primers.left, primers.right[::-1], opening, closing[::-1]]
    masks = np.stack([pattern_masks(pattern) for pattern in patterns])
    sizes = np.array([len(pattern) for pattern in patterns])
    starts, stops = np.zeros((2, len(batch)), np.int64)
    results = starts, stops, np.zeros(len(batch), bool), np.ones((len(batch), 2))

    def locate(first: int, last: int) -> None:
        parts = (result[first:last] for result in results)
        _locate(batch.bases, batch.offsets[first : last + 1], masks, sizes, *parts)

    over_ranges(locate, len(batch), 8192)
    return Found(batch, *results, int(sizes.min()))


def split(batch: Reads, primers: Primers) -> Reads:
    """Cuts reads that hold several oligos apart, at the primers' outer ends, on either strand."""
    opening, closing = primers.other_strand
    cuts, openings, closings = [], np.zeros(len(batch)), np.zeros(len(batch))
    for primer in {primers.left, opening, primers.right, closing}:
        rows, places = find_pattern(batch, primer, int(_INNER * len(primer)))
        opens = primer in (primers.left, opening)
        np.add.at(openings if opens else closings, rows, 1)
        cuts.append((rows, places - len(primer) * opens))
    rows, places = map(np.concatenate, zip(*cuts, strict=True))
    room = np.minimum(places - batch.offsets[rows], batch.offsets[rows + 1] - places)
    places = places[(room >= SHORTEST_OLIGO) & (np.maximum(openings, closings)[rows] > 1)]
    pieces = Reads(batch.bases, np.union1d(batch.offsets, places), batch.qualities)
    # What lay between two oligos' primers, or before the first, is too short to be either.
    was_cut = ~np.isin(pieces.offsets, batch.offsets)
    return pieces.where((pieces.lengths >= SHORTEST_OLIGO) | ~(was_cut[:-1] | was_cut[1:]))


def clip_adapters(reads: Reads) -> Reads:
    """A read that outruns its molecule goes on into an adapter. That and all after it go."""
    stops = reads.offsets[1:].copy()
    for adapter in _ADAPTERS:
        rows, ends = find_pattern(reads, adapter, 0)
        np.minimum.at(stops, rows, ends - len(adapter))
    return reads.cut(reads.offsets[:-1], stops, np.zeros(len(reads), bool))


def clip_tails(reads: Reads) -> Reads:
    """Kits for single strands add a tail of one or two letters, which the reads' ends reveal."""
    rows, depths = np.flatnonzero(reads.lengths > 2 * _MAX_TAIL), np.arange(_MAX_TAIL)
    starts, stops = reads.offsets[:-1].copy(), reads.offsets[1:].copy()
    starts[rows] += _tails(reads.bases[starts[rows, None] + depths])
    stops[rows] -= _tails(reads.bases[stops[rows, None] - 1 - depths])
    return reads.cut(starts, stops, np.zeros(len(reads), bool))


def _tails(ends: Bases) -> Indices:
    """How long each tail is, given [reads, _MAX_TAIL] bases from the outermost one inwards."""
    counts = np.bincount(ends[:, :3].ravel(), minlength=N + 1)
    letters = np.argsort(-counts)[: 1 if counts.max() > 0.8 * counts.sum() else 2]
    in_tail = np.isin(ends, letters)
    skewed = in_tail.sum(axis=0) > (len(letters) / 4 + 0.12) * len(ends)
    return np.logical_and.accumulate(in_tail & skewed, axis=1).sum(axis=1)


@inlined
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


@kernel
def _locate(
    bases: Bases,
    offsets: Indices,
    masks: NDArray[np.uint64],
    sizes: Indices,
    starts: Indices,
    stops: Indices,
    flipped: NDArray[np.bool_],
    costs: NDArray[np.float64],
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
            if cost1 + cost2 < best:
                best = cost1 + cost2
                starts[read], stops[read] = start + depth1, stop - depth2
                flipped[read] = opening > 0
                costs[read, 0], costs[read, 1] = cost1 / sizes[opening], cost2 / sizes[closing]
                if best <= 3:  # The two strands' primers differ by more than this.
                    break
