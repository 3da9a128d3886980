"""Making the parts of a picture that do not matter cheap to compress."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from scipy.ndimage import distance_transform_cdt

from semai_jax.images.io import Pixels, resize

_FADE = 7  # Pixels.
_COARSENESS = 40  # Of a coarse background: the details across the picture's shorter side.


def fill_hidden(pixels: Pixels, shown: NDArray[np.bool_]) -> Pixels:
    """Replaces the pixels that are not shown with a smooth continuation of those that are."""
    if shown.all() or not shown.any():
        return pixels * shown[..., None]
    weight = shown.astype(np.float32)
    planes = [_spread(pixels[..., c] * weight, weight) for c in range(pixels.shape[2])]
    return np.dstack([np.rint(plane).astype(np.uint8) for plane in planes])


def fade_hidden(pixels: Pixels, shown: NDArray[np.bool_]) -> Pixels:
    """Like `fill_hidden`, but fading into one colour, which costs less still."""
    filled = fill_hidden(pixels, shown)
    if shown.all() or not shown.any():
        return filled
    distance = distance_transform_cdt(~shown)
    flat = filled[distance == 1].mean(0, dtype=np.float64).astype(np.float32)
    far = np.minimum(distance[..., None] / np.float32(_FADE), 1, dtype=np.float32)
    return np.rint(filled + far * far * (3 - 2 * far) * (flat - filled)).astype(np.uint8)


def coarsen_around(pixels: Pixels, sharp: NDArray[np.bool_]) -> Pixels:
    """Keeps the sharp pixels, and blurs the others with none of the sharp ones bleeding in."""
    height, width, _ = pixels.shape
    shrink = max(min(height, width) / _COARSENESS, 2)
    rows, columns = (max(1, round(side / shrink)) for side in sharp.shape)
    small = resize(fill_hidden(pixels, ~sharp), rows, columns)
    return np.where(sharp[..., None], pixels, resize(small, height, width))


def _spread(weighted: NDArray[np.float32], weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """Pull-push (Gortler et al., 1996): gaps take their values from a copy of half the size."""
    if weight.size == 1:
        return weighted / weight
    height, width = weight.shape
    halves = [np.asarray(Image.fromarray(plane).reduce(2)) for plane in (weighted, weight)]
    # Pixels with few known neighbours count more at each size, so that edges carry outward.
    boost = 1 / np.maximum(halves[1], 0.5)
    coarse = _spread(halves[0] * boost, halves[1] * boost)
    return weighted + (1 - weight) * resize(coarse, height, width, Image.Resampling.BILINEAR)
