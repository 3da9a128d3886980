"""The first layer of SemAI's decoder, which looks at the reads at several strides."""

import functools
import math
import operator

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.layers.convs import KERNEL_INIT, biased
from semai_jax.layers.products import project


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
            kernel = self.param(f"kernel_{index}", KERNEL_INIT, (size, channels, width))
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
            outputs = project(shifted, jnp.vstack(kernel))
        else:
            terms = jnp.split(project(groups, jnp.hstack(kernel)), len(taps), -1)
            outputs = functools.reduce(jnp.add, map(operator.getitem, terms, taps))
        return biased(self, outputs.reshape(batch, length, -1))
