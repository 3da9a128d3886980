"""Checking the pixels that a caller gives to a model."""

import numpy as np
from numpy.typing import ArrayLike

from semai_jax.errors import require
from semai_jax.images.io import Pixels


def as_pixels(picture: ArrayLike, channels: tuple[int, ...] = (3,)) -> Pixels:
    """Only uint8 will do, since other types do not say whether white is 1 or 255."""
    pixels = np.asarray(picture)
    require(
        pixels.dtype == np.uint8
        and pixels.size
        and pixels.ndim == 3
        and pixels.shape[2] in channels,
        f"pixels must be uint8 [height, width, {' or '.join(map(str, channels))}], "
        f"not {pixels.dtype} {list(pixels.shape)}",
    )
    return pixels
