"""Learning a run's error model from its own reads, by EM against their consensus."""

import numpy as np

from semai_jax.dna.error_model import (
    COLUMNS,
    EVENTS,
    QUALITIES,
    ROWS,
    Counts,
    ErrorModel,
    estimate_quality_odds,
    estimate_table,
    prior_model,
)
from semai_jax.dna.pair_hmm import CAUSAL_ROW, CENTRED_ROW, COLUMN, OUTCOME, QUALITY, kernel
from semai_jax.dna.ragged import Clusters
from semai_jax.dna.reconstruction import Alignments, Effort, draw_alignments, reconstruct

_MIN_READS = 3  # With fewer, nothing says which read erred.
_ROUNDS = (20_000, 40_000, 60_000, 1_000_000)  # Bases aligned. The first rounds need only be rough.
_EFFORT = Effort(width=4, margin=5.0, rescored=0.0)
_KIND_ROUNDS = 6
_MIN_KIND_EVIDENCE = 50.0


def calibrate(clusters: Clusters, length: int) -> ErrorModel:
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
    for budget in _ROUNDS:
        part = sample(budget, _MIN_READS)
        strands = reconstruct(part, length, model, _EFFORT, 1).strands[:, 0]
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
    return model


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
