"""The `layered` codec's entries: sharing nucleotides among a pool's photos, and opening them."""

import bisect
import dataclasses
import logging
import math
from collections.abc import Generator, Iterator, Sequence

from tqdm import tqdm

from semai_jax.archive.names import printable
from semai_jax.archive.photos import Keeper, Kept, Packed, Photo
from semai_jax.archive.restored import Restored
from semai_jax.codecs.photo import layered
from semai_jax.codecs.photo.layered import Detail, Preview, from_bytes, to_bytes
from semai_jax.codecs.photo.layered_encoder import Encoded, Encoder
from semai_jax.defaults import DEFAULT_RATE, MAX_LOSS
from semai_jax.errors import UnknownFormError, UsageError
from semai_jax.images.io import to_png
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.format.description import MAX_BYTES
from semai_jax.pool.writing.plan import Entry, Layout, Part, PartSize, added_nucleotides

_log = logging.getLogger(__name__)

NAME = "layered"
GOOD_PSNR = 35.0  # For pictures too small for the default rate.

_BYTES_PER_NUCLEOTIDE = 0.22  # In a large pool, before parity.
_SMALL_PIXELS = 512**2  # No larger picture is let off the default rate.
_PREVIEW_SHARE = 0.0205  # Of a photo's bytes: about 22 dB at the default rate.
_FIXED_PIXELS = 4096  # Added to each photo's claim on the budget, for its headers.
_SLACK = 0.06  # How far a photo may miss its share, if the photos after it can make that up.

Sizes = list[tuple[int, int]]  # The bytes of each photo's preview and detail.


@dataclasses.dataclass
class Packer:
    """Encodes the photos of one pool. Its other entries are not charged to their rate."""

    photos: Sequence[Photo]
    keeper: Keeper
    others: Sequence[Entry]
    layout: Layout
    loss: float

    def __post_init__(self) -> None:
        self._pixels = sum(photo.pixels for photo in self.photos)
        # Previews come back from 63% of the oligos that the detail needs: a 43% loss by default.
        self._losses = min(1 - 0.63 * (1 - self.loss), MAX_LOSS), self.loss
        # The largest photo comes last, to use up what is left.
        self._order = sorted(range(len(self.photos)), key=lambda number: self.photos[number].pixels)
        self._empty = [(0, 0)] * len(self.photos)

    def pack(self, rate: float | None, psnr: float | None) -> Iterator[Packed]:
        """Yields one photo at a time. If they overrun the rate, each comes again, smaller."""
        if psnr:
            yield from self._at_psnr(psnr)
            return
        room = self._room(rate or DEFAULT_RATE, self._empty)
        useful = room / (DEFAULT_RATE * self._pixels * _BYTES_PER_NUCLEOTIDE * (1 - self.loss))
        if not rate and useful < 1 / 3 and self._pixels <= _SMALL_PIXELS * len(self.photos):
            yield from self._at_psnr(GOOD_PSNR)
            _log.warning(
                f"{DEFAULT_RATE} nucleotides per pixel would not cover the pool's fixed cost for "
                f"so few pixels, so this is the smallest pool that gives {GOOD_PSNR:g} dB"
            )
            return
        if not rate and useful < 1 / 2:
            _log.info("most of this pool is overhead; --psnr asks for a better picture")
        yield from self._at_rate(rate or DEFAULT_RATE, room)

    def _at_psnr(self, target: float) -> Iterator[Packed]:
        """Each photo as small as gives the target."""
        for number, kept, encoder in self._encoders():
            result = encoder.reaching(target)
            if (best := encoder.psnr(result.picture)) < target:
                raise UsageError(
                    f"{printable(kept.name)} reaches at most {math.floor(best * 10) / 10} dB; "
                    "lower --psnr, or keep it exactly with --codec raw"
                )
            preview = encoder.preview(round(_PREVIEW_SHARE * len(to_bytes(result.detail))))
            yield self._packed(number, kept, preview, result)

    def _at_rate(self, rate: float, room: int) -> Iterator[Packed]:
        if room > 0:
            sizes = yield from self._share_out(rate, self._empty, _PREVIEW_SHARE * room)
            if self._rate_of(sizes) <= rate:
                return
        # Some photo cannot shrink to its share, so each first gets the least that it can take.
        sizes = list(self._empty)
        for number, _, encoder in self._encoders():
            sizes[number] = len(to_bytes(encoder.preview(0))), len(to_bytes(encoder.smallest()))
        if self._rate_of(sizes) <= rate:
            sizes = yield from self._share_out(rate, sizes, 0.0)
        if (least := self._rate_of(sizes)) > rate:
            scale = 10 ** (2 - math.floor(math.log10(least)))
            raise UsageError(
                f"a rate of {rate:g} is too low for the pool's fixed cost and these pictures at "
                "their coarsest, with any transparency and colour profiles; "
                f"the minimum is {math.ceil(least * scale) / scale:g} nucleotides per pixel"
            )

    def _share_out(
        self, rate: float, floors: Sizes, for_previews: float
    ) -> Generator[Packed, None, Sizes]:
        """Encodes each photo to its share of what is left, so that unused bytes pass on."""
        claims = [photo.pixels + _FIXED_PIXELS for photo in self.photos]
        unmet = sum(claims)
        allowed = [int(for_previews / unmet * claim) for claim in claims]
        sizes = [(floor[0] + more, floor[1]) for floor, more in zip(floors, allowed, strict=True)]
        for done, (number, kept, encoder) in enumerate(self._encoders()):
            preview = encoder.preview(allowed[number])
            floor, waiting = floors[number][1], len(claims) - done
            sizes[number] = len(to_bytes(preview)), floor
            if not done or waiting.bit_count() == 1:  # Planning is slow, so it is not done for all.
                room = self._room(rate, sizes)
            slack = _SLACK if waiting > 1 and for_previews else 0.0
            result = encoder.within(floor + room * claims[number] // unmet, slack)
            sizes[number] = len(to_bytes(preview)), len(to_bytes(result.detail))
            room -= sizes[number][1] - floor
            unmet -= claims[number]
            yield self._packed(number, kept, preview, result)
        return sizes

    def _rate_of(self, sizes: Sizes) -> float:
        entries = []
        for (source, facts), layers in zip(self.photos, sizes, strict=True):
            parts = list(map(PartSize, layers, self._losses))
            entries.append(Entry(source.name, NAME, to_bytes(facts), parts))
        return added_nucleotides(entries, self.others, self.layout) / self._pixels

    def _room(self, rate: float, sizes: Sizes) -> int:
        """The most bytes that the details can grow by within the rate; -1 if they are over it."""
        last, grown = self._order[-1], list(sizes)
        preview, detail = sizes[last]

        def over(extra: int) -> bool:
            grown[last] = preview, detail + extra
            return self._rate_of(grown) > rate

        held = sum(map(sum, sizes)) + sum(p.size for entry in self.others for p in entry.parts)
        most = int(min(rate * self._pixels / 4, 4 * self._pixels + 2**16, (MAX_BYTES - held) / 2))
        return bisect.bisect_left(range(most), True, key=over) - 1

    def _encoders(self) -> Iterator[tuple[int, Kept, Encoder]]:
        """One photo in memory at a time."""
        bar = tqdm(self._order, "encoding", unit="photo", leave=False, disable=None)

        def tick(level: int) -> None:
            bar.set_postfix_str(f"trying level {level}")

        for number in bar:
            kept = self.keeper(self.photos[number])
            yield number, kept, Encoder(kept.picture, kept.scored, tick)

    def _packed(self, number: int, kept: Kept, preview: Preview, result: Encoded) -> Packed:
        parts = map(Part, (to_bytes(preview), to_bytes(result.detail)), self._losses)
        entry = Entry(kept.name, NAME, to_bytes(self.photos[number].facts), list(parts))
        return Packed(number, entry, kept.score(result.picture), result.picture)


def unpack(entry: RecoveredEntry, *, avif: bool = False) -> Restored:
    """A PNG file, and then an AVIF file if it is asked for and the detail came back."""
    if len(entry.parts) != 2:
        raise UnknownFormError
    facts = layered.read_facts(entry.settings)
    preview, detail = (part.data for part in entry.parts)
    if detail is not None:
        layer = from_bytes(Detail, detail)
        picture, unrestored = layered.decode_detail(facts, layer)
        note = "without its restoring network, which this release lacks" if unrestored else ""
        plain = [layered.to_avif(facts, layer)] if avif else []
        return Restored([to_png(picture), *plain], note)
    if preview is not None:
        picture = layered.decode_preview(facts, from_bytes(Preview, preview))
        return Restored([to_png(picture)], "PREVIEW ONLY, without the detail", whole=False)
    return Restored([])
