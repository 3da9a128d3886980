"""The frame, labelled images in memory, and the settings of their dots."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import InputError, require, require_choice
from semai_jax.images.io import Pixels
from semai_jax.training.config import Settings

HEIGHT, WIDTH = 90, 135
MAX_DOTS = 64
MAX_IMAGES = 1_000_000
CHUNK = 32  # Images are made this many at a time, so that one program serves any number.

# A chunk's program is compiled anew for each kind of dots. Optimising it fully takes four times as
# long, mostly on the random numbers, and it runs no faster.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})

UNKNOWN = -1
_ATTEMPTS = 20
_MOST_ROWS_ACROSS = 6


@dataclasses.dataclass
class DotSettings(Settings):
    """Lengths are in pixels, and grey levels run from 0 to 1. Each range is drawn from evenly."""

    fewest: int = 1  # A class for each count.
    most: int = 10
    polarity: str = "either"  # Or "dark" or "bright". An image's dots are all alike in this.
    grid: tuple[int, ...] = ()  # Rows and columns of bit sites, or () for free positions.
    radius: tuple[float, ...] = (2.5, 4.0)
    contrast: tuple[float, ...] = (0.25, 0.45)
    blur: tuple[float, ...] = (0.4, 1.1)
    noise: tuple[float, ...] = (0.01, 0.035)

    @property
    def no_room(self) -> str:
        return f"too small for {self.most} dots" + (" on that grid" if self.grid else "")

    @property
    def laid_grid(self) -> tuple[int, ...]:
        """The sites across and along a structure. Rows run along it, unless there are too many."""
        rows, columns = self.grid
        return (columns, rows) if rows > max(columns, _MOST_ROWS_ACROSS) else (rows, columns)

    @property
    def classes(self) -> NDArray[np.int32]:
        return np.arange(self.fewest, self.most + 1, dtype=np.int32)

    @property
    def spacing(self) -> float:
        """The least distance between centres, which leaves the largest dots a gap."""
        return 2 * self.radius[1] + 2

    def validate(self) -> None:
        require(
            0 <= self.fewest <= self.most <= MAX_DOTS,
            f"there is no class of {self.fewest} to {self.most} dots; "
            f"counts run from 0 to {MAX_DOTS}",
        )
        require_choice("the dots' polarity", self.polarity, "either", "dark", "bright")
        for name, least, most in ("radius", 1, 20), ("contrast", 0.01, 1), ("blur", 0.1, 5):
            _require_range(name, getattr(self, name), least, most)
        _require_range("noise", self.noise, 0, 1)
        if self.grid:
            require(
                _is_pair(self.grid, int) and all(0 < n <= 16 for n in self.grid),
                f"a grid is rows and columns, each from 1 to 16, not {self.grid}",
            )
            sites = self.grid[0] * self.grid[1]
            require(self.most <= sites, f"a grid of {sites} sites has no class of {self.most} dots")


def _is_pair(values: object, kind: Any) -> bool:
    return isinstance(values, tuple) and [isinstance(v, kind) for v in values] == [True, True]


def _require_range(name: str, values: tuple[float, ...], least: float, most: float) -> None:
    require(
        _is_pair(values, int | float) and least <= values[0] <= values[1] <= most,
        f"the dots' {name} is a low and a high value from {least} to {most}, not {values}",
    )


class Micrographs(NamedTuple):
    """Images with what is known of them. The first axis of every array is the image."""

    pixels: Any  # [HEIGHT, WIDTH] uint8.
    counts: Any  # Of dots, or UNKNOWN.
    # [slots, 4]: x, y, radius and signed contrast, which is 0 in an empty slot. The first pixel's
    # centre is (0, 0).
    dots: Any = None
    footprints: Any = None  # [HEIGHT, WIDTH], true on the structure.
    bits: Any = None  # [rows, columns], true where a site has a dot.
    classes: Any = None  # The count that a GAN was asked for, which its image may not show.

    def take(self, index: Any) -> Micrographs:
        return jax.tree.map(lambda array: array[index], self)

    @staticmethod
    def join(parts: list[Micrographs]) -> Micrographs:
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


class Mosaic(NamedTuple):
    """A whole micrograph."""

    pixels: NDArray[np.uint8]
    structures: Micrographs  # The labels of each, in the whole picture's pixels.
    centres: NDArray[np.float64]  # [structures, 2]: x and y.


@dataclasses.dataclass(frozen=True)
class ImageSet:
    """Images that are made or read on demand, a chunk at a time. An index always gives the same."""

    make: Callable[[int], Micrographs]  # From a chunk's number.
    count: int
    chunk: int = CHUNK

    def __iter__(self) -> Iterator[Micrographs]:
        for number, start in enumerate(range(0, self.count, self.chunk)):
            yield self.make(number).take(np.s_[: self.count - start])

    def head(self, count: int) -> Micrographs:
        return Micrographs.join(list(dataclasses.replace(self, count=min(count, self.count))))

    def take(self, indices: NDArray[np.integer]) -> Micrographs:
        places = (divmod(index, self.chunk) for index in indices.tolist())
        return Micrographs.join([self.make(chunk).take(np.s_[at : at + 1]) for chunk, at in places])

    def sample(self, count: int) -> NDArray[np.int64]:
        """Indices that stand for the set. Files may be sorted by class; what is made is not."""
        count = min(count, self.count)
        return np.arange(count) * (self.count if self.chunk == 1 else count) // count

    def kept(self, **leave_out: None) -> ImageSet:
        """The same set, which keeps each chunk once made, without the fields named."""
        make = functools.cache(lambda number: self.make(number)._replace(**leave_out))
        return dataclasses.replace(self, make=make)


def by_class(
    attempt: Callable[[NDArray[np.int32], int, int], Micrographs],
    classes: NDArray[np.int32],
    count: int,
    settings: DotSettings,
) -> ImageSet:
    """Images whose classes take turns. One whose dots left the last one no room is tried again.

    `attempt` makes a chunk, given its counts, its number, and how many tries came before.
    """
    if settings.grid:
        _require_room(settings)

    def chunk(number: int) -> Micrographs:
        counts = classes.take(number * CHUNK + np.arange(CHUNK), mode="wrap")
        tries = []
        for turn in range(_ATTEMPTS):
            tries.append(jax.device_get(attempt(counts, number, turn)))
            right = np.array([(made.counts == counts) | (made.counts == UNKNOWN) for made in tries])
            if right.any(0).all():
                return Micrographs.join(tries).take(right.argmax(0) * CHUNK + np.arange(CHUNK))
        raise InputError(f"the structures are {settings.no_room}")

    return ImageSet(chunk, count)


def _require_room(settings: DotSettings) -> None:
    """Refuses at once a grid that no structure in the frame could hold."""
    most = [int(side // settings.spacing) for side in (HEIGHT, WIDTH)]
    require(
        all(sites <= limit for sites, limit in zip(settings.laid_grid, most, strict=True)),
        f"an image of {WIDTH}x{HEIGHT} pixels is too small for "
        f"{settings.grid[0]}x{settings.grid[1]} sites; it holds {most[0]}x{most[1]} at most",
    )


def dot_range(dots: int | tuple[int, int]) -> tuple[int, int]:
    return (dots, dots) if isinstance(dots, int) else dots


def require_count_and_seed(count: int, seed: int) -> None:
    require(0 < count <= MAX_IMAGES, f"the count must be from 1 to {MAX_IMAGES:,}, not {count}")
    require(0 <= seed < 2**32, f"the seed must be from 0 to 2**32 - 1, not {seed}")


def sheet(pixels: NDArray[np.uint8], columns: int) -> Pixels:
    """[images, HEIGHT, WIDTH] in rows, with white between them, as RGB."""
    padding = [(0, -len(pixels) % columns), (1, 1), (1, 1)]
    framed = np.pad(pixels, padding, constant_values=255)
    rows = framed.reshape(-1, columns, *framed.shape[1:]).swapaxes(1, 2)
    return np.dstack([rows.reshape(-1, columns * framed.shape[2])] * 3)
