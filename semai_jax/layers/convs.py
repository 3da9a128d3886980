"""Convolutions that keep, halve or double a picture's sides.

On a CPU, XLA's transposed convolution multiplies by the zeros that it puts between the inputs, and
its kernel's gradient is slower still. So doubling, and the gradient of halving, work on 2x2 blocks.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.layers import thin, winograd
from semai_jax.layers.products import convolve, stored, turned, xla_convolution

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
        plain = functools.partial(convolve, padding=(1, 1))
        if not winograd.pays(inputs, kernel):
            return plain(inputs, kernel)
        on_cpu = functools.partial(winograd.convolve, padding=1)
        return jax.lax.platform_dependent(inputs, kernel, cpu=on_cpu, default=plain)


class Conv3x3(Conv):
    """`Conv` in the codecs. Its name is in its parameters', and so in the hash that pools carry."""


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
    on_cpu = _double_wide if _is_wide(inputs, kernel) else _double
    return jax.lax.platform_dependent(inputs, kernel, cpu=on_cpu, default=plain)


def halve(inputs: Array, kernel: Array) -> Array:
    """A 3x3 or 4x4 convolution of stride 2."""
    on_cpu = _halve_wide if len(kernel) == 4 and _is_wide(inputs, kernel) else _halve
    return jax.lax.platform_dependent(inputs, kernel, cpu=on_cpu, default=_plain_halve)


def _plain_halve(inputs: Array, kernel: Array) -> Array:
    return xla_convolution(inputs, kernel, [(len(kernel) - 3, 1)] * 2, stride=2)


def _is_wide(inputs: Array, kernel: Array) -> bool:
    return min(kernel.shape[2:]) >= winograd.WIDE and winograd.pays(inputs, kernel)


def _halve_wide(inputs: Array, kernel: Array) -> Array:
    """A 2x2 convolution of 2x2 blocks of the input."""
    blocks = _to_blocks(jnp.pad(inputs, [(0, 0), (1, 1), (1, 1), (0, 0)]))
    places = kernel.reshape(2, 2, 2, -1, kernel.shape[-1]).swapaxes(1, 2)
    return winograd.convolve(blocks, places.reshape(2, 2, -1, kernel.shape[-1]), 0)


def _double_wide(inputs: Array, kernel: Array) -> Array:
    return _from_blocks(winograd.convolve(inputs, _block_kernel(kernel), 1))


@jax.custom_vjp
def _halve(inputs: Array, kernel: Array) -> Array:
    return thin.convolve(inputs, kernel, (len(kernel) - 3, 1), stride=2)


@jax.custom_vjp
def _double(inputs: Array, kernel: Array) -> Array:
    return _from_blocks(thin.convolve(inputs, _block_kernel(kernel), (1, 1)))


def _halve_gradients(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel, gradient = (stored(array) for array in (*saved, gradient))
    before = 4 - len(kernel)
    whole = jnp.pad(kernel, [(before, 0), (before, 0), (0, 0), (0, 0)])
    return _double(gradient, turned(whole)), _halve_to_kernel(inputs, kernel, gradient)


def _double_gradients(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel, gradient = (stored(array) for array in (*saved, gradient))
    to_kernel = _halve_to_kernel(gradient, turned(kernel), inputs)
    return _halve(gradient, turned(kernel)), turned(to_kernel)


# Doubling and halving are each other's gradients.
_halve.defvjp(lambda *saved: (_halve(*saved), saved), _halve_gradients)
_double.defvjp(lambda *saved: (_double(*saved), saved), _double_gradients)


def _halve_to_kernel(large: Array, kernel: Array, small: Array) -> Array:
    (gradient,) = jax.linear_transpose(functools.partial(_plain_halve, large), kernel)(small)
    return gradient


def _block_kernel(kernel: Array) -> Array:
    """Doubling is a 2x2 convolution for each place in a 2x2 block of the output."""
    channels = kernel.shape[2]
    places = kernel.reshape(2, 2, 2, 2, channels, -1)[:, ::-1, :, ::-1]
    return places.transpose(0, 2, 4, 1, 3, 5).reshape(2, 2, channels, -1)


def _to_blocks(features: Array) -> Array:
    batch, height, width, _ = features.shape
    blocks = features.reshape(batch, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    return blocks.reshape(batch, height // 2, width // 2, -1)


def _from_blocks(blocks: Array) -> Array:
    """Undoes `_to_blocks`, and drops a border of one."""
    batch, rows, columns, _ = blocks.shape
    features = blocks.reshape(batch, rows, columns, 2, -1).swapaxes(2, 3)
    return stored(features.reshape(batch, 2 * rows, 2 * columns, -1)[:, 1:-1, 1:-1])
