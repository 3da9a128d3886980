"""What one noisy read says about each base of its strand.

After an insertion or a deletion, every later base is out of place. The read's length and a few
known bases tell roughly where that happened. This is the forward-backward algorithm over the
drift, as in Davey and MacKay's watermark codes (2001).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import PAD, A, Bases, T

MAX_DRIFT = 12
_DRIFTS = np.arange(-MAX_DRIFT, MAX_DRIFT + 1)
_STRAY_END = 1e-7  # The chance that a read's length says nothing, as when it was cut short.
_CHUNK = 512

Floats = NDArray[np.float32]


class ErrorRates(NamedTuple):
    """Each is a chance for one base."""

    substitution: float
    insertion: float
    deletion: float


def base_chances(reads: Bases, known: Bases, rates: ErrorRates) -> Floats:
    """The chance of A, C, G and T at each place of each read's strand.

    Args:
      reads: [count, any width] bases, with 0 past each read's end.
      known: [count, length] the strands' bases where they are known, and 0 elsewhere.
      rates: of the errors in the reads.

    Returns:
      [count, length, 4]. At a known place, this is what the read alone says.
    """
    chances = np.empty((*known.shape, 4), np.float32)
    for start in range(0, len(reads), _CHUNK):
        rows = np.s_[start : start + _CHUNK]
        chances[rows] = _chances(reads[rows], known[rows], rates)
    return chances


def _chances(reads: Bases, known: Bases, rates: ErrorRates) -> Floats:
    length = known.shape[1]
    substitution, insertion, deletion = (max(float(rate), 1e-6) for rate in rates)
    padded = np.pad(reads, [(0, 0), (MAX_DRIFT, length + MAX_DRIFT)])
    seen = padded[:, np.arange(length)[:, None] + _DRIFTS + MAX_DRIFT].transpose(1, 2, 0)
    expected = known.T[:, None]
    # [length, drifts, count]: how much likelier the base seen is as a copy than by chance.
    fits = np.where(seen == expected, 4 - 4 * substitution, 4 * substitution / 3)
    fits = np.where((expected == PAD) | (seen == PAD) | (seen > T), 1, fits).astype(np.float32)
    fits *= 1 - deletion
    steps = _DRIFTS[:, None] - _DRIFTS
    inserting = np.where(steps >= 0, insertion ** np.abs(steps), 0).astype(np.float32)
    deleting = (deletion * (steps == -1)).astype(np.float32)

    arriving = np.empty_like(fits)
    forward = np.zeros(fits.shape[1:], np.float32)
    forward[MAX_DRIFT] = 1
    for place in range(length):
        arriving[place] = _scaled(inserting @ forward)
        forward = arriving[place] * fits[place] + deleting @ arriving[place]

    last_drift = np.count_nonzero(reads, axis=1) - length
    backward = inserting.T @ (last_drift == _DRIFTS[:, None]).astype(np.float32) + _STRAY_END
    copied = np.empty_like(fits)
    for place in reversed(range(length)):
        by_copy = fits[place] * backward
        either = by_copy + deleting.T @ backward
        copied[place] = arriving[place] * by_copy / (arriving[place] * either).sum(0)
        backward = _scaled(inserting.T @ either)

    votes = np.stack([(copied * (seen == base)).sum(1).T for base in range(A, T + 1)], -1)
    votes *= 1 - 4 * substitution / 3
    return votes + (1 - votes.sum(-1, keepdims=True)) / 4


def _scaled(weights: Floats) -> Floats:
    return weights / weights.sum(0) + np.float32(1e-15)  # The floor keeps every product above 0.
