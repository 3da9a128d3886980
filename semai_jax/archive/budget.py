"""Writing the `layered` codec's entries: sharing a pool's nucleotides among its photos."""

import bisect
import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Iterator, Sequence

from tqdm import tqdm

from semai_jax.archive.layered import NAME
from semai_jax.archive.names import printable
from semai_jax.archive.photos import Keeper, Kept, Photo
from semai_jax.codecs.photo.layered import Preview, to_bytes
from semai_jax.codecs.photo.layered_encoder import Encoded, Encoder
from semai_jax.errors import UsageError
from semai_jax.images.io import Picture
from semai_jax.pool.format.description import MAX_BYTES
from semai_jax.pool.writing.plan import (
    MAX_LOSS,
    Entry,
    EntrySize,
    Layout,
    Part,
    PartSize,
    added_nucleotides,
    sizes_of,
)

_log = logging.getLogger(__name__)

DEFAULT_RATE = 0.25
GOOD_PSNR = 35.0  # For pictures too small for the default rate.

_BYTES_PER_NUCLEOTIDE = 0.22  # In a large pool, before parity.
_SMALL_PIXELS = 512**2  # No larger picture is let off the default rate.
_PREVIEW_SHARE = 0.0205  # Of a photo's bytes: about 22 dB at the default rate.
_FIXED_PIXELS = 4096  # Added to each photo's claim on the budget, for its headers.
_SLACK = 0.06  # How far a photo may miss its share, if the photos after it can make that up.


@dataclasses.dataclass
class Packer:
    """Encodes the photos of one pool.

    Attributes:
      photos: those to store.
      others: the pool's other entries, whose nucleotides are not charged to the rate.
      keeper: reads a photo.
      encoded: called with each photo's number, what was kept of it, and what it decodes to.
        A later call for the same photo replaces an earlier one.
    """

    photos: Sequence[Photo]
    others: Sequence[Entry]
    layout: Layout
    loss: float
    keeper: Keeper
    encoded: Callable[[int, Kept, Picture], None]

    def __post_init__(self) -> None:
        self._pixels = sum(photo.pixels for photo in self.photos)
        # Previews come back from 63% of the oligos that the detail needs: a 43% loss by default.
        self._losses = min(1 - 0.63 * (1 - self.loss), MAX_LOSS), self.loss
        # The largest photo comes last, to use up what is left.
        self._order = sorted(range(len(self.photos)), key=lambda number: self.photos[number].pixels)
        self._others = sizes_of(self.others)
        self._empty = [(0, 0)] * len(self.photos)
        self._whole_room = functools.cache(lambda rate: self._room(rate, self._empty))

    def rate_of(self, entries: Sequence[Entry]) -> float:
        return added_nucleotides(sizes_of(entries), self._others, self.layout) / self._pixels

    def at_psnr(self, target: float) -> list[Entry]:
        """Each photo as small as gives the target."""
        entries = {}
        for number, kept, encoder in self._encoders():
            result = encoder.reaching(target)
            if (best := encoder.psnr(result.picture)) < target:
                raise UsageError(
                    f"{printable(kept.name)} reaches at most {math.floor(best * 10) / 10} dB; "
                    "lower --psnr, or keep it exactly with --codec raw"
                )
            preview = encoder.preview(round(_PREVIEW_SHARE * len(to_bytes(result.detail))))
            entries[number] = self._entry(number, kept, preview, result)
        return _in_order(entries)

    def at_default_rate(self) -> list[Entry]:
        room = self._whole_room(DEFAULT_RATE)
        useful = room / (DEFAULT_RATE * self._pixels * _BYTES_PER_NUCLEOTIDE * (1 - self.loss))
        if useful >= 1 / 3 or self._pixels > _SMALL_PIXELS * len(self.photos):
            if useful < 1 / 2:
                _log.info("most of this pool is overhead; --psnr asks for a better picture")
            return self.at_rate(DEFAULT_RATE)
        entries = self.at_psnr(GOOD_PSNR)
        _log.warning(
            f"{DEFAULT_RATE} nucleotides per pixel would not cover the pool's fixed cost for so "
            f"few pixels, so this is the smallest pool that gives {GOOD_PSNR:g} dB"
        )
        return entries

    def at_rate(self, rate: float) -> list[Entry]:
        entries = self._fit(rate)
        if (least := self.rate_of(entries)) > rate:
            scale = 10 ** (2 - math.floor(math.log10(least)))
            raise UsageError(
                f"a rate of {rate:g} is too low for the pool's fixed cost and these pictures at "
                "their coarsest, with any transparency and colour profiles; "
                f"the minimum is {math.ceil(least * scale) / scale:g} nucleotides per pixel"
            )
        return entries

    def _fit(self, rate: float) -> list[Entry]:
        """The best entries within the rate, or else the smallest there are."""
        if (room := self._whole_room(rate)) > 0:
            entries = self._share_out(rate, self._empty, _PREVIEW_SHARE * room)
            if self.rate_of(entries) <= rate:
                return entries
        # Some photo cannot shrink to its share, so each first gets the least that it can take.
        smallest = _in_order(
            {n: self._entry(n, kept, e.preview(0), e.smallest()) for n, kept, e in self._encoders()}
        )
        if self.rate_of(smallest) > rate:
            return smallest
        floors = [(len(entry.parts[0].data), len(entry.parts[1].data)) for entry in smallest]
        return self._share_out(rate, floors, 0.0)

    def _share_out(
        self, rate: float, floors: Sequence[tuple[int, int]], for_previews: float
    ) -> list[Entry]:
        """Encodes each photo to its share of what is left, so that unused bytes pass on."""
        claims = [photo.pixels + _FIXED_PIXELS for photo in self.photos]
        unmet = sum(claims)
        entries: dict[int, Entry] = {}
        preview_bytes = for_previews / unmet
        sizes = [(p + int(preview_bytes * c), d) for (p, d), c in zip(floors, claims, strict=True)]
        room = self._room(rate, sizes)
        for number, kept, encoder in self._encoders():
            preview = encoder.preview(int(preview_bytes * claims[number]))
            floor, waiting = floors[number][1], len(claims) - len(entries)
            sizes[number] = len(to_bytes(preview)), floor
            if waiting.bit_count() == 1:  # Planning takes time, so it is exact only now and then.
                room = self._room(rate, sizes)
            slack = _SLACK if waiting > 1 and for_previews else 0.0
            result = encoder.within(floor + room * claims[number] // unmet, slack)
            entries[number] = self._entry(number, kept, preview, result)
            sizes[number] = sizes[number][0], len(entries[number].parts[1].data)
            room, unmet = room - (sizes[number][1] - floor), unmet - claims[number]
        return _in_order(entries)

    def _room(self, rate: float, sizes: Sequence[tuple[int, int]]) -> int:
        """The most bytes that the details can grow by within the rate; -1 if they are over it."""
        growing = self._order[-1]

        def over(extra: int) -> bool:
            entries = [
                EntrySize(
                    photo.source.name,
                    NAME,
                    to_bytes(photo.facts),
                    list(
                        map(PartSize, (preview, detail + extra * (number == growing)), self._losses)
                    ),
                )
                for number, (photo, (preview, detail)) in enumerate(
                    zip(self.photos, sizes, strict=True)
                )
            ]
            return added_nucleotides(entries, self._others, self.layout) / self._pixels > rate

        held = sum(map(sum, sizes)) + sum(len(p.data) for e in self.others for p in e.parts)
        most = int(min(rate * self._pixels / 4, 4 * self._pixels + 2**16, (MAX_BYTES - held) / 2))
        return bisect.bisect_left(range(most), True, key=over) - 1

    def _encoders(self) -> Iterator[tuple[int, Kept, Encoder]]:
        """One photo in memory at a time."""
        with tqdm(
            desc="encoding", total=len(self._order), unit="photo", leave=False, disable=None
        ) as bar:
            for number in self._order:
                kept = self.keeper(self.photos[number])

                def tick(level: int) -> None:
                    bar.set_postfix_str(f"trying level {level}")

                yield number, kept, Encoder(kept.picture, kept.scored, tick)
                bar.update()

    def _entry(self, number: int, kept: Kept, preview: Preview, result: Encoded) -> Entry:
        self.encoded(number, kept, result.picture)
        parts = map(Part, (to_bytes(preview), to_bytes(result.detail)), self._losses)
        return Entry(kept.name, NAME, to_bytes(self.photos[number].facts), list(parts))


def _in_order(entries: dict[int, Entry]) -> list[Entry]:
    return [entries[number] for number in range(len(entries))]
