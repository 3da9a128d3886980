"""Sharing out the spots of a whole micrograph among its structures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.origami.micrographs import HEIGHT, WIDTH
from semai_jax.origami.reader import Found

# In pixels at the reader's scale. A dot joins whatever a disc of this radius around it touches.
_REACH_ON, _REACH_OFF = 7, 16  # On an outline, and off every outline.
_LEAST_AREA = 40  # Of a structure that has no dot.
_STEP = 2  # Structures are told apart on every second pixel.


class Region(NamedTuple):
    spots: NDArray[np.intp]  # Its indices in `Found.spots`.
    box: tuple[int, int, int, int]  # Its first x and y, and its last.


def regions(found: Found, shape: tuple[int, ...]) -> list[Region]:
    """The structures from the top down. A picture no larger than the frame is a crop of one."""
    height, width = shape
    if height * width <= HEIGHT * WIDTH and max(shape) <= WIDTH:
        return [Region(np.arange(len(found.spots)), (0, 0, width - 1, height - 1))]
    from scipy import ndimage  # Slow to import, and crops do without it.

    known = np.zeros(shape, bool) if found.structures is None else found.structures
    outlines = known[::_STEP, ::_STEP]
    covered = outlines.copy()
    columns, rows = (found.spots[:, :2].clip(0, [width - 1, height - 1]) // _STEP).astype(int).T
    is_dot = found.spots[:, 2] > 0.5
    for row, column in zip(rows[is_dot], columns[is_dot], strict=True):
        _paint_disc(covered, row, column, _REACH_ON if outlines[row, column] else _REACH_OFF)
    labels, count = ndimage.label(covered, np.ones((3, 3)))

    owners = labels[rows, columns]
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(count + 2))
    areas = np.bincount(labels.ravel()) * _STEP**2
    kept = []
    for label, (down, across) in enumerate(ndimage.find_objects(labels), 1):
        if areas[label] >= _LEAST_AREA:
            last = min(across.stop * _STEP, width) - 1, min(down.stop * _STEP, height) - 1
            box = across.start * _STEP, down.start * _STEP, *last
            kept.append(Region(order[starts[label] : starts[label + 1]], box))
    return kept


def outline_of(found: Found, region: Region) -> NDArray[np.complexfloating] | None:
    """The pixels, as x + iy, of the outline under most of a region's dots."""
    if found.structures is None:
        return None
    from scipy import ndimage

    left, top, right, bottom = region.box
    inside = found.structures[top : bottom + 1, left : right + 1]
    labels, _ = ndimage.label(ndimage.binary_fill_holes(inside))
    x, y, chances = found.spots[region.spots].T
    under = ndimage.map_coordinates(labels, [y - top, x - left], order=0)
    votes = np.bincount(under, chances, minlength=2)[1:]
    if not votes.any():
        return None
    return np.argwhere(labels == votes.argmax() + 1) @ [1j, 1] + complex(left, top)


def _paint_disc(covered: NDArray[np.bool_], row: int, column: int, radius: int) -> None:
    reach = radius // _STEP
    top, left = max(row - reach, 0), max(column - reach, 0)
    patch = covered[top : row + reach + 1, left : column + reach + 1]
    y, x = np.ogrid[top : top + patch.shape[0], left : left + patch.shape[1]]
    patch |= (y - row) ** 2 + (x - column) ** 2 <= (radius / _STEP) ** 2
