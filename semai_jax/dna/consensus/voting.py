"""A quick consensus of accurate reads, for sequences that carry a check.

Each read is aligned to its cluster's first, and the edits that most of them make are applied to it.
That needs no error model, and is many times faster than the search. It is also wrong more often,
so it suits only a caller that can tell.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import PAD, Bases
from semai_jax.dna.kernels import kernel, over_ranges
from semai_jax.dna.ragged import Clusters, Indices, Reads, counted_out, offsets_of

_MAX_VOTERS = 11
_MAX_EDITS = 48  # A read that is further from the first has no vote.
_MAX_TIES = 8  # Each doubles a cluster's sequences. Any more go to the first read.
_NOWHERE = -1000

# From its highest bits down, an edit is: its cluster; its place in the first read; whether it
# replaces the base there; if not, its rank among those inserted before that base; and the base that
# it writes, which is PAD for a deletion.
_CLUSTER, _PLACE, _REPLACES, _RANK = 32, 10, 9, 3


class Voted(NamedTuple):
    sequences: Reads
    owners: Indices  # The cluster of each.
    is_first: NDArray[np.bool_]  # Whether it is the one that gives every tie to the first read.


def vote(clusters: Clusters, length: int) -> Voted:
    """Each cluster's majority, and every other way to settle its ties that has this length.

    Two reads tie wherever they differ. There must be a cluster, and none may be empty.
    """
    clusters = _nearest_first(clusters, length)

    def work(start: int, stop: int) -> Voted:
        voted = _vote(clusters.take(np.arange(start, stop)), length)
        return voted._replace(owners=start + voted.owners)

    sequences, owners, is_first = zip(*over_ranges(work, len(clusters), 1024), strict=True)
    return Voted(Reads.concatenate(sequences), np.concatenate(owners), np.concatenate(is_first))


def _nearest_first(clusters: Clusters, length: int) -> Clusters:
    order = np.lexsort((np.abs(clusters.lengths - length), clusters.owners))
    votes = counted_out(clusters.sizes)[1] < _MAX_VOTERS
    sizes = np.minimum(clusters.sizes, _MAX_VOTERS)
    return Clusters(clusters.reads, clusters.members[order[votes]], offsets_of(sizes))


def _vote(clusters: Clusters, length: int) -> Voted:
    reads, count = clusters.reads, len(clusters)
    firsts = clusters.members[clusters.offsets[:-1]]
    edits, is_tied = _popular_edits(clusters)
    owners = edits >> _CLUSTER
    growth = np.where(edits >> _REPLACES & 1, -1 * (edits & 7 == PAD), 1)

    # A sequence is a choice of its cluster's ties, with a bit for each.
    tie_owners, ranks = counted_out(np.bincount(owners[is_tied], minlength=count))
    bits = np.zeros(len(edits), np.int64)
    bits[is_tied] = 1 << np.minimum(ranks, _MAX_TIES)
    ties = np.minimum(np.bincount(tie_owners, minlength=count), _MAX_TIES)
    sources, choices = counted_out(1 << ties)

    def total(values: Indices) -> Indices:
        return np.bincount(owners, values, count).astype(np.int64)[sources]

    lengths = reads.offsets[firsts + 1][sources] - reads.offsets[firsts][sources]
    lengths += total(growth * ~is_tied)
    lengths += np.bitwise_count(choices & total(bits * (growth > 0)))
    lengths -= np.bitwise_count(choices & total(bits * (growth < 0)))
    kept = (lengths == length) | (choices == 0)
    sources, choices, offsets = sources[kept], choices[kept], offsets_of(lengths[kept])

    bases = np.empty(offsets[-1], np.uint8)
    bounds = np.searchsorted(owners, np.arange(count + 1))
    starts = reads.offsets[firsts]
    _apply(reads.bases, starts, bounds, edits, bits, sources, choices, offsets, bases)
    return Voted(Reads(bases, offsets), sources, choices == 0)


def _popular_edits(clusters: Clusters) -> tuple[Indices, NDArray[np.bool_]]:
    """In order, those that at least half of a cluster's voters make, and whether just half do."""
    reads, voters = clusters.reads, np.ones(len(clusters), np.int64)
    edits = np.empty(len(clusters.members) * _MAX_EDITS, np.int64)
    reach = np.full((_MAX_EDITS + 2, 2 * _MAX_EDITS + 3), _NOWHERE)
    arrays = reads.bases, reads.offsets, clusters.members, clusters.offsets
    edits, votes = np.unique_counts(edits[: _list_edits(*arrays, reach, voters, edits)])
    lead = 2 * votes - voters[edits >> _CLUSTER]
    return edits[lead >= 0], lead[lead >= 0] == 0


@kernel
def _list_edits(
    bases: Bases,
    read_offsets: Indices,
    members: Indices,
    offsets: Indices,
    reach: Indices,
    voters: Indices,
    edits: Indices,
) -> int:
    """Ukkonen's method: `reach` is how far so many edits get along each diagonal."""
    count, middle = 0, _MAX_EDITS + 1
    reach[0, middle] = -1
    for cluster in range(len(voters)):
        first = members[offsets[cluster]]
        ours, our_size = read_offsets[first], read_offsets[first + 1] - read_offsets[first]
        for member in range(offsets[cluster] + 1, offsets[cluster + 1]):
            theirs = read_offsets[members[member]]
            their_size = read_offsets[members[member] + 1] - theirs
            goal, row, arrived = middle + their_size - our_size, 0, False
            while row <= _MAX_EDITS and not arrived:
                for diagonal in range(middle - row, middle + row + 1):
                    at = max(reach[row, diagonal], reach[row, diagonal + 1]) + 1
                    at, shift = max(at, reach[row, diagonal - 1]), diagonal - middle
                    limit = min(our_size, their_size - shift)
                    while at < limit and (
                        bases[np.uint64(ours + at)] == bases[np.uint64(theirs + at + shift)]
                    ):
                        at += 1
                    reach[row + 1, diagonal] = at
                    arrived |= (diagonal == goal) & (at >= our_size)
                row += 1
            if not arrived:
                continue
            voters[cluster] += 1
            diagonal, inserted_at, rank = goal, -1, 0
            for back in range(row - 1, 0, -1):
                at = max(reach[back, diagonal], reach[back, diagonal + 1])
                edit = 1 << _REPLACES
                if reach[back, diagonal - 1] > at + 1:
                    diagonal -= 1
                    at = reach[back, diagonal]
                    rank = rank - 1 if at == inserted_at else _MAX_EDITS
                    edit = rank << _RANK | bases[theirs + at + diagonal - middle]
                    inserted_at = at
                elif at == reach[back, diagonal]:
                    edit |= bases[theirs + at + diagonal - middle]
                else:
                    diagonal += 1
                edits[count] = cluster << _CLUSTER | at << _PLACE | edit
                count += 1
    return count


@kernel
def _apply(
    bases: Bases,
    starts: Indices,
    bounds: Indices,
    edits: Indices,
    bits: Indices,
    sources: Indices,
    choices: Indices,
    offsets: Indices,
    sequences: Bases,
) -> None:
    """Edits each sequence's first read. An edit with no bit is made whatever the choice."""
    for row in range(len(sources)):
        cluster = sources[row]
        at, written = starts[cluster], offsets[row]
        for number in range(bounds[cluster], bounds[cluster + 1]):
            if bits[number] & ~choices[row]:
                continue
            edit = edits[number] & (1 << _CLUSTER) - 1
            while at < starts[cluster] + (edit >> _PLACE):
                sequences[np.uint64(written)] = bases[np.uint64(at)]
                at, written = at + 1, written + 1
            if edit & 7 != PAD:
                sequences[written] = edit & 7
                written += 1
            at += edit >> _REPLACES & 1
        while written < offsets[row + 1]:
            sequences[np.uint64(written)] = bases[np.uint64(at)]
            at, written = at + 1, written + 1
