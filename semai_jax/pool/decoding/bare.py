"""Whole inserts whose primers were cut off, so that nothing tells their strand."""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.decoding.inserts import take_inserts
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.format.description import MIN_INSERT_LENGTH
from semai_jax.pool.format.runlimit import MAX_LENGTH


def take_bare(ledger: Ledger, reads: Reads, first_backlog: int, *, last: bool) -> NDArray[np.bool_]:
    """Decodes those of the reads that may be whole inserts. Says which it used."""
    used = _near_common_lengths(reads.lengths)
    if used.any():
        inserts = reads.where(used)
        used[used] = take_inserts(ledger, inserts, first_backlog, last=last, either_strand=True)
    return used


def _near_common_lengths(lengths: Indices) -> NDArray[np.bool_]:
    """Whole inserts share a length, give or take their errors. Broken strands have every length."""
    ordered, centres = np.sort(lengths), np.arange(MIN_INSERT_LENGTH * 0.9, MAX_LENGTH * 1.1)

    def within(share: float) -> Indices:
        edges = np.searchsorted(ordered, [centres * (1 - share), centres * (1 + share)])
        return edges[1] - edges[0]

    peaks = centres[within(0.03) > np.maximum(0.4 * within(0.15), 3)]
    is_near = (np.abs(np.arange(2 * MAX_LENGTH)[:, None] - peaks) < 0.12 * peaks).any(axis=1)
    return is_near[np.minimum(lengths, len(is_near) - 1)]
