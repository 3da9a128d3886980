"""Learning a run's error model from its own reads, by EM against their consensus."""

import dataclasses

import numpy as np

from semai_jax.dna.consensus.error_model import (
    COLUMNS,
    CONTEXTS,
    DELETE,
    EVENTS,
    QUALITIES,
    ROWS,
    Counts,
    ErrorModel,
    estimate_quality_odds,
    estimate_table,
    prior_model,
)
from semai_jax.dna.consensus.pair_hmm import (
    CAUSAL_ROW,
    CENTRED_ROW,
    COLUMN,
    OUTCOME,
    QUALITY,
)
from semai_jax.dna.consensus.reconstruction import Alignments, Effort, draw_alignments, reconstruct
from semai_jax.dna.kernels import kernel
from semai_jax.dna.ragged import Clusters, Indices

_MIN_READS = 3  # With fewer, nothing says which read erred.
_ROUNDS = (20_000, 40_000, 60_000, 500_000)  # Bases aligned. The first rounds need only be rough.
_EFFORT = Effort(width=4, margin=5.0, errors_per_read=0.0, rescored=0.0)
_KIND_ROUNDS = 6
_KIND_SMOOTHING = 4.0
_MIN_KIND_EVIDENCE = 10.0  # Nats.


def calibrate(clusters: Clusters, length: int, *, any_length: bool = False) -> ErrorModel:
    """Fits a model to a sample of the clusters, the larger ones first."""
    sizes = clusters.sizes
    order = np.argsort(-np.minimum(sizes, 8), kind="stable")
    bases = np.cumsum(sizes[order]) * length

    def sample(budget: int, min_reads: int) -> Clusters:
        chosen = order[: np.searchsorted(bases, budget) + 1]
        return clusters.take(chosen[sizes[chosen] >= min_reads])

    quality_counts = np.zeros(QUALITIES)
    if clusters.reads.qualities is not None:
        scores = clusters.reads.take(sample(_ROUNDS[1], 1).members).qualities_or_empty
        quality_counts += np.bincount(np.minimum(scores, QUALITIES - 1), minlength=QUALITIES)
    model = prior_model(quality_counts)
    if not sample(_ROUNDS[0], _MIN_READS):
        return model
    if any_length:
        model = prior_model(quality_counts, noisy=True)
    effort = _EFFORT._replace(any_length=any_length)
    for budget in _ROUNDS:
        part = sample(budget, _MIN_READS)
        strands = reconstruct(part, length, model, effort, 1).strands[:, 0]
        if any_length:  # A search that lost its way writes far too much, and would teach deletions.
            stretch = np.count_nonzero(strands, axis=1) / part.mean_lengths
            sound = np.flatnonzero(stretch <= np.quantile(stretch, 0.25) + 0.05)
            part, strands = part.take(sound), strands[sound]
        drawn = draw_alignments(part, np.ascontiguousarray(strands), model)
        everyone = np.ones(len(drawn.counts))
        causal, at_quality = _tally(drawn, CAUSAL_ROW, everyone)
        centred, _ = _tally(drawn, CENTRED_ROW, everyone)
        model = ErrorModel(
            estimate_table(causal, ahead=0),
            estimate_table(centred, ahead=2)[None],
            np.ones(1, np.float32),
            estimate_quality_odds(at_quality, quality_counts),
        )
    reverse = _other_strand_chances(drawn)
    if reverse is None:
        return model
    kinds = np.stack([1 - reverse, reverse])
    tables = [estimate_table(_tally(drawn, CENTRED_ROW, w)[0], 2, model.centred[0]) for w in kinds]
    shares = kinds.mean(axis=1).astype(np.float32)
    return dataclasses.replace(model, centred=np.stack(tables), shares=shares)


def _other_strand_chances(drawn: Alignments) -> Counts | None:
    """Splits the reads into two kinds by which errors they make in which three bases.

    A nanopore errs in other places on the other strand, and oriented reads no longer say which they
    were. Returns each read's chance of being of the second kind, or None if one kind will do.
    """
    reads, features = np.empty((2, drawn.counts.sum()), np.int64)
    count = _list_errors(drawn, reads, features)
    reads, features = reads[:count], features[:count]
    if count == 0:
        return None

    def by_read(values: Counts) -> Counts:
        return np.bincount(reads, values, len(drawn.counts)).astype(np.float64, copy=False)

    # A purine on one strand is a pyrimidine on the other, which breaks the symmetry.
    odds = 0.5 * by_read(np.where(features >> 2 & 1, 1.0, -1.0))
    teaching = reads < len(drawn.counts) // 2
    for round_ in range(2 * _KIND_ROUNDS):
        second = (0.5 + 0.5 * np.tanh(odds / 2))[reads]
        seen = np.stack([np.bincount(features, w * teaching) for w in (1 - second, second)])
        seen += 2 * _KIND_SMOOTHING * (seen.sum(axis=1, keepdims=True) + 1) / (seen.sum() + 2)
        rates = np.log(seen / seen.sum(axis=1, keepdims=True))
        odds = by_read((rates[1] - rates[0])[features])
        if round_ == _KIND_ROUNDS:
            # Two kinds must explain the half of the reads that they were not fitted to.
            gains = by_read((rates[0] - np.logaddexp(*rates) + np.log(2))[features])
            gains += np.logaddexp(0, odds) - np.log(2)
            if gains[len(gains) // 2 :].sum() < _MIN_KIND_EVIDENCE:
                return None
            teaching[:] = True
    return 0.5 + 0.5 * np.tanh(odds / 2)


@kernel
def _list_errors(drawn: Alignments, reads: Indices, features: Indices) -> int:
    """Each error's read, and its outcome above its three bases. Returns how many there are."""
    count = 0
    for read in range(len(drawn.counts)):
        events = drawn.events[drawn.starts[read] :]
        for i in range(drawn.counts[read]):
            row, outcome = events[i, CENTRED_ROW], events[i, OUTCOME]
            if row < CONTEXTS and (outcome >= 0 or events[i, COLUMN] % EVENTS == DELETE):
                reads[count], features[count] = read, (outcome + 1) << 6 | (row >> 2 & 63)
                count += 1
    return count


def _tally(drawn: Alignments, context: int, weights: Counts) -> tuple[Counts, Counts]:
    """Weighted counts of events: [ROWS, COLUMNS] by context, and [EVENTS, QUALITIES]."""
    by_context, by_quality = np.zeros((ROWS, COLUMNS)), np.zeros((EVENTS, QUALITIES))
    _add_events(drawn, context, weights, by_context, by_quality)
    return by_context, by_quality


@kernel
def _add_events(
    drawn: Alignments, context: int, weights: Counts, by_context: Counts, by_quality: Counts
) -> None:
    for read in range(len(weights)):
        events, weight = drawn.events[drawn.starts[read] :], weights[read]
        for i in range(drawn.counts[read]):
            row, column = np.uint64(events[i, context]), np.uint64(events[i, COLUMN])
            by_context[row, column] += weight
            if events[i, OUTCOME] >= 0:
                by_context[row, events[i, OUTCOME]] += weight
            by_quality[column % np.uint64(EVENTS), np.uint64(events[i, QUALITY])] += weight
