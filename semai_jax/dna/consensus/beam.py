"""The likeliest strands, given one cluster's reads.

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
from semai_jax.dna.kernels import inlined, subroutine
from semai_jax.dna.ragged import Indices

Reals = NDArray[np.float64]

_MERGE_MASK = 4**5 - 1  # Hypotheses can merge when they end in the same five bases...
_MERGE_TOLERANCE = 0.01  # ...and no read's rows differ by more than this, squared.
_SLACK = 2  # Strands this much shorter or longer are scored too, to see if the length was forced.
_OVERSHOOT = 30.0  # Nats behind the best ending at which a search for any length stops.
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


class Search(NamedTuple):
    """What stays the same throughout one cluster's search."""

    tracks: Tracks
    reads: int
    length: int
    any_length: bool  # Then `length` is only the most.
    table: Floats  # Causal.
    gain: float
    width: int  # The most hypotheses kept.
    margin: float  # Hypotheses further behind the best than this many nats are dropped.
    dissent: float  # The fewest nats that a base can be expected to lose for each read against it.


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
def _slot(side: int, arc: int, reads: int) -> int:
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


@subroutine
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


@inlined
def _follow_leader(job: Search, beam: Beam, side: int, size: int) -> None:
    """Moves each read's band, in every hypothesis, to where the best one has its weight."""
    leader = _slot(side, beam.kept[side, 0], job.reads)
    for read in range(job.reads):
        direction = drift(beam.rows, leader + read * ROW)
        if direction:
            job.tracks.origins[read] += direction
            for rank in range(size):
                row = _slot(side, beam.kept[side, rank], job.reads) + read * ROW
                move_band(beam.rows, row, direction)


@inlined
def _add_arc(beam: Beam, place: int, arc: int, parent: int, word: int, score: float) -> None:
    """Records a new hypothesis, and ranks it among those made before it."""
    side = ~place & 1
    beam.words[side, arc], beam.scores[side, arc] = word, score
    beam.arcs[place, arc, _PARENT], beam.arcs[place, arc, _BASE] = parent, word & 3
    beam.arcs[place, arc, _SIBLING], beam.losses[place, arc] = -1, -1
    rank = arc
    while rank > 0 and beam.scores[side, beam.kept[side, rank - 1]] < score:
        beam.kept[side, rank] = beam.kept[side, rank - 1]
        rank -= 1
    beam.kept[side, rank] = arc


@inlined
def _extend(job: Search, beam: Beam, place: int, size: int, cut: float, ceiling: float) -> int:
    """Adds each likely base to each hypothesis. Returns how many arcs that made."""
    tracks, reads, gain, rows = job.tracks, job.reads, job.gain, beam.rows
    old, new = place & 1, ~place & 1
    made, floor, norm = 0, 0.0, 1 / beam.scores[old, beam.kept[old, 0]]
    for rank in range(size):
        parent = beam.kept[old, rank]
        source, standing = _slot(old, parent, reads), beam.scores[old, parent] * norm
        favourite = _poll(tracks, reads, rows, source, beam.votes)
        room = job.margin + np.log(standing) if rank else job.margin
        for turn in range(4):  # The favourite goes first, so that the others can be dropped early.
            base = favourite ^ turn
            if turn and (beam.votes[favourite] - beam.votes[base]) * job.dissent > room * gain:
                continue
            word = (beam.words[old, parent] << 2 | base) & _MERGE_MASK
            rates = job.table[context_row(word, place, job.length, 0)]
            target = _slot(new, made, reads)
            score = standing * ceiling  # As if the reads still to come all matched.
            for read in range(reads):
                at = read * ROW
                factor = advance(tracks, read, rates, gain, base, rows, source + at, target + at)
                score *= factor / gain
                if score < floor:
                    break
            else:
                _add_arc(beam, place, made, parent, word, score)
                made, floor = made + 1, max(floor, score * cut)
                if made >= 2 * job.width:
                    floor = max(floor, beam.scores[new, beam.kept[new, 2 * job.width - 1]])
    for read in range(reads):
        tracks.origins[read] += 1
    return made


@inlined
def _merge(job: Search, beam: Beam, place: int, made: int, cut: float) -> int:
    """Folds each arc into a better twin, and keeps the best of the rest. Returns how many."""
    side, reads, size = ~place & 1, job.reads, 0
    words, scores, kept = beam.words[side], beam.scores[side], beam.kept[side]
    for rank in range(made):
        arc = kept[rank]
        if scores[arc] < scores[kept[0]] * cut:
            break
        for twin in kept[:size]:
            ours, theirs = _slot(side, arc, reads), _slot(side, twin, reads)
            if words[twin] == words[arc] and _alike(beam.rows, ours, theirs, reads):
                beam.arcs[place, arc, _SIBLING] = beam.arcs[place, twin, _SIBLING]
                beam.arcs[place, twin, _SIBLING] = arc
                beam.losses[place, arc] = np.log(scores[twin] / scores[arc])
                break
        else:
            if size < job.width:
                kept[size] = arc
                size += 1
    return size


@inlined
def _near_ends(job: Search) -> bool:
    """Whether most reads end within their bands."""
    ending = 0
    for read in range(job.reads):
        ending += job.tracks.lengths[read] - job.tracks.origins[read] < LANES - 2
    return 2 * ending > job.reads


@inlined
def _ending_cost(job: Search, beam: Beam, side: int, arc: int) -> float:
    score = beam.scores[side, arc] / 4
    for read in range(job.reads):
        row = _slot(side, arc, job.reads) + read * ROW
        score *= finish(job.tracks, read, job.table, job.gain, beam.rows, row)
    return -np.log(max(score, 1e-300))


@subroutine
def search(job: Search, beam: Beam, strands: Bases, costs: Reals) -> float:
    """Fills `strands` [count, length] and their `costs` in nats, which are infinite where unused.

    A search for any length finds one strand, and leaves zeros after it.

    Returns:
      How many nats likelier the best strand of a slightly different length is. Above zero, the
      reads hide a base or share a false one, and a wider search may find where.
    """
    for read in range(job.reads):
        begin(job.tracks, read, beam.rows, read * ROW)
    for rank in range(len(costs)):
        costs[rank] = np.inf
    beam.kept[0, 0], beam.words[0, 0], beam.scores[0, 0] = 0, 0, 1.0
    cut, ceiling = np.exp(-job.margin), job.gain**job.reads
    size, level, other_length, ending = 1, 0.0, np.inf, False
    for place in range(job.length + _SLACK):
        _follow_leader(job, beam, place & 1, size)
        size = _merge(job, beam, place, _extend(job, beam, place, size, cut, ceiling), cut)
        ending = ending or place + 1 >= job.length - _SLACK or (job.any_length and _near_ends(job))
        if not ending:
            continue
        side = ~place & 1
        for arc in beam.kept[side, :size]:
            cost = level + _ending_cost(job, beam, side, arc)
            if place + 1 == job.length or (job.any_length and place < job.length):
                _enqueue(beam, costs, 0, cost, place, arc, 0)
            else:
                other_length = min(other_length, cost)
        level -= np.log(beam.scores[side, beam.kept[side, 0]] / 4)  # A base is one of four.
        if job.any_length and level > costs[0] + _OVERSHOOT:
            break
    _read_off(beam, strands, costs)
    return costs[0] - other_length
