"""Putting oligos back together from reads that each hold only a part of one.

A walk starts inside an oligo and adds one base at a time. Every place in every read that ends as
the walk does votes for the next base, and counts for more the less its match could be chance. That
is a k-mer graph with no fixed k: long overlaps keep oligos apart, and short ones still join them.
Walks that leave an insert all meet in the primers and end there, so no primer need be known.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import COMPLEMENT, A, Bases, N
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.limits import MAX_RUN
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.format.runlimit import MAX_LENGTH

# An entry is the bases before a place in a read, the latest highest; then how many of them there
# are; then the base at that place. Sorted, the entries that end alike lie side by side.
_CONTEXT, _SHORTEST = 28, 9
_LOW_BITS = 7
_TOP = _LOW_BITS + 2 * _CONTEXT
_VOTERS = 24  # On each side of where the walk's own entry would lie.
_SEED = 22  # Two reads must share this many bases for a walk to start from them.
_COVERING = 18  # Bases in the words by which a read is known to lie in an earlier walk.
_REACH = MAX_LENGTH + 30
_MIN_CONTIG = 40
_LEAST_VOTE = 0.015  # That of a match which chance gives at one dead end in a hundred.


class _Graph(NamedTuple):
    entries: Indices
    directory: Indices  # Where the entries that start with each run of top bits are.
    shift: int  # From an entry to those bits.
    weights: NDArray[np.float64]  # Of a vote, by the length of its match.


class _Room(NamedTuple):
    votes: NDArray[np.float64]  # For each base.
    covered: NDArray[np.bool_]  # By its hash, whether a word is in an earlier contig.
    luck: NDArray[np.float64]  # Random factors for the votes.


class Assembler:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        entries = np.empty(2 * len(reads.bases), np.int64)
        entries = entries[: _list_entries(reads.bases, reads.offsets, entries)]
        entries.sort()
        bits = min(max(len(entries).bit_length() - 3, 2), 2 * _SHORTEST + 8)
        directory = np.zeros(2**bits + 1, np.int64)
        directory[:-1] = np.searchsorted(entries, np.arange(2**bits) << _TOP - bits)
        directory[-1] = len(entries)
        # Chance gives matches of log4(entries) bases. A vote counts in full well beyond that.
        trusted = max(math.log(len(entries) + 1, 4), _SHORTEST - 1) + 5.5
        weights = 1 / (1 + 4.0 ** (trusted - np.arange(_CONTEXT + 4)))
        self._graph = _Graph(entries, directory, _TOP - bits, weights)

    def contigs(self, attempt: int) -> Reads:
        """One walk through each stretch that reads agree on, on either strand.

        Attempt 0 follows the majority. Later ones take other turns where the reads are divided.
        """
        reads, rng = self._reads, np.random.default_rng(attempt)
        order = rng.permutation(len(reads))
        luck = rng.lognormal(0, 0.7 if attempt else 0.01, 1 << 12)
        covered = np.zeros(1 << (len(reads.bases) + (1 << 20)).bit_length(), bool)
        bases = np.empty(len(reads.bases) + 2 * _REACH + _SEED, np.uint8)
        offsets = np.zeros(len(reads) + 1, np.int64)
        room = _Room(np.zeros(4), covered, luck)
        count = _assemble(self._graph, reads.bases, reads.offsets, order, room, bases, offsets)
        return Reads(bases[: offsets[count]].copy(), offsets[: count + 1].copy())


@inlined
def _pushed(context: int, base: np.uint8) -> int:
    return int((context >> 2 | np.int64(base - A & 3) << _TOP - 2) & -(1 << _LOW_BITS))


@inlined
def _context_of(bases: Bases) -> int:
    context = 0
    for base in bases:
        context = _pushed(context, base)
    return context


@inlined
def _matching(context: int, entry: int, known: int) -> int:
    """How many of their latest bases are the same."""
    difference = (context ^ entry) >> _LOW_BITS
    same = _CONTEXT - (math.frexp(difference)[1] + 1) // 2
    return min(same, known, entry >> 2 & 31)


@inlined
def _place(graph: _Graph, context: int) -> int:
    bucket = context >> graph.shift
    low, high = graph.directory[bucket], graph.directory[bucket + 1]
    while low < high:
        middle = (low + high) // 2
        if graph.entries[middle] < context:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _list_entries(bases: Bases, offsets: Indices, entries: Indices) -> int:
    count = 0
    for row in range(len(offsets) - 1):
        read = bases[offsets[row] : offsets[row + 1]]
        for flipped in range(2):
            context = known = 0
            for at in range(len(read)):
                base = COMPLEMENT[read[len(read) - 1 - at]] if flipped else read[at]
                if known >= _SHORTEST and base != N:
                    entries[count] = context | known << 2 | base - A
                    count += 1
                context, known = _pushed(context, base), min(known + 1, _CONTEXT) * (base != N)
    return count


@inlined
def _poll(graph: _Graph, context: int, known: int, votes: NDArray[np.float64]) -> None:
    for base in range(4):
        votes[base] = 0
    place = _place(graph, context)
    for step in (-1, 1):
        first = place - (step < 0)
        for at in range(first, max(min(first + step * _VOTERS, len(graph.entries)), -1), step):
            entry = graph.entries[at]
            if (entry ^ context) >> _TOP - 2 * _SHORTEST:
                break
            same = _matching(context, entry, known)
            # Few entries are a read's first, so matching one in full is less likely chance.
            votes[entry & 3] += graph.weights[same + 2 * (same == entry >> 2 & 31)]


@inlined
def _walk(graph: _Graph, contig: Bases, length: int, room: _Room, draw: int) -> int:
    """Extends the contig, which has `length` bases so far, and returns its new length."""
    votes, luck, total = room.votes, room.luck, 0.0
    context = _context_of(contig[max(length - _CONTEXT, 0) : length])
    for end in range(length, length + _REACH):
        _poll(graph, context, end, votes)
        run = True
        for back in range(2, MAX_RUN + 1):
            run &= contig[end - back] == contig[end - 1]
        if run:  # No oligo has a longer run, so such a vote is an error.
            votes[contig[end - 1] - A] = 0
        best, most = -1, 0.0
        for base in range(4):
            score = votes[base] * luck[(4 * (draw + end) + base) % len(luck)]
            if votes[base] > _LEAST_VOTE and score > most:
                best, most = base, score
        before, total = total, votes[0] + votes[1] + votes[2] + votes[3]
        # A crowd of voters is in a primer, which ends where they disagree or fall away.
        scattered = total > _VOTERS and votes[best] < 0.6 * total
        if best < 0 or scattered or (before > _VOTERS and total < before / 8):
            return end
        contig[end] = best + A
        context = _pushed(context, contig[end])
    return length + _REACH


@inlined
def _seed(graph: _Graph, read: Bases) -> int:
    """Where the stretch nearest the read's middle that another read shares starts, or -1."""
    middle = (len(read) - _SEED) // 2
    for turn in range(middle // 2 + 1):
        start = middle + (turn + 1) // 2 * (4 if turn % 2 else -4)
        if 0 <= start < len(read) - _SEED:
            context = _context_of(read[start : start + _SEED])
            place, sharing = _place(graph, context), 0
            for entry in graph.entries[place : place + 2]:
                sharing += _matching(context, entry, _SEED) == _SEED
            if sharing == 2:
                return start
    return -1


@inlined
def _cover(bases: Bases, covered: NDArray[np.bool_], marking: bool) -> int:
    """Counts the words of a sequence that earlier contigs have, or adds them to those."""
    context = seen = 0
    for at in range(len(bases)):
        context = _pushed(context, bases[at])
        if at + 1 >= _COVERING:
            mixed = np.uint64(context >> _TOP - 2 * _COVERING) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(mixed >> np.uint64(24)) & len(covered) - 1
            seen += covered[slot]
            covered[slot] |= marking
    return seen


@inlined
def _turn(bases: Bases) -> None:
    for at in range((len(bases) + 1) // 2):
        bases[at], bases[-1 - at] = COMPLEMENT[bases[-1 - at]], COMPLEMENT[bases[at]]


@kernel
def _assemble(
    graph: _Graph,
    bases: Bases,
    offsets: Indices,
    order: Indices,
    room: _Room,
    contigs: Bases,
    ends: Indices,
) -> int:
    count, covered = 0, room.covered
    for row in order:
        read, contig = bases[offsets[row] : offsets[row + 1]], contigs[ends[count] :]
        if len(contig) < 2 * _REACH + _SEED:
            break
        start = _seed(graph, read)
        around = read[max(start - _COVERING, 0) : start + _SEED + _COVERING]
        if start < 0 or _cover(around, covered, False) > len(around) // 8:
            continue
        for at in range(_SEED):
            contig[at] = read[start + at]
        length = _walk(graph, contig, _SEED, room, row)
        _turn(contig[:length])
        length = _walk(graph, contig, length, room, row)
        for _ in range(2):
            _cover(contig[:length], covered, True)
            _turn(contig[:length])
        if length >= _MIN_CONTIG:
            count += 1
            ends[count] = ends[count - 1] + length
    return count
