"""Telling a structure from the negative stain that pools around it.

The stain is dark. A structure keeps it out, and so is a lighter part within the pool: either an
area that the stain rings, or ridges that run through it.
"""

import numpy as np
from scipy import ndimage

from semai_jax.images.io import Grey, Mask

_LEAST_AREA = 0.3  # Of the pool: an area that the stain rings. Less is a gap between two arms.
_WIDEST_RIDGE = 11  # In pixels.
_LEAST_RIDGE = 40  # Pixels in all. A smaller one is a speck.
_FAINTEST_RIDGE = 0.12  # Of the stain's depth.


def film_level(levels: Grey) -> float:
    """The grey of the bare film, which is what most of the frame's rim shows."""
    rim = np.ones(levels.shape, bool)
    rim[4:-4, 4:-4] = False
    return float(np.median(levels[rim]))


def without_stain(levels: Grey, outline: Mask) -> Mask:
    """The structure within an outline; or all of that, if it shows none in negative stain."""
    smooth = ndimage.gaussian_filter(levels, 1)
    film = film_level(smooth)
    if not outline.any() or (smooth[outline] < film).mean() < 0.15:
        return outline
    darkest = float(np.percentile(smooth[outline], 3))
    area = _ringed(ndimage.gaussian_filter(smooth, 1.5), outline, darkest, film)
    if area.sum() > _LEAST_AREA * outline.sum():
        return area
    ridges = _ridges(smooth, outline, film - darkest, film)
    return ridges if ridges.any() else outline


def _ringed(smooth: Grey, outline: Mask, darkest: float, film: float) -> Mask:
    """The largest light area with stain all round it. The ring may be faint on one side."""
    largest = np.zeros_like(outline)
    for level in np.linspace(darkest, film, 8)[2:-1]:
        stain = (smooth < level) & outline
        holes, count = ndimage.label(ndimage.binary_fill_holes(stain) & ~stain)
        if count:
            hole = ndimage.binary_fill_holes(holes == np.bincount(holes[holes > 0]).argmax())
            largest = max(largest, hole, key=np.count_nonzero)
    return largest


def _ridges(smooth: Grey, outline: Mask, depth: float, film: float) -> Mask:
    """Long, light lines with stain on both sides."""
    y, x = np.indices((_WIDEST_RIDGE, _WIDEST_RIDGE)) - _WIDEST_RIDGE // 2
    stain = ndimage.grey_opening(smooth, footprint=np.hypot(x, y) < _WIDEST_RIDGE / 2)
    height = (smooth - stain) * (outline & (stain < film - 0.35 * depth))
    top = float(np.percentile(height[outline], 97))
    if top < _FAINTEST_RIDGE * depth:
        return np.zeros_like(outline)
    # A ridge ends at half its own height, which varies along it.
    crest = ndimage.maximum_filter(height, 7)
    regions, count = ndimage.label((height > 0.3 * top) & (height > 0.4 * crest))
    sizes = np.bincount(regions.ravel())
    strong = np.bincount(regions[height > 0.7 * top], minlength=count + 1) >= 8
    kept = strong & (sizes >= _LEAST_RIDGE)
    kept[0] = False
    return kept[regions]
