"""Encoding a pool's photos so that together they fill a budget."""

import logging
from collections.abc import Generator, Iterator, Mapping

from semai_jax.archive.allocation import (
    Budget,
    Curve,
    assured_shares,
    cost,
    lift_worst,
    plain_shares,
)
from semai_jax.archive.photo_forms import NAME, PREVIEW_SHARE, Forms, named
from semai_jax.archive.photos import Packed
from semai_jax.codecs.photo.av1 import LEVELS
from semai_jax.codecs.photo.layered import Preview, from_bytes, to_bytes
from semai_jax.pool.writing.plan import Entry

_log = logging.getLogger(__name__)

_SLACK = 0.06  # How far a photo may miss its share, if the photos after it can make that up.
_WORTH_SURVEYING = 0.01  # The share of the room, if unclaimed, that is given out by need.
_WORTH_REDOING = 1.08  # The growth for which a photo is encoded again: over one of AV1's levels.
_ROUNDS = 3  # Of passing on what is left at the end.


class Sharing:
    """One attempt. It overruns the budget if some photo cannot shrink to its share."""

    def __init__(
        self, forms: Mapping[int, Forms], floors: Mapping[int, Entry], budget: Budget, strict: bool
    ) -> None:
        """
        Args:
          forms: the photos by number, smallest first, so that the largest uses up what is left.
          floors: the least that each is to take. One that is not lossy stays as it is.
          budget: the limits on them all.
          strict: let no layer miss its size, at the price of the smallest previews.
        """
        self._forms, self._floors, self._budget, self._strict = forms, floors, budget, strict
        self._entries = dict(floors)
        self._lossy = [number for number in forms if floors[number].codec == NAME]
        self._curves: dict[int, Curve] = {}
        self._offered: dict[int, int] = {}  # The bytes that each detail was allowed.
        self._scores: dict[int, float] = {}  # Of the photos that more bytes would improve.
        self._levels: dict[int, int] = {}  # Of the same photos.

    def run(self) -> Generator[Packed, None, bool]:
        """Yields each photo, perhaps more than once, and returns whether they fit."""
        shares = yield from self._choose_exact()
        yield from self._encode_all(shares)
        for _ in range(_ROUNDS):
            yield from self._spend_the_rest()
        if not self._budget.allows(self._entries.values()):
            return False
        if coarsest := [self._forms[n] for n in self._scores if self._levels[n] == LEVELS[-1]]:
            _log.warning(
                "only the coarsest level fits for %s; allow more, or use --exact", named(*coarsest)
            )
        return True

    def _choose_exact(self) -> Generator[Packed, None, dict[int, int]]:
        """Keeps exact whatever fits its share so. Returns the others' bytes above their floors."""
        pixels = {number: forms.photo.pixels for number, forms in self._forms.items()}
        assured = assured_shares(pixels, self._room()) if self._lossy else {}
        while self._lossy:
            shares = {number: assured[number] for number in self._lossy}
            found = self._exact_within(shares)
            if not found:
                shares = self._with_the_unclaimed(shares)
                found = self._exact_within(shares)
            if not found:
                return shares
            for packed in found:
                self._lossy.remove(packed.number)
                self._entries[packed.number] = packed.entry
                yield packed
        return {}

    def _exact_within(self, shares: Mapping[int, int]) -> list[Packed]:
        found = []
        for number, share in shares.items():
            floor = self._floors[number]
            most = cost(floor) + share / (1 - floor.parts[-1].loss)
            if len(shares) == 1:  # A cost is an estimate, so the last photo goes by the plan below.
                most *= 2
            if packed := self._forms[number].exact(most):
                found.append(packed)
        entries = self._entries | {packed.number: packed.entry for packed in found}
        return found if found and self._budget.allows(entries.values()) else []

    def _with_the_unclaimed(self, shares: Mapping[int, int]) -> dict[int, int]:
        """Gives the room that no photo is assured of to those that would come out worst."""
        room = self._room()
        spare = room - sum(shares.values())
        if len(shares) == 1 or spare <= _WORTH_SURVEYING * room:
            return plain_shares({n: self._forms[n].photo.pixels for n in shares}, room)
        floors = {number: self._floors[number].parts[-1].size for number in shares}
        sizes = {number: floors[number] + share for number, share in shares.items()}
        for number in sizes:
            if number not in self._curves:
                self._curves[number] = self._forms[number].survey(sizes[number])
        lifted = lift_worst(sizes, self._curves, spare)
        return {number: size - floors[number] for number, size in lifted.items()}

    def _encode_all(self, shares: Mapping[int, int]) -> Iterator[Packed]:
        """Encodes each photo to its share of what is left, so that unused bytes pass on."""
        previews = {n: 0 if self._strict else int(PREVIEW_SHARE * shares[n]) for n in shares}
        for number, size in previews.items():
            preview, detail = self._floors[number].parts
            self._entries[number] = self._forms[number].sized(preview.size + size, detail.size)
        unmet = sum(shares.values()) + len(shares)
        for done, number in enumerate(self._lossy):
            forms, floor = self._forms[number], self._floors[number].parts[-1].size
            kept, encoder = forms.open()
            preview = encoder.preview(previews[number])
            self._entries[number] = forms.sized(len(to_bytes(preview)), floor)
            waiting = len(shares) - done
            if not done or waiting.bit_count() == 1:  # Planning is slow, so it is not done for all.
                room = self._room()
            claim = shares[number] + 1
            self._offered[number] = floor + room * claim // unmet
            slack = _SLACK if waiting > 1 and not self._strict else 0.0
            result = encoder.within(self._offered[number], slack)
            room -= len(to_bytes(result.detail)) - floor
            unmet -= claim
            yield self._record(forms.packed(kept, preview, result), result.detail.level)

    def _spend_the_rest(self) -> Iterator[Packed]:
        """Encodes the worst photos again if others have left room, as one at its finest does."""
        if not self._scores:
            return
        sizes = {number: self._entries[number].parts[-1].size for number in self._scores}
        curves = {number: [(sizes[number], score)] for number, score in self._scores.items()}
        spare = self._budget.room(self._entries, next(iter(sizes)))
        lifted = lift_worst(sizes, curves, max(spare, 0))
        for number in sorted(sizes, key=self._scores.__getitem__):
            if lifted[number] < _WORTH_REDOING * max(sizes[number], self._offered[number]):
                continue
            forms, self._offered[number] = self._forms[number], lifted[number]
            kept, encoder = forms.open()
            result = encoder.within(lifted[number])
            preview = from_bytes(Preview, self._entries[number].parts[0].data)
            packed = forms.packed(kept, preview, result)
            fits = self._budget.allows((self._entries | {number: packed.entry}).values())
            if fits and packed.psnr > self._scores[number]:
                yield self._record(packed, result.detail.level)

    def _record(self, lossy: Packed, level: int) -> Packed:
        number = lossy.number
        packed = self._forms[number].or_exact(lossy)
        if packed is not lossy:
            exact_fits = self._budget.allows((self._entries | {number: packed.entry}).values())
            packed = packed if exact_fits else lossy
        self._entries[number] = packed.entry
        self._scores.pop(number, None)
        if packed is lossy and level:
            self._scores[number], self._levels[number] = packed.psnr, level
        return packed

    def _room(self) -> int:
        return max(self._budget.room(self._entries, self._lossy[-1]), 0)
