"""Encoding one photo for the layered codec, to a size or to a PSNR."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semai_jax.codecs.photo import av1, layered, outline, previews
from semai_jax.codecs.photo.layered import FULL_STRENGTH, Detail, Preview
from semai_jax.images.io import Mask, Picture, Pixels
from semai_jax.images.painting import fade_hidden
from semai_jax.images.quality import View, psnr
from semai_jax.runtime import cores

# The encoder's speed, by the picture's pixels. Slower is better, and only the wait limits it.
_SPEEDS = {500_000: 1, 4_000_000: 3, math.inf: 4}
_PROBE_SPEED = 6
_SIZE_STEP = 0.07  # What one level does to the logarithm of the size,
_PSNR_STEP = 0.27  # and to the PSNR.
_BLEND_STEP = 0.17  # The blend that saves as much as one level.
_QUICK_PIXELS = 4_000_000  # Larger pictures take too long for that.
_PREVIEW_LEVEL = 59  # A larger copy at a coarse level beats a smaller one at a fine level.
_TINY_PIXELS = 2**16  # Encoding these takes next to no time.

Trials = dict[tuple[int, int], Detail]  # By level and speed.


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
      trials: the encodings so far, which another encoder of the same picture may start from.
    """

    picture: Picture
    scored: Mask | None = None
    tick: Callable[[int], object] = lambda level: None
    trials: Trials = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        colour, alpha = self.picture.colour, self.picture.alpha
        self._source = colour if alpha is None else fade_hidden(colour, alpha > 0)
        self._pixels = colour[..., 0].size
        self._speed = next(speed for most, speed in _SPEEDS.items() if self._pixels <= most)

    def within(self, size: int, slack: float = 0.0) -> Encoded:
        """The best detail layer of at most `size` bytes, or the smallest if none is so small.

        With a `slack`, the first one found within that fraction of `size`, above or below.
        """

        def spare(level: int) -> float:
            return _spare(size * (1 + slack), self._detail(level, self._speed))

        level = self._probed_level(size * (1 + slack))
        close = max(2 * slack / _SIZE_STEP, 1)
        level = _search(av1.LEVELS, spare, level, close)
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
            plain = self._plain_psnr(self._detail(level, _PROBE_SPEED))
            # A slower encoding and the restorer add about this much.
            return (plain + 0.6 - target) / _PSNR_STEP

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

    def survey(self, size: int) -> list[tuple[int, float]]:
        """The bytes and PSNR of the quick encodings with which `within` starts for this size."""
        self._probed_level(size)
        if self._pixels <= _TINY_PIXELS:  # These may be given many times their size.
            self._detail(12, _PROBE_SPEED)
        return [(len(layered.to_bytes(d)), self._plain_psnr(d)) for d in self.trials.values()]

    def smallest(self) -> Encoded:
        return self._restored(self._detail(av1.LEVELS[-1], self._speed))

    def psnr(self, decoded: Picture) -> float:
        return self._view.psnr(View(decoded), self.scored)

    def preview(self, size: int) -> Preview:
        """A small copy, in about `size` bytes."""
        source = dataclasses.replace(self.picture, colour=self._source)

        def shrunk(scale: float, level: int) -> Preview:
            small = previews.shrunk(source, scale)
            return previews.encode(small, level, 1 if small.colour[..., 0].size < 50_000 else 4)

        def spare(preview: Preview) -> float:
            return math.log(max(size, 1) / len(layered.to_bytes(preview))) / _SIZE_STEP + 0.5

        scale = min(1, math.sqrt(35 * size / self._pixels))
        scale = min(1, scale * math.exp(0.6 * _SIZE_STEP * spare(shrunk(scale, _PREVIEW_LEVEL))))
        at_level = functools.cache(functools.partial(shrunk, scale))
        return at_level(_search(av1.LEVELS, lambda n: spare(at_level(n)), _PREVIEW_LEVEL, close=1))

    def _probed_level(self, size: float) -> int:
        def spare(level: int) -> float:
            return _spare(size, self._detail(level, _PROBE_SPEED))

        return _search(av1.LEVELS, spare, 36, close=2)

    def _plain_psnr(self, detail: Detail) -> float:
        """Without the restorer."""
        return self.psnr(self._assembled(detail, av1.decode(detail.colour)))

    def _assembled(self, detail: Detail, colour: Pixels) -> Picture:
        return layered.assemble(layered.facts_of(self.picture), detail, colour)

    @functools.cached_property
    def _view(self) -> View:
        return View(self.picture)

    def _filled(self, detail: Detail, size: int) -> Detail:
        """Spends the bytes that lie between this level and the next finer one."""
        best, decoded = detail, av1.decode(detail.colour)
        score, spare = self.psnr(self._assembled(detail, decoded)), _spare(size, detail)
        blend = _BLEND_STEP * max(1.1 - spare, 0.1)
        for _ in range(2):
            if _spare(size, best) < 0.25:
                break
            trial = self._blended(decoded, blend, detail.level - 1)
            spare = _spare(size, trial)
            trial_score = self._plain_psnr(trial)
            if spare >= 0 and trial_score > score:
                best, score = trial, trial_score
            blend = min(max(blend + _BLEND_STEP * (0.1 - spare), 0), 1)
        return best

    def _blended(self, coarser: Pixels, blend: float, level: int) -> Detail:
        """A level gets cheaper, by degrees, as its input nears the next coarser level's output."""
        blended = np.rint(self._source + blend * (coarser - self._source.astype(np.float32)))
        return self._encode(blended.astype(np.uint8), level, self._speed)

    def _detail(self, level: int, speed: int) -> Detail:
        if (level, speed) not in self.trials:
            self.trials[level, speed] = self._encode(self._source, level, speed)
        return self.trials[level, speed]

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
        return Encoded(detail, self._assembled(detail, colour))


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
