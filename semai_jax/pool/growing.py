"""Clusters of reads that are too noisy to be compared two at a time.

At 30% errors two copies of an oligo are hardly closer than strangers, but a few lucky copies are.
Their consensus is closer to the other copies than any read is, so it draws more of them in, and
gets better again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.neighbours import Neighbours, WordIndex
from semai_jax.dna.ragged import Clusters, Indices, Reads

_CLOSENESS = 4.0  # For reads of up to 130 nt. Longer ones can afford more, and meet more strangers.
_OUTSIDER = 0.4  # A neighbour with under this share of the third best one's closeness.
_SEED_WORDS = 2
_CHUNKS = 64
_SEEDS = 1024, 4096  # The fewest and the most in a chunk.
_ROUNDS = 6
_FITTED = 64  # The largest clusters, which are the surest, teach the error model.
_PATIENCE, _LITTLE = 3, 0.03  # Chunks in a row that may yield only this share of the best one.
_TAKEN = 5  # A cluster this large keeps its reads from later ones.


class Grown(NamedTuple):
    clusters: Clusters  # Each with its reads turned to the strand of its sequence.
    sources: Indices  # For each of those reads, which of the reads given it is.
    sequences: Reads
    model: consensus.ErrorModel


def grow_clusters(reads: Reads, least: int) -> Iterator[Grown]:
    """Yields clusters some hundreds at a time, each grown from `least` or more similar reads.

    Seeds are drawn at random, so it stops once they find little more: the rest are foreign or lone.
    """
    index, free = WordIndex(reads), np.ones(len(reads), bool)
    waiting = np.random.default_rng(0).permutation(len(reads))
    step = int(np.clip(len(reads) // _CHUNKS, *_SEEDS))
    model, barren, best_yield = None, 0, 0
    while len(waiting := waiting[free[waiting]]) and barren < _PATIENCE:
        seeds, waiting = reads.take(waiting[:step]), waiting[step:]
        links = _distinct(_near(index, seeds, _SEED_WORDS, free), least)
        taken = np.zeros(0, np.int64)
        if len(links.read):
            grown = _grow(reads, index, links, free, model)
            taken = grown.sources[(grown.clusters.sizes >= _TAKEN)[grown.clusters.owners]]
            free[taken] = False
            model = grown.model if len(taken) else model
            yield grown
        best_yield = max(best_yield, len(taken))
        barren = barren + 1 if len(taken) <= _LITTLE * best_yield else 0


def _grow(
    reads: Reads,
    index: WordIndex,
    links: Neighbours,
    free: NDArray[np.bool_],
    model: consensus.ErrorModel | None,
) -> Grown:
    """With no model yet, one is fitted to the seeds' clusters, and again as they grow."""
    clusters, fitting = _clusters(reads, links), model is None
    for round_ in range(_ROUNDS):
        if model is None or (fitting and round_ <= 2):
            largest = np.argsort(-clusters.sizes)[:_FITTED]
            model = consensus.fit_error_model(clusters.take(largest))
        sequences = consensus.free_sequences(clusters, model)
        links = _distinct(_near(index, sequences, 1, free), 2)
        before, clusters = len(clusters.members), _clusters(reads, links)
        if len(clusters.members) < 1.05 * before:
            break
    assert model is not None
    return Grown(clusters, links.read, consensus.free_sequences(clusters, model), model)


def _near(index: WordIndex, queries: Reads, words: int, free: NDArray[np.bool_]) -> Neighbours:
    """Where copies are very close, those that are only fairly close are strangers."""
    length = np.median(queries.lengths) if queries else 0
    links = index.near(queries, _CLOSENESS * max(length / 130, 1) ** 0.3, words, free)
    links = links.where(np.lexsort((-links.closeness, links.query)))
    first, stop = (np.searchsorted(links.query, links.query, side) for side in ("left", "right"))
    third = links.closeness[np.minimum(first + 2, stop - 1)]
    return links.where(links.closeness >= _OUTSIDER * third)


def _clusters(reads: Reads, links: Neighbours) -> Clusters:
    sizes = np.unique(links.query, return_counts=True)[1]
    return Clusters.from_sizes(reads.take(links.read, links.flipped), sizes)


def _distinct(links: Neighbours, least: int) -> Neighbours:
    """Keeps the queries with enough neighbours, unless a stronger one has many of the same."""
    sizes, strengths = np.bincount(links.query), np.bincount(links.query, links.closeness)
    order = np.lexsort((links.query, -strengths[links.query]))
    first_claims = order[np.unique(links.read[order], return_index=True)[1]]
    own = np.bincount(links.query[first_claims], minlength=len(sizes))
    return links.where(((sizes >= least) & (own > 0.6 * sizes))[links.query])
