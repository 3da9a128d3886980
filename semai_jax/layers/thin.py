"""Convolutions of few channels on a CPU, such as those that read or write RGB."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.layers.products import stored, xla_convolution

_LANES = 16  # Of the widest vector registers. With more features, XLA's own routine is fast.
_MOST_TERMS = 64


def convolve(inputs: Array, kernel: Array, sides: tuple[int, int], stride: int = 1) -> Array:
    """One loop that sums every tap of a thin, square kernel; or, for any other, XLA's convolution.

    Args:
      inputs: [batch, height, width, channels].
      kernel: [size, size, channels, features].
      sides: the zeros before and after the rows, and likewise the columns.
      stride: in both directions.
    """
    size, _, channels, features = kernel.shape
    if features > _LANES or size**2 * channels > _MOST_TERMS:
        return xla_convolution(inputs, kernel, [sides] * 2, stride)
    padded = stored(jnp.pad(inputs, [(0, 0), sides, sides, (0, 0)]))
    weights = stored(jnp.pad(kernel, [(0, 0)] * 3 + [(0, _LANES - features)]))
    height, width = (side + 1 - size for side in padded.shape[1:3])
    terms = []
    for row, column, channel in np.ndindex(size, size, channels):
        rows, columns = slice(row, row + height, stride), slice(column, column + width, stride)
        terms.append(
            padded[:, rows, columns, channel : channel + 1] * weights[row, column, channel]
        )
    return stored(functools.reduce(jnp.add, terms))[..., :features]
