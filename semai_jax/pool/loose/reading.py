"""A strand's reads -> the chance of each value at each of its places."""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna import consensus
from semai_jax.dna.bases import A, Bases
from semai_jax.dna.drift import MAX_DRIFT, ErrorRates, Floats, base_chances
from semai_jax.dna.ragged import Clusters, Indices, counted_out, offsets_of
from semai_jax.pool.loose.format import Roster
from semai_jax.pool.loose.gathering import Gathered

_WHOLE = 0.12  # How far a whole read's length may be from its strand's, as a share.
_ENOUGH = 6  # Reads, beyond which a consensus is taken to be no surer.


def read(gathered: Gathered, roster: Roster, marked: NDArray[np.bool_]) -> Floats:
    """[strands, payload, 4] chances, from each strand's consensus or from its one read.

    Args:
      gathered: the reads.
      roster: their entry's.
      marked: [strands, payload] the places whose value is known to be 0.
    """
    spellings = roster.spellings(gathered.slots, marked.shape[1])
    known = np.hstack([roster.addresses()[gathered.slots], spellings[..., 0] * marked])
    sequences, depths = _best_sequences(gathered.clusters, known.shape[1])
    chances = np.empty((*known.shape, 4), np.float32)
    for depth in np.unique(depths).tolist():
        rows = depths == depth
        chances[rows] = base_chances(sequences[rows], known[rows], _left(gathered.rates, depth))
    return np.take_along_axis(chances[:, roster.address_length :], spellings - A, -1)


def _left(rates: ErrorRates, depth: int) -> ErrorRates:
    """Roughly the errors in the consensus of so many reads.

    Where two reads disagree, it guesses. Each further read must share the error, or be near one.
    """
    share = 1 if depth == 1 else 0.25 * min(1, 4 * sum(rates)) ** (depth - 2)
    return ErrorRates(*(rate * share for rate in rates))


def _best_sequences(clusters: Clusters, length: int) -> tuple[Bases, Indices]:
    """The consensus of each cluster's whole reads, or else its best read; and its depth."""
    misfit = np.abs(clusters.lengths - length)
    nearest = clusters.members[np.lexsort((misfit, clusters.owners))[clusters.offsets[:-1]]]
    lone = clusters.reads.take(nearest)
    # One base beyond the reach of any drift shows that a read is too long to end with its strand.
    sequences = np.zeros((len(clusters), length + MAX_DRIFT + 1), np.uint8)
    rows, places = counted_out(np.minimum(lone.lengths, sequences.shape[1]))
    sequences[rows, places] = lone.bases[lone.offsets[rows] + places]

    whole = misfit <= _WHOLE * length
    depths = np.bincount(clusters.owners[whole], minlength=len(clusters))
    several = np.flatnonzero(depths > 1)
    if len(several):
        together = Clusters(clusters.reads, clusters.members[whole], offsets_of(depths))
        sequences[several, :length] = consensus.best_sequences(together.take(several), length)
        sequences[several, length:] = 0
    return sequences, depths.clip(1, _ENOUGH)
