"""Whole inserts -> entries.

Reads of oligos that are already known are counted and dropped as they stream past. The rest wait in
a backlog, which is worked through whenever it has grown enough.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from semai_jax.dna.drift import ErrorRates
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.inserts import take_inserts
from semai_jax.pool.decoding.ledger import Ledger, UnreadablePool
from semai_jax.pool.decoding.recovery import RecoveredEntry, Recovery
from semai_jax.pool.decoding.report import PoolReport, more_oligos, summarise
from semai_jax.pool.format.description import Description, pool_name
from semai_jax.pool.loose.format import HEAD_COPIES, ordered_oligos
from semai_jax.pool.loose.gathering import take_strands
from semai_jax.pool.primers import Primers
from semai_jax.runtime import return_freed_memory

FIRST_BACKLOG = 1 << 16

_PART = 1 << 15  # Reads that are sifted at once.
_RETURNED = 1 << 25  # Bases that are drained before their old memory goes back to the system.


class DecodedPool(NamedTuple):
    identity: int
    description: Description
    entries: list[RecoveredEntry]
    report: PoolReport
    oligos_intact: int  # Those with a read that has no errors.
    addresses_found: Indices  # Of the oligos after the head that the reads gave.
    primers: Primers | None  # The shipped pair that it was read behind, if any.


class Decoded(NamedTuple):
    pools: list[DecodedPool]
    unreadable: list[UnreadablePool]


class Backlog:
    """Reads that no known oligo explains."""

    def __init__(self) -> None:
        self._batches: list[Reads] = []

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    @property
    def bases(self) -> int:
        return sum(len(batch.bases) for batch in self._batches)

    def add(self, reads: Reads) -> None:
        self._batches.append(reads)

    def drain(self) -> Reads:
        """Takes all the reads out, without ever holding them twice."""

        def batches() -> Iterator[Reads]:
            copied = 0
            while self._batches:
                copied += len(self._batches[-1].bases)
                yield self._batches.pop()
                if copied > _RETURNED:
                    copied = 0
                    return_freed_memory()

        return self._batches.pop() if len(self._batches) == 1 else Reads.concatenate(batches())

    def sift(self, sieve: Callable[[Reads], Reads]) -> None:
        """Keeps what the sieve returns. It gets a part at a time, so little is held twice."""
        waiting, self._batches = self._batches, []
        while waiting:
            part = Backlog()
            while waiting and len(part) < _PART:
                part.add(waiting.pop())
            self.add(sieve(part.drain()))
        return_freed_memory()

    @property
    def reads(self) -> Reads:
        self.add(self.drain())
        return self._batches[0]


class Pacer:
    """Says when enough reads wait to be worth working through."""

    def __init__(self, ledger: Ledger, first: int) -> None:
        self.first = self._limit = first
        self._ledger = ledger

    def work_if_due(
        self, work: Callable[..., None], waiting: Callable[[], int], *, now: bool = False
    ) -> None:
        # A large pool needs some coverage first, and growth keeps the total work linear.
        unfinished = sum(pool.description.oligos for pool in self._ledger.unfinished())
        if now or waiting() >= max(self._limit, 6 * unfinished):
            work(last=False)
            self._limit = max(self._limit, 4 * waiting())


def decode(batches: Iterable[Reads], *, noisy: bool = True) -> Decoded:
    """Finds every pool among some inserts, and recovers all that it can of each.

    Args:
      batches: what lay between the primers of each read, on the written strand.
      noisy: false for a pool's own sequences, which must pass the check as they are.
    """
    ledger, backlog = Ledger(), Backlog()
    pacer = Pacer(ledger, FIRST_BACKLOG)

    def work(last: bool) -> None:
        inserts = backlog.drain()
        if noisy:
            used = take_inserts(ledger, inserts, pacer.first, last=last)
        else:
            ledger.offer(inserts, Trust.EXACT)
            used = ledger.absorb(inserts)
        if ledger.gatherers:
            used[~used] = take_strands(ledger.gatherers, inserts.where(~used), [], last=last)
        backlog.add(inserts.where(~used))

    for batch in batches:
        backlog.add(ledger.unexplained(batch))
        pacer.work_if_due(work, lambda: len(backlog))
    work(last=True)
    return result(ledger, backlog.drain(), {})


def result(ledger: Ledger, undecoded: Reads, primers: Mapping[int, Primers]) -> Decoded:
    """What the ledger holds, given the inserts that gave nothing, and some pools' primers."""
    pools = [
        DecodedPool(
            identity=pool.identity,
            description=pool.description,
            entries=pool.entries(),
            report=summarise(pool, ledger, undecoded),
            oligos_intact=int(np.count_nonzero(pool.has_exact_read)),
            addresses_found=np.flatnonzero(pool.trust[pool.description.streams[0].span :]),
            primers=primers.get(pool.identity),
        )
        for pool in sorted(ledger.pools, key=lambda pool: pool.identity)
    ]
    by_identity = {pool.identity: pool for pool in ledger.pools}
    pools = [_with_loose_strands(pool, by_identity[pool.identity]) for pool in pools]
    unopened = [
        UnreadablePool(pool_name(name.identity), f"its description needs {more_oligos(more)}")
        for name, more in ledger.heads.unopened.items()
    ]
    return Decoded(pools, ledger.refused + unopened)


def _with_loose_strands(pool: DecodedPool, recovery: Recovery) -> DecodedPool:
    """Gives its entries their strands' reads, and counts those and the head's copies."""
    if not recovery.gatherer:
        return pool
    report, description, entries = pool.report, pool.description, list(pool.entries)
    rates = ErrorRates(report.substitution_rate, report.insertion_rate, report.deletion_rate)
    reads, found, missing = report.reads, 0, report.oligos_missing
    for number, roster in recovery.rosters.items():
        strands = recovery.gatherer.gathered(roster, rates)
        entries[number] = entries[number]._replace(strands=strands)
        reads += strands.reads
        found += min(len(strands.slots), roster.written)
        missing += max(0, roster.written - len(strands.slots))
    head = np.s_[: description.streams[0].span]
    copies = recovery.read_counts[head][recovery.has_exact_read[head]].clip(1, HEAD_COPIES)
    oligos = ordered_oligos(description)
    report = dataclasses.replace(
        report,
        reads=reads,
        coverage=reads / oligos,
        oligos=oligos,
        oligos_missing=missing,
        margin=report.margin if any(entry.parts for entry in entries) else None,
    )
    intact = pool.oligos_intact + int(np.sum(copies - 1)) + found
    return pool._replace(entries=entries, report=report, oligos_intact=intact)
