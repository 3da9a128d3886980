"""Spending a picture's strands where they take away the most error."""

import numpy as np
import scipy.interpolate
from numpy.typing import NDArray

from semai_jax.codecs.paper.direct.layout import Slots, Step
from semai_jax.dna.ragged import Indices

DEPTHS = (14, 28, 42, 70, 126, 182, 238)  # Channels: where the strands of a usual oligo end.
_BISECTIONS = 48

Reals = NDArray[np.floating]


def choose(slots: Slots, errors: Reals, count: int) -> Indices:
    """The slots to write, in order. The coarse ones come first, and a patch has no gaps.

    Args:
      slots: the picture's.
      errors: [depths, rows, columns] each cell's squared error, given each of `DEPTHS` channels.
      count: the most strands. Fewer are taken if no more would help.
    """
    if count <= slots.coarse:
        return np.arange(count)
    gains = [_gains(step, errors, slots.payload) for step in slots.steps]
    parents = _parents(slots)
    spare = count - slots.coarse
    cheap, dear = 0.0, float(max(gain.max() for gain in gains)) + 1
    for _ in range(_BISECTIONS):
        price = (cheap + dear) / 2
        if _worth(price, gains, parents).sum() > spare:
            cheap = price
        else:
            dear = price
    sure = _worth(dear, gains, parents)
    borderline = np.flatnonzero(_worth(cheap, gains, parents) & ~sure)
    sure[borderline[: spare - sure.sum()]] = True
    return np.concatenate([np.arange(slots.coarse), slots.coarse + np.flatnonzero(sure)])


def _gains(step: Step, errors: Reals, payload: int) -> Reals:
    """The error that each of a step's strands takes away, once those before it are there."""
    tier = step.tier
    depths = tier.start + payload / tier.cells * np.array([step.number, step.number + 1])
    before, after = scipy.interpolate.make_interp_spline(DEPTHS, errors, k=1)(
        depths.clip(0, tier.stop)
    )
    by_patch = (before - after).reshape(len(before) // tier.rows, tier.rows, -1, tier.columns)
    rows, columns = (step.corners // (tier.rows, tier.columns)).T
    return by_patch.sum((1, 3))[rows, columns]


def _parents(slots: Slots) -> list[Indices]:
    """For each step after the first: the patch of the step before in which each patch lies."""
    parents = []
    for earlier, step in zip(slots.steps, slots.steps[1:], strict=False):
        size = earlier.tier.rows, earlier.tier.columns
        numbers = np.zeros(slots.shape[:2], np.int64)
        numbers[*earlier.corners.T] = np.arange(len(earlier.corners))
        parents.append(numbers[*(step.corners // size * size).T])
    return parents


def _worth(price: float, gains: list[Reals], parents: list[Indices]) -> NDArray[np.bool_]:
    """Which detail strands repay this price, alone or through those that they make way for."""
    profits = [gain - price for gain in gains]
    for step in reversed(range(len(parents))):
        np.add.at(profits[step], parents[step], np.maximum(profits[step + 1], 0))
    taken = [profits[0] > 0]
    for profit, parent in zip(profits[1:], parents, strict=True):
        taken.append((profit > 0) & taken[-1][parent])
    return np.concatenate(taken)
