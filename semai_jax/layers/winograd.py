"""Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), which needs a quarter of the multiplications.

Its transforms are matrix products over a whole picture. They cost less than they save only on a
CPU, for small pictures with many features, such as the restorer's training crops.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.layers.convs import Conv
from semai_jax.layers.products import convolve, operand_type

_TILE = 4
_POINTS = (0, 1, -1, 2, -0.5)  # With infinity. These lose the least precision.
_PRODUCTS = _TILE + 2
_MAX_SIDE, _MIN_FEATURES = 32, 16


class Conv3x3(Conv):
    """`nn.Conv(features, (3, 3))` for [height, width, batch, channels] inputs."""

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        small = all(side % _TILE == 0 and side <= _MAX_SIDE for side in inputs.shape[:2])
        exact = operand_type(kernel) == jnp.float32  # The transforms would magnify any rounding.
        if small and exact and self.features >= _MIN_FEATURES:
            return jax.lax.platform_dependent(inputs, kernel, cpu=_winograd, default=_plain)
        return _plain(inputs, kernel)


def _plain(inputs: Array, kernel: Array) -> Array:
    return jnp.moveaxis(convolve(jnp.moveaxis(inputs, 2, 0), kernel, padding=(1, 1)), 0, 2)


def _winograd(inputs: Array, kernel: Array) -> Array:
    height, width, batch, channels = inputs.shape
    (spread_rows, join_rows), (spread_columns, join_columns) = map(_transforms, (height, width))
    spread = _times(spread_rows, inputs.reshape(height, -1))
    spread = _times(spread_columns, spread.reshape(len(spread_rows), width, -1))
    spread = spread.reshape(_PRODUCTS, height // _TILE, _PRODUCTS, -1).swapaxes(1, 2)
    weights = np.kron(_evaluation(3), _evaluation(3)) @ kernel.reshape(9, -1)
    products = spread.reshape(_PRODUCTS**2, -1, channels) @ weights.reshape(-1, *kernel.shape[2:])
    products = products.reshape(_PRODUCTS, _PRODUCTS, height // _TILE, -1).swapaxes(1, 2)
    joined = _times(join_columns, products.reshape(len(spread_rows), len(spread_columns), -1))
    return _times(join_rows, joined.reshape(len(spread_rows), -1)).reshape(height, width, batch, -1)


def _times(matrix: NDArray[np.float32], stack: Array) -> Array:
    """`matrix @ stack`, with no transposed operand in it or its gradient, which XLA runs slowly."""

    def product(left: NDArray[np.float32], right: Array) -> Array:
        return jnp.broadcast_to(left, (*right.shape[:-2], *left.shape)) @ right

    @jax.custom_gradient
    def times(stack: Array) -> tuple[Array, Callable[[Array], Array]]:
        return product(matrix, stack), functools.partial(product, matrix.T.copy())

    return times(stack)


def _evaluation(terms: int) -> NDArray[np.float64]:
    """Evaluates a polynomial of so many terms at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _transforms(side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The input and output transforms of all of a side's tiles, its zero padding included."""
    tiles = side // _TILE
    spread = np.zeros((_PRODUCTS, tiles, side + 2), np.float32)
    join = np.zeros((side, _PRODUCTS, tiles), np.float32)
    for tile, start in enumerate(range(0, side, _TILE)):
        spread[:, tile, start : start + _PRODUCTS] = np.linalg.inv(_evaluation(_PRODUCTS)).T
        join[start : start + _TILE, :, tile] = _evaluation(_TILE).T
    return spread[..., 1:-1].reshape(-1, side), join.reshape(side, -1)
