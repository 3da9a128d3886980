"""The `direct` codec's entries: a picture whose strands are oligos of the pool, with no code.

docs/direct-format.md is the specification. JAX is imported only once such a picture is met.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.archive import learned
from semai_jax.archive.restored import Restored
from semai_jax.codecs.paper.direct import forecast
from semai_jax.codecs.paper.direct.layout import MIN_PAYLOAD, TILE, Slots, belief
from semai_jax.codecs.photo import layered
from semai_jax.dna.drift import Floats
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.images.io import to_png
from semai_jax.images.tiles import tile_grid
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.loose import reading
from semai_jax.pool.loose.format import CODEC, Roster
from semai_jax.pool.loose.gathering import Gathered
lazy from semai_jax.codecs.paper.direct.trained import DirectCodec

NAME = CODEC
HEAD_LOSS = 0.6  # The share of the oligos that the description of such a pool outlives.

# By hash, the folders of the decoders that have ever shipped. Pools depend on them: only add to it.
SHIPPED = {bytes.fromhex("63f1498123ac647f"): Path(__file__).parents[1] / "weights" / "direct"}


class Sheet(NamedTuple):
    """What an entry's settings hold after the roster."""

    decoder: bytes = b""  # The start of its hash.
    forecast: bytes = b""
    facts: bytes = b""
    kept: bytes = b""  # A bit for each tile; empty if all are kept.


class Reading(NamedTuple):
    """What the reads gave of a picture, before the decoder sees it."""

    sheet: Sheet
    facts: layered.Facts
    slots: Slots
    chances: Floats  # [strands read, payload, 4].
    expected_psnr: float
    note: str


@functools.lru_cache(2)
def codec_of(model: learned.Model) -> DirectCodec:
    if not model.is_direct:
        raise InputError("the decoder that it names is not a direct codec")
    return DirectCodec(model.checkpoint)


def survey(entry: RecoveredEntry) -> Restored:
    """What `unpack` would say, without decoding the picture."""
    try:
        return _restored(_read(entry), b"")
    except InputError as error:
        return Restored([], str(error))


def unpack(entry: RecoveredEntry, model: learned.Model | None) -> Restored:
    read = _read(entry)
    assert entry.strands
    codec = codec_of(learned.decoder_for(read.sheet.decoder, model, SHIPPED))
    pixels = codec.decompress(entry.strands.slots, read.chances, read.slots, *read.facts[:2])
    comment = (
        f"APPROXIMATE: from DNA with no error correction, at about {read.expected_psnr:.0f} dB"
    )
    return _restored(read, to_png(read.facts.picture(pixels), comment=comment))


def _restored(read: Reading, png: bytes) -> Restored:
    return Restored([png], read.note, whole=False, expected_psnr=read.expected_psnr)


def _read(entry: RecoveredEntry) -> Reading:
    roster, rest = Roster.parse(entry.settings)
    sheet = layered.from_bytes(Sheet, rest)  # type: ignore[type-var]
    strands = entry.strands
    if entry.parts or strands is None or len(sheet.forecast) != len(forecast.TRIALS):
        raise UnknownFormError
    facts = layered.read_facts(sheet.facts)
    payload = strands.length - roster.address_length
    if payload < MIN_PAYLOAD:
        raise UnknownFormError
    slots = Slots(_kept_tiles(sheet.kept, facts), payload)
    if slots.count != roster.slots:
        raise InputError("its strands do not match the size that it declares")
    coarse = strands.slots < slots.coarse
    if not coarse.any():
        raise InputError(f"too few of its {roster.written:,} strands were read to make a picture")

    chances = reading.read(strands, roster, slots.marked(strands.slots))
    _, trust = belief(chances)
    worth = trust.mean(1)
    coarse_written = min(roster.written, slots.coarse)
    coarse_lost = 1 - float(worth[coarse].sum()) / coarse_written
    detail_lost = max(0, 1 - float(worth[~coarse].sum()) / max(roster.written - coarse_written, 1))
    expected = forecast.expected_psnr(sheet.forecast, coarse_lost, detail_lost)
    return Reading(sheet, facts, slots, chances, expected, _note(strands, roster, expected))


def _note(strands: Gathered, roster: Roster, expected: float) -> str:
    once = int(np.sum(strands.clusters.sizes == 1))
    return (
        f"expect about {expected:.1f} dB; of {roster.written:,} strands, "
        f"{len(strands.slots) - once:,} had several reads, {once:,} one "
        f"and {max(0, roster.written - len(strands.slots)):,} none"
    )


def _kept_tiles(bits: bytes, facts: layered.Facts) -> NDArray[np.bool_]:
    rows, columns = tile_grid(facts.height, facts.width, TILE)
    if not bits:
        return np.ones((rows, columns), bool)
    kept = np.unpackbits(np.frombuffer(bits, np.uint8))[: rows * columns].astype(bool)
    if len(bits) != -(-rows * columns // 8) or not kept.any():
        raise InputError("its map of tiles does not match the size that it declares")
    return kept.reshape(rows, columns)
