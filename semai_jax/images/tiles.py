"""Cutting a picture of any size into equal tiles, or into windows that overlap."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def tile_grid(height: int, width: int, size: int) -> tuple[int, int]:
    """The rows and columns of tiles that cover a picture."""
    return math.ceil(height / size), math.ceil(width / size)


def to_tiles(pixels: NDArray[Any], size: int) -> NDArray[Any]:
    """[height, width, channels] to [tiles, size, size, channels] by rows, with edges repeated."""
    height, width, channels = pixels.shape
    rows, columns = tile_grid(height, width, size)
    padded = np.pad(pixels, [(0, -height % size), (0, -width % size), (0, 0)], mode="edge")
    grid = padded.reshape(rows, size, columns, size, channels).swapaxes(1, 2)
    return grid.reshape(-1, size, size, channels)


def from_tiles(tiles: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Undoes `to_tiles`."""
    _, size, _, channels = tiles.shape
    rows, columns = tile_grid(height, width, size)
    grid = tiles.reshape(rows, columns, size, size, channels).swapaxes(1, 2)
    return grid.reshape(rows * size, columns * size, channels)[:height, :width]


def typical_mosaic(pixels: NDArray[np.uint8], size: int, across: int) -> NDArray[np.uint8]:
    """A square of a picture's tiles, with flat and busy ones in the picture's own proportions."""
    tiles = to_tiles(pixels, size)
    shades = tiles[..., pixels.shape[2] // 2].astype(np.int16)
    busyness = sum(np.abs(np.diff(shades, axis=axis)).sum((1, 2)) for axis in (1, 2))
    ranks = (2 * np.arange(across**2) + 1) * len(tiles) // (2 * across**2)
    chosen = np.sort(np.argsort(busyness, kind="stable")[ranks])
    return from_tiles(tiles[chosen], across * size, across * size)


class Window(NamedTuple):
    place: tuple[slice, ...]  # In the picture.
    kept: tuple[slice, ...]  # The part of the window to write. Later ones overwrite earlier ones.


def windows(shape: Sequence[int], size: Sequence[int], margin: int) -> list[Window]:
    """Covers a picture no smaller than `size`, with `margin` of context around every seam."""

    def along(side: int, length: int) -> list[tuple[slice, slice]]:
        starts = [*range(0, side - length, length - 2 * margin), side - length]
        return [(np.s_[at : at + length], np.s_[margin if at else 0 :]) for at in starts]

    pairs = itertools.product(along(shape[0], size[0]), along(shape[1], size[1]))
    return [Window((down[0], across[0]), (down[1], across[1])) for down, across in pairs]


def in_batches(function: Callable[..., Any], size: int, *arrays: NDArray[Any]) -> NDArray[Any]:
    """Applies a jitted function to arrays of any length, always `size` rows at a time.

    The function then compiles once, whatever the size of the picture.
    """
    count = len(arrays[0])
    results = [
        function(*(array.take(range(start, start + size), 0, mode="clip") for array in arrays))
        for start in range(0, count, size)
    ]
    return np.concatenate(results)[:count]
