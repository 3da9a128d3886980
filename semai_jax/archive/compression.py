"""The standard formats that a chunk of a `packed` entry may be in."""

import bz2
import enum
import lzma

import imagecodecs

from semai_jax.archive import jpegs
from semai_jax.errors import InputError

_MAX_WINDOW = 2**25  # Of xz. Writing takes eleven times as much memory.
_MAX_BROTLI = 2**18  # It wins on small texts by its built-in dictionary, and is slow.


class Method(enum.IntEnum):
    """The numbers are in the DNA."""

    STORED = 0
    XZ = 1
    BZIP2 = 2
    BROTLI = 3
    JPEG_XL = 4


def xz_compressor(size: int) -> lzma.LZMACompressor:
    """For at most `size` bytes. Documents have no alignment for `pb` to model."""
    window = min(max(size, 4096), _MAX_WINDOW)
    settings = {"id": lzma.FILTER_LZMA2, "dict_size": window, "nice_len": 128, "pb": 0}
    return lzma.LZMACompressor(check=lzma.CHECK_NONE, filters=[settings])


def smallest(data: bytes, xz: bytes | None = None) -> tuple[Method, bytes]:
    """The shortest form of some bytes, which is never longer than they are.

    Args:
      xz: their xz stream, if the caller has it already.
    """
    if xz is None:
        compressor = xz_compressor(len(data))
        xz = compressor.compress(data) + compressor.flush()
    forms = [(Method.STORED, data), (Method.XZ, xz), (Method.BZIP2, bz2.compress(data))]
    if 0 < len(data) <= _MAX_BROTLI and len(xz) < 0.95 * len(data) + 1000:
        forms.append((Method.BROTLI, bytes(imagecodecs.brotli_encode(data, level=11))))
    return min(forms, key=lambda form: len(form[1]))


def decompress(method: Method, data: bytes, size: int) -> bytes:
    """At most `size` bytes. From the opening of an xz or bzip2 stream, as many as it holds."""
    try:
        match method:
            case Method.STORED:
                return data[:size]
            case Method.XZ:
                return lzma.LZMADecompressor(lzma.FORMAT_XZ, 4 * _MAX_WINDOW).decompress(data, size)
            case Method.BZIP2:
                return bz2.BZ2Decompressor().decompress(data, size)
            case Method.BROTLI:
                return bytes(imagecodecs.brotli_decode(data, out=max(size, 1)))
            case Method.JPEG_XL:
                return jpegs.from_jxl(data, size)
    except lzma.LZMAError, OSError, RuntimeError, ValueError:
        raise InputError(f"its {method.name} data does not unpack as it declares") from None
