"""Foreseeing the size of a large picture's slow encoding, so that it seldom needs a second one."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semai_jax.codecs.photo import av1
from semai_jax.codecs.photo.layered import Detail
from semai_jax.codecs.photo.levels import FIRST_GUESS, SIZE_STEP, blended, bytes_of, search
from semai_jax.images.io import Pixels
from semai_jax.images.tiles import typical_mosaic

FASTEST_SPEED = 9

_TILE = 64  # AV1's superblock.
_ACROSS = 8  # Tiles along the side of the sample, for a picture of four megapixels.
_SAVED_BY_BLEND = 0.7  # In the logarithm of the size, for a blend of 1, in a detailed photo.
_MOST_BLEND = 0.3
_BLEND_TRIES = 2


class Aim(NamedTuple):
    level: int
    blend: float  # Toward the quick encoding at that level; below 0, away from it.


class Foresight:
    """A quick setting encodes the whole picture, and a sample shows how the slow one differs.

    Args:
      source: the picture's colours.
      whole: its detail layer at a level and a speed.
      encode: the AV1 stream of some pixels at a level and a speed.
      quick: the speed for the whole picture. A slower one foresees better.
      slow: the speed at which the picture will be encoded.
    """

    def __init__(
        self,
        source: Pixels,
        whole: Callable[[int, int], Detail],
        encode: Callable[[Pixels, int, int], bytes],
        quick: int,
        slow: int,
    ) -> None:
        across = round(_ACROSS * (source[..., 0].size / 4e6) ** 0.25)
        self._sample = typical_mosaic(source, _TILE, across)
        self._whole, self._encode, self._quick, self._slow = whole, encode, quick, slow
        self._quick_sample = functools.cache(lambda level: encode(self._sample, level, quick))
        self._estimate = functools.cache(self._from_sample)
        self._correction = 1.0

    def aim(self, size: float, tolerance: float) -> Aim:
        """What should give this size. A miss by less than the `tolerance`, a fraction, will do."""

        def spare(level: int, blend: float = 0.0) -> float:
            return math.log(max(size, 1) / self._correction / self._estimate(Aim(level, blend)))

        def roughly(level: int) -> float:
            return math.log(max(size, 1) / bytes_of(self._whole(level, FASTEST_SPEED))) / SIZE_STEP

        level = search(av1.LEVELS, roughly, FIRST_GUESS, close=2)
        level = search(av1.LEVELS, lambda n: spare(n) / SIZE_STEP + 0.6, level, close=1.2)
        tried, slope = {0.0: spare(level)}, _SAVED_BY_BLEND
        for _ in range(_BLEND_TRIES):
            if min(map(abs, tried.values())) < tolerance:
                break
            blend = float(np.clip(-tried[0] / slope, -_MOST_BLEND, _MOST_BLEND))
            tried[blend] = spare(level, blend)
            # Rounding swallows a small blend of a smooth picture, which then seems to do nothing.
            slope = max((tried[blend] - tried[0]) / blend, slope / 4)
        # A miss toward too many bytes costs another encoding, so it counts for more.
        return Aim(level, min(tried, key=lambda blend: max(tried[blend], -3 * tried[blend])))

    def learn(self, aim: Aim, detail: Detail) -> None:
        """Corrects later aims by how this one came out."""
        self._correction = bytes_of(detail) / self._estimate(aim)

    def _from_sample(self, aim: Aim) -> float:
        quick = self._quick_sample(aim.level)
        sample = blended(self._sample, av1.decode(quick), aim.blend)
        slow = self._encode(sample, aim.level, self._slow)
        whole = self._whole(aim.level, self._quick)
        return bytes_of(whole) + len(whole.colour) * (len(slow) / len(quick) - 1)
