"""The pools of a run that have shipped primer pairs, as those of a shared tube do.

Each pair's reads are decoded apart from all the others, so 96 groups cost what their reads do.
"""

import numpy as np

from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.decoding import decode
from semai_jax.pool.decoding.decode import Backlog
from semai_jax.pool.decoding.ledger import Ledger, UnreadablePool
from semai_jax.pool.decoding.recovery import Recovery
from semai_jax.pool.decoding.search import Search
from semai_jax.pool.decoding.traces import Showing, Trace, find_traces
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.loose.format import ordered_oligos
from semai_jax.pool.primers import PAIRS, Primers, pair_number
from semai_jax.pool.sorting import sort_reads

_SMALLER = 16  # Many groups wait at once, so each may hold this many times fewer reads.
_PROBED, _PROBED_SHARE = 256, 0.05  # The fewest reads of a batch that are searched for any group.
_SAMPLE = 64  # Reads that show which pool is a group's.
_MANY_UNSORTED = 0.05  # For each sorted read. More may be the groups' own, broken or very noisy.


class Group:
    def __init__(self, primers: Primers, general: Ledger) -> None:
        self.primers = primers
        self.search = Search(Ledger(general), decode.FIRST_BACKLOG // _SMALLER, primers)
        self.was_asked_for = False
        self.sorted_reads = 0
        self.sample = Reads.from_texts([])
        self._inbox = Backlog()  # A batch has too few of one group's reads to be worth a step.
        self._distinct: int | None = None

    @property
    def reads(self) -> int:
        """Dimers of its primers do not count."""
        return self.search.reads_with_primers

    @property
    def pools(self) -> list[Recovery]:
        return self.search.ledger.pools

    def add(self, reads: Reads) -> None:
        self.sorted_reads += len(reads)
        self._inbox.add(reads)
        if len(self._inbox) >= self.search.pacer.first // 2:
            self._empty_inbox()

    def finish(self, *, legible: bool) -> None:
        """Takes the quick steps. Copies of one oligo can be counted only in `legible` reads."""
        self._empty_inbox()
        self.search.work(last=True)
        if legible and not self.pools:
            labels = label_reads(self.search.undecoded(), either_strand=True)
            self._distinct = len(np.unique(labels))

    def showing(self) -> Showing:
        is_complete = bool(self.pools) and all(pool.complete for pool in self.pools)
        return Showing(
            reads=self.reads,
            wanted=is_complete or self.was_asked_for or bool(self.search.ledger.refused),
            oligos=sum(ordered_oligos(pool.description) for pool in self.pools) or None,
            distinct=self._distinct,
        )

    def as_trace(self, number: int) -> Trace:
        name = next(map(pool_name, self.search.ledger.identities), None)
        return Trace(number, str(self.primers), self.reads, name)

    def _empty_inbox(self) -> None:
        if reads := self._inbox.drain():
            self.sample = self.sample or reads.sample(_SAMPLE)
            self.search.reads += len(reads)
            self.search.add_strays(self.search.take(reads))


class Groups:
    """A group opens at the first read that proves it to be there."""

    def __init__(self, general: Search) -> None:
        self.traces: list[Trace] = []
        self._general = general
        self._groups: dict[int, Group] = {}  # By their index in PAIRS.
        self._clear_reads = 0

    def __len__(self) -> int:
        return len(self._groups)

    def take_hint(self, hint: Primers) -> bool:
        """Says whether it is a shipped pair, whose group is then never taken for a trace."""
        number = next(filter(None, map(pair_number, hint.readings())), None)
        if number:
            self._group(number - 1).was_asked_for = True
        return bool(number)

    def take(self, reads: Reads, *, only_sure: bool = False) -> Reads:
        """Hands each read to its group, and returns those that have none."""
        # Most runs have no group, and should not pay for a search of all their strays.
        if not (reads and (self._groups or _show_a_group(reads))):
            return reads
        found = sort_reads(reads)
        self._general.split_off += len(found.reads) - len(reads)
        present = np.union1d(found.pairs[found.sure], list(self._groups))
        taken = found.sure if only_sure else np.isin(found.pairs, present)
        by_pair = Clusters.from_labels(found.reads, np.where(taken, found.pairs, -1))
        for index in np.flatnonzero(by_pair.sizes).tolist():
            self._group(index).add(by_pair[index])
        self._clear_reads += int(found.clear.sum())
        return found.reads.where(~taken)

    def finish(self, mates: tuple[int, int] | None) -> None:
        """Takes every step that is left, and leaves all but the traces with the general search."""
        general = self._general
        if self._groups:  # Some strays came before their group opened.
            general.sift_strays(self.take)
        general.work(last=True)
        sorted_reads = sum(group.sorted_reads for group in self._groups.values())
        # The largest teaches the others how the sequencer errs.
        for group in sorted(self._groups.values(), key=lambda group: -group.sorted_reads):
            group.finish(legible=self._clear_reads > sorted_reads / 2)
        self._groups = {i: group for i, group in sorted(self._groups.items()) if group.reads}

        unsorted = general.waiting / max(sorted_reads, 1)
        self._set_traces_aside(unsorted)
        for group in self._groups.values():
            group.search.salvage(mates)
        self._set_traces_aside(unsorted)

        # The slow steps are taken again for a group only if there are more reads to take them on.
        late = [
            group
            for group in self._groups.values()
            if unsorted < _MANY_UNSORTED and not group.search.ledger.is_settled
        ]
        general.take_in([group.search for group in self._groups.values() if group not in late])
        general.salvage(mates)
        general.take_in([group.search for group in late])
        self._claim_pools()
        self._set_traces_aside(unsorted)
        general.reads_accounted_for += sum(
            group.reads for group in self._groups.values() if not group.pools
        )

    def primers_of_pools(self) -> dict[int, Primers]:
        """By the pools' identities."""
        groups = sorted(self._groups.values(), key=lambda group: group.reads)
        return {pool.identity: group.primers for group in groups for pool in group.pools}

    def found_primers(self) -> list[Primers]:
        return [group.primers for group in self._groups.values()]

    def unopened(self) -> list[UnreadablePool]:
        """The groups that are part of the run, but of which not even a pool's name was read."""
        return [
            UnreadablePool(
                None,
                f"{group.reads:,} reads have the primers of pair {index + 1}, "
                "but their pool did not open; they may be too few",
            )
            for index, group in self._groups.items()
            if not (group.search.ledger.identities or group.search.ledger.refused)
        ]

    def _group(self, index: int) -> Group:
        if index not in self._groups:
            self._groups[index] = Group(PAIRS[index], self._general.ledger)
        return self._groups[index]

    def _claim_pools(self) -> None:
        """Gives a group the pool that its reads are of, if only the general search opened it."""
        empty = [group for group in self._groups.values() if not group.pools]
        samples = Clusters.from_sizes(
            Reads.concatenate(group.sample for group in empty),
            [len(group.sample) for group in empty],
        )
        for pool in self._unclaimed() if empty else []:
            traced = np.bincount(samples.owners, pool.resembles(samples.reads), len(empty))
            for index in np.flatnonzero(traced > samples.sizes / 8):
                empty[index].pools.append(pool)

    def _unclaimed(self) -> list[Recovery]:
        claimed = self.primers_of_pools()
        return [pool for pool in self._general.ledger.pools if pool.identity not in claimed]

    def _set_traces_aside(self, unsorted: float) -> None:
        """A trace is taken to have as many reads unsorted, for each sorted one, as the run has."""
        others = [
            Showing(int(pool.read_counts.sum()), True, pool.description.oligos, None)
            for pool in self._unclaimed()
        ]
        faint = [Showing(trace.reads, False, None, trace.reads) for trace in self.traces]
        showings = [group.showing() for group in self._groups.values()]
        verdicts = find_traces([*showings, *faint], others)
        for index, is_trace in zip(list(self._groups), verdicts, strict=False):
            if is_trace:
                group = self._groups.pop(index)
                self.traces.append(group.as_trace(index + 1))
                self._general.put_out(group.search)
                self._general.reads_accounted_for += round(unsorted * group.reads)


def _show_a_group(reads: Reads) -> bool:
    probed = reads.sample(max(_PROBED, int(_PROBED_SHARE * len(reads))))
    return bool(sort_reads(probed).sure.any())
