"""A 3x3 convolution that trains up to three times faster on a CPU.

Winograd's F(4x4, 3x3) (Lavin and Gray, 2016) needs a quarter of the multiplications. Here its
transforms are matrix products over a whole small picture, which XLA runs near the processor's
limit. They grow with the picture's side, so large pictures and accelerators use XLA's convolution.
"""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.layers.products import convolve, in_bfloat16

_TILE = 4
_POINTS = (0, 1, -1, 2, -0.5)  # With infinity. These lose the least precision.
_PRODUCTS = _TILE + 2
_MAX_SIDE = 32
_MIN_FEATURES = 16  # With fewer, the transforms cost more than they save.


class Conv3x3(nn.Module):
    """`nn.Conv(features, (3, 3))` for [height, width, batch, channels] inputs."""

    features: int
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        kernel = self.param("kernel", self.kernel_init, (3, 3, inputs.shape[-1], self.features))
        suits = all(side % _TILE == 0 and side <= _MAX_SIDE for side in inputs.shape[:2])
        if in_bfloat16():  # The transforms would magnify its rounding.
            outputs = batch_inward(convolve(batch_outward(inputs), kernel, padding=(1, 1)))
        elif suits and self.features >= _MIN_FEATURES and jax.default_backend() == "cpu":
            outputs = _winograd(inputs, kernel)
        else:
            layout = ("HWNC", "HWIO", "HWNC")
            outputs = jax.lax.conv_general_dilated(
                inputs, kernel, (1, 1), "SAME", dimension_numbers=layout
            )
        if self.use_bias:
            outputs += self.param("bias", nn.initializers.zeros, (self.features,))
        return outputs


def batch_inward(features: Array) -> Array:
    """[batch, height, width, channels] to the layout of `Conv3x3`."""
    return features.transpose(1, 2, 0, 3)


def batch_outward(features: Array) -> Array:
    return features.transpose(2, 0, 1, 3)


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
