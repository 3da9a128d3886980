"""The networks of the paper's four GANs.

Images are [batch, HEIGHT, WIDTH] from -1 to 1. A generator doubles 9x6 features to 144x96, which is
cropped. With fewer than four blocks, its last layer writes a square of pixels for each position.
"""

import dataclasses
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.errors import require, require_choice
from semai_jax.layers.cells import from_cells, to_cells
from semai_jax.layers.convs import Conv, DoublingConv, HalvingConv, double, halve
from semai_jax.layers.norms import BatchNorm
from semai_jax.origami.additions import Grain, Marks
from semai_jax.origami.fields import cropped, padded
from semai_jax.origami.micrographs import DotSettings
from semai_jax.training.config import Settings
from semai_jax.training.task import Tree

PAPER_KINDS = ("dcgan", "wgan", "hingegan", "projgan")
BLOCKS = 4
GAIN = 6  # Micrographs use little of the grey scale, so the networks work on them magnified.
_SEED_SHAPE = (6, 9)
_PAIRS = np.eye(4, 3, dtype=np.float32) + np.eye(4, 3, -1, dtype=np.float32)


@dataclasses.dataclass
class GanSettings(Settings):
    kind: str = "projgan"  # One of PAPER_KINDS, or "layout".
    generator_features: int = 32
    discriminator_features: int = 32
    blocks: int = 2  # That double or halve the sides.
    latent: int = 32
    discriminator_steps: int = 1  # For each step of the generator.
    spectral_norm: bool = True  # In the discriminators that have the hinge loss.
    clip: float = 0.01  # Of WGAN's critic's weights.
    average: float = 0.99  # The decay of the generator's average weights.
    grain: bool = False  # Ours: add noise to every pixel.
    marks: bool = False  # Ours: tell ProjGAN's generator its class as that many marks.

    @property
    def hinge(self) -> bool:
        return self.kind not in ("dcgan", "wgan")

    def validate(self) -> None:
        require_choice("gan.kind", self.kind, *PAPER_KINDS, "layout")
        require(1 <= self.blocks <= BLOCKS, f"gan.blocks must be from 1 to {BLOCKS}")
        require(self.average < 1, "gan.average must be below 1")
        require(self.kind == "projgan" or not self.marks, "gan.marks is only for projgan")
        require(self.kind != "layout" or not self.grain, "the layout generator has its own grain")
        sizes = "generator_features", "discriminator_features", "latent", "discriminator_steps"
        for name in (*sizes, "clip"):
            require(getattr(self, name) > 0, f"gan.{name} must be above 0")


class ResampledConv(Conv):
    """A 3x3 convolution after a nearest-neighbour doubling, or else before a 2x2 average.

    Either pair is exactly one strided 4x4 convolution, with four ninths of the multiplications.
    """

    up: bool = False

    def _convolve(self, inputs: Array, kernel: Array) -> Array:
        wide = jnp.einsum("ai,bj,ijcf->abcf", _PAIRS, _PAIRS, kernel, precision="highest")
        return double(inputs, wide) if self.up else halve(inputs, wide / 4)


def repeated(features: Array, times: int = 2) -> Array:
    """Nearest-neighbour enlargement of [batch, height, width, channels]."""
    return features.repeat(times, 1).repeat(times, 2)


def _averaged(features: Array) -> Array:
    batch, height, width, _ = features.shape
    return features.reshape(batch, height // 2, 2, width // 2, 2, -1).mean((2, 4))


def _in_cells(maps: list[Array], side: int) -> Array:
    return jnp.concatenate([to_cells(padded(each, 2**BLOCKS), side) for each in maps], -1)


class UpBlock(nn.Module):
    """The paper's Figure 3. A batch norm follows, so biases would do nothing."""

    features: int
    classes: int

    @nn.compact
    def __call__(self, inputs: Array, labels: Array, marks: list[Array], train: bool) -> Array:
        hidden = nn.relu(BatchNorm(self.classes)(inputs, train, labels))
        hidden = ResampledConv(self.features, use_bias=False, up=True)(hidden)
        if marks:
            cells = _in_cells(marks, _SEED_SHAPE[0] * 2**BLOCKS // hidden.shape[1])
            hidden += nn.Dense(self.features, use_bias=False, name="marks")(cells)
        hidden = nn.relu(BatchNorm(self.classes)(hidden, train, labels))
        skip = repeated(nn.Dense(self.features, use_bias=False)(inputs))
        return Conv(self.features, use_bias=False)(hidden) + skip


class DownBlock(nn.Module):
    """The paper's Figure 4."""

    features: int
    first: bool
    halves: bool

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        hidden = nn.relu(Conv(self.features)(inputs if self.first else nn.relu(inputs)))
        if not self.halves:
            return Conv(self.features)(hidden) + inputs
        skip = nn.Dense(self.features, use_bias=False)(_averaged(inputs))
        return ResampledConv(self.features, up=False)(hidden) + skip


def _seed(latents: Array, features: int) -> Array:
    flat = nn.Dense(math.prod(_SEED_SHAPE) * features, use_bias=False)(latents)
    return flat.reshape(len(latents), *_SEED_SHAPE, features)


def _images(cells: Array, settings: GanSettings, latents: Array, key: Array) -> Array:
    images = jnp.tanh(cropped(from_cells(cells)) / GAIN)
    return images + Grain()(latents, key) if settings.grain else images


class ResidualGenerator(nn.Module):
    """Of ProjGAN, and of HingeGAN, which ignores the labels."""

    settings: GanSettings
    dots: DotSettings

    @nn.compact
    def __call__(self, latents: Array, labels: Array, key: Array, train: bool) -> Array:
        size, blocks = self.settings.generator_features, self.settings.blocks
        classes = len(self.dots.classes) if self.settings.kind == "projgan" else 0
        for_marks, for_grain = jax.random.split(key)
        marks = []
        if self.settings.marks:
            marks = Marks(self.dots)(latents, labels + self.dots.fewest, for_marks)
        features = _seed(latents, size)
        for _ in range(blocks):
            features = UpBlock(size, classes)(features, labels, marks, train)
        cells = Conv(4 ** (BLOCKS - blocks))(nn.relu(BatchNorm()(features, train)))
        return _images(cells, self.settings, latents, for_grain)


class ResidualDiscriminator(nn.Module):
    settings: GanSettings
    classes: int  # If not 0, the score adds a projection on the class (Miyato and Koyama 2018).

    @nn.compact
    def __call__(self, images: list[Array], labels: Array) -> Array:
        """Scores images, given as a list of the maps that make each one up."""
        size, blocks = self.settings.discriminator_features, self.settings.blocks
        features = _in_cells(images, 2 ** (BLOCKS - blocks))
        for block in range(BLOCKS):
            features = DownBlock(size, first=block == 0, halves=block < blocks)(features)
        pooled = nn.relu(features).sum((1, 2))
        scores = nn.Dense(1)(pooled)[:, 0]
        if self.classes:
            table = self.param("embedding", nn.initializers.normal(0.02), (self.classes, size))
            scores += (table[labels] * pooled).sum(1)
        return scores


class DcGenerator(nn.Module):
    """Of DCGAN and WGAN (Radford et al. 2016)."""

    settings: GanSettings

    @nn.compact
    def __call__(self, latents: Array, labels: Array, key: Array, train: bool) -> Array:
        blocks = self.settings.blocks
        sizes = _doubling(self.settings.generator_features, blocks)[::-1]
        features = _seed(latents, sizes[0])
        for size in sizes[1:]:
            features = DoublingConv(size, use_bias=False)(nn.relu(BatchNorm()(features, train)))
        cells = DoublingConv(4 ** (BLOCKS - blocks))(nn.relu(BatchNorm()(features, train)))
        return _images(cells, self.settings, latents, key)


class DcDiscriminator(nn.Module):
    settings: GanSettings

    @nn.compact
    def __call__(self, images: list[Array], labels: Array) -> Array:
        blocks = self.settings.blocks
        first, *sizes = _doubling(self.settings.discriminator_features, blocks)
        cells = _in_cells(images, 2 ** (BLOCKS - blocks))
        features = nn.leaky_relu(HalvingConv(first, size=4)(cells), 0.2)
        for size in sizes:
            features = HalvingConv(size, use_bias=False, size=4)(features)
            features = nn.leaky_relu(BatchNorm()(features, train=True), 0.2)
        return nn.Dense(1)(features.reshape(len(features), -1))[:, 0]


def _doubling(features: int, blocks: int) -> list[int]:
    """DCGAN's widths, which double as the sides halve. The coarsest is four times `features`."""
    return [max(1, 4 * features >> block) for block in reversed(range(blocks))]


def spectrally_normalised(params: Tree, vectors: Tree) -> tuple[Tree, Tree]:
    """Divides each weight matrix by its largest singular value (Miyato et al. 2018).

    Args:
      params: the weights.
      vectors: for each, the estimate of its first right singular vector.

    Returns:
      The weights, and the estimates after one more power iteration.
    """

    def iterate(weights: Array, vector: Array) -> Array:
        matrix = jax.lax.stop_gradient(weights).reshape(-1, len(vector))
        vector = (matrix * vector).sum(1) @ matrix
        return vector * jax.lax.rsqrt((vector**2).sum() + 1e-30)

    def divide(weights: Array, vector: Array) -> Array:
        if weights.ndim == 1:
            return weights
        return weights * jax.lax.rsqrt(((weights * vector).sum(-1) ** 2).sum())

    vectors = jax.tree.map(lambda w, v: iterate(w, v) if w.ndim > 1 else v, params, vectors)
    return jax.tree.map(divide, params, vectors), vectors
