"""Getting oligos out of whole inserts, doing the cheap thing first.

These steps go on until no pool wants anything more: each insert, each cluster's vote and then its
consensus, as it is and with one edit; each cluster's next best sequences; each lone read's doubtful
bases.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.bases import A, C, G, N, T
from semai_jax.dna.consensus.voting import vote
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.decoding.likeness import could_be_oligos
from semai_jax.pool.format.description import MIN_INSERT_LENGTH
from semai_jax.pool.format.runlimit import MAX_LENGTH

_TOLERANCE = 0.12  # How far a cluster's mean length may be from its oligo's, as a share.
_MAX_GUESSES = 5  # In a row, at the lengths of pools that do not show themselves.
_VOTERS = 48  # Clusters that have a say in such a guess.
_QUALITY_GAP = 10  # Phred points between a read's best and worst base that cast doubt on it.
_PAIRS = np.array(list(itertools.product((A, C, G, T), repeat=2)), np.uint8)
_WELL_FITTED = 200  # Reads, whose errors speak for the whole run.
_EASY = 3  # Reads in a cluster, of which two can outvote the other.
_WORTHWHILE = 0.2  # With a smaller share of the reads in such clusters, they wait for more.
_VOTED = 4096  # Clusters at once.
_CANDIDATES = 64
_CANDIDATES_REPAIRED = 4
_CHUNK = 512  # Clusters whose candidates are tried before asking whether more are needed.
_SEARCHED = 8 * _CHUNK  # The same, before giving up on reads in which no pool has shown itself.


Step = Callable[[Ledger, Reads], NDArray[np.bool_]]  # It says which of the inserts it used.


def take_inserts(
    ledger: Ledger, inserts: Reads, first_backlog: int, *, last: bool, either_strand: bool = False
) -> NDArray[np.bool_]:
    """Decodes what it can, or before the last reads what is easy. Says which inserts it used."""

    def take(step: Step, some: Reads) -> NDArray[np.bool_]:
        if either_strand:
            return np.logical_or(*np.split(step(ledger, some.both_strands()), 2))
        return step(ledger, some)

    used = take(take_singly, inserts)
    if (~used).sum() >= (1 if last else first_backlog // 2):
        used[~used] = take(functools.partial(take_in_clusters, last=last), inserts.where(~used))
    return used


def take_singly(ledger: Ledger, inserts: Reads) -> NDArray[np.bool_]:
    ledger.offer_and_mend(inserts, Trust.EXACT)
    return ledger.absorb(inserts)


def take_passing(ledger: Ledger, inserts: Reads) -> NDArray[np.bool_]:
    """Like `take_singly`, for a small part of a large run, whose inserts seldom share an oligo."""
    used = ledger.absorb(inserts)
    rest = inserts.where(~used)
    if rest and not ledger.pools:
        usual = int(np.median(rest.lengths))
        if MIN_INSERT_LENGTH <= usual <= MAX_LENGTH:
            ledger.heads.mend_unnamed(rest, usual)
    passed = ledger.offer_and_mend(rest, Trust.EXACT)
    used[np.flatnonzero(~used)[passed]] = ledger.absorb(rest.where(passed))
    return used


def take_in_clusters(ledger: Ledger, inserts: Reads, *, last: bool) -> NDArray[np.bool_]:
    """Takes only the easy steps unless these are the last reads. Says which reads it used."""
    labels = label_reads(inserts)
    clusters = Clusters.from_labels(inserts, labels)
    undecoded, absorbed = np.ones(len(clusters), bool), np.zeros(len(inserts), bool)
    if not last and clusters.sizes[clusters.sizes >= _EASY].sum() < _WORTHWHILE * len(inserts):
        return absorbed
    tried: set[int] = set()
    guesses = 0

    def drop_decoded() -> None:
        absorbed[~absorbed] = ledger.absorb(inserts.where(~absorbed))
        undecoded[np.bincount(labels + 1, absorbed)[1:] > 0] = False

    def among(chosen: NDArray[np.bool_]) -> Clusters:
        return clusters.take(np.flatnonzero(chosen))

    while guesses < _MAX_GUESSES:
        known, before = ledger.wanted_lengths - tried, ledger.progress
        length = min(known) if known else _guess_length(ledger, among(undecoded), tried)
        if length is None:
            break
        tried.add(length)
        near = undecoded & (np.abs(clusters.mean_lengths - length) <= _TOLERANCE * length)
        chosen = near & (clusters.sizes >= (2 if last else _EASY))
        if _take_voted(ledger, among(chosen), length):
            drop_decoded()
        if (chosen & undecoded).any():
            # Those that the vote left are the smallest, and would say little of the errors.
            model = _error_model(ledger, among(chosen), length)
            _take_together(ledger, among(chosen & undecoded), length, model, last)
        if last:
            _take_doubtful(ledger, among(near & undecoded & (clusters.sizes == 1)), length)
        if ledger.progress == before:
            guesses += not known
            continue
        guesses = 0
        drop_decoded()
    return absorbed


def try_candidates(
    ledger: Ledger,
    clusters: Clusters,
    length: int,
    model: consensus.ErrorModel,
    *,
    either_strand: bool = False,
) -> None:
    """Lets the check choose among each cluster's likeliest sequences."""
    sequences, costs = consensus.ranked_sequences(clusters, length, _CANDIDATES, model)
    owners, ranks = np.nonzero(np.isfinite(costs))
    candidates = Reads.from_dense(sequences[owners, ranks])
    if either_strand:
        candidates, owners, ranks = candidates.both_strands(), np.tile(owners, 2), np.tile(ranks, 2)
    done = np.isin(owners, owners[ledger.offer(candidates, Trust.CANDIDATE)])
    runners_up = candidates.where(~done & (ranks <= _CANDIDATES_REPAIRED))
    ledger.offer_and_mend(runners_up, Trust.CANDIDATE)


def _guess_length(ledger: Ledger, clusters: Clusters, tried: set[int]) -> int | None:
    """The commonest new length among the largest clusters' own consensus sequences."""
    means = clusters.mean_lengths
    voting = clusters.sizes > 1
    voting &= (means > 0.8 * MIN_INSERT_LENGTH) & (means < 1.1 * MAX_LENGTH)
    largest = np.argsort(-np.minimum(clusters.sizes, 12) * voting, kind="stable")[: voting.sum()]
    for start in range(0, min(len(largest), 3 * _VOTERS), _VOTERS):
        voters = clusters.take(largest[start : start + _VOTERS])
        sequences = consensus.free_sequences(voters, _error_model(ledger, voters, None))
        lengths, weights = sequences.lengths, np.minimum(voters.sizes, 12) - 1
        votes = np.bincount(lengths, weights * could_be_oligos(sequences), MAX_LENGTH + 1)
        # The poor clusters of a length that was tried give a few votes to those all around it.
        least = max(0.04 * weights.sum(), 0.3 * votes.max())
        votes[:MIN_INSERT_LENGTH] = votes[MAX_LENGTH + 1 :] = votes[list(tried)] = 0
        for wanted in ledger.wanted_lengths:
            around = votes[int((1 - _TOLERANCE) * wanted) : int((1 + _TOLERANCE) * wanted)]
            around *= around > 0.3 * weights.sum()
        if votes.max() > least:
            return int(votes.argmax())
    return None


def _error_model(ledger: Ledger, clusters: Clusters, length: int | None) -> consensus.ErrorModel:
    """The branches of a ledger use the first model that any of them fits well."""
    if ledger.is_branch and ledger.shared.model is not None:
        return ledger.shared.model
    model = consensus.fit_error_model(clusters, length)
    if ledger.is_branch and length and len(clusters.members) >= _WELL_FITTED:
        ledger.shared.model = model
    return model


def _take_voted(ledger: Ledger, clusters: Clusters, length: int) -> bool:
    """Says whether that gave any oligo. It stops at the first clusters that give none."""
    at_first, order = ledger.progress, np.argsort(-np.minimum(clusters.sizes, _EASY), kind="stable")
    for start in range(0, len(clusters), _VOTED):
        sequences, owners, is_first = vote(clusters.take(order[start : start + _VOTED]), length)
        done = ledger.offer_and_mend(sequences.where(is_first), Trust.CONSENSUS)
        tied = ledger.offer(sequences.where(~is_first & ~done[owners]), Trust.CANDIDATE)
        if not (done.any() or tied.any()):
            break
    return ledger.progress > at_first


def _take_together(
    ledger: Ledger, clusters: Clusters, length: int, model: consensus.ErrorModel, hard: bool
) -> None:
    best = Reads.from_dense(consensus.best_sequences(clusters, length, model))
    known = len(ledger.pools)
    failed = np.flatnonzero(~ledger.offer_and_mend(best, Trust.CONSENSUS))
    failed = failed[np.argsort(-clusters.sizes[failed], kind="stable")]  # The likeliest first.
    start, fruitful = 0, True
    while True:
        if len(ledger.pools) > known:  # A pool that shows itself late has missed these steps.
            known, start, fruitful = len(ledger.pools), 0, True
            ledger.offer_and_mend(best, Trust.CONSENSUS)
            ledger.offer_and_mend(clusters.reads, Trust.EXACT)
        searching = (not ledger.pools and start < _SEARCHED) or ledger.heads.leads(length)
        wanted = searching or (fruitful and ledger.unfinished(length))
        if not (hard and wanted and start < len(failed)):
            return
        before = ledger.progress
        try_candidates(ledger, clusters.take(failed[start : start + _CHUNK]), length, model)
        start, fruitful = start + _CHUNK, ledger.progress > before


def _take_doubtful(ledger: Ledger, lone: Clusters, length: int) -> None:
    """A lone read has no consensus, but its Ns and qualities say where to try other bases."""
    for start in range(0, len(lone), _SEARCHED):
        reads = lone.reads.take(lone.members[start : start + _SEARCHED])
        for read_length in (length, length - 1, length + 1):
            if ledger.unfinished(length):
                ledger.offer_and_mend(_respelt(reads, read_length), Trust.CANDIDATE)


def _respelt(reads: Reads, length: int) -> Reads:
    """Each spelling of the two most doubtful bases, for the reads of this length that show any."""
    reads = reads.where(reads.lengths == length)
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
