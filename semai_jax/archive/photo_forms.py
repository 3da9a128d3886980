"""The entries that one photo can become: lossy at some size or quality, or exact."""

import functools
import zlib
from collections.abc import Callable

from semai_jax.archive.allocation import Curve, cost
from semai_jax.archive.names import printable
from semai_jax.archive.photos import Keeper, Kept, Packed, Photo
from semai_jax.codecs.photo.layered import Preview, to_bytes
from semai_jax.codecs.photo.layered_encoder import Encoded, Encoder, Trials
from semai_jax.pool.writing.plan import Entry, Part, PartSize, preview_loss

NAME = "layered"
PREVIEW_SHARE = 0.0205  # Of a photo's bytes: about 22 dB at the default rate.

_MOST_NAMES = 5  # In one line.
_GAIN_OVER_ZLIB = 4  # No exact codec is expected to beat zlib's fastest setting by more.


class Forms:
    """Makes one photo's entries. It holds no pixels between calls, as a pool may have thousands."""

    def __init__(
        self,
        number: int,
        photo: Photo,
        keeper: Keeper,
        loss: float,
        exact: Callable[[Photo], Entry],
        tick: Callable[[int], object],
    ) -> None:
        self.number, self.photo, self._keeper, self._tick = number, photo, keeper, tick
        self._losses = preview_loss(loss), loss
        # The exact file would give away a background or a location that the user expects to go.
        self._may_be_exact = keeper.keep == "all" and not photo.may_hold_location
        self._exact = functools.cache(functools.partial(exact, photo))
        self._trials: Trials = {}

    def sized(self, preview: int, detail: int) -> Entry:
        """Stands in for a lossy entry with layers of these sizes."""
        parts = list(map(PartSize, (preview, detail), self._losses, strict=True))
        return Entry(self.photo.source.name, NAME, to_bytes(self.photo.facts), parts)

    def exact(self, most: float) -> Packed | None:
        """The file bit for bit, if that is allowed and its `cost` is no more than `most`."""
        if not self._may_be_exact or self._least_exact_bytes > most or cost(self._exact()) > most:
            return None
        return Packed(self.number, self._exact(), None, None)

    def or_exact(self, lossy: Packed) -> Packed:
        return self.exact(cost(lossy.entry)) or lossy

    def open(self) -> tuple[Kept, Encoder]:
        """Reads the photo. The encoder starts from what the last survey tried."""
        kept, trials, self._trials = self._keeper(self.photo), self._trials, {}
        return kept, Encoder(kept.picture, kept.scored, self._tick, trials)

    def survey(self, size: int) -> Curve:
        """What some quick encodings of about this size give."""
        _, encoder = self.open()
        self._trials = encoder.trials
        return encoder.survey(size)

    def reaching(self, target: float) -> tuple[Packed, float]:
        """The smallest lossy form with this PSNR, or else the best, and the PSNR that it has."""
        kept, encoder = self.open()
        result = encoder.reaching(target)
        preview = encoder.preview(round(PREVIEW_SHARE * len(to_bytes(result.detail))))
        return self.packed(kept, preview, result), encoder.psnr(result.picture)

    def smallest(self) -> Packed:
        kept, encoder = self.open()
        return self.or_exact(self.packed(kept, encoder.preview(0), encoder.smallest()))

    def packed(self, kept: Kept, preview: Preview, result: Encoded) -> Packed:
        parts = list(
            map(Part, (to_bytes(preview), to_bytes(result.detail)), self._losses, strict=True)
        )
        entry = Entry(kept.name, NAME, to_bytes(self.photo.facts), parts)
        return Packed(self.number, entry, kept.score(result.picture), result.picture)

    @functools.cached_property
    def _least_exact_bytes(self) -> float:
        """Spares the exact codec's time on the many photos that are far too large for it."""
        return len(zlib.compress(self.photo.source.path.read_bytes(), 1)) / _GAIN_OVER_ZLIB


def named(*photos: Forms) -> str:
    """The photos' names, for a message."""
    names = ", ".join(printable(each.photo.source.name) for each in photos[:_MOST_NAMES])
    more = len(photos) - _MOST_NAMES
    return f"{names} and {more:,} more" if more > 0 else names
