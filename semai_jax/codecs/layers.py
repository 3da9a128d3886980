"""The layers of Table II, arranged so that a CPU runs them fast.

XLA's CPU convolutions are slow when they have few channels, and the kernel gradient of a transposed
one takes 15 times as long as the same sums done as a matrix product. These layers compute what
Flax's own do, with the same parameters.
"""

import functools
import math
import operator

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

MOMENTUM = 0.97
_KERNEL_INIT = nn.initializers.lecun_normal()


class PReLU(nn.Module):
    """`nn.PReLU`, as one product, whose gradient needs half the passes over memory."""

    @nn.compact
    def __call__(self, features: Array) -> Array:
        slope = self.param("negative_slope", nn.initializers.constant(0.25), ())
        return _leak(features, slope)


@jax.custom_jvp
def _leak(features: Array, slope: Array) -> Array:
    return features * jnp.where(features >= 0, 1, slope)


_leak.defjvps(
    lambda tangent, _, features, slope: tangent * jnp.where(features >= 0, 1, slope),
    lambda tangent, _, features, slope: tangent * jnp.minimum(features, 0),
)


class BatchNorm(nn.Module):
    """`nn.BatchNorm(momentum=MOMENTUM)`, folded into one product and one sum."""

    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        shape = features.shape[-1:]
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "var", jnp.ones, shape)
        mean, variance = running_mean.value, running_variance.value
        if train and not self.is_initializing():
            rows = features.reshape(-1, *shape)
            mean = rows.mean(0)
            variance = jnp.maximum((rows * rows).mean(0) - mean**2, 0)
            running_mean.value = mean + MOMENTUM * (running_mean.value - mean)
            running_variance.value = variance + MOMENTUM * (running_variance.value - variance)
        scale = self.param("scale", nn.initializers.ones, shape) * jax.lax.rsqrt(variance + 1e-5)
        return features * scale + (self.param("bias", nn.initializers.zeros, shape) - mean * scale)


class HalvingConv(nn.Module):
    """`nn.Conv(features, (3, 3), strides=2)`, for even sides."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        kernel = self.param("kernel", _KERNEL_INIT, (3, 3, inputs.shape[-1], self.features))
        outputs = _project(_patches(inputs, 3, before=0), kernel.reshape(-1, self.features))
        return _biased(self, outputs) if self.use_bias else outputs


class DoublingConv(nn.Module):
    """`nn.ConvTranspose(features, (4, 4), strides=(2, 2))`."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        kernel = self.param("kernel", _KERNEL_INIT, (4, 4, inputs.shape[-1], self.features))
        outputs = _double(inputs, kernel)
        return _biased(self, outputs) if self.use_bias else outputs


@jax.custom_vjp
def _double(inputs: Array, kernel: Array) -> Array:
    """A 2x2 convolution for each of the four places in a 2x2 block of the output."""
    batch, height, width, channels = inputs.shape
    places = kernel.reshape(2, 2, 2, 2, channels, -1)[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5)
    blocks = jax.lax.conv_general_dilated(
        inputs,
        places.reshape(2, 2, channels, -1),
        window_strides=(1, 1),
        padding=[(1, 1), (1, 1)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    rows = blocks.reshape(batch, height + 1, width + 1, 2, -1).swapaxes(2, 3)
    return rows.reshape(batch, 2 * height + 2, 2 * width + 2, -1)[:, 1:-1, 1:-1]


def _double_gradients(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    channels = inputs.shape[-1]
    patches = _patches(gradient, 4, before=1)
    to_kernel = inputs.reshape(-1, channels).T @ patches.reshape(-1, patches.shape[-1])
    return (
        _project(patches, kernel[::-1, ::-1].swapaxes(2, 3).reshape(-1, channels)),
        to_kernel.reshape(channels, 4, 4, -1).transpose(1, 2, 0, 3)[::-1, ::-1],
    )


_double.defvjp(lambda *saved: (_double(*saved), saved), _double_gradients)


class MultiStrideConv(nn.Module):
    """Parallel 1-D convolutions, each repeated back to the input's length, then concatenated.

    Together they are one linear map that repeats every few positions, so they run as a single wide
    convolution over groups of that many positions.
    """

    strides: tuple[int, ...]
    kernels: tuple[int, ...]
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        """[batch, length, channels] to [batch, length, sum(widths)]."""
        batch, length, channels = inputs.shape
        group = math.lcm(*self.strides, math.gcd(length, 4))
        reach = math.ceil(max(0, *map(operator.sub, self.kernels, self.strides)) / 2 / group)
        branches = []
        for index, (stride, size, width) in enumerate(
            zip(self.strides, self.kernels, self.widths, strict=True)
        ):
            kernel = self.param(f"kernel_{index}", _KERNEL_INIT, (size, channels, width))
            first = np.arange(group) // stride * stride - max(size - stride, 0) // 2
            sources = np.arange(-reach * group, (reach + 1) * group)
            reads = sources[:, None, None] == first[:, None] + np.arange(size)
            branches.append(jnp.einsum("sok,kcw->scow", reads, kernel, precision="highest"))
        kernel = jnp.concatenate(branches, -1).reshape(2 * reach + 1, group * channels, -1)
        groups = inputs.reshape(batch, length // group, group * channels)
        groups = jnp.pad(groups, [(0, 0), (reach, reach), (0, 0)])
        taps = [np.s_[:, start : start + length // group] for start in range(len(kernel))]
        # Shifted copies are made of whichever is narrower, the input or the output.
        if channels <= sum(self.widths):
            shifted = jnp.concatenate([groups[tap] for tap in taps], -1)
            outputs = _project(shifted, jnp.vstack(kernel))
        else:
            terms = jnp.split(_project(groups, jnp.hstack(kernel)), len(taps), -1)
            outputs = functools.reduce(jnp.add, map(operator.getitem, terms, taps))
        return _biased(self, outputs.reshape(batch, length, -1))


def _patches(inputs: Array, size: int, before: int) -> Array:
    """Flattened 3x3 or 4x4 patches at a stride of 2, after `before` rows and columns of zeros."""
    batch, height, width, channels = inputs.shape
    padded = jnp.pad(inputs, [(0, 0), (before, 2 - before), (before, 2 - before), (0, 0)])
    pairs = padded.reshape(batch, height // 2 + 1, 2, width // 2 + 1, 2 * channels)
    rows = [pairs[:, row // 2 : row // 2 + height // 2, row % 2] for row in range(size)]
    taps = [tap for row in rows for tap in (row[:, :, :-1], row[:, :, 1:, : (size - 2) * channels])]
    return jnp.concatenate(taps, -1)


def _project(features: Array, matrix: Array) -> Array:
    return (features.reshape(-1, len(matrix)) @ matrix).reshape(*features.shape[:-1], -1)


def _biased(layer: nn.Module, outputs: Array) -> Array:
    return outputs + layer.param("bias", nn.initializers.zeros, outputs.shape[-1:])
