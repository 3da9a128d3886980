"""Finding the AV1 level that meets a limit, and reaching the sizes between two levels."""

import math
from collections.abc import Callable

import numpy as np

from semai_jax.codecs.photo.layered import FULL_STRENGTH, Detail, to_bytes
from semai_jax.codecs.photo.restorer import corrected
from semai_jax.images.io import Pixels

FIRST_GUESS = 36  # About the level of a photo at the default rate.
SIZE_STEP = 0.07  # What one level does to the logarithm of the size,
PSNR_STEP = 0.27  # and to the PSNR.


def search(levels: range, spare: Callable[[int], float], guess: int, close: float) -> int:
    """The first of the levels that is good enough, or the last if none is.

    Args:
      levels: in an order along which `spare` grows.
      spare: a level's margin, roughly in levels; it is good enough at 0 or more.
      guess: the level to try first.
      close: a good level with less than this to spare ends the search.
    """
    failing, passing, place = -1, len(levels), levels.index(guess)
    slope, last = 1.0, None
    while True:
        margin = spare(levels[place])
        if 0 <= margin < close:
            return levels[place]
        failing, passing = (failing, place) if margin >= 0 else (place, passing)
        if passing - failing == 1:
            return levels[min(passing, len(levels) - 1)]
        if last:
            slope = max((margin - last[1]) / (place - last[0]), 0.1)
        last = place, margin
        place = min(max(place + math.ceil(-margin / slope), failing + 1), passing - 1)


def bytes_of(detail: Detail) -> int:
    """The size of a detail layer, once it names a restorer."""
    return len(to_bytes(detail._replace(strength=FULL_STRENGTH, restorer=bytes(4))))


def blended(source: Pixels, coarser: Pixels, blend: float) -> Pixels:
    """A level gets cheaper, by degrees, as its input nears a coarser encoding's output."""
    return corrected(source, np.subtract(coarser, source, dtype=np.float32), blend)
