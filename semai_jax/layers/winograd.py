"""Winograd's convolution (Lavin and Gray, 2016), for 3x3 and 2x2 kernels on a CPU.

Overlapping tiles of 6x6 inputs are transformed so that 36 matrix products give 4x4 outputs of a 3x3
kernel, or 5x5 of a 2x2 one. That is a quarter, or a third, of the usual multiplications.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.layers import products

_POINTS = (0, 1, -1, 2, -0.5)  # With infinity. These lose the least precision.
_SIDE = len(_POINTS) + 1
_MIN_CHANNELS = 16
_MIN_MULTIPLICATIONS = 2**24
WIDE = 128  # From so many channels, a forward pass alone repays the transforms.


def pays(inputs: Array, kernel: Array) -> bool:
    """Whether it saves more in training than its transforms take to run and to compile."""
    return (
        products.operand_type(kernel) == jnp.float32  # The transforms would magnify any rounding.
        and min(kernel.shape[2:]) >= _MIN_CHANNELS
        and math.prod(inputs.shape[:3]) * kernel.size >= _MIN_MULTIPLICATIONS
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(inputs: Array, kernel: Array, padding: int) -> Array:
    """`products.convolve`, which it simply calls for a narrow layer that is not being trained."""
    if min(kernel.shape[2:]) < WIDE:
        return products.convolve(inputs, kernel, (padding, padding))
    return _forward(inputs, kernel, padding)[0]


def _forward(inputs: Array, kernel: Array, padding: int) -> tuple[Array, tuple[Array, Array]]:
    height, width = (side + 2 * padding + 1 - len(kernel) for side in inputs.shape[1:3])
    outputs = _finish(_spread(inputs, len(kernel), padding), kernel)
    return outputs[:, :height, :width], (inputs, kernel)


def _backward(padding: int, saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    """The inputs' gradient is a convolution too, and the kernel's shares its transformed tiles."""
    inputs, kernel = saved
    size, (_, height, width, _) = len(kernel), inputs.shape
    spread = _spread(gradient, size, size - 1 - padding)
    to_inputs = _finish(spread, products.turned(kernel))[:, :height, :width]
    tiles = _transform(_evaluation(_SIDE + 1 - size), _whole_tiles(inputs, size), size)
    sums = jnp.einsum("pnf,pnc->pfc", _as_matrices(spread), _as_matrices(tiles))
    to_kernel = jnp.matmul(_kernel_transform(size).T, sums.reshape(_SIDE**2, -1))
    return to_inputs, products.turned(to_kernel.reshape(size, size, *sums.shape[1:]))


convolve.defvjp(_forward, _backward)


def _spread(inputs: Array, size: int, padding: int) -> Array:
    """[batch, height, width, channels] to [6, 6, batch, tile rows, tile columns, channels]."""
    matrix = np.linalg.inv(_evaluation(_SIDE)).T
    return _transform(matrix, _whole_tiles(inputs, size, padding, overlap=size - 1), size)


def _whole_tiles(inputs: Array, size: int, padding: int = 0, overlap: int = 0) -> Array:
    """Pads each side, and the far ones further, to the end of the last tile."""
    step = _SIDE + 1 - size
    spare = [-(side + 2 * padding - overlap) % step for side in inputs.shape[1:3]]
    padded = jnp.pad(inputs, [(0, 0), *((padding, padding + more) for more in spare), (0, 0)])
    return products.stored(padded)


def _transform(matrix: NDArray[np.float64], inputs: Array, size: int) -> Array:
    """Multiplies every tile by the matrix, down its columns and then along its rows."""
    step, taps = _SIDE + 1 - size, matrix.shape[1]
    height, width = (side + 1 - taps for side in inputs.shape[1:3])
    rows = _mix(matrix, [inputs[:, tap : tap + height : step] for tap in range(taps)], 0)
    return _mix(matrix, [rows[..., tap : tap + width : step, :] for tap in range(taps)], 0)


def _finish(spread: Array, kernel: Array) -> Array:
    """From `_spread`'s result to the outputs of whole tiles."""
    size, _, channels, features = kernel.shape
    batch, rows = spread.shape[2:4]
    weights = _kernel_transform(size) @ kernel.reshape(size**2, -1)
    sums = _as_matrices(spread) @ weights.reshape(-1, channels, features)
    matrix = _evaluation(_SIDE + 1 - size).T
    columns = _mix(matrix, list(sums.reshape(*spread.shape[:-1], features)), 4)
    return _mix(matrix, list(columns), 2).reshape(batch, rows * len(matrix), -1, features)


def _mix(matrix: NDArray[np.float64], terms: Sequence[Array], axis: int) -> Array:
    """`matrix @ terms` along a new axis, as one loop. A product would need them transposed."""
    weights = matrix.T.reshape(len(terms), -1, *[1] * (terms[0].ndim - axis)).astype(np.float32)
    mixed = [jnp.expand_dims(term, axis) * weights[index] for index, term in enumerate(terms)]
    return products.stored(functools.reduce(jnp.add, mixed))


def _as_matrices(tiles: Array) -> Array:
    return tiles.reshape(_SIDE**2, -1, tiles.shape[-1])


def _kernel_transform(size: int) -> NDArray[np.float64]:
    """[36, size**2], with the column's point first, as `_transform` leaves it."""
    return np.einsum("pi,qj->qpij", _evaluation(size), _evaluation(size)).reshape(_SIDE**2, -1)


def _evaluation(terms: int) -> NDArray[np.float64]:
    """Evaluates a polynomial of so many terms at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])
