"""The layered photo codec's bytes, and the way back from them. docs/photo-format.md specifies them.

A photo is a few facts, a tiny preview and a detail layer. Either layer decodes without the other.
"""

import zlib
from datetime import datetime, timedelta
from typing import NamedTuple, get_type_hints

import msgpack
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semai_jax.codecs.photo import av1, outline, restorer
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.images.io import Picture, Pixels, resize
from semai_jax.images.metadata import MAX_CREDIT_BYTES, Credits

FULL_STRENGTH = 16
MAX_PROFILE_BYTES = 2**22
_EPOCH = datetime(1, 1, 1)


class Facts(NamedTuple):
    height: int = 0
    width: int = 0
    taken: int = 0  # Seconds since the year 1 began, on the camera's clock; 0 if unknown.
    artist: str = ""
    copyright: str = ""
    caption: str = ""

    @property
    def date(self) -> datetime | None:
        return _EPOCH + timedelta(seconds=self.taken) if self.taken else None

    @property
    def credits(self) -> Credits:
        return Credits(self.artist, self.copyright, self.caption)

    def picture(
        self, colour: Pixels, alpha: NDArray[np.uint8] | None = None, profile: bytes | None = None
    ) -> Picture:
        """Decoded pixels, with the date and the credits."""
        return Picture(colour, alpha, profile, self.date, self.credits)


class Preview(NamedTuple):
    """A small sRGB copy."""

    colour: bytes = b""  # AV1.
    level: int = 0  # For the restorer; 0 to do without it.
    clear: bytes = b""  # The outline of the pixels that are mostly transparent.


class Detail(NamedTuple):
    colour: bytes = b""  # AV1.
    level: int = 0  # That it was encoded at, which the restorer is told.
    strength: int = 0  # The restorer's change counts strength / FULL_STRENGTH times.
    restorer: bytes = b""  # The start of its hash.
    profile: bytes = b""  # ICC, deflated.
    transparent: int = 0  # 1 if the next three apply.
    visible: bytes = b""  # The outline of alpha > 0.
    partial: bytes = b""  # The outline of 0 < alpha < 255, if `alpha` is there.
    alpha: bytes = b""  # AV1, for the partial pixels.


def to_bytes[Record: (Facts, Preview, Detail)](record: Record) -> bytes:
    """A MessagePack array of the fields, less the empty ones at its end."""
    fields = list(record)
    while fields and not fields[-1]:
        fields.pop()
    return bytes(msgpack.packb(fields))


def from_bytes[Record: (Facts, Preview, Detail)](kind: type[Record], data: bytes) -> Record:
    try:
        record = kind(*msgpack.unpackb(data))
    except TypeError, ValueError, msgpack.UnpackException:
        raise UnknownFormError from None
    if [type(field) for field in record] != list(get_type_hints(kind).values()):
        raise UnknownFormError
    return record


def facts_of(picture: Picture) -> Facts:
    seconds = (picture.taken - _EPOCH) // timedelta(seconds=1) if picture.taken else 0
    height, width, _ = picture.colour.shape
    return Facts(height, width, seconds, *picture.credits)


def read_facts(data: bytes) -> Facts:
    facts = from_bytes(Facts, data)
    if min(facts[:2]) < 1 or not av1.fits(facts.height, facts.width):
        raise InputError(
            f"it declares {facts.width}x{facts.height} pixels, which is over the limit"
        )
    if not 0 <= facts.taken <= (datetime.max - _EPOCH) // timedelta(seconds=1):
        raise InputError("it declares an impossible date")
    if any(len(text.encode()) > MAX_CREDIT_BYTES for text in facts.credits):
        raise InputError(f"it has a credit or a caption of over {MAX_CREDIT_BYTES:,} bytes")
    return facts


def decode_preview(facts: Facts, preview: Preview) -> Picture:
    """The preview at the photo's full size."""
    small = av1.decode(preview.colour)
    if preview.level:
        small = restorer.shipped()[0](small, preview.level)
    alpha = None
    if preview.clear:
        opaque = ~outline.decode(preview.clear, *small.shape[:2])
        alpha = rescale(opaque * np.uint8(255), *facts[:2])
    return facts.picture(rescale(small, *facts[:2]), alpha)


def rescale(pixels: Pixels, height: int, width: int) -> Pixels:
    """To and from a preview's size."""
    return resize(pixels, height, width, Image.Resampling.LANCZOS)


def decode_detail(facts: Facts, detail: Detail) -> tuple[Picture, bool]:
    """The photo, and whether it lacks only a restorer that this release does not have."""
    colour, lacking = _plane(facts, detail.colour), False
    if detail.strength:
        network, name = restorer.shipped()
        lacking = name != detail.restorer
        if not lacking:
            change = network.change(colour, detail.level)
            colour = restorer.corrected(colour, change, detail.strength / FULL_STRENGTH)
    return assemble(facts, detail, colour), lacking


def assemble(facts: Facts, detail: Detail, colour: Pixels) -> Picture:
    """Joins decoded colour to the rest of the detail layer. Wholly transparent pixels are black."""
    alpha = _alpha(facts, detail)
    if alpha is not None:
        colour = colour * (alpha > 0)[..., None]
    return facts.picture(colour, alpha, _profile(detail))


def to_avif(facts: Facts, detail: Detail) -> bytes:
    """The stored colour stream, unrestored, as an ordinary AVIF file."""
    alpha = _alpha(facts, detail)
    lossless = None if alpha is None else av1.encode(alpha[..., None], level=0, speed=8)
    notes = facts.picture(np.empty(0, np.uint8), None, _profile(detail)).save_options()
    return av1.to_avif(detail.colour, lossless, **notes)


def _plane(facts: Facts, stream: bytes) -> Pixels:
    if av1.read_header(stream)[:2] != facts[:2]:
        raise InputError("its AV1 picture is not of the size that the pool declares")
    return av1.decode(stream)


def _alpha(facts: Facts, detail: Detail) -> NDArray[np.uint8] | None:
    if not detail.transparent:
        return None
    alpha = outline.decode(detail.visible, facts.height, facts.width) * np.uint8(255)
    if detail.alpha:
        partial = outline.decode(detail.partial, facts.height, facts.width)
        alpha = np.where(partial, _plane(facts, detail.alpha)[..., 0].clip(1, 254), alpha)
    return alpha


def _profile(detail: Detail) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(detail.profile, MAX_PROFILE_BYTES) or None
    except zlib.error as error:
        raise InputError(f"its colour profile is damaged: {error}") from error
