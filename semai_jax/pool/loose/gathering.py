"""Sorting a run's reads by the loose strand that each is of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.drift import ErrorRates
from semai_jax.dna.neighbours import WordIndex
from semai_jax.dna.ragged import Clusters, Indices, Reads, counted_out, offsets_of
from semai_jax.pool.loose.directory import MAX_EDITS, Directory
from semai_jax.pool.loose.format import Roster
from semai_jax.pool.primers import Primers
from semai_jax.pool.trim import clip_adapters, trim

_MOST_READS = 16  # That are kept of one strand.
_STRANGERS = 0.01  # Foreign reads that may be taken for strands, as a share of those written.
_CLOSE = 6.0  # Standard deviations nearer to a strand's read than chance.
_SAMPLE = 2000
_WHOLE = 0.15  # How far a whole read's length may be from its strand's, as a share.


class Gathered(NamedTuple):
    """The reads of one entry's strands."""

    length: int  # Of each, with its address.
    slots: Indices  # Those with a read.
    clusters: Clusters  # For each, its reads from the address on.
    reads: int  # All that were traced to the entry, kept or not.
    rates: ErrorRates  # Of the errors in one read.


def are_whole(lengths: Indices, length: int) -> NDArray[np.bool_]:
    return np.abs(lengths - length) <= _WHOLE * length


class Gatherer:
    """Holds the reads of some rosters' strands, whose addresses have one length."""

    def __init__(self, rosters: Sequence[Roster], length: int) -> None:
        """`length` is that of a strand, with its address."""
        self.partial_reads = 0  # Those that start with an address, but stop short.
        self._length = length
        self._rosters = list(dict.fromkeys(rosters))
        self._firsts = offsets_of([roster.slots for roster in self._rosters])
        self._directory = Directory([roster.addresses() for roster in self._rosters])
        self._allowance = _STRANGERS * sum(roster.written for roster in self._rosters) + 0.5
        self._counts = np.zeros(self._firsts[-1], np.int64)
        self._reads, self._owners = Reads.from_texts([]), np.zeros(0, np.int64)

    def take(self, reads: Reads, edits: int) -> NDArray[np.bool_]:
        """Takes the reads that start with an address, but for this many errors, and says which.

        Where there are so many reads that chance would often give an address, it takes none.
        """
        if edits and len(reads) * self._directory.chance(edits) > self._allowance:
            return np.zeros(len(reads), bool)
        owners = self._directory.find(reads, edits)
        self._keep(reads.where(owners >= 0), owners[owners >= 0])
        self.partial_reads += int(
            np.sum((owners >= 0) & (reads.lengths < (1 - _WHOLE) * self._length))
        )
        return owners >= 0

    def take_copies(self, reads: Reads) -> NDArray[np.bool_]:
        """Takes the reads that are like one already held, whatever became of their address."""
        taken = np.zeros(len(reads), bool)
        if not self._reads or not reads:
            return taken
        owners, firsts = np.unique(self._owners, return_index=True)
        examples = self._reads.take(firsts)
        index = WordIndex(examples)
        if len(reads) > _SAMPLE and not len(index.near(reads.sample(_SAMPLE), _CLOSE).query):
            return taken
        near = index.near(reads, _CLOSE)
        near = near.where(np.lexsort((-near.closeness, near.query)))
        near = near.where(np.unique(near.query, return_index=True)[1])
        taken[near.query] = True
        # One of another length is a piece, or has its primers on. It is only counted.
        whole = np.abs(reads.lengths[near.query] / self._length - 1) < _WHOLE / 3
        self._keep(reads.take(near.query[whole], near.flipped[whole]), owners[near.read[whole]])
        np.add.at(self._counts, owners[near.read[~whole]], 1)
        return taken

    def gathered(self, roster: Roster, rates: ErrorRates) -> Gathered:
        number = self._rosters.index(roster)
        first, stop = self._firsts[number : number + 2]
        own = (self._owners >= first) & (self._owners < stop)
        slots, groups = np.unique(self._owners[own] - first, return_inverse=True)
        clusters = Clusters.from_labels(self._reads.where(own), groups)
        return Gathered(self._length, slots, clusters, int(self._counts[first:stop].sum()), rates)

    def _keep(self, reads: Reads, owners: Indices) -> None:
        if not reads:
            return
        np.add.at(self._counts, owners, 1)
        owners = np.concatenate([self._owners, owners])
        order = np.argsort(owners, kind="stable")
        _, ranks = counted_out(np.unique(owners, return_counts=True)[1])
        kept = order[ranks < _MOST_READS]
        self._reads = Reads.concatenate([self._reads, reads]).take(kept)
        self._owners = owners[kept]


def take_strands(
    gatherers: Sequence[Gatherer], reads: Reads, primers: Sequence[Primers], *, last: bool
) -> NDArray[np.bool_]:
    """Gives each gatherer its reads, the surest first, and says which reads those were.

    Args:
      gatherers: one for each pool. Two pools that hold the same picture both get its reads.
      reads: inserts or raw reads, on either strand.
      primers: those that may still be on them.
      last: whether no more reads will come, so that doubtful addresses must be settled now.
    """
    taken = np.zeros(len(reads), bool)
    for edits in range(MAX_EDITS + 1 if last else 1):
        for pair in (None, *primers):
            left = np.flatnonzero(~taken)
            if pair is None:
                starts, source = reads.take(left).both_strands(), np.tile(left, 2)
            else:
                starts, rows, _ = trim(reads.take(left), pair)
                source = left[rows]
            starts = clip_adapters(starts)
            for gatherer in gatherers:
                taken[source[gatherer.take(starts, edits)]] = True
        left = np.flatnonzero(~taken)
        for gatherer in gatherers:
            taken[left[gatherer.take_copies(reads.take(left))]] = True
    return taken
