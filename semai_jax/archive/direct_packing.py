"""Photos -> `direct` entries and their strands, within a rate or a number of oligos."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.archive import direct, learned
from semai_jax.archive.groups import share_oligos
from semai_jax.archive.photos import Keeper, Kept, Packed, Photo
from semai_jax.codecs.paper.direct import forecast
from semai_jax.codecs.paper.direct.layout import LEVELS, MIN_PAYLOAD, TILE, Slots
from semai_jax.codecs.photo import layered
from semai_jax.defaults import DEFAULT_RATE
from semai_jax.dna.bases import Bases, from_text
from semai_jax.dna.drift import ErrorRates, Floats
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import InputError, require
from semai_jax.images.quality import psnr
from semai_jax.images.tiles import tile_grid, to_tiles
from semai_jax.pool.loose import reading, writing
from semai_jax.pool.loose.format import KEY_BYTES, MAX_SLOTS, Roster, address_length, ordered_oligos
from semai_jax.pool.loose.gathering import Gatherer
from semai_jax.pool.writing.plan import Entry, Layout, plan

_LEAST_COARSE = 0.45  # The share of the coarse strands that the decoder is trained to do with.
_STEADY = 200  # Coarse strands, over all the draws behind one figure of a forecast.
_MARKER_COST = 4.0


class _Draft(NamedTuple):
    """One photo, before its strands are chosen."""

    photo: Photo
    slots: Slots
    pixels: int  # In the tiles that are kept.
    roster: Roster
    sheet: direct.Sheet

    def entry(self, strands: Bases | None = None) -> Entry:
        settings = self.roster.to_bytes() + layered.to_bytes(self.sheet)  # type: ignore[type-var]
        return Entry(self.photo.source.name, direct.NAME, settings, [], strands)


class Packer:
    def __init__(
        self, photos: Sequence[Photo], keeper: Keeper, model: learned.Model, layout: Layout
    ) -> None:
        self._keeper, self._layout, self._codec = keeper, layout, direct.codec_of(model)
        tiles = [self._kept_tiles(photo) for photo in photos]
        length = self._address_length(tiles)
        self._drafts = []
        for photo, kept in zip(photos, tiles, strict=True):
            slots = Slots(kept, layout.insert_length - length)
            lead = int(from_text(layout.primers.left)[-1])
            sheet = direct.Sheet(
                decoder=model.hash,
                forecast=bytes(len(forecast.TRIALS)),
                facts=layered.to_bytes(photo.facts),
                kept=b"" if kept.all() else np.packbits(kept).tobytes(),
            )
            roster = Roster(length, lead, bytes(KEY_BYTES), slots.count, written=1)
            pixels = min(photo.pixels, int(kept.sum()) * TILE**2)
            self._drafts.append(_Draft(photo, slots, pixels, roster, sheet))

    def pack(
        self, others: Sequence[Entry], rate: float | None, oligos: int | None
    ) -> Iterator[Packed]:
        """Shares the strands by the pixels that are kept. What one leaves goes to the next."""
        least = [math.ceil(_LEAST_COARSE * draft.slots.coarse) for draft in self._drafts]
        strands = self._strands(others, rate, oligos, sum(least))
        shares = share_oligos(strands, least, [draft.pixels for draft in self._drafts])
        left = 0
        for number, (draft, share) in enumerate(zip(self._drafts, shares, strict=True)):
            packed = self._pack(number, draft, share + left)
            left += share - Roster.parse(packed.entry.settings)[0].written
            yield packed

    def _kept_tiles(self, photo: Photo) -> NDArray[np.bool_]:
        grid = tile_grid(*photo.facts[:2], TILE)
        subject = self._keeper(photo).subject if self._keeper.keep == "subject" else None
        if subject is None:
            return np.ones(grid, bool)
        return np.reshape(to_tiles(subject[..., None], TILE).any((1, 2, 3)), grid)

    def _address_length(self, tiles: Sequence[NDArray[np.bool_]]) -> int:
        """A longer address leaves a shorter payload, which may take more addresses."""
        layout, length = self._layout, address_length(1)
        while True:
            payload = layout.insert_length - length
            shortest = layout.oligo_length + MIN_PAYLOAD - payload
            require(
                payload >= MIN_PAYLOAD, f"--codec direct needs oligos of at least {shortest} nt"
            )
            count = sum(Slots(kept, payload).count for kept in tiles)
            if count > MAX_SLOTS:
                raise InputError("these pictures overfill one direct pool; store fewer in each")
            if address_length(count) <= length:
                return length
            length += 1

    def _strands(
        self, others: Sequence[Entry], rate: float | None, oligos: int | None, least: int
    ) -> int:
        """What is left for the photos' strands, once the description is paid for."""
        layout, drafts = self._layout, self._drafts
        entries = [*others, *(draft.entry() for draft in drafts)]
        fixed = ordered_oligos(plan(entries, layout)) - len(drafts)
        if oligos is not None:
            if fixed + least > oligos:
                raise InputError(
                    f"these files need {fixed + least:,} oligos, and --oligos is {oligos:,}"
                )
            return oligos - fixed
        added = fixed - (plan(others, layout).oligos if others else 0)
        per_pixel = (rate or DEFAULT_RATE) / layout.insert_length
        pixels = sum(draft.photo.pixels for draft in drafts)
        room = int(per_pixel * pixels) - added
        # The background's share is saved, and not spent on the subject.
        wanted = max(least, int(per_pixel * sum(draft.pixels for draft in drafts)))
        if rate is None and 2 * room < wanted:  # Nobody asked for a limit that icons cannot meet.
            return max(wanted, sum(draft.slots.coarse for draft in drafts))
        if rate is not None and room < least:
            needed = math.ceil(1e4 * (least + added) * layout.insert_length / pixels) / 1e4
            raise InputError(f"--rate {rate:g} is too low for --codec direct; it needs {needed:g}")
        return max(least, min(room, wanted))

    def _pack(self, number: int, draft: _Draft, strands: int) -> Packed:
        kept, slots = self._keeper(draft.photo).flattened(), draft.slots
        chosen, values = self._codec.compress(kept.picture.rgb(), slots, strands)
        costs = np.nan_to_num((values[..., None] - LEVELS) ** 2)
        costs[slots.marked(chosen)] = _MARKER_COST * (np.arange(4) > 0)
        # The same key would give two pictures the same addresses.
        about = repr((draft.entry(), str(self._layout.primers))).encode()
        key = hashlib.sha256(about + chosen.tobytes() + costs.argmin(-1).tobytes()).digest()
        roster = draft.roster._replace(key=key[:KEY_BYTES])
        written, inserts = writing.write(roster, chosen, costs, self._layout.primers)
        if len(written) < 0.98 * len(chosen):
            raise InputError("too few strands stay clear of these primers; try other primers")
        roster = roster._replace(written=len(written))

        # DNA cannot be rewritten, so what is reported is what the inserts give when read back.
        gatherer = Gatherer([roster], inserts.shape[1])
        gatherer.take(Reads.from_dense(inserts), edits=0)
        back = gatherer.gathered(roster, ErrorRates(0, 0, 0))
        chances = reading.read(back, roster, slots.marked(back.slots))
        decoded = self._codec.decompress(back.slots, chances, slots, *draft.photo.facts[:2])
        sheet = draft.sheet._replace(forecast=self._forecast(kept, slots, back.slots, chances))
        entry = draft._replace(roster=roster, sheet=sheet).entry(inserts)
        picture = draft.photo.facts.picture(decoded)
        return Packed(number, entry, kept.score(picture), picture)

    def _forecast(self, kept: Kept, slots: Slots, written: Indices, chances: Floats) -> bytes:
        original, coarse = kept.original.rgb(), written < slots.coarse
        spread = (
            np.arange(len(written)) * (5**0.5 - 1) / 2
        )  # So that just the stated share is lost.

        def score(coarse_lost: float, detail_lost: float, draw: float) -> float:
            read = (spread + draw) % 1 >= np.where(coarse, coarse_lost, detail_lost)
            copy = self._codec.decompress(written[read], chances[read], slots, *original.shape[:2])
            return psnr(original, copy)

        # With few strands, it matters much which of them are lost.
        count = math.ceil(_STEADY / max(slots.coarse, _STEADY / 12))
        draws = (np.arange(count) + 0.5) / count
        return forecast.to_bytes(
            [
                fmean(score(*lost, draw) for draw in (draws if 0 < lost[0] < 1 else draws[:1]))
                for lost in forecast.TRIALS
            ]
        )
