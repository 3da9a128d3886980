"""Encoding one photo for the layered codec, to a size or to a PSNR."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semai_jax.codecs.photo import av1, layered, outline
from semai_jax.codecs.photo.layered import FULL_STRENGTH, Detail, Preview
from semai_jax.images.io import Mask, Picture, Pixels
from semai_jax.images.painting import fade_hidden
from semai_jax.images.quality import psnr
from semai_jax.runtime import cores

# The encoder's speed, by the picture's pixels. Slower is better, and only the wait limits it.
_SPEEDS = {500_000: 1, 4_000_000: 3, math.inf: 4}
_PROBE_SPEED = 6
_SIZE_STEP = 0.07  # What one level does to the logarithm of the size,
_PSNR_STEP = 0.27  # and to the PSNR.
_BLEND_STEP = 0.17  # The blend that saves as much as one level.
_QUICK_PIXELS = 4_000_000  # Larger pictures take too long for that.
_PREVIEW_LEVEL = 59  # A larger copy at a coarse level beats a smaller one at a fine level.
_SMALLEST_PREVIEW = 8


class Encoded(NamedTuple):
    detail: Detail
    picture: Picture  # What it decodes to.


@dataclasses.dataclass
class Encoder:
    """Searches AV1's levels for one picture, and remembers each encoding that it tries.

    Attributes:
      picture: what to store.
      scored: the pixels that a PSNR counts; None for all.
      tick: called with the level before each encoding.
    """

    picture: Picture
    scored: Mask | None = None
    tick: Callable[[int], object] = lambda level: None

    def __post_init__(self) -> None:
        colour, alpha = self.picture.colour, self.picture.alpha
        self._source = colour if alpha is None else fade_hidden(colour, alpha > 0)
        self._tried: dict[tuple[int, int], Detail] = {}
        self._pixels = colour[..., 0].size
        self._speed = next(speed for most, speed in _SPEEDS.items() if self._pixels <= most)

    def within(self, size: int, slack: float = 0.0) -> Encoded:
        """The best detail layer of at most `size` bytes, or the smallest if none is so small.

        With a `slack`, the first one found within that fraction of `size`, above or below.
        """

        def spare(level: int, speed: int) -> float:
            return _spare(size * (1 + slack), self._detail(level, speed))

        level = _search(av1.LEVELS, functools.partial(spare, speed=_PROBE_SPEED), 36, close=2)
        close = max(2 * slack / _SIZE_STEP, 1)
        level = _search(av1.LEVELS, functools.partial(spare, speed=self._speed), level, close)
        detail = self._detail(level, self._speed)
        if not slack and level and self._pixels <= _QUICK_PIXELS:
            detail = self._filled(detail, size)
        return self._restored(detail)

    def reaching(self, target: float) -> Encoded:
        """The smallest detail layer that gives this PSNR, or the best if none is so good."""
        restored = functools.lru_cache(3)(
            lambda level: self._restored(self._detail(level, self._speed))
        )

        def probed(level: int) -> float:
            plain = av1.decode(self._detail(level, _PROBE_SPEED).colour)
            # A slower encoding and the restorer add about this much.
            return (psnr(self.picture.colour, plain, self.scored) + 0.6 - target) / _PSNR_STEP

        def spare(level: int) -> float:
            return (self.psnr(restored(level).picture) - target) / _PSNR_STEP

        coarsest_first = av1.LEVELS[::-1]
        level = _search(coarsest_first, probed, 36, close=1)
        level = _search(coarsest_first, spare, level, close=1)
        best, margin = restored(level), spare(level)
        if margin < 0.25 or level == av1.LEVELS[-1] or self._pixels > _QUICK_PIXELS:
            return best
        coarser = av1.decode(self._detail(level + 1, self._speed).colour)
        for share in (0.7, 0.3):
            trial = self._restored(self._blended(coarser, _BLEND_STEP * share * margin, level))
            smaller = len(trial.detail.colour) < len(best.detail.colour)
            if smaller and self.psnr(trial.picture) >= target:
                return trial
        return best

    def smallest(self) -> Detail:
        return self._restored(self._detail(av1.LEVELS[-1], self._speed)).detail

    def psnr(self, decoded: Picture) -> float:
        return psnr(self.picture.colour, decoded.colour, self.scored)

    def preview(self, size: int) -> Preview:
        """A small copy, in about `size` bytes."""
        colour, alpha = self._source, self.picture.alpha
        if self.picture.profile:
            colour = Picture(colour, profile=self.picture.profile).rgb()[..., : colour.shape[2]]
        height, width, _ = colour.shape

        def shrunk(scale: float, level: int) -> Preview:
            shape = [
                max(round(side * scale), min(side, _SMALLEST_PREVIEW)) for side in (height, width)
            ]
            speed = 1 if math.prod(shape) < 50_000 else 4
            stream = av1.encode(layered.rescale(colour, *shape), level, speed)
            if alpha is None:
                return Preview(stream, level)
            clear = layered.rescale(alpha, *shape) < 128
            return Preview(stream, level, outline.encode(clear) or b"\0")

        def spare(preview: Preview) -> float:
            return math.log(max(size, 1) / len(layered.to_bytes(preview))) / _SIZE_STEP + 0.5

        scale = min(1, math.sqrt(35 * size / self._pixels))
        scale = min(1, scale * math.exp(0.6 * _SIZE_STEP * spare(shrunk(scale, _PREVIEW_LEVEL))))
        at_level = functools.cache(functools.partial(shrunk, scale))
        return at_level(_search(av1.LEVELS, lambda n: spare(at_level(n)), _PREVIEW_LEVEL, close=1))

    def _filled(self, detail: Detail, size: int) -> Detail:
        """Spends the bytes that lie between this level and the next finer one."""
        best, decoded = detail, av1.decode(detail.colour)
        score, spare = psnr(self.picture.colour, decoded, self.scored), _spare(size, detail)
        blend = _BLEND_STEP * max(1.1 - spare, 0.1)
        for _ in range(2):
            if _spare(size, best) < 0.25:
                break
            trial = self._blended(decoded, blend, detail.level - 1)
            spare = _spare(size, trial)
            trial_score = psnr(self.picture.colour, av1.decode(trial.colour), self.scored)
            if spare >= 0 and trial_score > score:
                best, score = trial, trial_score
            blend = min(max(blend + _BLEND_STEP * (0.1 - spare), 0), 1)
        return best

    def _blended(self, coarser: Pixels, blend: float, level: int) -> Detail:
        """A level gets cheaper, by degrees, as its input nears the next coarser level's output."""
        blended = np.rint(self._source + blend * (coarser - self._source.astype(np.float32)))
        return self._encode(blended.astype(np.uint8), level, self._speed)

    def _detail(self, level: int, speed: int) -> Detail:
        if (level, speed) not in self._tried:
            self._tried[level, speed] = self._encode(self._source, level, speed)
        return self._tried[level, speed]

    def _encode(self, colour: Pixels, level: int, speed: int) -> Detail:
        self.tick(level)
        threads = min(cores(), 64)
        detail = self._extras._replace(
            colour=av1.encode(colour, level, speed, threads), level=level
        )
        if self._soft_alpha is None:
            return detail
        return detail._replace(alpha=av1.encode(self._soft_alpha, level // 2, speed, threads))

    @functools.cached_property
    def _extras(self) -> Detail:
        """The fields that no level changes."""
        alpha, profile = self.picture.alpha, self.picture.profile
        detail = Detail(profile=zlib.compress(profile, 9) if profile else b"")
        if alpha is None:
            return detail
        partial = outline.encode(_is_partial(alpha)) if self._soft_alpha is not None else b""
        return detail._replace(transparent=1, visible=outline.encode(alpha > 0), partial=partial)

    @functools.cached_property
    def _soft_alpha(self) -> Pixels | None:
        alpha = self.picture.alpha
        return alpha[..., None] if alpha is not None and _is_partial(alpha).any() else None

    def _restored(self, detail: Detail) -> Encoded:
        """Applies the restorer as strongly as suits this picture, or not at all if it does harm."""
        from semai_jax.codecs.photo import restorer  # JAX is slow to import.

        original, colour = self.picture.colour, av1.decode(detail.colour)
        network, name = restorer.shipped()
        change = network.change(colour, detail.level)
        counted = np.s_[:] if self.scored is None else self.scored
        error, step = (original.astype(np.int16) - colour)[counted].ravel(), change[counted].ravel()
        along, length = (np.einsum("i,i", step, other, dtype=np.float64) for other in (error, step))
        strength = int(np.clip(round(FULL_STRENGTH * along / (length or 1)), 0, 2 * FULL_STRENGTH))
        better = restorer.corrected(colour, change, strength / FULL_STRENGTH)
        if psnr(original, better, self.scored) > psnr(original, colour, self.scored):
            detail, colour = detail._replace(strength=strength, restorer=name), better
        return Encoded(detail, layered.assemble(layered.facts_of(self.picture), detail, colour))


def _search(levels: range, spare: Callable[[int], float], guess: int, close: float) -> int:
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


def _spare(size: float, detail: Detail) -> float:
    """How far a detail layer is under a size, in levels, once it names a restorer."""
    named = detail._replace(strength=FULL_STRENGTH, restorer=bytes(4))
    return math.log(max(size, 1) / len(layered.to_bytes(named))) / _SIZE_STEP


def _is_partial(alpha: np.ndarray) -> Mask:
    return (alpha > 0) & (alpha < 255)
