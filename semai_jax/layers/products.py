"""Matrix products and convolutions that follow `train.precision`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from semai_jax.training.config import PRECISIONS

Sides = list[tuple[int, int]]  # The zeros before and after the rows, and the columns.


def project(features: Array, matrix: Array) -> Array:
    return (features.reshape(-1, len(matrix)) @ matrix).reshape(*features.shape[:-1], -1)


def convolve(inputs: Array, kernel: Array, padding: tuple[int, int], stride: int = 1) -> Array:
    """Convolves [batch, height, width, channels], in bfloat16 if the step or the kernel is.

    Args:
      inputs: the features.
      kernel: [height, width, channels, features].
      padding: the zeros on each side, in rows and columns.
      stride: in both directions.

    Returns:
      float32 features.
    """
    sides = [(zeros, zeros) for zeros in padding]
    plain = functools.partial(xla_convolution, sides=sides, stride=stride)
    if operand_type(kernel) == jnp.float32:
        return plain(inputs, kernel)
    # A CPU's products use bfloat16, but its convolutions do not.
    product = functools.partial(_as_product, sides=sides, stride=stride)
    return jax.lax.platform_dependent(inputs, kernel, cpu=product, default=plain)


def xla_convolution(
    inputs: Array, kernel: Array, sides: Sides, stride: int = 1, spread: int = 1
) -> Array:
    """XLA's own. A `spread` of 2 puts zeros between the inputs, which transposes it."""
    dtype = operand_type(kernel)
    return jax.lax.conv_general_dilated(
        inputs.astype(dtype),
        kernel.astype(dtype),
        window_strides=(stride, stride),
        padding=sides,
        lhs_dilation=(spread, spread),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    ).astype(jnp.float32)


def stored(array: Array) -> Array:
    """Makes XLA compute an array once, in a loop of its own.

    On a CPU, XLA otherwise repeats that work in each loop that reads the array. If such a loop also
    pads or reorders it, none of the work is vectorised.
    """
    return jax.lax.optimization_barrier(array)


def turned(kernel: Array) -> Array:
    """The kernel that convolves the outputs' gradient into the inputs'."""
    return kernel[::-1, ::-1].swapaxes(2, 3)


def operand_type(kernel: Array) -> DTypeLike:
    """JAX rounds a product's operands as the step being traced asks, but not a convolution's."""
    asked = jax.default_matmul_precision.value == PRECISIONS["bfloat16"]
    return jnp.bfloat16 if asked or kernel.dtype == jnp.bfloat16 else jnp.float32


def _as_product(inputs: Array, kernel: Array, sides: Sides, stride: int) -> Array:
    padded = jnp.pad(inputs.astype(jnp.bfloat16), [(0, 0), *sides, (0, 0)])
    rows, columns, _, features = kernel.shape
    height, width = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1
    taps = [
        padded[:, row : row + height : stride, column : column + width : stride]
        for row, column in np.ndindex(rows, columns)
    ]
    matrix = kernel.astype(jnp.bfloat16).reshape(-1, features)
    patches = jnp.concatenate(taps, -1).reshape(-1, len(matrix))
    outputs = jnp.dot(patches, matrix, preferred_element_type=jnp.float32)
    return outputs.reshape(*taps[0].shape[:3], features)
