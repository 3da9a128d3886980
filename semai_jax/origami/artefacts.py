"""Reading a micrograph without what the camera and its software add to the specimen.

Hot and dead pixels, scale bars and borders can lie so far from the specimen's grey levels that,
once the picture is scaled to its range, the dots all but vanish.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy import ndimage

from semai_jax.files import PathLike
from semai_jax.images.io import Grey, Mask, full_range, read_grey, read_header
from semai_jax.images.opening import NotAPictureError
from semai_jax.origami.tiffs import is_misread, read_unusual_tiff

_MARGIN = 0.5  # Of the range of the picture's patches. Only a spike lies further outside it.
_GRAIN = 4  # Interquartile ranges from the median, which grain does not reach.
_SHORTEST_EDGE = 12  # Of a drawn mark, in pixels. In a large picture, a twentieth of its side.


def read_micrograph(path: PathLike) -> Grey:
    """Grey levels from 0 to 1. A deep picture is stretched to the range of its specimen."""
    try:
        is_unusual = is_misread(path)
        picture = read_unusual_tiff(path) if is_unusual else read_grey(path)
    except NotAPictureError:
        picture, is_unusual = read_unusual_tiff(path), True
    specimen = cleaned(picture)
    if specimen is not picture and (is_unusual or read_header(path).deep):
        specimen = full_range(specimen)
    return specimen.astype(np.float32, copy=False)


def cleaned(picture: Grey) -> Grey:
    """The picture with its spikes and marks painted over, or itself if it has none."""
    if min(picture.shape) < _SHORTEST_EDGE:
        return picture
    low, high = _range_of_patches(picture)
    picture = _without_spikes(picture, low, high)
    marks = _marks(picture, low, high)
    if not marks.any() or marks.all():
        return picture
    picture = np.where(marks, np.median(picture[~marks]), picture)
    return _without_spikes(picture, *_range_of_patches(picture))


def _range_of_patches(picture: Grey) -> tuple[np.floating, np.floating]:
    """The darkest and the brightest level that a whole 3x3 patch reaches, which no spike moves."""
    return _in_patches(np.maximum, picture).min(), _in_patches(np.minimum, picture).max()


def _without_spikes(picture: Grey, low: np.floating, high: np.floating) -> Grey:
    margin = _MARGIN * (high - low)
    if low - margin <= picture.min() and picture.max() <= high + margin:
        return picture
    lower, median, upper = np.percentile(picture, [25, 50, 75])
    hot = picture > max(high + margin, median + _GRAIN * (upper - lower))
    dead = picture < min(low - margin, median - _GRAIN * (upper - lower))
    if not (hot | dead).any():
        return picture
    # An opening and a closing, which level a spike with its surroundings.
    opened = _in_patches(np.maximum, np.pad(_in_patches(np.minimum, picture), 2, "edge"))
    closed = _in_patches(np.minimum, np.pad(_in_patches(np.maximum, picture), 2, "edge"))
    return np.select([hot, dead], [opened, closed], picture)


def _in_patches(extreme: np.ufunc, picture: Grey) -> Grey:
    """[height - 2, width - 2]: the least or the greatest level in each 3x3 patch."""
    rows = extreme(extreme(picture[:-2], picture[1:-1]), picture[2:])
    return extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _marks(picture: Grey, low: np.floating, high: np.floating) -> Mask:
    """Bars, borders and lettering, which are drawn in the picture's darkest or brightest level."""
    length = max(_SHORTEST_EDGE, min(picture.shape) // 20)
    seeds, drawn = np.zeros((2, *picture.shape), bool)
    for extreme, level in (picture.min(), low), (picture.max(), high):
        flat = picture == level
        if np.count_nonzero(picture == extreme) >= length:  # JPEG leaves a mark uneven.
            level = extreme
            flat = np.abs(picture - level) <= abs(level - np.median(picture[::4, ::4])) / 8
        drawn |= flat
        if flat.all() or not _has_a_run(flat, length):
            continue
        distance = np.abs(picture - level)
        far = distance > np.median(distance[~flat]) / 3
        edges = _straight_edges(picture, flat, far, length)
        edges |= _straight_edges(picture.T, flat.T, far.T, length).T
        in_a_corner = flat[[0, -1]][:, [0, -1]].any() and flat.mean() < 0.5
        # A saturated dot is reached by degrees, so with no level near this one, all of it is drawn.
        all_drawn = (flat | far).all() and (edges.any() or in_a_corner)
        seeds |= flat if all_drawn else edges
    if not seeds.any():
        return seeds
    return ndimage.binary_propagation(seeds, mask=drawn)


def _has_a_run(flat: Mask, length: int) -> bool:
    """A quick test, which most pictures fail."""
    return any(b"\1" * length in flat.tobytes(order) for order in ("C", "F"))


def _straight_edges(picture: Grey, flat: Mask, far: Mask, length: int) -> Mask:
    """Where `length` flat pixels in a row start, with far and grainy ones just above or below."""
    edges = np.zeros_like(flat)
    for inside, outside in (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]):
        steps = sliding_window_view(flat[inside] & far[outside], length, axis=1)
        rows, columns = np.nonzero(steps.all(-1))
        beside = sliding_window_view(picture[outside], length, axis=1)[rows, columns]
        edges[inside][rows, columns] |= np.ptp(beside, axis=1) > 0
    return edges
