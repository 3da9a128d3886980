"""All that is known so far of the pools in a run, and the check that a sequence must pass to add
to it. Every way of getting sequences out of reads ends here."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.consensus import ErrorModel
from semai_jax.dna.neighbours import WordIndex
from semai_jax.dna.ragged import Reads, counted_out
from semai_jax.errors import InputError
from semai_jax.pool.decoding.atlas import Traced
from semai_jax.pool.decoding.heads import HeadFinder, HeadName, Trust
from semai_jax.pool.decoding.recovery import Recovery
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.loose.gathering import Gatherer

_CHUNK = 512  # Sequences whose windows are spelt out at once.
_INDEXED = 1 << 16  # Oligos among which noisy reads are sought at once.
_MANY_POOLS = 8  # With more, their largest indexes are built for each use, and not kept.
_CLOSE = 5.0  # Standard deviations, which chance hardly gives among the candidates for one read.


@dataclasses.dataclass(frozen=True)
class UnreadablePool:
    """A pool that is among the reads, but whose description could not be had."""

    pool: str | None  # None if not even its name was read.
    reason: str

    def __str__(self) -> str:
        return f"pool {self.pool} cannot be read: {self.reason}" if self.pool else self.reason


@dataclasses.dataclass
class Shared:
    """What the ledgers of one run know in common."""

    opened: dict[HeadName, Recovery] = dataclasses.field(default_factory=dict)
    model: ErrorModel | None = None  # Fitting one takes longer than decoding a small pool.


class Ledger:
    def __init__(self, trunk: Ledger | None = None) -> None:
        """With a `trunk`, it is a branch, for some of the run's reads. No pool is opened twice."""
        self.shared: Shared = trunk.shared if trunk else Shared()
        self.is_branch = trunk is not None
        self.heads = HeadFinder()
        self.pools: list[Recovery] = []
        self._refused: list[UnreadablePool] = []

    @property
    def refused(self) -> list[UnreadablePool]:
        """A head oligo with a base before it may pass as a longer one, whose pool is refused."""
        opened = {pool_name(pool.identity) for pool in self.pools}
        return [pool for pool in self._refused if pool.pool not in opened]

    def take_in(self, branch: Ledger) -> None:
        self.pools += [pool for pool in branch.pools if pool not in self.pools]
        self._refused += [pool for pool in branch.refused if pool not in self._refused]
        self.heads.take_in(branch.heads)
        self._open_heads()

    def put_out(self, branch: Ledger, kept: Sequence[Ledger]) -> None:
        """Forgets a branch's pools, unless one of the `kept` branches has them too."""
        named = set(branch.identities)
        named -= {pool.identity for ledger in kept for pool in ledger.pools}
        self.pools = [pool for pool in self.pools if pool.complete or pool.identity not in named]
        self.heads.give_up(named)

    @property
    def gatherers(self) -> list[Gatherer]:
        """Of the pools that have loose strands."""
        return [pool.gatherer for pool in self.pools if pool.gatherer]

    def save_memory(self) -> None:
        for pool in self.pools:
            pool.drop_dense_atlas()

    def unfinished(self, length: int | None = None) -> list[Recovery]:
        return [
            pool
            for pool in self.pools
            if not pool.complete and length in (None, pool.description.length)
        ]

    @property
    def wanted_lengths(self) -> set[int]:
        """Those of the pools that are surely there, and that still lack oligos."""
        opened = {pool.description.length for pool in self.unfinished()}
        return opened | {name.length for name in self.heads.unopened}

    @property
    def is_settled(self) -> bool:
        """Whether a pool has been found, and no pool that is known to be there lacks oligos."""
        return bool(self.pools or self.refused) and not self.wanted_lengths

    @property
    def identities(self) -> list[int]:
        """Of the pools that are surely there, whether or not they opened."""
        unopened = [name.identity for name in self.heads.unopened]
        return [pool.identity for pool in self.pools] + unopened

    @property
    def progress(self) -> int:
        """A number that grows with each oligo found."""
        return sum(len(pool.known) for pool in self.pools) + self.heads.confirmed

    def offer(self, inserts: Reads, trust: Trust) -> NDArray[np.bool_]:
        """Tries each insert as it is. Says which gave an oligo."""
        self.heads.offer(inserts, trust)
        self._open_heads()
        passed = np.zeros(len(inserts), bool)
        for pool in self.unfinished():
            passed |= pool.offer(inserts, trust)
            pool.solve()
        return passed

    def offer_and_mend(self, inserts: Reads, trust: Trust) -> NDArray[np.bool_]:
        """Tries each insert as it is, and then with one edit. Says which gave an oligo."""
        passed, known = self.offer(inserts, trust), len(self.pools)
        self.heads.mend(inserts)
        self._open_heads()
        if len(self.pools) > known:
            passed |= self.offer(inserts, trust)
        for pool in self.unfinished():
            passed |= pool.mend(inserts)
            pool.solve()
        return passed

    def search(self, sequences: Reads) -> None:
        """Looks for oligos anywhere in the sequences, on either strand."""
        for start in range(0, len(sequences), _CHUNK):
            chunk = sequences.take(np.arange(start, min(start + _CHUNK, len(sequences))))
            lengths = self.wanted_lengths
            self._offer_windows(chunk.both_strands(), lengths)
            self.heads.hunt(chunk.where(~self.resembles_known(chunk)).both_strands())
            self._open_heads()
            if late := self.wanted_lengths - lengths:  # What went before has missed this pool.
                earlier = sequences.take(np.arange(min(start + _CHUNK, len(sequences))))
                self._offer_windows(earlier.both_strands(), late)

    def absorb(self, reads: Reads, *, anywhere: bool = False) -> NDArray[np.bool_]:
        """Has each pool count the reads of its known oligos, and says which those are.

        The reads are whole inserts on the written strand, unless they may lie `anywhere`.
        """
        absorbed = np.zeros(len(reads), bool)
        for pool in self._each_pool():
            for turned in (False, True) if anywhere else (False,):
                rest = reads.where(~absorbed)
                rest = rest.other_strand() if turned else rest
                traced = pool.trace(rest, anywhere=anywhere)
                pool.count(rest, traced)
                absorbed[~absorbed] = traced.rows >= 0
        return absorbed

    def unexplained(self, reads: Reads, *, anywhere: bool = False) -> Reads:
        return reads.where(~self.absorb(reads, anywhere=anywhere))

    def absorb_by_proxy(self, reads: Reads, proxies: Reads) -> NDArray[np.bool_]:
        """Like `absorb`, for noisy reads that each have a clean proxy, on their own strand."""
        absorbed = np.zeros(len(reads), bool)
        for pool in self._each_pool():
            for _ in range(2):
                traced = pool.trace(proxies, anywhere=True)
                rows = np.where(absorbed, -1, traced.rows)
                pool.count(reads, Traced.inexact(rows)._replace(shifts=traced.shifts))
                absorbed |= rows >= 0
                reads, proxies = reads.other_strand(), proxies.other_strand()
        return absorbed

    def are_noisy_copies(self, reads: Reads) -> NDArray[np.bool_]:
        """Which reads are of known oligos, but with too many errors for `absorb`. It is slower."""
        copies = np.zeros(len(reads), bool)
        for pool in self.pools if reads else []:
            for slots in np.array_split(pool.known, len(pool.known) // _INDEXED + 1):
                index = WordIndex(Reads.from_dense(pool.inserts[slots]))
                copies[index.near(reads, _CLOSE).query] = True
        return copies

    def resembles_known(self, sequences: Reads) -> NDArray[np.bool_]:
        """Which sequences share a stretch with a known oligo, on either strand."""
        known = np.zeros(len(sequences), bool)
        for pool in self._each_pool():
            known[~known] = pool.resembles(sequences.where(~known))
        return known

    def _each_pool(self) -> Iterator[Recovery]:
        for pool in self.pools:
            yield pool
            if len(self.pools) > _MANY_POOLS:
                pool.drop_dense_atlas()

    def _offer_windows(self, sequences: Reads, lengths: set[int]) -> None:
        for length in sorted(lengths):
            rows, starts = counted_out(np.maximum(sequences.lengths - length + 1, 0))
            for first in range(0, len(rows), 128 * _CHUNK):
                part = slice(first, first + 128 * _CHUNK)
                windows = sequences.spans(rows[part], starts[part], starts[part] + length)
                self.offer(windows, Trust.GUESS)

    def _open_heads(self) -> None:
        for head in self.heads.open():
            try:
                if head.name not in self.shared.opened:
                    self.shared.opened[head.name] = Recovery(head)
                if self.shared.opened[head.name] not in self.pools:
                    self.pools.append(self.shared.opened[head.name])
            except InputError as error:
                self._refused.append(UnreadablePool(pool_name(head.name.identity), str(error)))
