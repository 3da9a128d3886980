"""Sharing out the spots of a whole micrograph among its structures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage
lazy from scipy.spatial import KDTree

from semai_jax.origami.lattices import LARGEST_PITCH
from semai_jax.origami.micrographs import HEIGHT, WIDTH
from semai_jax.origami.reader import Found

# In pixels at the reader's scale. A dot joins whatever a disc of this radius around it touches.
_REACH_ON, _REACH_OFF = 7, 16  # On an outline, and off every outline.
_REACH_IN_PITCHES = 1.5  # Among grids of bare dots, so that two empty rows split no pattern.
_LEAST_AREA = 40  # Of a structure that has no dot.
_STEP = 2  # Structures are told apart on every second pixel.


class Region(NamedTuple):
    spots: NDArray[np.intp]  # Its indices in `Found.spots`.
    box: tuple[int, int, int, int]  # Its first x and y, and its last.
    is_bare: bool = False  # Only the picture's dots show, so any outline here is chance.


def regions(found: Found, shape: tuple[int, ...], on_grids: bool = False) -> list[Region]:
    """The structures from the top down. A picture no larger than the frame is a crop of one."""
    height, width = shape
    if height * width <= HEIGHT * WIDTH and max(shape) <= WIDTH:
        return [Region(np.arange(len(found.spots)), (0, 0, width - 1, height - 1))]
    known = np.zeros(shape, bool) if found.structures is None else found.structures
    outlines = known[::_STEP, ::_STEP]
    covered = outlines.copy()
    columns, rows = (found.spots[:, :2].clip(0, [width - 1, height - 1]) // _STEP).astype(int).T
    is_dot = found.spots[:, 2] > 0.5
    on_outline = outlines[rows, columns][is_dot]
    reaches = np.where(on_outline, _REACH_ON, _REACH_OFF)
    pitch = _pitch(found.dots) if on_grids and 2 * on_outline.sum() < len(on_outline) else None
    if pitch:
        reaches[:] = max(_REACH_OFF, _REACH_IN_PITCHES * pitch)
    for row, column, reach in zip(rows[is_dot], columns[is_dot], reaches, strict=True):
        _paint_disc(covered, row, column, reach)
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
            kept.append(Region(order[starts[label] : starts[label + 1]], box, is_bare=bool(pitch)))
    return kept


def outline_of(found: Found, region: Region) -> NDArray[np.complexfloating] | None:
    """The pixels, as x + iy, of the outline under most of a region's dots."""
    if found.structures is None or region.is_bare:
        return None
    left, top, right, bottom = region.box
    inside = found.structures[top : bottom + 1, left : right + 1]
    labels, _ = ndimage.label(ndimage.binary_fill_holes(inside))
    x, y, chances = found.spots[region.spots].T
    under = ndimage.map_coordinates(labels, [y - top, x - left], order=0)
    votes = np.bincount(under, chances, minlength=2)[1:]
    if not votes.any():
        return None
    return np.argwhere(labels == votes.argmax() + 1) @ [1j, 1] + complex(left, top)


def _pitch(dots: NDArray[np.float32]) -> float | None:
    """The usual distance from a dot to the next, unless they lie too far apart to be on grids."""
    distances, _ = KDTree(dots[:, :2]).query(dots[:, :2], 2)
    pitch = float(np.median(distances[:, 1]))
    return pitch if pitch <= LARGEST_PITCH else None


def _paint_disc(covered: NDArray[np.bool_], row: int, column: int, radius: int) -> None:
    reach = radius // _STEP
    top, left = max(row - reach, 0), max(column - reach, 0)
    patch = covered[top : row + reach + 1, left : column + reach + 1]
    y, x = np.ogrid[top : top + patch.shape[0], left : left + patch.shape[1]]
    patch |= (y - row) ** 2 + (x - column) ** 2 <= (radius / _STEP) ** 2
