"""A strand's reads -> the chance of each value at each of its places."""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.bases import A, Bases
from semai_jax.dna.drift import MAX_DRIFT, ErrorRates, Floats, base_chances
from semai_jax.dna.ragged import Clusters, Reads, counted_out, offsets_of
from semai_jax.pool.loose.format import Roster
from semai_jax.pool.loose.gathering import Gathered, are_whole

_FOR_CONSENSUS = 3  # Whole reads. That of two is a guess wherever they differ, and hides it.
_ENOUGH = 8  # Reads, beyond which a consensus is taken to be no surer.


def read(gathered: Gathered, roster: Roster, marked: NDArray[np.bool_]) -> Floats:
    """[strands, payload, 4] chances, from each strand's consensus or from its few reads.

    Args:
      gathered: the reads.
      roster: their entry's.
      marked: [strands, payload] the places whose value is known to be 0.
    """
    spellings = roster.spellings(gathered.slots, marked.shape[1])
    known = np.hstack([roster.addresses()[gathered.slots], spellings[..., 0] * marked])
    chances = chances_of_bases(gathered.clusters, known, gathered.rates)
    return np.take_along_axis(chances[:, roster.address_length :], spellings - A, -1)


def chances_of_bases(clusters: Clusters, known: Bases, rates: ErrorRates) -> Floats:
    """As `base_chances`, for clusters of reads that each start where their strand does."""
    length = known.shape[1]
    whole = are_whole(clusters.lengths, length)
    depths = np.bincount(clusters.owners[whole], minlength=len(clusters))
    chances = np.empty((*known.shape, 4), np.float32)
    few, many = np.flatnonzero(depths < _FOR_CONSENSUS), np.flatnonzero(depths >= _FOR_CONSENSUS)
    chances[few] = _from_each_read(clusters.take(few), known[few], rates)
    if len(many):
        together = Clusters(clusters.reads, clusters.members[whole], offsets_of(depths))
        sequences = consensus.best_sequences(together.take(many), length)
        depths = np.minimum(depths[many], _ENOUGH)
        for depth in np.unique(depths).tolist():
            own, rows = sequences[depths == depth], many[depths == depth]
            chances[rows] = base_chances(own, known[rows], _left(rates, depth))
    return chances


def _from_each_read(clusters: Clusters, known: Bases, rates: ErrorRates) -> Floats:
    """Reads err apart, so what each says of a place multiplies."""
    misfit = np.abs(clusters.lengths - known.shape[1])
    best_first = clusters.members[np.lexsort((misfit, clusters.owners))]
    chances = np.ones((*known.shape, 4), np.float32)
    for rank in range(_FOR_CONSENSUS):
        rows = np.flatnonzero(clusters.sizes > rank)
        reads = clusters.reads.take(best_first[clusters.offsets[rows] + rank])
        # One base beyond any drift shows that a read does not end where its strand does.
        dense = _dense(reads, known.shape[1] + MAX_DRIFT + 1)
        chances[rows] *= base_chances(dense, known[rows], rates) + np.float32(1e-6)
    return chances / chances.sum(-1, keepdims=True)


def _left(rates: ErrorRates, depth: int) -> ErrorRates:
    """The rates that give a consensus of so many reads about the trust that it deserves.

    They were fitted to simulated reads with 1% to 7% errors.
    """
    share = min(0.35, 5 * sum(rates)) * 0.4 ** (depth - _FOR_CONSENSUS)
    return ErrorRates(*(rate * share for rate in rates))


def _dense(reads: Reads, width: int) -> Bases:
    dense = np.zeros((len(reads), width), np.uint8)
    rows, places = counted_out(np.minimum(reads.lengths, width))
    dense[rows, places] = reads.bases[reads.offsets[rows] + places]
    return dense
