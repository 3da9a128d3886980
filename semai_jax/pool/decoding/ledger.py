"""All that is known so far of the pools in a run, and the check that a sequence must pass to add
to it. Every way of getting sequences out of reads ends here."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.neighbours import WordIndex
from semai_jax.dna.ragged import Reads, counted_out
from semai_jax.errors import InputError
from semai_jax.pool.decoding.atlas import Traced
from semai_jax.pool.decoding.heads import HeadFinder, Trust
from semai_jax.pool.decoding.recovery import Recovery
from semai_jax.pool.format.description import pool_name

_CHUNK = 512  # Sequences whose windows are spelt out at once.
_INDEXED = 1 << 16  # Oligos among which noisy reads are sought at once.
_CLOSE = 5.0  # Standard deviations, which chance hardly gives among the candidates for one read.


@dataclasses.dataclass(frozen=True)
class UnreadablePool:
    """A pool that is among the reads, but whose description could not be had."""

    pool: str | None  # None if not even its name was read.
    reason: str

    def __str__(self) -> str:
        return f"pool {self.pool} cannot be read: {self.reason}" if self.pool else self.reason


class Ledger:
    def __init__(self) -> None:
        self.heads = HeadFinder()
        self.pools: list[Recovery] = []
        self.refused: list[UnreadablePool] = []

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
        for pool in self.pools:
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
        for pool in self.pools:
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
        known, both = np.zeros(len(sequences), bool), sequences.both_strands()
        for pool in self.pools:
            known |= (pool.trace(both, anywhere=True).rows >= 0).reshape(2, -1).any(axis=0)
        return known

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
                self.pools.append(Recovery(head))
            except InputError as error:
                self.refused.append(UnreadablePool(pool_name(head.name.identity), str(error)))
