"""A file's bytes as text: unzipped, with one kind of line end, and within limits."""

import codecs
import itertools
import os
from collections.abc import Iterator
from typing import IO

from isal import isal_zlib

from semai_jax.errors import InputError

CHUNK_BYTES = 1 << 22
MAX_RECORD_BYTES = 1 << 25  # Twice the longest nanopore reads, with their qualities.

# Small files are free of these limits. Real runs unzip to about 5 times their size, and even
# FASTQ of index reads has over 6 bytes a line.
_FREE_LINES, _MIN_LINE_BYTES = 1_000_000, 4
_FREE_BYTES, _MAX_INFLATION = 1 << 26, 500

_GZIP = b"\x1f\x8b"
_READ_BYTES = 1 << 18  # Small reads keep the copying of `unused_data` cheap over bgzip's members.


class NotReadsError(InputError):
    """A file holds something else. In a folder, it is passed over."""


class CutOff(Exception):
    """A file ends in the middle of a gzip stream or of a record."""


def unzipped(name: str, start: bytes, file: IO[bytes], size: int) -> Iterator[bytes]:
    """The content of a file, of which `start` was already read, about `size` bytes at a time."""
    data = start
    if not data.startswith(_GZIP):
        data += file.read(max(size - len(data), 0))
        while data:
            yield data
            data = file.read(size)
        return
    # A gzip reader would drop the text that it has buffered when the stream breaks off.
    stream = isal_zlib.decompressobj(wbits=31)
    pieces: list[bytes] = []
    held, packed, unpacked = 0, len(data), 0
    while True:
        try:
            text = stream.decompress(data, size)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise InputError(f"{name} is a damaged gzip file; copy it again") from error
        pieces.append(text)
        held += len(text)
        unpacked += len(text)
        check_inflation(name, packed, unpacked)
        if held >= size:
            yield b"".join(pieces)
            pieces, held = [], 0
        data = stream.unused_data if stream.eof else stream.unconsumed_tail
        if not data:
            data = file.read(_READ_BYTES)
            packed += len(data)
        if stream.eof:
            if not (data := data.lstrip(b"\0")):
                break
            stream = isal_zlib.decompressobj(wbits=31)
        elif not data and not text:
            break
    yield b"".join(pieces)
    if not stream.eof:
        raise CutOff


def check_inflation(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_FREE_BYTES, _MAX_INFLATION * packed):
        raise NotReadsError(
            f"{name} unzips to over {_MAX_INFLATION} times its size, which no run of reads does"
        )


def opening(start: bytes, size: int) -> bytes:
    """Up to `size` bytes of the content of a file that starts so, or none if that is damaged."""
    if not start.startswith(_GZIP):
        return start[:size]
    try:
        return isal_zlib.decompressobj(wbits=31).decompress(start, size)
    except isal_zlib.error:  # type: ignore[misc]
        return b""


def late_text(file: IO[bytes], size: int) -> bytes:
    """Text from as late in a file as can be reached quickly: its end, or its last gzip member."""
    zipped = file.read(2) == _GZIP
    end = file.seek(0, os.SEEK_END)
    if not zipped:
        file.seek(max(end - size, 0))
        return file.read()
    for start in reversed(range(0, end, CHUNK_BYTES)):
        file.seek(start)
        data = file.read(CHUNK_BYTES + size)
        at = CHUNK_BYTES
        # These three bytes also occur by chance, but what follows them then does not unzip.
        while (at := data.rfind(_GZIP + b"\x08", 0, at + 2)) >= 0:
            if len(text := opening(data[at : at + size], size)) > size // 8:
                return text
    return b""


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Converts UTF-16, which is how Excel saves "Unicode text" and how PowerShell redirects."""
    first = next(chunks, b"")
    chunks = itertools.chain([first], chunks)
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        chunks = codecs.iterencode(codecs.iterdecode(chunks, "utf-16", "replace"), "utf-8")
    yield from chunks


def plain_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Drops a BOM, and ends every line with a line feed alone."""
    carried = b""
    for number, chunk in enumerate(chunks):
        if number == 0:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        if carried or b"\r" in chunk:
            chunk = carried + chunk
            carried = b"\r" if chunk.endswith(b"\r") else b""
            chunk = chunk.removesuffix(carried).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield chunk


def with_end(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each chunk and whether it is the last, which ends a line that the file left open."""
    return itertools.chain(((chunk, False) for chunk in chunks), [(b"\n", True)])


def check_limits(name: str, lines: int, size: int, unfinished: bytes) -> None:
    """Refuses text that would cost far more than any reads of its `size`, in bytes, would."""
    if len(unfinished) > MAX_RECORD_BYTES:
        raise NotReadsError(
            f"{name}, line {lines + 1}: a record is over {MAX_RECORD_BYTES >> 20} MB, "
            "which no read is"
        )
    if lines > max(_FREE_LINES, size / _MIN_LINE_BYTES):
        raise NotReadsError(
            f"{name} has over {_FREE_LINES:,} lines, nearly all blank or too short for reads"
        )


def split_lines(name: str, chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    rest, count, size = b"", 0, 0
    for chunk, _ in with_end(chunks):
        *lines, rest = (rest + chunk).split(b"\n")
        count, size = count + len(lines), size + len(chunk)
        check_limits(name, count, size, rest)
        yield lines
