"""Walking the pieces of PNG, JPEG, AVIF and HEIC files, for what Pillow does not pass on."""

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

_PNG_SIGNATURE_BYTES = 8
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # Less those within a scan.
_JPEG_START = re.compile(rb"\0*\xff\xd8\xff")
_SOI, _EOI = 0xD8, 0xD9


class Pieces(NamedTuple):
    pieces: list[tuple[bytes, bytes]]  # The kind and content of each.
    trailer: bytes  # What follows the picture's end.


def png_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's type and size, with the file placed at its content, and in the end past all."""
    file.seek(_PNG_SIGNATURE_BYTES)
    while len(head := file.read(8)) == 8:
        size, kind = struct.unpack(">I4s", head)
        end = file.tell() + size + 4
        yield kind, size
        file.seek(end)
        if kind == b"IEND":
            return


def png_pieces(data: bytes) -> Pieces:
    file = io.BytesIO(data)
    return Pieces([(kind, file.read(size)) for kind, size in png_chunks(file)], file.read())


def jpeg_pieces(data: bytes) -> Pieces:
    """The segments of a JPEG and of those that follow it directly, as gain maps do."""
    segments, place = [], 0
    while found := _JPEG_MARKER.search(data, place):
        marker, place = found[0][1], found.end()
        size = 0 if marker in (_SOI, _EOI) else int.from_bytes(data[place : place + 2])
        segments.append((bytes([marker]), data[place + 2 : place + size]))
        place += size
        if marker == _EOI and not _JPEG_START.match(data, place):
            return Pieces(segments, data[place:])
    return Pieces(segments, b"")


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and content of each ISO base media box, as AVIF and HEIC are made of."""
    place = 0
    while place + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, place)
        head = 8
        if size == 1:
            size, head = int.from_bytes(data[place + 8 : place + 16]), 16
        size = size or len(data) - place
        if size < head:
            return
        yield kind, data[place + head : place + size]
        place += size


def primary_properties(data: bytes) -> list[tuple[bytes, bytes]]:
    """The property boxes of an AVIF or HEIC file's main picture, and not of its gain map."""
    meta = dict(boxes(dict(boxes(data)).get(b"meta", b"")[4:]))
    primary = int.from_bytes(meta.get(b"pitm", b"")[4:])
    groups = dict(boxes(meta.get(b"iprp", b"")))
    properties = dict(enumerate(boxes(groups.get(b"ipco", b"")), 1))
    links = io.BytesIO(groups.get(b"ipma", b""))
    version, _, _, flags = links.read(8).ljust(4, b"\0")[:4]
    index_bytes = 2 if flags & 1 else 1
    while item := links.read(4 if version else 2):
        count = int.from_bytes(links.read(1))
        # The top bit only says whether a property is essential.
        indices = [
            int.from_bytes(links.read(index_bytes)) % 2 ** (8 * index_bytes - 1)
            for _ in range(count)
        ]
        if int.from_bytes(item) == primary:
            return [properties[index] for index in indices if index in properties]
    return []
