"""Whole inserts -> entries.

Reads of oligos that are already known are counted and dropped as they stream past. The rest wait in
a backlog, which is worked through whenever it has grown enough.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.inserts import take_in_clusters
from semai_jax.pool.decoding.ledger import Ledger, UnreadablePool
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.decoding.report import PoolReport, more_oligos, summarise
from semai_jax.pool.format.description import Description, pool_name

FIRST_BACKLOG = 1 << 16


class DecodedPool(NamedTuple):
    identity: int
    description: Description
    entries: list[RecoveredEntry]
    report: PoolReport
    oligos_intact: int  # Those with a read that has no errors.
    addresses_found: Indices  # Of the oligos after the head that the reads gave.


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
            while self._batches:
                yield self._batches.pop()

        return self._batches.pop() if len(self._batches) == 1 else Reads.concatenate(batches())

    @property
    def reads(self) -> Reads:
        self.add(self.drain())
        return self._batches[0]


def decode(batches: Iterable[Reads], *, noisy: bool = True) -> Decoded:
    """Finds every pool among some inserts, and recovers all that it can of each.

    Args:
      batches: what lay between the primers of each read, on the written strand.
      noisy: false for a pool's own sequences, which must pass the check as they are.
    """
    ledger, backlog, limit = Ledger(), Backlog(), FIRST_BACKLOG

    def work(last: bool) -> None:
        if noisy:
            backlog.add(work_through(ledger, backlog.drain(), last=last))
        else:
            ledger.offer(backlog.reads, Trust.EXACT)
            backlog.add(ledger.unexplained(backlog.drain()))

    for batch in batches:
        backlog.add(ledger.unexplained(batch))
        if len(backlog) >= limit:
            work(last=False)
            limit = next_limit(ledger, limit, len(backlog))
    work(last=True)
    return result(ledger, backlog.drain())


def work_through(ledger: Ledger, inserts: Reads, *, last: bool) -> Reads:
    """Decodes what it can, or before the last reads what is easy, and returns the rest."""
    ledger.offer_and_mend(inserts, Trust.EXACT)
    inserts = ledger.unexplained(inserts)
    if len(inserts) < (1 if last else FIRST_BACKLOG // 2):
        return inserts
    return inserts.where(~take_in_clusters(ledger, inserts, last=last))


def next_limit(ledger: Ledger, limit: int, waiting: int) -> int:
    """Growth keeps the total work linear, and a large pool needs some coverage first."""
    unfinished = sum(pool.description.oligos for pool in ledger.unfinished())
    return max(limit, 4 * waiting, 6 * unfinished)


def result(ledger: Ledger, undecoded: Reads) -> Decoded:
    """What the ledger holds, given the inserts that it could do nothing with."""
    pools = [
        DecodedPool(
            identity=pool.identity,
            description=pool.description,
            entries=pool.entries(),
            report=summarise(pool, ledger, undecoded),
            oligos_intact=int(np.count_nonzero(pool.has_exact_read)),
            addresses_found=np.flatnonzero(pool.trust[pool.description.streams[0].span :]),
        )
        for pool in sorted(ledger.pools, key=lambda pool: pool.identity)
    ]
    unopened = [
        UnreadablePool(pool_name(name.identity), f"its description needs {more_oligos(more)}")
        for name, more in ledger.heads.unopened.items()
    ]
    return Decoded(pools, ledger.refused + unopened)
