"""A trained direct codec, for pictures of any size."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.codecs.paper.direct import allocation, damage
from semai_jax.codecs.paper.direct.layout import (
    CELL,
    CHANNELS,
    LEVELS,
    TILE,
    Slots,
    belief,
    nearest_level,
)
from semai_jax.codecs.paper.direct.network import DirectNetwork, NetworkSettings
from semai_jax.dna.drift import Floats
from semai_jax.dna.ragged import Indices
from semai_jax.images.io import Pixels
from semai_jax.images.tiles import Window, windows
from semai_jax.progress import progress_bar
from semai_jax.training.checkpoints import Checkpoint
from semai_jax.training.config import from_json
from semai_jax.training.task import Tree, Variables

POLISH_STEPS = 32

_WINDOW = 48  # Cells.
_MARGIN = 6
_STEP_SIZE = 0.12  # In levels, at first.
_DAMAGED_EVERY = 8  # One step in so many serves a pool that has lost strands.
_LOST = (0.3, 0.7)
_REACH = 1.7


class Compressed(NamedTuple):
    chosen: Indices  # The slots to write.
    values: Floats  # [chosen, payload] each near the level that is wanted; NaN where none is.


class DirectCodec:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.variables = checkpoint, checkpoint.variables
        network = DirectNetwork(from_json(NetworkSettings, checkpoint.config["network"]))

        def bound(variables: Variables) -> DirectNetwork:
            return network.bind(jax.tree.map(lambda array: array.astype(jnp.float32), variables))

        def encode(variables: Variables, target: Tree) -> Array:
            return bound(variables).encode(target.pixels[None], target.inside[None])[0]

        def decode(variables: Variables, symbols: Array, trust: Array, inside: Array) -> Array:
            return bound(variables).decode(symbols[None], trust[None], inside[None])[0]

        def error(symbols: Array, variables: Variables, trust: Array, target: Tree) -> Array:
            decoded = decode(variables, symbols * trust, trust, target.inside)
            return jnp.log(jnp.sum(target.counted * (decoded - target.pixels) ** 2) + 1)

        self._encode = jax.jit(encode)
        self._decode = jax.jit(decode)
        self._gradient = jax.jit(jax.grad(error))

    def compress(
        self, pixels: Pixels, slots: Slots, strands: int, polish_steps: int = POLISH_STEPS
    ) -> Compressed:
        """Chooses at most this many of a picture's strands, and what each should hold."""
        target = _Target.of(pixels, slots)
        values = np.empty(slots.shape, np.float32)
        for place, kept in _windows(slots.shape):
            encoded = self._encode(self.variables, target.within(place))
            values[place][kept] = np.asarray(encoded)[kept]
        chosen = allocation.choose(slots, self._errors_by_depth(values, slots, target), strands)
        written = slots.spread(chosen, 1)
        polished = [w for w in _windows(slots.shape) if polish_steps and written[w.place].any()]
        for window in progress_bar(polished, "polishing", delay=5):
            self._polish(values, written, target, window, polish_steps)
        places = slots.places(chosen)
        return Compressed(chosen, np.where(places >= 0, values.ravel()[places], np.nan))

    def decompress(
        self, read: Indices, chances: Floats, slots: Slots, height: int, width: int
    ) -> Pixels:
        """The picture. Tiles that were not kept are black.

        Args:
          read: the slots that the reads gave. Any other counts as lost.
          chances: [read, payload, 4] of each level at each place.
          slots: the picture's.
          height: in pixels.
          width: likewise.
        """
        symbols, trust = (slots.spread(read, part) for part in belief(chances))
        return self.decode(symbols, trust, slots.inside)[:height, :width]

    def decode(self, symbols: Floats, trust: Floats, inside: NDArray[np.bool_]) -> Pixels:
        """The network's decoder, on grids of any size. Cells that are not inside are black."""
        pixels = np.empty((CELL * symbols.shape[0], CELL * symbols.shape[1], 3), np.uint8)
        for place, kept in _windows(symbols.shape):
            decoded = np.asarray(
                self._decode(self.variables, symbols[place], trust[place], inside[place])
            )
            own = _in_pixels(kept)
            pixels[_in_pixels(place)][own] = decoded[own].clip(0, 255).round()
        return pixels * _each_pixel(inside)

    def _errors_by_depth(self, values: Floats, slots: Slots, target: _Target) -> Floats:
        """[depths, rows, columns] each cell's squared error, were all cells given that depth."""
        symbols = nearest_level(values)

        def errors(depth: int) -> Floats:
            trust = (target.inside[..., None] & (np.arange(CHANNELS) < depth)).astype(np.float32)
            decoded = self.decode(symbols * trust, trust, target.inside)
            error = (decoded.astype(np.int16) - target.pixels) * target.counted
            cells = error.reshape(slots.shape[0], CELL, slots.shape[1], -1)
            return np.einsum("ijkl,ijkl->ik", cells, cells, dtype=np.int64).astype(np.float32)

        return np.stack([errors(depth) for depth in allocation.DEPTHS])

    def _polish(
        self, values: Floats, written: Floats, target: _Target, window: Window, steps: int
    ) -> None:
        """Moves a window's values down the decoder's gradient, as they harden into symbols.

        The encoder knew neither which strands would be written, nor this picture.
        """
        place, kept = window
        own, trust = values[place].clip(-_REACH, _REACH), written[place]
        free = np.zeros_like(trust)
        free[kept] = trust[kept]
        target = target.within(place)
        depth = np.maximum(trust.sum(-1, keepdims=True), 1)
        random, power = np.random.default_rng(0), np.zeros_like(own)
        for step in range(steps):
            done = step / steps
            softness = free * max(0, 1 - 1.1 * done)
            symbols = nearest_level(own)
            symbols += softness * (own.clip(LEVELS[0], LEVELS[-1]) - symbols)
            seen = trust
            if step % _DAMAGED_EVERY == _DAMAGED_EVERY // 2:
                seen = trust * damage.draw(random, own.shape, random.uniform(*_LOST)).trust
            gradient = np.asarray(self._gradient(symbols, self.variables, seen, target))
            power += (gradient**2 - power) / (step + 1)
            scale = np.sqrt((power + power.sum(-1, keepdims=True) / depth) / 2 + 1e-20)
            own -= _STEP_SIZE * (1 - done) * free * gradient / scale
            own = own.clip(-_REACH, _REACH)
        values[place][kept] = own[kept]


class _Target(NamedTuple):
    """A picture, padded to whole tiles."""

    pixels: Pixels
    counted: NDArray[np.bool_]  # [height, width, 1] false in the padding, and in tiles not kept.
    inside: NDArray[np.bool_]  # [rows, columns] the cells of the tiles that are kept.

    @classmethod
    def of(cls, pixels: Pixels, slots: Slots) -> _Target:
        padding = [(0, -side % TILE) for side in pixels.shape[:2]] + [(0, 0)]
        real = np.pad(np.ones((*pixels.shape[:2], 1), bool), padding)
        return cls(
            np.pad(pixels, padding, mode="edge"), real & _each_pixel(slots.inside), slots.inside
        )

    def within(self, cells: tuple[slice, ...]) -> _Target:
        pixels = _in_pixels(cells)
        return _Target(self.pixels[pixels], self.counted[pixels], self.inside[cells])


def _windows(shape: tuple[int, ...]) -> list[Window]:
    """A small picture's one window reaches past its edge, which slicing ignores."""
    return windows([max(side, _WINDOW) for side in shape[:2]], (_WINDOW, _WINDOW), _MARGIN)


def _in_pixels(cells: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(CELL * part.start, part.stop and CELL * part.stop) for part in cells)


def _each_pixel(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return cells.repeat(CELL, 0).repeat(CELL, 1)[..., None]
