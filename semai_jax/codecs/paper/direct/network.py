"""The direct codec's autoencoder.

Both halves start as a block DCT and learn the rest. Nearly all their work is wide products at a
sixteenth of the picture's size, which is what a CPU does fastest.
"""

import dataclasses
import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array

from semai_jax.codecs.paper.direct.layout import CHANNELS, COARSE, nearest_level
from semai_jax.errors import require
from semai_jax.layers.convs import Conv
from semai_jax.layers.products import project
from semai_jax.training.config import Settings

_BLOCK = 8  # Pixels.
_FEATURES = 96  # Of a block: all 64 frequencies of brightness, and 16 of each colour difference.
_STAGES = (0, 4, 8, 14, 28, 42, 70, 126, CHANNELS)  # The channels that are rounded together.
_REACH = 2.0  # Of a symbol before it is rounded.


@dataclasses.dataclass
class NetworkSettings(Settings):
    width: int = 256  # Features of a cell.
    encoder_blocks: int = 2
    decoder_blocks: int = 4
    fine_blocks: int = 2  # Of the decoder, at twice the resolution of the cells.

    def validate(self) -> None:
        require(self.width >= 16, f"network.width must be at least 16, not {self.width}")


def round_symbols(values: Array) -> Array:
    """To the nearest of the four levels, with a straight-through gradient."""
    fixed = jax.lax.stop_gradient(values)
    return nearest_level(fixed) + (values - fixed)


class Pointwise(Conv):
    """`nn.Conv(features, (1, 1))`."""

    size: int = 1

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        return project(inputs, kernel[0, 0])


class GatedBlock(nn.Module):
    """A residual block that sees a narrow summary of each neighbour.

    Its gate lets what is known of a strand scale what is taken from it.
    """

    @nn.compact
    def __call__(self, features: Array, inside: Array | None) -> Array:
        width = features.shape[-1]
        normal = nn.RMSNorm(use_scale=False, epsilon=0.01)(features)
        summary = Pointwise(width // 8 + 16, use_bias=False)(normal)
        if inside is not None:  # Its neighbours then see a cell as they see beyond the edge.
            scale = summary.shape[1] // inside.shape[1]
            summary *= inside.repeat(scale, 1).repeat(scale, 2)[..., None]
        context = Conv(3 * width // 8, use_bias=False)(summary)
        mixed = jnp.concatenate([normal, context], -1)
        gated = Pointwise(width // 2)(mixed) * nn.silu(Pointwise(width // 2)(mixed))
        return features + Pointwise(width, kernel_init=nn.initializers.zeros)(gated)


class Encoder(nn.Module):
    settings: NetworkSettings

    @nn.compact
    def __call__(self, pixels: Array, inside: Array | None = None) -> Array:
        """[batch, height, width, 3] pixels, 0 to 255, to [batch, rows, columns, channels] values.

        Each value is near its symbol: see `round_symbols`. `inside` is as for the decoder.
        """
        basis, scale = _basis()
        blocks = _to_blocks(pixels.astype(jnp.float32) / 255 - 0.5, _BLOCK)
        features = GatedBlock()(project(blocks, basis / scale), inside)
        features = _identity(self.settings.width)(_by_feature(_to_blocks(features, 2)))
        for _ in range(self.settings.encoder_blocks):
            features = GatedBlock()(features, inside)
        wanted = _identity(CHANNELS)(features)
        # Later channels can make up for the rounding of earlier ones.
        values: list[Array] = []
        for start, stop in itertools.pairwise(_STAGES):
            stage = wanted[..., start:stop]
            if values:
                earlier = jax.lax.stop_gradient(jnp.concatenate(values, -1))
                feedback = Pointwise(stop - start, False, nn.initializers.zeros)
                stage += 4 * feedback(round_symbols(earlier) - earlier)
            values.append(_REACH * jnp.tanh(stage / _REACH))
        return jnp.concatenate(values, -1)


class Decoder(nn.Module):
    settings: NetworkSettings

    @nn.compact
    def __call__(self, symbols: Array, trust: Array, inside: Array | None = None) -> Array:
        """Pixels, from what the reads say.

        Args:
          symbols: [batch, rows, columns, channels] each symbol's expected level, or 0 if unread.
          trust: the same shape; 1 for a sure symbol, 0 for a missing one, or in between.
          inside: [batch, rows, columns] which cells are part of the picture; by default, all.

        Returns:
          [batch, height, width, 3] floats, 0 to 255 but not clipped.
        """
        basis, scale = _basis()
        group = COARSE.stop
        by_group = trust[..., group:].reshape(*trust.shape[:-1], -1, group).mean(-1)
        states = jnp.concatenate([trust[..., :group] - 1, by_group], -1)
        features = _identity(self.settings.width)(symbols)
        features += 0.3 * Pointwise(self.settings.width, use_bias=False)(states)
        for _ in range(self.settings.decoder_blocks):
            features = GatedBlock()(features, inside)
        features = _from_blocks(_by_place(_identity(4 * _FEATURES)(features)), 2)
        for _ in range(self.settings.fine_blocks):
            features = GatedBlock()(features, inside)
        return (_from_blocks(project(features, (basis * scale).T), _BLOCK) + 0.5) * 255


class DirectNetwork(nn.Module):
    settings: NetworkSettings

    def setup(self) -> None:
        self.encode = Encoder(self.settings)
        self.decode = Decoder(self.settings)

    def __call__(self, pixels: Array, gain: Array, noise: Array, trust: Array) -> Array:
        """The training pass, through a `damage.Damage`."""
        return self.decode(gain * round_symbols(self.encode(pixels)) + noise, trust)


def _identity(features: int) -> Pointwise:
    return Pointwise(features, kernel_init=lambda _, shape, *__: jnp.eye(*shape[2:])[None, None])


@functools.cache
def _basis() -> tuple[np.ndarray, np.ndarray]:
    """A block's [192, features] orthonormal basis, strongest first, and the features' sizes."""
    cosines = scipy.fft.dct(np.eye(_BLOCK), norm="ortho", axis=0)
    colours = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
    features = []
    for colour, size, frequencies in zip(colours, (1, 0.22, 0.1), (8, 4, 4), strict=True):
        for down, across in np.ndindex(frequencies, frequencies):
            pattern = np.einsum("y,x,c->yxc", cosines[down], cosines[across], colour)
            radius = np.hypot(down, across)
            features.append((size * (0.6 / radius if radius else 2.5), pattern.ravel()))
    scale, patterns = zip(*sorted(features, key=lambda feature: -feature[0]), strict=True)
    return np.array(patterns, np.float32).T, np.array(scale, np.float32)


def _to_blocks(grid: Array, size: int) -> Array:
    batch, height, width, _ = grid.shape
    rows = grid.reshape(batch, height // size, size, width // size, -1).swapaxes(2, 3)
    return rows.reshape(batch, height // size, width // size, -1)


def _from_blocks(blocks: Array, size: int) -> Array:
    batch, rows, columns, _ = blocks.shape
    grid = blocks.reshape(batch, rows, columns, size, -1).swapaxes(2, 3)
    return grid.reshape(batch, rows * size, columns * size, -1)


def _by_feature(cells: Array) -> Array:
    """Puts a feature's four places side by side, so that the strongest features come first."""
    return cells.reshape(*cells.shape[:-1], 4, -1).swapaxes(-1, -2).reshape(cells.shape)


def _by_place(cells: Array) -> Array:
    return cells.reshape(*cells.shape[:-1], -1, 4).swapaxes(-1, -2).reshape(cells.shape)
