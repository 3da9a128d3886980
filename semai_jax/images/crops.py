"""An endless, repeatable stream of training crops from a set that need not fit in memory."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import jax
import numpy as np

from semai_jax.images.io import Pixels
from semai_jax.runtime import background, cores

_MIN_REUSE = 32


class CropStream[Source, Example]:
    """Random crops.

    Crops come from a window of as many pictures as fit in `memory`, which slides over the shuffled
    set. A picture is decoded once on entering and then gives many crops, so decoding costs little
    however large the set. A batch depends on the seed and the step alone, so a resumed run, or one
    spread over several hosts, sees the same data.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        load: Callable[[Source], Example],
        *,
        size: int,
        batch_size: int,
        mean_bytes: float,
        memory: int,
        seed: int,
        grid: int = 1,
        mirror: bool = True,
    ) -> None:
        """
        Args:
          sources: one entry a picture, such as its path.
          load: gives a source's [height, width, channels] pixels; or a named tuple that starts
            with pictures, which are cropped alike, and may go on with numbers.
          size: the side of a crop. Smaller pictures are padded.
          batch_size: crops a step, over all hosts.
          mean_bytes: the mean size of what `load` returns.
          memory: bytes to spend on decoded pictures.
          seed: chooses the order and the crops.
          grid: crops start at multiples of this.
          mirror: whether to mirror half of the crops.
        """
        self._size, self._batch_size, self._seed = size, batch_size, seed
        self._grid, self._mirror = grid, mirror
        self._order = np.random.default_rng(seed).permutation(len(sources))
        mean_bytes = max(mean_bytes, 3 * size**2)
        capacity = max(2, int(memory // mean_bytes))
        fits = capacity >= len(sources)
        # Pictures that have left the window linger in the cache, so they get half of it.
        self._window = len(sources) if fits else capacity // 2
        self._reuse = max(_MIN_REUSE, int(mean_bytes) // size**2)
        self._decoders = background(cores())

        def padded(pixels: Pixels) -> Pixels:
            missing = [(0, max(0, size - side)) for side in pixels.shape[:2]]
            return np.pad(pixels, [*missing, (0, 0)], mode="edge")

        @functools.lru_cache(capacity)
        def decoded(index: int) -> Future[Example]:
            return self._decoders.submit(lambda: _each_picture(padded, load(sources[index])))

        self._decoded = decoded

    def batch(self, step: int, rows: slice = slice(None)) -> Example:
        """The given rows of this step's batch. A picture becomes [rows, size, size, channels]."""
        draws = np.random.default_rng([self._seed, step]).random((self._batch_size, 4))[rows]
        start = step * self._batch_size // self._reuse
        chosen = self._order[(start + (draws[:, 0] * self._window).astype(int)) % len(self._order)]
        crops = []
        pending = [self._decoded(index) for index in chosen.tolist()]
        for example, (_, *choices) in zip(pending, draws.tolist(), strict=True):
            crops.append(_each_picture(functools.partial(self._crop, *choices), example.result()))
        return jax.tree.map(lambda *parts: np.stack(parts), *crops)

    def _crop(self, down: float, across: float, mirror: float, pixels: Pixels) -> Pixels:
        top, left = self._start(down, pixels.shape[0]), self._start(across, pixels.shape[1])
        crop = pixels[top : top + self._size, left : left + self._size]
        return _mirrored(crop) if self._mirror and mirror < 0.5 else crop

    def _start(self, draw: float, side: int) -> int:
        return int(draw * ((side - self._size) // self._grid + 1)) * self._grid


def _each_picture[Example](change: Callable[[Pixels], Pixels], example: Example) -> Example:
    return jax.tree.map(lambda part: change(part) if np.ndim(part) == 3 else part, example)


def _mirrored(crop: Pixels) -> Pixels:
    """Several times faster than copying `crop[:, ::-1]`, which moves three bytes at a time."""
    return crop.take(np.arange(crop.shape[1])[::-1], axis=1)
