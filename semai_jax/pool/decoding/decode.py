"""Reads -> entries, doing the cheap thing first.

Reads of oligos that are already known are counted and dropped as they stream past. The rest wait in
a backlog, which goes through these steps until no pool wants anything more from it: the check on
each read as it is, one edit to each read, the same two on each cluster's consensus, and then on
each cluster's next best sequences and each lone read's doubtful bases.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.bases import A, C, G, N, T
from semai_jax.dna.ragged import Clusters, Reads, offsets_of
from semai_jax.errors import InputError
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.decoding.heads import HeadFinder, Trust
from semai_jax.pool.decoding.recovery import RecoveredEntry, Recovery
from semai_jax.pool.decoding.report import PoolReport, more_oligos, summarise
from semai_jax.pool.format.description import MIN_INSERT_LENGTH, Description, pool_name
from semai_jax.pool.format.runlimit import MAX_LENGTH

_FIRST_BACKLOG = 1 << 16
_TOLERANCE = 0.12  # How far a cluster's mean length may be from its oligo's, as a share.
_MAX_GUESSES = 6  # At the lengths of pools that do not show themselves.
_QUALITY_GAP = 10  # Phred points between a read's best and worst base that cast doubt on it.
_PAIRS = np.array(list(itertools.product((A, C, G, T), repeat=2)), np.uint8)
_CANDIDATES = 64
_CANDIDATES_REPAIRED = 4
_CHUNK = 512  # Clusters whose candidates are tried before asking whether more are needed.
_SEARCHED = 8 * _CHUNK  # The same, before giving up on reads in which no pool has shown itself.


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
        absorbed = np.zeros(len(reads), bool)
        self._absorb(reads, absorbed)
        return _without(reads, absorbed)

    def work(self, reads: Reads, *, last: bool) -> Reads:
        """Decodes what it can, or before the last reads what is easy, and returns the rest."""
        self._take_singly(reads)
        reads = self.unexplained(reads)
        if not self._noisy or len(reads) < (1 if last else _FIRST_BACKLOG // 2):
            return reads

        labels = label_reads(reads)
        clusters = Clusters.from_labels(reads, labels)
        means = _mean_lengths(clusters)
        undecoded, absorbed = np.ones(len(clusters), bool), np.zeros(len(reads), bool)
        tried: set[int] = set()
        while length := self._next_length(clusters.take(np.flatnonzero(undecoded)), tried):
            tried.add(length)
            chosen = undecoded & _near(means, length) & (clusters.sizes >= (2 if last else 3))
            if chosen.any():
                self._take_together(clusters.take(np.flatnonzero(chosen)), length, last)
            if last:
                lone = clusters.take(np.flatnonzero(undecoded & (clusters.sizes == 1)))
                self._take_doubtful(lone, length)
            self._absorb(reads, absorbed)
            undecoded &= np.bincount(labels + 1, absorbed)[1:] == 0
        self._undecoded = clusters.sizes[undecoded], means[undecoded]
        return _without(reads, absorbed | last)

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

    def _next_length(self, undecoded: Clusters, tried: set[int]) -> int | None:
        """The length of an unfinished pool, or else one that the clusters suggest."""
        known = {pool.description.length for pool in self.unfinished()}
        known |= {name.length for name in self._heads.unopened}
        if known - tried:
            return min(known - tried)
        means = _mean_lengths(undecoded)
        unclaimed = undecoded.sizes > 1
        unclaimed &= (means > 0.95 * MIN_INSERT_LENGTH) & (means < 1.05 * MAX_LENGTH)
        for _ in range(_MAX_GUESSES):
            if not unclaimed.any():
                break
            rounded = np.rint(means[unclaimed]).astype(int)
            mode = int(np.bincount(rounded, undecoded.sizes[unclaimed]).argmax())
            peak = np.flatnonzero(unclaimed & (np.abs(means - mode) <= 0.02 * mode + 1))
            if (length := _likeliest_length(undecoded.take(peak), mode)) not in tried:
                return length
            unclaimed[peak] = False
        return None

    def _take_singly(self, inserts: Reads, trust: Trust = Trust.EXACT) -> NDArray[np.bool_]:
        """Tries each insert as it is, and then with one edit. Says which gave an oligo."""
        passed = self._offer(inserts, trust)
        if self._noisy:
            known = len(self._pools)
            self._heads.mend(inserts)
            self._open_heads()
            if len(self._pools) > known:
                passed |= self._offer(inserts, trust)
            for pool in self.unfinished():
                passed |= pool.mend(inserts)
                pool.solve()
        return passed

    def _take_together(self, clusters: Clusters, length: int, hard: bool) -> None:
        model = consensus.fit_error_model(clusters, length)
        best = Reads.from_dense(consensus.best_sequences(clusters, length, model))
        known = len(self._pools)
        failed = np.flatnonzero(~self._take_singly(best, Trust.CONSENSUS))
        # The largest clusters are the likeliest to yield.
        failed = failed[np.argsort(-clusters.sizes[failed], kind="stable")]
        start = 0
        while True:
            if len(self._pools) > known:  # A pool that shows itself late has missed these steps.
                known, start = len(self._pools), 0
                self._take_singly(best, Trust.CONSENSUS)
                self._take_singly(clusters.reads)
            searching = not self._pools and start < _SEARCHED
            wanted = searching or self.unfinished(length) or self._heads.leads(length)
            if not (hard and wanted and start < len(failed)):
                return
            self._try_candidates(clusters.take(failed[start : start + _CHUNK]), length, model)
            start += _CHUNK

    def _take_doubtful(self, lone: Clusters, length: int) -> None:
        """A lone read has no consensus, but its Ns and qualities say where to try other bases."""
        for start in range(0, len(lone), _SEARCHED):
            reads = lone.reads.take(lone.members[start : start + _SEARCHED])
            for read_length in (length, length - 1, length + 1):
                if self.unfinished(length):
                    self._take_singly(_respelt(reads, read_length), Trust.CANDIDATE)

    def _try_candidates(self, clusters: Clusters, length: int, model: consensus.ErrorModel) -> None:
        sequences, costs = consensus.ranked_sequences(clusters, length, _CANDIDATES, model)
        owners, ranks = np.nonzero(np.isfinite(costs))
        candidates = Reads.from_dense(sequences[owners, ranks])
        done = np.isin(owners, owners[self._offer(candidates, Trust.CANDIDATE)])
        runners_up = np.flatnonzero(~done & (ranks <= _CANDIDATES_REPAIRED))
        self._take_singly(candidates.take(runners_up), Trust.CANDIDATE)

    def _offer(self, inserts: Reads, trust: Trust) -> NDArray[np.bool_]:
        self._heads.offer(inserts)
        self._open_heads()
        passed = np.zeros(len(inserts), bool)
        for pool in self.unfinished():
            passed |= pool.offer(inserts, trust)
            pool.solve()
        return passed

    def _open_heads(self) -> None:
        for head in self._heads.open():
            try:
                self._pools.append(Recovery(head))
            except InputError as error:
                self._refused.append(UnreadablePool(pool_name(head.name.identity), str(error)))

    def _absorb(self, reads: Reads, absorbed: NDArray[np.bool_]) -> None:
        """Marks the reads of known oligos, and has their pools count them, once."""
        for pool in self._pools:
            absorbed[~absorbed] = pool.absorb(_without(reads, absorbed))


def _likeliest_length(clusters: Clusters, mode: int) -> int:
    """Deletions or insertions may prevail, so try the lengths nearby on the largest clusters."""
    sample = clusters.take(np.argsort(-np.minimum(clusters.sizes, 12), kind="stable")[:24])
    model = consensus.fit_error_model(sample, mode)

    def edits(length: int) -> int:
        counts = consensus.count_errors(sample, consensus.best_sequences(sample, length, model))
        return counts.substitutions + counts.insertions + counts.deletions

    lengths = np.clip(np.arange(mode - 3, mode + 6), MIN_INSERT_LENGTH, MAX_LENGTH)
    return min(np.unique(lengths).tolist(), key=edits)


def _respelt(reads: Reads, length: int) -> Reads:
    """Each spelling of the two most doubtful bases, for the reads of this length that show any."""
    reads = reads.take(np.flatnonzero(reads.lengths == length))
    bases = reads.bases.reshape(-1, length)
    scores = (
        np.zeros_like(bases) if reads.qualities is None else reads.qualities.reshape(bases.shape)
    )
    confidence = np.where(bases == N, -_QUALITY_GAP, scores.astype(np.int16))
    doubtful = np.ptp(confidence, axis=1) >= _QUALITY_GAP
    places = np.argpartition(confidence[doubtful], 1, axis=1)[:, None, :2]
    spellings = np.repeat(bases[doubtful, None], len(_PAIRS), axis=1)
    np.put_along_axis(spellings, places, _PAIRS, axis=2)
    return Reads.from_dense(spellings.reshape(-1, length))


def _mean_lengths(clusters: Clusters) -> NDArray[np.float64]:
    return np.diff(offsets_of(clusters.lengths)[clusters.offsets]) / np.maximum(clusters.sizes, 1)


def _near(means: NDArray[np.float64], length: int) -> NDArray[np.bool_]:
    return np.abs(means - length) <= _TOLERANCE * length


def _without(reads: Reads, dropped: NDArray[np.bool_]) -> Reads:
    return reads.take(np.flatnonzero(~dropped)) if dropped.any() else reads
