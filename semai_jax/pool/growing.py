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

_SEED_CLOSENESS, _MEMBER_CLOSENESS = 4.0, 4.0
_SEED_WORDS = 2
_MIN_SEEDS, _CHUNKS = 1024, 64
_ROUNDS = 6
_FITTED = 64  # The largest clusters, which are the surest, teach the error model.
_PATIENCE = 3  # Chunks of seeds with no cluster at the start, which show that there are none.
_TAKEN = 5  # A cluster this large keeps its reads from later ones.


class Grown(NamedTuple):
    clusters: Clusters  # Each with its reads turned to the strand of its sequence.
    sources: Indices  # For each of those reads, which of the reads given it is.
    sequences: Reads
    model: consensus.ErrorModel


def grow_clusters(reads: Reads, least: int) -> Iterator[Grown]:
    """Yields clusters some hundreds at a time, each grown from `least` or more similar reads."""
    index, free = WordIndex(reads), np.ones(len(reads), bool)
    waiting = np.random.default_rng(0).permutation(len(reads))
    step = max(_MIN_SEEDS, len(reads) // _CHUNKS)
    model, barren = None, 0
    while len(waiting := waiting[free[waiting]]) and barren < _PATIENCE:
        seeds, waiting = reads.take(waiting[:step]), waiting[step:]
        links = _distinct(index.near(seeds, _SEED_CLOSENESS, _SEED_WORDS, free), least)
        if not len(links.read):
            barren += model is None
            continue
        grown = _grow(reads, index, links, free, model)
        if grown.clusters.sizes.max(initial=0) >= _TAKEN:
            model = grown.model
        barren += model is None
        free[grown.sources[(grown.clusters.sizes >= _TAKEN)[grown.clusters.owners]]] = False
        yield grown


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
        links = _distinct(index.near(sequences, _MEMBER_CLOSENESS, 1, free), 2)
        before, clusters = len(clusters.members), _clusters(reads, links)
        if len(clusters.members) < 1.05 * before:
            break
    assert model is not None
    return Grown(clusters, links.read, consensus.free_sequences(clusters, model), model)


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
