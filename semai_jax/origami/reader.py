"""A small network that finds dots, in pictures of any size."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.errors import require
from semai_jax.files import PathLike
from semai_jax.images.io import Grey, Mask
from semai_jax.images.tiles import Window, windows
from semai_jax.layers.cells import from_cells, to_cells
from semai_jax.layers.convs import Conv, HalvingConv
from semai_jax.origami.fields import cropped, padded
from semai_jax.origami.judge import Judge, Verdicts
from semai_jax.origami.micrographs import CHUNK, HEIGHT, WIDTH, quick_jit
from semai_jax.origami.peaks import peaks
from semai_jax.training import checkpoints
from semai_jax.training.config import Settings, from_json
from semai_jax.training.task import Variables

SHIPPED = checkpoints.SHIPPED / "origami_reader"
CELL = 4
_MARGIN = 12  # Of a window in a larger picture: pixels that are seen, but judged by the next one.
DOUBTFUL = 0.05  # A lower peak is not even a spot.


@dataclasses.dataclass
class ReaderSettings(Settings):
    features: int = 32
    blocks: int = 2  # Of two convolutions each.
    # Features that see a dot's surroundings, and the whole frame. With none, the reader neither
    # outlines structures nor calibrates its confidence.
    context: int = 0

    def validate(self) -> None:
        require(self.features > 0, "reader.features must be above 0")


class Context(nn.Module):
    """What lies around each cell, and in the frame as a whole: a speck is told by its company."""

    features: int

    @nn.compact
    def __call__(self, fine: Array) -> Array:
        size = self.features
        middle = HalvingConv(size)(nn.relu(fine))
        coarse = HalvingConv(size)(nn.relu(jnp.pad(middle, [(0, 0), (0, 0), (0, 1), (0, 0)])))
        coarse += Conv(size)(nn.relu(coarse))
        summary = [middle.max((1, 2)), coarse.max((1, 2)), nn.relu(coarse).mean((1, 2))]
        whole = nn.relu(nn.Dense(2 * size)(jnp.concatenate(summary, -1) / 2))
        coarse += nn.Dense(size)(whole)[:, None, None]
        coarse += Conv(size)(nn.relu(coarse))
        middle += _doubled(coarse)[:, :, :-1]
        middle += Conv(size)(nn.relu(middle))
        to_fine = nn.Dense(fine.shape[-1], kernel_init=nn.initializers.zeros)
        return _doubled(to_fine(nn.relu(middle)))


def _doubled(features: Array) -> Array:
    return features.repeat(2, 1).repeat(2, 2)


class Logits(NamedTuple):
    centres: Array  # [batch, HEIGHT, WIDTH]: that a pixel is a dot's centre.
    # [batch, rows, columns]: that a cell of the frame, as `in_cells` cuts it, is on a structure.
    structures: Array | None = None
    verdicts: Verdicts | None = None  # On the peaks of `centres`.


def in_cells(images: Array) -> Array:
    """[batch, HEIGHT, WIDTH] as a reader with context cuts them: [batch, rows, columns, pixels]."""
    return to_cells(padded(images, 2 * CELL), CELL)


class ReadingNetwork(nn.Module):
    settings: ReaderSettings

    @nn.compact
    def __call__(self, images: Array) -> Logits:
        """Reads [batch, HEIGHT, WIDTH] grey levels.

        Each image is scaled to its own range, so its brightness and contrast do not matter.
        """
        images -= images.mean((1, 2), keepdims=True)
        # A high power follows the strongest features, however many or few dots there are.
        images /= ((images**8).mean((1, 2), keepdims=True) + 1e-24) ** (1 / 8) / 2
        size, context = self.settings.features, self.settings.context
        images = padded(images, 2 * CELL if context else CELL)
        features = Conv(size)(to_cells(images, CELL))
        for block in range(self.settings.blocks):
            features += Conv(size)(nn.relu(Conv(size)(nn.relu(features))))
            if context and block == 0:
                features += Context(context)(features)
        outputs = nn.Dense(CELL**2 + bool(context))(nn.relu(features))
        centres = from_cells(outputs[..., : CELL**2]) - 4
        if not context:
            return Logits(cropped(centres))
        top, left = (images.shape[1] - HEIGHT) // 2, (images.shape[2] - WIDTH) // 2
        in_frame = np.zeros(images.shape[1:], bool)
        in_frame[top : top + HEIGHT, left : left + WIDTH] = True
        verdicts = Judge(context)(images, jnp.where(in_frame, centres, -30), features)
        verdicts = verdicts._replace(rows=verdicts.rows - top, columns=verdicts.columns - left)
        return Logits(cropped(centres), outputs[..., -1], verdicts)


@dataclasses.dataclass(frozen=True)
class Found:
    spots: NDArray[np.float32]  # [spots, 3]: x, y and the chance that it is a dot.
    structures: Mask | None = None  # [height, width]: true on them, if the reader can tell.

    @property
    def dots(self) -> NDArray[np.float32]:
        """The spots that are more likely dots than not."""
        return self.spots[self.spots[:, 2] > 0.5]

    @property
    def confidence(self) -> float:
        return all_right(self.spots[:, 2])


def all_right(chances: NDArray[np.float32]) -> float:
    """The chance that every spot was judged rightly, those that were not counted included."""
    return float(np.maximum(chances, 1 - chances).prod())


class Reader:
    """Its variables' "data" has its dots' `radius`, and the `zoom` that its files were given.

    It also has `outlines` if the reader has learnt to find structures.
    """

    def __init__(self, settings: ReaderSettings, variables: Variables) -> None:
        self.variables = variables
        network = ReadingNetwork(settings)
        self._chances = quick_jit(lambda variables, x: _maps(network.bind(variables)(x)))

    @classmethod
    def load(cls, source: PathLike = SHIPPED) -> Reader:
        checkpoint = checkpoints.load(source, "origami_reader")
        return cls(from_json(ReaderSettings, checkpoint.config["reader"]), checkpoint.variables)

    def __call__(self, pictures: Iterable[Grey]) -> Iterator[Found]:
        """The dots in each [height, width] picture, with grey levels from 0 to 1."""
        variables = jax.device_put(self.variables)
        # JAX returns before it has computed, so a group runs while the next is read from disk.
        begun: list[Iterator[Found]] = []
        for group in _groups(pictures):
            begun.append(self._begin(variables, group))
            if len(begun) > 1:
                yield from begun.pop(0)
        for rest in begun:
            yield from rest

    def _begin(self, variables: Variables, pictures: list[Grey]) -> Iterator[Found]:
        """Sets the network to work on the pictures' windows. Iterating waits for it."""
        frames = [_at_least_a_frame(picture) for picture in pictures]
        covers = [windows(frame.shape, (HEIGHT, WIDTH), _MARGIN) for frame in frames]
        seen = [f[w.place] for f, cover in zip(frames, covers, strict=True) for w in cover]
        seen += seen[-1:] * (-len(seen) % CHUNK)  # One program then serves any number.
        starts = range(0, len(seen), CHUNK)
        batches = [self._chances(variables, np.stack(seen[at : at + CHUNK])) for at in starts]
        results = itertools.chain.from_iterable(map(np.asarray, batches))

        def found(picture: Grey, frame: Grey, cover: list[Window]) -> Found:
            maps = _joined([next(results) for _ in cover], cover, frame.shape)
            heights, *others = maps[:, : picture.shape[0], : picture.shape[1]]
            spots = peaks(heights, DOUBTFUL, *others[:1])
            return Found(spots, others[1] > 0 if "outlines" in variables["data"] else None)

        return map(found, pictures, frames, covers, strict=True)


def _maps(logits: Logits) -> Array:
    """[batch, maps, HEIGHT, WIDTH]: the chances of a dot's centre.

    A reader with context adds the same with its peaks judged, and the logits of a structure.
    """
    heights = nn.sigmoid(logits.centres)
    if logits.verdicts is None or logits.structures is None:
        return heights[:, None]
    rows, columns, peak, judged = logits.verdicts
    rows = jnp.where(nn.sigmoid(peak) > DOUBTFUL, rows, HEIGHT)
    images = jnp.arange(len(rows))[:, None]
    chances = heights.at[images, rows, columns].set(nn.sigmoid(judged), mode="drop")
    structures = cropped(logits.structures.repeat(CELL, 1).repeat(CELL, 2))
    return jnp.stack([heights, chances, structures], 1)


def _joined(parts: list[NDArray], cover: list[Window], shape: tuple[int, ...]) -> NDArray:
    """A picture's maps, from those of its windows."""
    if len(parts) == 1:
        return parts[0]
    maps = np.zeros((len(parts[0]), *shape), np.float32)
    for part, (place, kept) in zip(parts, cover, strict=True):
        maps[:, *place][:, *kept] = part[:, *kept]
    return maps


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
