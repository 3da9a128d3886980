"""The restorer's fixed steps, from pixels to what its layers see and back, in NumPy or JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semai_jax.codecs.photo.av1 import LEVELS

CELL = 2  # The network sees cells of 2x2 pixels. Cells of 4x4 learn a third less in the same time.
GRID = 16  # It knows each cell's place in a grid of this many pixels, where block edges lie.
COEFFICIENTS = 3 * CELL**2
BRANCH_SHARE = 1 / 4  # Of each block's output, which is added to its input.

# Luma and two colour differences, orthonormal, so that a squared error is the same as in RGB.
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def change_by(layers: Callable[[Any, Any], Any], decoded: Any, level: Any) -> Any:
    """What to add to a decoded picture.

    Args:
      layers: from [batch, rows, columns, 33] evidence and a [batch, 4] condition, to
        [batch, rows, columns, COEFFICIENTS] changes.
      decoded: [batch, height, width, 3] on the 0-255 scale, with edges on the GRID.
      level: [batch] the AV1 level that each was encoded at.
    """
    xp, basis = decoded.__array_namespace__(), _cell_basis()
    batch, height, width, _ = decoded.shape
    rows, columns = height // CELL, width // CELL
    cells = decoded.reshape(batch, rows, CELL, columns, -1).swapaxes(2, 3)
    cells = cells.reshape(batch, rows, columns, -1).astype(np.float32) - 128
    coarseness = level.astype(np.float32).reshape(batch, 1, 1, 1) / LEVELS[-1]
    condition = xp.cos(np.pi * coarseness[:, 0, 0] * xp.arange(4, dtype=np.float32))
    change = layers(_evidence(cells @ basis.T, coarseness), condition)
    change = (change * 2 ** (3 * coarseness - 2)) @ basis
    return change.reshape(batch, rows, columns, CELL, -1).swapaxes(2, 3).reshape(decoded.shape)


def _evidence(coefficients: Any, coarseness: Any) -> Any:
    """The network's input, from [batch, rows, columns, COEFFICIENTS] cosine coefficients.

    The error shows in faint detail, so that is measured in quantiser steps, and given a second time
    with its large values squashed.
    """
    xp, means = coefficients.__array_namespace__(), coefficients[..., :3]
    before = xp.pad(means, [(0, 0), (1, 0), (1, 0), (0, 0)], mode="edge")
    steps = [(means - before[:, :-1, 1:]) / 2, (means - before[:, 1:, :-1]) / 2]
    detail = xp.concatenate([coefficients[..., 3:], *steps], -1) / 2 ** (4 * coarseness - 3)
    gains = np.array([1, 2, 2], np.float32)  # Colour is fainter than luma.
    detail *= np.tile(gains, detail.shape[-1] // 3)
    squashed = detail / (2 * xp.sqrt(detail**2 + 16))
    return xp.concatenate([means / 300, detail / 40, squashed], -1)


def _cell_basis() -> np.ndarray:
    """[12, 12] orthonormal rows: a cell's cosine transform, in opponent colours."""
    cosines = np.cos(np.pi * np.arange(CELL)[:, None] * (np.arange(CELL) + 0.5) / CELL)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    return np.kron(np.kron(cosines, cosines), _OPPONENT).astype(np.float32)
