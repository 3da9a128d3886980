"""A network that takes some of AV1's error out of a decoded picture."""

import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.codecs.photo.av1 import LEVELS
from semai_jax.errors import require
from semai_jax.images.io import Pixels, as_pixels
from semai_jax.images.tiles import windows
from semai_jax.layers.winograd import Conv3x3
from semai_jax.progress import progress_bar
from semai_jax.training import checkpoints
from semai_jax.training.config import Settings
from semai_jax.training.task import Variables

CELL = 2  # The network sees cells of 2x2 pixels. Cells of 4x4 learn a third less in the same time.
GRID = 16  # It knows each cell's place in a grid of this many pixels, where block edges lie.

# Luma and two colour differences, orthonormal, so that a squared error is the same as in RGB.
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_WINDOW = 512


@dataclasses.dataclass
class RestorerSettings(Settings):
    features: int = 64
    blocks: int = 4  # Of two convolutions each.

    def validate(self) -> None:
        require(self.features > 0, "network.features must be above 0")


class RestoringNetwork(nn.Module):
    settings: RestorerSettings

    @nn.compact
    def __call__(self, decoded: Array, level: Array) -> Array:
        """What to add to a decoded picture.

        Args:
          decoded: [batch, height, width, 3] on the 0-255 scale, with edges on the GRID.
          level: [batch] the AV1 level that each was encoded at.
        """
        batch, height, width, _ = decoded.shape
        rows, columns, size = height // CELL, width // CELL, self.settings.features
        cells = decoded.reshape(batch, rows, CELL, columns, -1).swapaxes(2, 3)
        cells = jnp.moveaxis(cells.reshape(batch, rows, columns, -1), 0, 2) - jnp.float32(128)
        basis = _cell_basis()
        coarseness = level.astype(jnp.float32)[:, None] / LEVELS[-1]
        features = Conv3x3(size)(_evidence(cells @ basis.T, coarseness))

        period = GRID // CELL
        places = self.param("places", nn.initializers.normal(0.1), (period, period, 1, size))
        features += jnp.tile(places, (rows // period, columns // period, 1, 1))
        condition = jnp.cos(jnp.pi * coarseness * jnp.arange(4))
        for _ in range(self.settings.blocks):
            bias = nn.Dense(size, kernel_init=nn.initializers.zeros)(condition)
            hidden = nn.relu(Conv3x3(size, use_bias=False)(features) + bias)
            features += Conv3x3(size, use_bias=False)(hidden) / 4

        change = Conv3x3(len(basis), kernel_init=nn.initializers.zeros)(features)
        change = jnp.moveaxis((change * 2 ** (3 * coarseness - 2)) @ basis, 2, 0)
        return change.reshape(batch, rows, columns, CELL, -1).swapaxes(2, 3).reshape(decoded.shape)


def _evidence(coefficients: Array, coarseness: Array) -> Array:
    """The network's input, from [rows, columns, batch, 12] cosine coefficients.

    The error shows in faint detail, so that is measured in quantiser steps, and given a second time
    with its large values squashed.
    """
    means = coefficients[..., :3]
    before = jnp.pad(means, [(1, 0), (1, 0), (0, 0), (0, 0)], mode="edge")
    steps = [(means - before[:-1, 1:]) / 2, (means - before[1:, :-1]) / 2]
    detail = jnp.concatenate([coefficients[..., 3:], *steps], -1) / 2 ** (4 * coarseness - 3)
    detail *= np.tile([1, 2, 2], detail.shape[-1] // 3)  # Colour is fainter than luma.
    squashed = detail * jax.lax.rsqrt(detail**2 + 16) / 2
    return jnp.concatenate([means / 300, detail / 40, squashed], -1)


def _cell_basis() -> np.ndarray:
    """[12, 12] orthonormal rows: a cell's cosine transform, in opponent colours."""
    cosines = np.cos(np.pi * np.arange(CELL)[:, None] * (np.arange(CELL) + 0.5) / CELL)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    return np.kron(np.kron(cosines, cosines), _OPPONENT)


class Restorer:
    """A trained restoring network, for pictures of any size."""

    def __init__(self, settings: RestorerSettings, variables: Variables) -> None:
        self.variables = variables
        self._apply = jax.jit(RestoringNetwork(settings).apply)
        reach = CELL * (2 * settings.blocks + 3)
        self._margin = -(-reach // GRID) * GRID
        self._window = max(_WINDOW, 4 * self._margin)

    def __call__(self, decoded: Pixels, level: int) -> Pixels:
        """The restored picture, from [height, width, 1 or 3] pixels that AV1 gave at this level."""
        return corrected(decoded, self.change(decoded, level), 1.0)

    def change(self, decoded: Pixels, level: int) -> NDArray[np.float32]:
        """What to add to the pixels.

        The network sees windows of one size, so it compiles once. They overlap by its whole reach,
        so there are no seams.
        """
        require(level in LEVELS, f"the level must be from 0 to {LEVELS[-1]}, not {level}")
        height, width, channels = as_pixels(decoded, channels=(1, 3)).shape
        padding = [(0, max(self._window - side, -side % GRID)) for side in (height, width)]
        padded = np.pad(decoded, [*padding, (0, 0)], mode="edge")
        change = np.empty(padded.shape, np.float32)
        cover = windows(padded.shape, (self._window, self._window), self._margin)
        for place, kept in progress_bar(cover, "restoring", delay=2):
            window = np.broadcast_to(padded[place], (1, self._window, self._window, 3))
            result = np.asarray(self._apply(self.variables, window, np.array([level])))[0][kept]
            change[place][kept] = result if channels == 3 else result @ _LUMA
        return change[:height, :width]


def corrected(decoded: Pixels, change: NDArray[np.float32], strength: float) -> Pixels:
    pixels = change * np.float32(strength)
    pixels += decoded
    return np.rint(pixels, out=pixels).clip(0, 255, out=pixels).astype(np.uint8)


@functools.cache
def shipped() -> tuple[Restorer, bytes]:
    """The restorer in this release, and the four bytes of its hash that name it in a pool."""
    checkpoint = checkpoints.load(checkpoints.SHIPPED / "restorer")
    settings = RestorerSettings(**checkpoint.config["network"])
    return Restorer(settings, jax.device_put(checkpoint.variables)), checkpoint.digest()[:4]
