"""The first layer of SemAI's decoder, which looks at the reads at several strides."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.layers.convs import KERNEL_INIT, biased
from semai_jax.layers.products import convolve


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
        overhang = max(0, *np.subtract(self.kernels, self.strides)) / 2
        reach = math.ceil(overhang / group)  # In groups, on each side.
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
        # Some strands go in as rows: on a CPU, the kernel's gradient is slow for a long batch.
        groups = inputs.reshape(math.gcd(batch, 32), -1, length // group, group * channels)
        outputs = convolve(groups, kernel[None], padding=(0, reach))
        return biased(self, outputs.reshape(batch, length, -1))
