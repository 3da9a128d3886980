"""Convolutions that keep, halve or double a picture's sides.

XLA's CPU convolutions are slow when they have few channels, and the kernel gradient of a transposed
one takes 15 times as long as the same sums done as a matrix product.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.layers.products import convolve, project, xla_convolution

KERNEL_INIT = nn.initializers.lecun_normal()


def biased(layer: nn.Module, outputs: Array) -> Array:
    return outputs + layer.param("bias", nn.initializers.zeros, outputs.shape[-1:])


class Conv(nn.Module):
    """`nn.Conv(features, (3, 3))`. The layers below change only how its kernel is applied."""

    features: int
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = KERNEL_INIT
    size: int = 3

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        shape = self.size, self.size, inputs.shape[-1], self.features
        outputs = self._convolve(inputs, self.param("kernel", self.kernel_init, shape))
        return biased(self, outputs) if self.use_bias else outputs

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        return convolve(inputs, kernel, padding=(1, 1))


class Conv3x3(Conv):
    """`Conv` in the paper's codecs. Its name is in its parameters', and so in a decoder's hash."""


class HalvingConv(Conv):
    """`nn.Conv(features, (size, size), strides=2)`, for even sides and a size of 3 or 4."""

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        return halve(inputs, kernel)


class DoublingConv(Conv):
    """`nn.ConvTranspose(features, (4, 4), strides=(2, 2))`."""

    size: int = 4

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        return double(inputs, kernel)


def double(inputs: Array, kernel: Array) -> Array:
    """A transposed 4x4 convolution of stride 2."""
    plain = functools.partial(xla_convolution, sides=[(2, 2)] * 2, spread=2)
    return jax.lax.platform_dependent(inputs, kernel, cpu=_double, default=plain)


def halve(inputs: Array, kernel: Array) -> Array:
    """A 3x3 or 4x4 convolution of stride 2."""
    plain = functools.partial(xla_convolution, sides=[(len(kernel) - 3, 1)] * 2, stride=2)
    on_cpu = _halve if len(kernel) == 4 else _halve_as_product
    return jax.lax.platform_dependent(inputs, kernel, cpu=on_cpu, default=plain)


@jax.custom_vjp
def _double(inputs: Array, kernel: Array) -> Array:
    """A 2x2 convolution for each place in a 2x2 block of the output."""
    batch, height, width, channels = inputs.shape
    places = kernel.reshape(2, 2, 2, 2, channels, -1)[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5)
    blocks = convolve(inputs, places.reshape(2, 2, channels, -1), padding=(1, 1))
    rows = blocks.reshape(batch, height + 1, width + 1, 2, -1).swapaxes(2, 3)
    return rows.reshape(batch, 2 * height + 2, 2 * width + 2, -1)[:, 1:-1, 1:-1]


def _halve_as_product(inputs: Array, kernel: Array) -> Array:
    return project(_patches(inputs, len(kernel)), kernel.reshape(-1, kernel.shape[-1]))


def _double_gradients(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    return _halve(gradient, _turned(kernel)), _turned(_halve_to_kernel(gradient, inputs))


def _halve_gradients(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    return _double(gradient, _turned(kernel)), _halve_to_kernel(inputs, gradient)


# With 4x4 kernels, doubling and halving are each other's gradients.
_halve = jax.custom_vjp(_halve_as_product)
_halve.defvjp(lambda *saved: (_halve(*saved), saved), _halve_gradients)
_double.defvjp(lambda *saved: (_double(*saved), saved), _double_gradients)


def _turned(kernel: Array) -> Array:
    return kernel[::-1, ::-1].swapaxes(2, 3)


def _halve_to_kernel(large: Array, small: Array) -> Array:
    patches, channels = _patches(large, 4), small.shape[-1]
    sums = small.reshape(-1, channels).T @ patches.reshape(-1, patches.shape[-1])
    return sums.T.reshape(4, 4, -1, channels)


def _patches(inputs: Array, size: int) -> Array:
    """Flattened 3x3 or 4x4 patches at a stride of 2."""
    batch, height, width, channels = inputs.shape
    before = size - 3
    padded = jnp.pad(inputs, [(0, 0), (before, 2 - before), (before, 2 - before), (0, 0)])
    pairs = padded.reshape(batch, height // 2 + 1, 2, width // 2 + 1, 2 * channels)
    rows = [pairs[:, row // 2 : row // 2 + height // 2, row % 2] for row in range(size)]
    taps = [tap for row in rows for tap in (row[:, :, :-1], row[:, :, 1:, : (size - 2) * channels])]
    return jnp.concatenate(taps, -1)
