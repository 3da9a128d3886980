"""A small network that finds dots, in pictures of any size."""

import dataclasses
from collections.abc import Iterable, Iterator

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.errors import require
from semai_jax.files import PathLike
from semai_jax.images.io import Grey
from semai_jax.images.tiles import in_batches, windows
from semai_jax.layers.cells import from_cells, to_cells
from semai_jax.layers.convs import Conv
from semai_jax.origami.fields import cropped, padded
from semai_jax.origami.micrographs import CHUNK, HEIGHT, WIDTH
from semai_jax.origami.peaks import peaks
from semai_jax.training import checkpoints
from semai_jax.training.config import Settings, from_json
from semai_jax.training.task import Variables

SHIPPED = checkpoints.SHIPPED / "origami_reader"
_CELL = 4
_MARGIN = 12  # Of a window in a larger picture: pixels that are seen, but judged by the next one.
_DOUBTFUL = 0.05


@dataclasses.dataclass
class ReaderSettings(Settings):
    features: int = 32
    blocks: int = 2  # Of two convolutions each.

    def validate(self) -> None:
        require(self.features > 0, "reader.features must be above 0")


class ReadingNetwork(nn.Module):
    settings: ReaderSettings

    @nn.compact
    def __call__(self, images: Array) -> Array:
        """Logits that each pixel of [batch, HEIGHT, WIDTH] grey levels is a dot's centre.

        Each image is scaled to its own range, so its brightness and contrast do not matter.
        """
        images -= images.mean((1, 2), keepdims=True)
        # A high power follows the strongest features, however many or few dots there are.
        images /= ((images**8).mean((1, 2), keepdims=True) + 1e-24) ** (1 / 8) / 2
        size = self.settings.features
        features = Conv(size)(to_cells(padded(images, _CELL), _CELL))
        for _ in range(self.settings.blocks):
            features += Conv(size)(nn.relu(Conv(size)(nn.relu(features))))
        return cropped(from_cells(nn.Dense(_CELL**2)(nn.relu(features)))) - 4


@dataclasses.dataclass(frozen=True)
class Found:
    dots: NDArray[np.float32]  # [dots, 3]: x, y and confidence.
    confidence: float  # That every spot was judged rightly, those that were not counted included.


class Reader:
    """Its variables' "data" has its dots' `radius`, and the `zoom` that its files were given."""

    def __init__(self, settings: ReaderSettings, variables: Variables) -> None:
        self.variables = variables
        network = ReadingNetwork(settings)
        self._chances = jax.jit(lambda variables, x: nn.sigmoid(network.bind(variables)(x)))

    @classmethod
    def load(cls, source: PathLike = SHIPPED) -> "Reader":
        checkpoint = checkpoints.load(source, "origami_reader")
        return cls(from_json(ReaderSettings, checkpoint.config["reader"]), checkpoint.variables)

    def __call__(self, pictures: Iterable[Grey]) -> Iterator[Found]:
        """The dots in each [height, width] picture, with grey levels from 0 to 1."""
        variables = jax.device_put(self.variables)
        for group in _groups(pictures):
            frames = [_at_least_a_frame(picture) for picture in group]
            covers = [windows(frame.shape, (HEIGHT, WIDTH), _MARGIN) for frame in frames]
            seen = [f[w.place] for f, cover in zip(frames, covers, strict=True) for w in cover]
            results = iter(in_batches(lambda x: self._chances(variables, x), CHUNK, np.stack(seen)))
            for picture, frame, cover in zip(group, frames, covers, strict=True):
                chances = np.zeros_like(frame)
                for place, kept in cover:
                    chances[place][kept] = next(results)[kept]
                spots = peaks(chances[: picture.shape[0], : picture.shape[1]], _DOUBTFUL)
                sure = np.maximum(spots[:, 2], 1 - spots[:, 2]).prod()
                yield Found(spots[spots[:, 2] > 0.5], float(sure))


def _groups(pictures: Iterable[Grey]) -> Iterator[list[Grey]]:
    """Enough pictures at a time to fill a batch."""
    group, area = [], 0
    for picture in map(np.asarray, pictures):
        require(
            picture.ndim == 2 and picture.size and np.isfinite(picture).all(),
            f"give a list of [height, width] arrays of finite levels, not {list(picture.shape)}",
        )
        group.append(picture)
        area += max(picture.size, HEIGHT * WIDTH)
        if area >= CHUNK * HEIGHT * WIDTH:
            yield group
            group, area = [], 0
    if group:
        yield group


def _at_least_a_frame(picture: Grey) -> Grey:
    height, width = picture.shape
    if height >= HEIGHT and width >= WIDTH:
        return picture.astype(np.float32, copy=False)
    missing = [(0, max(0, HEIGHT - height)), (0, max(0, WIDTH - width))]
    return np.pad(picture.astype(np.float32), missing, constant_values=np.median(picture[-1]))
