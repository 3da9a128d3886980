"""What a pool says about itself, and its bytes. docs/pool-format.md is the specification."""

import contextlib
import dataclasses
import hashlib
import io
import itertools
from typing import NamedTuple

from semai_jax.errors import InputError
from semai_jax.pool.format import erasure, runlimit
from semai_jax.pool.format.oligo import Seal

VERSION = 1
DIGEST_BYTES = 8
HEAD_WORD_BITS = 16
HEAD_TAG_BITS = 64
MIN_INSERT_LENGTH = 50

MAX_BYTES = 2**28
MAX_ADDRESSES = 2**24
MAX_BLOCKS = 2**12  # In one stream.
MAX_STREAMS = 16


class Stream(NamedTuple):
    """Parts of equal protection, end to end, cut into equal erasure-coded blocks."""

    loss_permille: int  # The share of oligos that it was built to lose.
    word_bits: int
    words: int  # In one symbol.
    blocks: int
    needed: int  # Each block's data symbols, and so the oligos that it needs.
    written: int  # Each block's oligos.
    span: int  # Each block's addresses. Those whose oligos break a constraint are left out.

    @property
    def symbol_bits(self) -> int:
        return self.word_bits * self.words

    @property
    def capacity(self) -> int:
        """In bytes."""
        return self.blocks * self.needed * self.symbol_bits // 8

    @property
    def oligos(self) -> int:
        return self.blocks * self.written

    @property
    def addresses(self) -> int:
        return self.blocks * self.span


class PartRecord(NamedTuple):
    stream: int
    size: int
    digest: bytes


class EntryRecord(NamedTuple):
    name: str
    codec: str
    settings: bytes
    parts: tuple[PartRecord, ...]


class Label(NamedTuple):
    """What the owner wrote on a pool. It lies in the extension, which a reader may skip."""

    note: str = ""
    group: str = ""  # Its name among the pools of one order, which PCR selects one at a time.

    def to_bytes(self) -> bytes:
        return b"".join(
            varint(key) + _counted(text.encode()) for key, text in enumerate(self, 1) if text
        )

    @classmethod
    def parse(cls, extension: bytes) -> Label:
        cursor, texts = _Cursor(extension), {}
        with contextlib.suppress(InputError):  # No label is worth the pool's files.
            while cursor.tell() < len(extension):
                key = cursor.varint()
                texts[key] = cursor.text()
        return cls(*(texts.get(key, "") for key, _ in enumerate(cls._fields, 1)))


NO_LABEL = Label()


@dataclasses.dataclass(frozen=True)
class Description:
    """Stream 0, the head, opens with these bytes, and can be read without knowing them."""

    length: int  # Of an insert.
    tag_bits: int  # Of the streams after the head.
    streams: tuple[Stream, ...]
    entries: tuple[EntryRecord, ...]
    salt: int = 0  # Gives the same contents other oligos.
    version: int = VERSION
    label: Label = NO_LABEL

    @property
    def oligos(self) -> int:
        return sum(stream.oligos for stream in self.streams)

    @property
    def first_addresses(self) -> list[int]:
        """Where each stream after the head starts, and the last one ends."""
        return [0, *itertools.accumulate(stream.addresses for stream in self.streams[1:])]

    def to_bytes(self) -> bytes:
        head, *streams = self.streams
        codecs = dict.fromkeys(entry.codec for entry in self.entries)
        index = {name: position for position, name in enumerate(codecs)}
        fields = [bytes([self.version, self.salt, self.tag_bits]), varint(self.length)]
        # These depend on the description's own size, so they have a fixed width.
        fields += [n.to_bytes(2, "little") for n in (head.loss_permille, head.written, head.span)]
        fields += [varint(len(streams)), *(varint(n) for stream in streams for n in stream)]
        fields += [varint(len(codecs)), *(_counted(name.encode()) for name in codecs)]
        fields.append(varint(len(self.entries)))
        for entry in self.entries:
            fields += [_counted(entry.name.encode()), varint(index[entry.codec])]
            fields += [_counted(entry.settings), varint(len(entry.parts))]
            fields += [
                varint(part.stream) + varint(part.size) + part.digest for part in entry.parts
            ]
        fields.append(_counted(self.label.to_bytes()))
        return b"".join(fields)

    @classmethod
    def parse(cls, head: bytes, length: int, needed: int) -> tuple[Description, int]:
        """Reads a head of `needed` symbols. Also says where the head's own parts start."""
        cursor = _Cursor(head)
        version, salt, tag_bits = cursor.take(3)
        if version != VERSION:
            raise InputError(f"it has format version {version}; upgrade semai_jax to read it")
        if cursor.varint() != length:
            raise _malformed("another length than its oligos have")
        loss, written, span = (int.from_bytes(cursor.take(2), "little") for _ in range(3))
        streams = [Stream(loss, HEAD_WORD_BITS, head_words(length), 1, needed, written, span)]
        streams += [Stream(*(cursor.varint() for _ in Stream._fields)) for _ in cursor.counter()]
        codecs = [cursor.text() for _ in cursor.counter()]
        entries = []
        for _ in cursor.counter():
            name, codec, settings = cursor.text(), cursor.varint(), cursor.take(cursor.varint())
            if codec >= len(codecs):
                raise _malformed("a codec that it does not name")
            parts = tuple(
                PartRecord(cursor.varint(), cursor.varint(), cursor.take(DIGEST_BYTES))
                for _ in cursor.counter()
            )
            entries.append(EntryRecord(name, codecs[codec], settings, parts))
        label = Label.parse(cursor.take(cursor.varint()))
        description = cls(length, tag_bits, tuple(streams), tuple(entries), salt, label=label)
        description._check(cursor.tell())
        return description, cursor.tell()

    def _check(self, size: int) -> None:
        """Holds every declared size to the limits, before anything is allocated for it."""
        if len(self.streams) > MAX_STREAMS or not 32 <= self.tag_bits <= 64:
            raise _malformed("too many streams, or an impossible tag")
        room = runlimit.capacity(self.length) - self.tag_bits
        for stream in self.streams:
            if not (
                stream.word_bits in erasure.POLYNOMIALS
                and 0 < stream.symbol_bits <= room
                and 0 < stream.blocks <= MAX_BLOCKS
                and 0 < stream.needed <= stream.written <= stream.span <= 2**stream.word_bits
            ):
                raise _malformed("an impossible erasure code")
        free = [stream.capacity for stream in self.streams]
        if sum(free) > MAX_BYTES + 2**22 or self.first_addresses[-1] > MAX_ADDRESSES:
            raise _malformed(f"more than a pool's limit of {MAX_BYTES >> 20} MiB")
        free[0] -= size
        for part in (part for entry in self.entries for part in entry.parts):
            if part.stream >= len(free) or part.size > free[part.stream]:
                raise _malformed("a file larger than its oligos can hold")
            free[part.stream] -= part.size


def digest(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def pool_id(head: bytes) -> int:
    """Names a pool by its head, padding included, and so by the hashes of all that it holds."""
    return int.from_bytes(digest(head)[:4], "big")


def pool_name(identity: int) -> str:
    return f"{identity:08x}"


def head_words(length: int) -> int:
    return (runlimit.capacity(length) - HEAD_TAG_BITS) // HEAD_WORD_BITS


def head_seal(length: int) -> Seal:
    """The same for every pool, which is how a reader finds them."""
    return Seal(length, 0, HEAD_TAG_BITS)


def head_address(identity: int, needed: int) -> int:
    """The address of a head's first point. It spells out what a reader needs to decode it."""
    return identity << 32 | needed << 16


def body_seal(identity: int, description: Description) -> Seal:
    return Seal(description.length, 1 << 32 | identity, description.tag_bits)


def varint(number: int) -> bytes:
    """Unsigned LEB128."""
    octets = bytearray()
    while number > 127:
        octets.append(number & 127 | 128)
        number >>= 7
    return bytes(octets) + bytes([number])


def _counted(data: bytes) -> bytes:
    return varint(len(data)) + data


def _malformed(claim: str) -> InputError:
    return InputError(f"its description declares {claim}")


class _Cursor(io.BytesIO):
    def take(self, count: int) -> bytes:
        data = self.read(count)
        if len(data) < count:
            raise _malformed("more than it holds")
        return data

    def varint(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            (octet,) = self.take(1)
            number |= (octet & 127) << shift
            if octet < 128:
                return number
        raise _malformed("a number that is too large")

    def counter(self) -> range:
        return range(self.varint())

    def text(self) -> str:
        return self.take(self.varint()).decode(errors="replace")
