"""Finding JPEGs in a file, and recompressing them as JPEG XL so that the same bytes come back."""

import re
from collections.abc import Iterator

import imagecodecs

from semai_jax.errors import InputError

MAX_PIXELS = 2**28

# Recompressing takes memory for each pixel, and a JPEG with more than this is blank enough for xz.
_MOST_PIXELS_A_BYTE = 100
_OPENING = re.compile(rb"\xff\xd8\xff")
# Inside a scan, 0xFF is followed by a zero, a restart marker or more padding.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_FRAMES, _SCAN, _END = (0xC0, 0xC1, 0xC2), 0xDA, 0xD9
_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}


def find(data: bytes) -> Iterator[slice]:
    """The JPEGs in some bytes: a photo itself, its gain map, or the scanned pages of a PDF."""
    position = 0
    while opening := _OPENING.search(data, position):
        position, pixels = _walk(data, opening.start() + 2)
        if 0 < pixels <= min(MAX_PIXELS, _MOST_PIXELS_A_BYTE * (position - opening.start())):
            yield slice(opening.start(), position)


def _walk(data: bytes, position: int) -> tuple[int, int]:
    """Follows a JPEG's segments as far as they go, and gives its pixels if that is its end."""
    pixels, scanning = 0, False
    while marker := (_MARKER.search if scanning else _MARKER.match)(data, position):
        kind, start = data[marker.start() + 1], marker.end()
        if kind == _END:
            return start, pixels
        length = int.from_bytes(data[start : start + 2])
        # Before its frame, these may be bytes that only look like a JPEG, and hide a real one.
        if kind < 0xC0 or kind == 0xD8 or length < 2:
            break
        if kind in _FRAMES:
            height, width = (int.from_bytes(data[at : at + 2]) for at in (start + 3, start + 5))
            pixels = height * width
        position, scanning = start + length, kind == _SCAN
    return position, 0


def to_jxl(jpeg: bytes, threads: int) -> bytes | None:
    """None unless the result gives the JPEG back, byte for byte."""
    try:
        jxl = bytes(imagecodecs.jpegxl_encode_jpeg(jpeg, numthreads=threads))
        return jxl if from_jxl(jxl, len(jpeg)) == jpeg else None
    except RuntimeError, ValueError, InputError:
        return None


def from_jxl(jxl: bytes, size: int) -> bytes:
    """The JPEG, which may not be over `size` bytes."""
    if _declared_pixels(jxl) > MAX_PIXELS:
        raise InputError(f"it declares a JPEG of over {MAX_PIXELS:,} pixels")
    return bytes(imagecodecs.jpegxl_decode_jpeg(jxl, numthreads=1, out=size))


def _declared_pixels(jxl: bytes) -> int:
    """Reads the SizeHeader of ISO/IEC 18181-1, since the library allocates whatever that says."""
    bits = int.from_bytes(_codestream(jxl)[2:11], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height = side()
    if ratio := _RATIOS.get(take(3)):
        return height * (height * ratio[0] // ratio[1])
    return height * side()


def _codestream(jxl: bytes) -> bytes:
    """The opening of the codestream in a container's boxes."""
    position, opening = 0, b""
    while position < len(jxl) and len(opening) < 11:
        size = int.from_bytes(jxl[position : position + 4]) or len(jxl) - position
        if size < 8:
            raise ValueError("a box of a kind that no JPEG needs")
        skipped = {b"jxlc": 8, b"jxlp": 12}.get(jxl[position + 4 : position + 8], size)
        opening += jxl[position + skipped : position + min(size, skipped + 11)]
        position += size
    if not opening.startswith(b"\xff\x0a"):
        raise ValueError("no codestream")
    return opening
