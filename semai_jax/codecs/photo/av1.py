"""AV1 still pictures as bare bitstreams: a sequence header and one frame, with no container.

Pillow reads and writes only AVIF files, so the container is taken off after encoding and built
again for decoding. Colour is full-range 4:4:4 with BT.601's matrix; grey is one plane.
"""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import AvifImagePlugin, Image

from semai_jax.errors import InputError
from semai_jax.images.containers import boxes
from semai_jax.images.io import Pixels, to_image
from semai_jax.images.opening import MAX_PIXELS, our_limits

MAX_SIDE = 32768  # libavif opens nothing longer.
LEVELS = range(64)  # The quantiser: 0 is lossless for grey, and each step saves about 7%.

_SEQUENCE_HEADER, _FRAME = 1, 6  # OBU types.
# These save a quarter of the time for 0.02 dB. Skipping other shapes costs detailed photos 0.1 dB.
_LEAN = {"sb-size": "64", "enable-1to4-partitions": "0"}
_REINSTALL = "run `pip install --force-reinstall --only-binary pillow pillow`"


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    profile_and_level: int  # As in the `av1C` box.


def fits(height: int, width: int) -> bool:
    return max(height, width) <= MAX_SIDE and height * width <= MAX_PIXELS


def encode(pixels: Pixels, level: int, speed: int, threads: int = 1, lean: bool = False) -> bytes:
    """Compresses [height, width, 1 or 3] pixels for the least squared error.

    Args:
      pixels: the picture.
      level: one of LEVELS.
      speed: libaom's, from 0 (slowest and best) to 9.
      threads: how many to use.
      lean: skip the shapes of block that seldom pay in a large photo.
    """
    if not (AvifImagePlugin.SUPPORTED and AvifImagePlugin.get_codec_version("aom")):
        raise InputError(f"this Pillow has no AVIF encoder from libaom; {_REINSTALL}")
    file = io.BytesIO()
    to_image(pixels).save(
        file,
        "AVIF",
        codec="aom",
        quality=round(100 - level * 100 / 63),
        speed=speed,
        subsampling="4:4:4" if pixels.shape[2] == 3 else "4:0:0",
        autotiling=False,
        max_threads=threads,
        advanced={"tune": "psnr", "enable-cdef": "1", **(_LEAN if lean else {})},
    )
    payload = dict(boxes(file.getvalue()))[b"mdat"]
    return b"".join(obu for kind, obu, _ in _obus(payload) if kind in (_SEQUENCE_HEADER, _FRAME))


def decode(stream: bytes) -> Pixels:
    """[height, width, 1 or 3] pixels."""
    if not AvifImagePlugin.SUPPORTED:
        raise InputError(f"this Pillow has no AVIF decoder; {_REINSTALL}")
    channels = read_header(stream).channels
    try:
        with our_limits(), Image.open(io.BytesIO(to_avif(stream))) as image:
            return np.atleast_3d(np.asarray(image.convert("RGB" if channels == 3 else "L")))
    except (OSError, RuntimeError, SyntaxError, ValueError) as error:
        raise InputError(f"its AV1 picture does not decode: {error}") from error


def read_header(stream: bytes) -> Header:
    """What a stream declares, held to the limits before anything is decoded."""
    obus = list(_obus(stream))
    if [kind for kind, _, _ in obus] != [_SEQUENCE_HEADER, _FRAME]:
        raise InputError("its AV1 picture is not one still frame")
    bits = format(int.from_bytes(obus[0][2][:8].ljust(8, b"\0")), "064b")
    profile, level = int(bits[:3], 2), int(bits[5:10], 2)
    width_end = 19 + int(bits[10:14], 2)
    height_end = width_end + 1 + int(bits[14:18], 2)
    width, height = int(bits[18:width_end], 2) + 1, int(bits[width_end:height_end], 2) + 1
    if bits[3:5] != "11" or profile > 1:
        raise InputError("its AV1 picture is not one still frame")
    if not fits(height, width):
        raise InputError(
            f"its AV1 picture declares {width}x{height} pixels, which is over the limit"
        )
    return Header(height, width, 3 if profile else 1, profile << 5 | level)


def to_avif(
    stream: bytes, alpha: bytes | None = None, icc_profile: bytes = b"", exif: bytes = b""
) -> bytes:
    """An ordinary AVIF file around a stream, with a grey stream as its alpha if one is given."""
    items = [(b"av01", stream)]
    properties = [_describe(stream)]
    properties[0].append(_box(b"colr", b"nclx", struct.pack(">3HB", 1, 13, 6, 0x80)))
    if icc_profile:
        properties[0].append(_box(b"colr", b"prof", icc_profile))
    links = []
    if alpha:
        items.append((b"av01", alpha))
        role = _full_box(b"auxC", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0")
        properties.append([*_describe(alpha), role])
        links.append(_box(b"auxl", struct.pack(">3H", len(items), 1, 1)))
    if exif:
        items.append((b"Exif", bytes(4) + exif.removeprefix(b"Exif\0\0")))
        links.append(_box(b"cdsc", struct.pack(">3H", len(items), 1, 1)))

    associations, first = b"", 1
    for item, own in enumerate(properties, 1):
        # The top bit marks the codec's configuration, which comes first, as essential.
        indices = [first | 0x80, *range(first + 1, first + len(own))]
        associations += struct.pack(">HB", item, len(own)) + bytes(indices)
        first += len(own)

    def head(offset: int) -> bytes:
        places = entries = b""
        for item, (kind, data) in enumerate(items, 1):
            places += struct.pack(">3H2I", item, 0, 1, offset, len(data))
            entries += _full_box(b"infe", struct.pack(">2H", item, 0), kind, b"\0", version=2)
            offset += len(data)
        return _box(b"ftyp", b"avif", bytes(4), b"avifmif1miaf") + _full_box(
            b"meta",
            _full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
            _full_box(b"pitm", struct.pack(">H", 1)),
            _full_box(b"iloc", struct.pack(">2BH", 0x44, 0, len(items)), places),
            _full_box(b"iinf", struct.pack(">H", len(items)), entries),
            _full_box(b"iref", *links) if links else b"",
            _box(
                b"iprp",
                _box(b"ipco", *(box for own in properties for box in own)),
                _full_box(b"ipma", struct.pack(">I", len(properties)), associations),
            ),
        )

    return head(len(head(0)) + 8) + _box(b"mdat", *(data for _, data in items))


def _describe(stream: bytes) -> list[bytes]:
    header = read_header(stream)
    planes = 0 if header.channels == 3 else 0b11100  # Monochrome, which counts as subsampled.
    return [
        _box(b"av1C", bytes([0x81, header.profile_and_level, planes, 0])),
        _full_box(b"ispe", struct.pack(">2I", header.width, header.height)),
        _full_box(b"pixi", bytes([header.channels, *[8] * header.channels])),
    ]


def _box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([struct.pack(">I", 8 + sum(map(len, parts))), kind, *parts])


def _full_box(kind: bytes, *parts: bytes, version: int = 0) -> bytes:
    return _box(kind, bytes([version, 0, 0, 0]), *parts)


def _obus(stream: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each open bitstream unit's type, whole bytes and payload."""
    start = 0
    while start < len(stream):
        size, payload = 0, start + 1
        for count, byte in enumerate(stream[payload : payload + 8]):  # LEB128.
            size |= (byte & 0x7F) << 7 * count
            payload += 1
            if byte < 0x80:
                break
        end = payload + size
        yield stream[start] >> 3 & 15, stream[start:end], stream[payload:end]
        start = end
