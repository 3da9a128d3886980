"""Reads -> entries, doing the cheap thing first.

Reads of oligos that are already known are counted and dropped as they stream past. The rest wait in
a backlog, which goes through these steps until no pool wants anything more from it: the check on
each read as it is, a consensus of each cluster, one edit to a read or a consensus, and each
cluster's next best sequences.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.ragged import Clusters, Indices, Reads
from semai_jax.errors import InputError
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.description import MIN_INSERT_LENGTH, Description, pool_name
from semai_jax.pool.heads import HeadFinder, Trust
from semai_jax.pool.recovery import RecoveredEntry, Recovery
from semai_jax.pool.report import PoolReport, more_oligos, summarise
from semai_jax.pool.runlimit import MAX_LENGTH

_FIRST_BACKLOG = 1 << 16
_TOLERANCE = 0.12  # How far a cluster's mean length may be from its oligo's, as a share.
_MAX_GUESSES = 6  # At the length of pools that have not shown themselves.
_CANDIDATES = 64
_CANDIDATES_REPAIRED = 4
_CHUNK = 4096  # Clusters whose candidates are held at once.


class DecodedPool(NamedTuple):
    identity: int
    description: Description
    entries: list[RecoveredEntry]
    report: PoolReport
    oligos_intact: int  # Those with a read that has no errors.


@dataclasses.dataclass(frozen=True)
class UnreadablePool:
    """A pool that is among the reads, but whose description could not be had."""

    pool: str
    reason: str

    def __str__(self) -> str:
        return f"pool {self.pool} cannot be read: {self.reason}"


class Decoded(NamedTuple):
    pools: list[DecodedPool]
    unreadable: list[UnreadablePool]


def decode(batches: Iterable[Reads], *, noisy: bool = True) -> Decoded:
    """Finds every pool among some inserts, and recovers all that it can of each.

    Args:
      batches: what lay between the primers of each read, on the written strand.
      noisy: false for a pool's own sequences, which must pass the check as they are.
    """
    decoder = _Decoder(noisy)
    backlog: list[Reads] = []
    waiting, limit = 0, _FIRST_BACKLOG

    def drain() -> Iterator[Reads]:
        while backlog:
            yield backlog.pop()

    for batch in batches:
        backlog.append(decoder.unexplained(batch))
        waiting += len(backlog[-1])
        if waiting >= limit:
            backlog.append(decoder.work(Reads.concatenate(drain()), last=False))
            waiting = len(backlog[-1])
            # Growth keeps the total work linear, and a large pool needs some coverage first.
            unfinished = sum(pool.description.oligos for pool in decoder.unfinished())
            limit = max(limit, 4 * waiting, 6 * unfinished)
    decoder.work(Reads.concatenate(drain()), last=True)
    return decoder.result()


class _Decoder:
    def __init__(self, noisy: bool) -> None:
        self._noisy = noisy
        self._heads = HeadFinder()
        self._pools: list[Recovery] = []
        self._refused: list[UnreadablePool] = []
        # The size and mean length of each cluster that the last pass could do nothing with.
        self._undecoded = np.zeros(0, np.int64), np.zeros(0)

    def unfinished(self, length: int | None = None) -> list[Recovery]:
        return [
            pool
            for pool in self._pools
            if not pool.complete and length in (None, pool.description.length)
        ]

    def unexplained(self, reads: Reads) -> Reads:
        return _without(reads, self._absorb(reads))

    def work(self, reads: Reads, *, last: bool) -> Reads:
        """Decodes what it can, or before the last reads what is easy, and returns the rest."""
        self._offer(reads, Trust.EXACT)
        reads = self.unexplained(reads)
        if not self._noisy or len(reads) < (1 if last else _FIRST_BACKLOG // 2):
            return reads

        labels = label_reads(reads)
        clusters = Clusters.from_labels(reads, labels)
        means = np.bincount(labels + 1, reads.lengths)[1:] / np.maximum(clusters.sizes, 1)
        pending = clusters.sizes >= (1 if last else 3)
        for length in self._lengths(clusters, means, pending):
            chosen = np.flatnonzero(pending & _near(means, length))
            pending[chosen[self._decode_clusters(clusters.take(chosen), length, last)]] = False

        absorbed = self._absorb(reads)
        undecoded = np.bincount(labels + 1, absorbed)[1:] == 0
        self._undecoded = clusters.sizes[undecoded], means[undecoded]
        return Reads.from_texts([]) if last else _without(reads, absorbed)

    def result(self) -> Decoded:
        sizes, means = self._undecoded
        pools = [
            DecodedPool(
                pool.identity,
                pool.description,
                pool.entries(),
                summarise(pool, sizes[_near(means, pool.description.length)]),
                int(pool.has_exact_read.sum()),
            )
            for pool in sorted(self._pools, key=lambda pool: pool.identity)
        ]
        unopened = [
            UnreadablePool(pool_name(name.identity), f"its description needs {more_oligos(more)}")
            for name, more in self._heads.unopened.items()
        ]
        return Decoded(pools, self._refused + unopened)

    def _lengths(
        self, clusters: Clusters, means: NDArray[np.float64], pending: NDArray[np.bool_]
    ) -> Iterator[int]:
        """The lengths of unfinished pools, and then those that the remaining clusters suggest."""
        tried = {pool.description.length for pool in self.unfinished()}
        tried |= {name.length for name in self._heads.unopened}
        yield from sorted(tried)
        unclaimed = clusters.sizes > 1
        unclaimed &= (means > 0.95 * MIN_INSERT_LENGTH) & (means < 1.05 * MAX_LENGTH)
        for _ in range(_MAX_GUESSES):
            chosen = np.flatnonzero(unclaimed & pending)
            if not len(chosen):
                return
            mode = np.bincount(np.rint(means[chosen]).astype(int), clusters.sizes[chosen]).argmax()
            peak = chosen[np.abs(means[chosen] - mode) <= 0.02 * mode + 1]
            length = _likeliest_length(clusters.take(peak), int(mode))
            if length in tried:
                unclaimed[peak] = False
            else:
                tried.add(length)
                yield length

    def _decode_clusters(self, clusters: Clusters, length: int, hard: bool) -> NDArray[np.bool_]:
        """Says which clusters gave an oligo."""
        done = np.zeros(len(clusters), bool)
        several = np.flatnonzero(clusters.sizes > 1)
        model = consensus.fit_error_model(clusters.take(several), length) if len(several) else None
        best = Reads.from_texts([])
        if len(several):
            best = Reads.from_dense(consensus.best_sequences(clusters.take(several), length, model))

        # A pool that a later step uncovers has missed the earlier ones, so they are run again.
        known = -1
        while known < len(self._pools):
            before = len(self._pools)
            done[several] |= self._offer(best, Trust.CONSENSUS)
            known = len(self._pools)
            if known > before or self.unfinished(length):
                self._offer(clusters.reads, Trust.EXACT)
            if not hard:
                break
            for chunk in _chunks(np.flatnonzero(~done)):
                if self._wants(length):
                    done[chunk] |= self._mend_members(clusters.take(chunk), length)
            if self._wants(length):
                failed = np.flatnonzero(~done[several])
                done[several[failed]] |= self._mend(best.take(failed), length)
            failed = several[~done[several]]
            # The largest clusters are the likeliest to yield.
            for chunk in _chunks(failed[np.argsort(-clusters.sizes[failed], kind="stable")]):
                if self._wants(length):
                    done[chunk] |= self._try_candidates(clusters.take(chunk), length, model)
                if not self._pools and not self._heads.leads(length):
                    break
        return done

    def _wants(self, length: int) -> bool:
        return bool(not self._pools or self.unfinished(length) or self._heads.leads(length))

    def _mend_members(self, clusters: Clusters, length: int) -> NDArray[np.bool_]:
        owners = np.repeat(np.arange(len(clusters)), clusters.sizes)
        mended = self._mend(clusters.reads.take(clusters.members), length)
        return np.bincount(owners[mended], minlength=len(clusters)) > 0

    def _try_candidates(
        self, clusters: Clusters, length: int, model: consensus.ErrorModel | None
    ) -> NDArray[np.bool_]:
        sequences, costs = consensus.ranked_sequences(clusters, length, _CANDIDATES, model)
        owners, ranks = np.nonzero(np.isfinite(costs))
        candidates = Reads.from_dense(sequences[owners, ranks])
        done = np.zeros(len(clusters), bool)
        done[owners[self._offer(candidates, Trust.CANDIDATE)]] = True
        runners_up = np.flatnonzero(~done[owners] & (ranks > 0) & (ranks <= _CANDIDATES_REPAIRED))
        done[owners[runners_up[self._mend(candidates.take(runners_up), length)]]] = True
        return done

    def _offer(self, inserts: Reads, trust: Trust) -> NDArray[np.bool_]:
        self._heads.offer(inserts)
        self._open_heads()
        passed = np.zeros(len(inserts), bool)
        for pool in self.unfinished():
            passed |= pool.offer(inserts, trust)
            pool.solve()
        return passed

    def _mend(self, reads: Reads, length: int) -> NDArray[np.bool_]:
        self._heads.mend(reads, length)
        mended = np.zeros(len(reads), bool)
        for pool in self.unfinished(length):
            mended |= pool.mend(reads)
            pool.solve()
        self._open_heads()
        return mended

    def _open_heads(self) -> None:
        for head in self._heads.open():
            try:
                self._pools.append(Recovery(head))
            except InputError as error:
                self._refused.append(UnreadablePool(pool_name(head.name.identity), str(error)))

    def _absorb(self, reads: Reads) -> NDArray[np.bool_]:
        absorbed = np.zeros(len(reads), bool)
        for pool in self._pools:
            absorbed[~absorbed] = pool.absorb(_without(reads, absorbed))
        return absorbed


def _likeliest_length(clusters: Clusters, mode: int) -> int:
    """Deletions or insertions may prevail, so try the lengths nearby on the largest clusters."""
    sample = clusters.take(np.argsort(-np.minimum(clusters.sizes, 12), kind="stable")[:24])
    model = consensus.fit_error_model(sample, mode)

    def edits(length: int) -> int:
        counts = consensus.count_errors(sample, consensus.best_sequences(sample, length, model))
        return counts.substitutions + counts.insertions + counts.deletions

    lengths = np.clip(np.arange(mode - 3, mode + 6), MIN_INSERT_LENGTH, MAX_LENGTH)
    return min(np.unique(lengths).tolist(), key=edits)


def _near(means: NDArray[np.float64], length: int) -> NDArray[np.bool_]:
    return np.abs(means - length) <= _TOLERANCE * length


def _without(reads: Reads, dropped: NDArray[np.bool_]) -> Reads:
    return reads.take(np.flatnonzero(~dropped)) if dropped.any() else reads


def _chunks(indices: Indices) -> Iterator[Indices]:
    return (indices[start : start + _CHUNK] for start in range(0, len(indices), _CHUNK))
