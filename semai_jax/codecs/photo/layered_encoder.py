"""Encoding one photo for the layered codec, to a size or to a PSNR."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semai_jax.codecs.photo import av1, layered, outline, previews, restorer
from semai_jax.codecs.photo.foresight import FASTEST_SPEED, Foresight
from semai_jax.codecs.photo.layered import FULL_STRENGTH, Detail, Preview
from semai_jax.codecs.photo.levels import (
    FIRST_GUESS,
    PSNR_STEP,
    SIZE_STEP,
    blended,
    bytes_of,
    search,
)
from semai_jax.images.io import Mask, Picture, Pixels
from semai_jax.images.painting import fade_hidden
from semai_jax.images.quality import View, psnr
from semai_jax.runtime import cores

# The encoder's speed, by the picture's pixels. Slower is better, and only the wait limits it.
_SPEEDS = {500_000: 1, 4_000_000: 3, math.inf: 4}
_PROBE_SPEED = 6
_LARGE_PIXELS = 2_000_000  # Above this, the encoder is lean, and sizes are foreseen from a sample.
_AIM_BELOW = 0.01  # The share of a size that is left for the error of that foresight,
_MOST_UNUSED = 0.04  # and the share beyond which a picture is encoded again.
_FORESEEN_TRIES = 2
_BLEND_STEP = 0.17  # The blend that saves as much as one level.
_QUICK_PIXELS = 4_000_000  # Larger pictures take too long to be encoded often.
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
        self._is_large = self._pixels > _LARGE_PIXELS
        self._speed = next(speed for most, speed in _SPEEDS.items() if self._pixels <= most)

    def within(self, size: int, slack: float = 0.0) -> Encoded:
        """The best detail layer of at most `size` bytes, or the smallest if none is so small.

        With a `slack`, the first one found within that fraction of `size`, above or below.
        """
        if self._is_large:
            return self._restored(self._foreseen(size, slack))
        detail = self._searched(size, slack, self._probed_level(size * (1 + slack)))
        return self._restored(detail if slack or not detail.level else self._filled(detail, size))

    def reaching(self, target: float) -> Encoded:
        """The smallest detail layer that gives this PSNR, or the best if none is so good."""
        restored = functools.lru_cache(3)(
            lambda level: self._restored(self._detail(level, self._speed))
        )

        def probed(level: int) -> float:
            plain = self._plain_psnr(self._detail(level, _PROBE_SPEED))
            # A slower encoding and the restorer add about this much.
            return (plain + 0.6 - target) / PSNR_STEP

        def spare(level: int) -> float:
            return (self.psnr(restored(level).picture) - target) / PSNR_STEP

        coarsest_first = av1.LEVELS[::-1]
        level = search(coarsest_first, probed, FIRST_GUESS, close=1)
        level = search(coarsest_first, spare, level, close=1)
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

        shrunk = functools.cache(functools.partial(previews.shrunk, source))

        @functools.cache
        def encoded(scale: float, level: int, probing: bool) -> Preview:
            speed = 1 if shrunk(scale).colour[..., 0].size < 50_000 else 4
            return previews.encode(shrunk(scale), level, _PROBE_SPEED if probing else speed)

        def spare(scale: float, level: int) -> float:
            taken = len(layered.to_bytes(encoded(scale, level, self._is_large)))
            return math.log(max(size, 1) / taken) / SIZE_STEP + 0.5

        scale = min(1, math.sqrt(35 * size / self._pixels))
        scale = min(1, scale * math.exp(0.6 * SIZE_STEP * spare(scale, _PREVIEW_LEVEL)))
        level = search(av1.LEVELS, functools.partial(spare, scale), _PREVIEW_LEVEL, close=1)
        return encoded(scale, level, False)

    def _probed_level(self, size: float) -> int:
        def spare(level: int) -> float:
            return _spare(size, self._detail(level, _PROBE_SPEED))

        return search(av1.LEVELS, spare, FIRST_GUESS, close=2)

    def _searched(self, size: int, slack: float, guess: int) -> Detail:
        def spare(level: int) -> float:
            return _spare(size * (1 + slack), self._detail(level, self._speed))

        level = search(av1.LEVELS, spare, guess, close=max(2 * slack / SIZE_STEP, 1))
        return self._detail(level, self._speed)

    def _foreseen(self, size: int, slack: float) -> Detail:
        """For a large picture, `within` usually takes one slow encoding."""
        quick = _PROBE_SPEED if self._pixels <= _QUICK_PIXELS else FASTEST_SPEED
        foresight = Foresight(self._source, self._detail, self._stream, quick, self._speed)
        target = size if slack else size * (1 - _AIM_BELOW)
        fitting = []
        for _ in range(_FORESEEN_TRIES):
            aim = foresight.aim(target, tolerance=max(slack, _AIM_BELOW) / 2)
            if aim.level in (av1.LEVELS[0], av1.LEVELS[-1]):  # The size may be out of reach.
                break
            coarser = av1.decode(self._detail(aim.level, quick).colour)
            detail = self._blended(coarser, aim.blend, aim.level)
            if bytes_of(detail) <= size * (1 + slack):
                if bytes_of(detail) >= size * (1 - max(slack, _MOST_UNUSED)):
                    return detail
                fitting.append(detail)
            foresight.learn(aim, detail)
        else:
            if fitting:
                return max(fitting, key=bytes_of)
        return self._searched(size, slack, aim.level)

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
        return self._encode(blended(self._source, coarser, blend), level, self._speed)

    def _detail(self, level: int, speed: int) -> Detail:
        if (level, speed) not in self.trials:
            self.trials[level, speed] = self._encode(self._source, level, speed)
        return self.trials[level, speed]

    def _encode(self, colour: Pixels, level: int, speed: int) -> Detail:
        self.tick(level)
        detail = self._extras._replace(colour=self._stream(colour, level, speed), level=level)
        if self._soft_alpha is None:
            return detail
        return detail._replace(alpha=self._stream(self._soft_alpha, level // 2, speed))

    def _stream(self, pixels: Pixels, level: int, speed: int) -> bytes:
        return av1.encode(pixels, level, speed, min(cores(), 64), lean=self._is_large)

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


def _spare(size: float, detail: Detail) -> float:
    """How far a detail layer is under a size, in levels."""
    return math.log(max(size, 1) / bytes_of(detail)) / SIZE_STEP


def _is_partial(alpha: np.ndarray) -> Mask:
    return (alpha > 0) & (alpha < 255)
