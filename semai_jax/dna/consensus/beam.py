"""The likeliest strands of a known length, given one cluster's reads.

A beam search writes the strand base by base, and each hypothesis carries one pair-HMM row for each
read. Hypotheses that have come to the same place in every read are merged, so the beam is spent on
real alternatives, and the merges form a lattice from which runners-up are read off.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.consensus.lanes import LANES, Floats, aligned_zeros, load, total
from semai_jax.dna.consensus.pair_hmm import (
    ROW,
    SCALE,
    Tracks,
    advance,
    begin,
    context_row,
    drift,
    finish,
    move_band,
    track_start,
)
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices

Reals = NDArray[np.float64]

_MERGE_MASK = 4**5 - 1  # Hypotheses can merge when they end in the same five bases...
_MERGE_TOLERANCE = 0.01  # ...and no read's rows differ by more than this, squared.
_SLACK = 2  # Strands this much shorter or longer are scored too, to see if the length was forced.
_PARENT, _BASE, _SIBLING = range(3)
_PLACE, _ARC, _SOURCE = range(3)


class Beam(NamedTuple):
    """Room for a search. An arc is a hypothesis made at one place; it has a slot until the next."""

    rows: Floats  # [2, arcs, reads, ROW], flat: this place's and the next one's.
    words: Indices  # [2, arcs] the latest bases.
    scores: Reals  # [2, arcs] likelihoods, against the best one before.
    kept: Indices  # [2, arcs] arcs in the beam, best first.
    arcs: NDArray[np.int16]  # [places, arcs, 3] parent, base, and the next arc merged with it.
    losses: Floats  # [places, arcs] how far a merged arc was behind the one that stayed.
    votes: Floats  # [4]
    queue: Indices  # [count, 3] runners-up: where each leaves which earlier strand.


def empty_beam(reads: int, length: int, width: int, count: int) -> Beam:
    arcs, places = 4 * width, length + _SLACK
    return Beam(
        aligned_zeros(2 * arcs * reads * ROW),
        np.zeros((2, arcs), np.int64),
        np.zeros((2, arcs)),
        np.zeros((2, arcs), np.int64),
        np.zeros((places, arcs, 3), np.int16),
        np.zeros((places, arcs), np.float32),
        np.zeros(4, np.float32),
        np.zeros((count, 3), np.int64),
    )


@inlined
def _slot(beam: Beam, side: int, arc: int, reads: int) -> int:
    return (2 * arc + side) * reads * ROW


@inlined
def _poll(tracks: Tracks, reads: int, rows: Floats, row: int, votes: Floats) -> int:
    """How many reads put each base next, times the gain. Returns the favourite."""
    values, stride = tracks.values, tracks.stride
    a = c = g = t = load(rows, row) * 0.0
    for read in range(reads):
        at, here = track_start(tracks, read), row + read * ROW
        weights = load(rows, here) + load(rows, here + LANES) + load(rows, here + 2 * LANES)
        weights = weights * rows[np.uint64(here + SCALE)]
        a, c = a + weights * load(values, at), c + weights * load(values, at + stride)
        g = g + weights * load(values, at + 2 * stride)
        t = t + weights * load(values, at + 3 * stride)
    for_a, for_c, for_g, for_t = total(a), total(c), total(g), total(t)
    votes[0], votes[1], votes[2], votes[3] = for_a, for_c, for_g, for_t
    if max(for_a, for_c) >= max(for_g, for_t):
        return int(for_c > for_a)
    return 2 + int(for_t > for_g)


@inlined
def _alike(rows: Floats, ours: int, theirs: int, reads: int) -> bool:
    for read in range(reads):
        left, right = ours + read * ROW, theirs + read * ROW
        gap = load(rows, left) * rows[left + SCALE] - load(rows, right) * rows[right + SCALE]
        if total(gap * gap) > _MERGE_TOLERANCE:
            return False
    return True


@inlined
def _enqueue(
    beam: Beam, costs: Reals, done: int, cost: float, place: int, arc: int, source: int
) -> None:
    """Keeps `costs[done:]` sorted, dropping the worst."""
    at = len(costs) - 1
    if at < done or cost >= costs[at]:
        return
    while at > done and costs[at - 1] > cost:
        costs[at] = costs[at - 1]
        for field in range(3):
            beam.queue[at, field] = beam.queue[at - 1, field]
        at -= 1
    costs[at] = cost
    beam.queue[at, _PLACE], beam.queue[at, _ARC], beam.queue[at, _SOURCE] = place, arc, source


@kernel
def _read_off(beam: Beam, strands: Bases, costs: Reals) -> None:
    """Spells the queued paths in order. Each merge on a path queues one more."""
    for rank in range(len(costs)):
        if costs[rank] == np.inf:
            break
        start, arc = beam.queue[rank, _PLACE], beam.queue[rank, _ARC]
        for place in range(start + 1, strands.shape[1]):
            strands[rank, place] = strands[beam.queue[rank, _SOURCE], place]
        for place in range(start, -1, -1):
            other = beam.arcs[place, arc, _SIBLING]
            # A merged arc's siblings were queued with it.
            while other >= 0 and beam.losses[place, arc] < 0:
                cost = costs[rank] + beam.losses[place, other]
                _enqueue(beam, costs, rank + 1, cost, place, np.int64(other), rank)
                other = beam.arcs[place, other, _SIBLING]
            strands[rank, place] = beam.arcs[place, arc, _BASE] + 1
            arc = beam.arcs[place, arc, _PARENT]


@kernel
def search(
    tracks: Tracks,
    reads: int,
    table: Floats,
    gain: float,
    width: int,
    margin: float,
    dissent: float,
    beam: Beam,
    strands: Bases,
    costs: Reals,
) -> float:
    """Fills `strands` [count, length] and their `costs` in nats, which are infinite where unused.

    Args:
      table: a causal table of rates.
      width: the most hypotheses kept.
      margin: hypotheses further behind the best than this many nats are dropped.
      dissent: the fewest nats that a base can be expected to lose for each read against it.

    Returns:
      How many nats likelier the best strand of a slightly different length is. Above zero, the
      reads hide a base or share a false one, and a wider search may find where.
    """
    length, rows, cut = strands.shape[1], beam.rows, np.exp(-margin)
    for read in range(reads):
        begin(tracks, read, rows, read * ROW)
    for rank in range(len(costs)):
        costs[rank] = np.inf
    size, level, other_length = 1, 0.0, np.inf
    beam.kept[0, 0], beam.words[0, 0], beam.scores[0, 0] = 0, 0, 1.0
    ceiling = gain**reads

    for place in range(length + _SLACK):
        old, new = place & 1, ~place & 1
        leader = _slot(beam, old, beam.kept[old, 0], reads)
        for read in range(reads):
            direction = drift(rows, leader + read * ROW)
            if direction:
                tracks.origins[read] += direction
                for rank in range(size):
                    row = _slot(beam, old, beam.kept[old, rank], reads) + read * ROW
                    move_band(rows, row, direction)

        made, best, norm = 0, 0.0, 1 / beam.scores[old, beam.kept[old, 0]]
        for rank in range(size):
            parent = beam.kept[old, rank]
            source = _slot(beam, old, parent, reads)
            favourite = _poll(tracks, reads, rows, source, beam.votes)
            room = margin + np.log(beam.scores[old, parent] * norm) if rank else margin
            # The favourite goes first, so that the others can be dropped early.
            for turn in range(4):
                base = favourite ^ turn
                if turn and (beam.votes[favourite] - beam.votes[base]) * dissent > room * gain:
                    continue
                word = (beam.words[old, parent] << 2 | base) & _MERGE_MASK
                rates = table[context_row(word, place, length, 0)]
                target = _slot(beam, new, made, reads)
                floor = best * cut
                if made >= 2 * width:
                    floor = max(floor, beam.scores[new, beam.kept[new, 2 * width - 1]])
                # An upper bound, as if the reads still to come all matched.
                score = beam.scores[old, parent] * norm * ceiling
                for read in range(reads):
                    at = read * ROW
                    score *= (
                        advance(tracks, read, rates, gain, base, rows, source + at, target + at)
                        / gain
                    )
                    if score < floor:
                        break
                if score < floor:
                    continue
                best = max(best, score)
                beam.words[new, made], beam.scores[new, made] = word, score
                beam.arcs[place, made, _PARENT], beam.arcs[place, made, _BASE] = parent, base
                beam.arcs[place, made, _SIBLING], beam.losses[place, made] = -1, -1
                at = made
                while at > 0 and beam.scores[new, beam.kept[new, at - 1]] < score:
                    beam.kept[new, at] = beam.kept[new, at - 1]
                    at -= 1
                beam.kept[new, at] = made
                made += 1
        for read in range(reads):
            tracks.origins[read] += 1

        size = 0
        for rank in range(made):
            arc = beam.kept[new, rank]
            if beam.scores[new, arc] < best * cut:
                break
            for better in range(size):
                twin = beam.kept[new, better]
                if beam.words[new, twin] == beam.words[new, arc] and _alike(
                    rows, _slot(beam, new, twin, reads), _slot(beam, new, arc, reads), reads
                ):
                    beam.arcs[place, arc, _SIBLING] = beam.arcs[place, twin, _SIBLING]
                    beam.arcs[place, twin, _SIBLING] = arc
                    beam.losses[place, arc] = np.log(beam.scores[new, twin] / beam.scores[new, arc])
                    break
            else:
                if size < width:
                    beam.kept[new, size] = arc
                    size += 1

        if place + 1 >= length - _SLACK:
            for rank in range(size):
                arc = beam.kept[new, rank]
                score = beam.scores[new, arc] / 4
                for read in range(reads):
                    row = _slot(beam, new, arc, reads) + read * ROW
                    score *= finish(tracks, read, table, gain, rows, row)
                cost = level - np.log(max(score, 1e-300))
                if place + 1 == length:
                    _enqueue(beam, costs, 0, cost, place, arc, 0)
                else:
                    other_length = min(other_length, cost)
            level -= np.log(best / 4)  # A base of the strand is one of four.
    _read_off(beam, strands, costs)
    return costs[0] - other_length
