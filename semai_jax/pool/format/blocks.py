"""One erasure-coded block: bytes to symbols, and symbols to and from inserts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure, oligo
from semai_jax.pool.format.description import Description, Stream
from semai_jax.pool.format.erasure import Words
from semai_jax.pool.format.oligo import Addresses, Seal

_CHUNK = 2048  # Inserts worked on at once, so that their unpacked bits stay in cache.


class Block(NamedTuple):
    stream: Stream
    seal: Seal
    first: int  # The address of its point 0.

    def inserts(self, symbols: Words, points: NDArray[np.int64]) -> Bases:
        inserts = np.empty((len(points), self.seal.length), np.uint8)
        for start in range(0, len(points), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            bits = erasure.to_bits(symbols[chunk], self.stream.word_bits)
            inserts[chunk] = oligo.write(bits, self._addresses(points[chunk]), self.seal)
        return inserts

    def symbols(self, inserts: Bases, points: NDArray[np.int64]) -> Words:
        symbols = np.empty((len(points), self.stream.words), np.uint16)
        for start in range(0, len(points), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            addresses = self._addresses(points[chunk])
            bits = oligo.read(inserts[chunk], addresses, self.seal, self.stream.symbol_bits)
            symbols[chunk] = erasure.from_bits(bits, self.stream.word_bits)
        return symbols

    def _addresses(self, points: NDArray[np.int64]) -> Addresses:
        return points.astype(np.uint64) + np.uint64(self.first)


def blocks_of(identity: int, description: Description) -> list[list[Block]]:
    """The blocks of each stream."""
    head, *streams = description.streams
    seal = spec.body_seal(identity, description)
    blocks = [
        [Block(head, spec.head_seal(description.length), spec.head_address(identity, head.needed))]
    ]
    for stream, first in zip(streams, description.first_addresses, strict=False):
        blocks.append([Block(stream, seal, first + n * stream.span) for n in range(stream.blocks)])
    return blocks


def to_symbols(data: bytes, stream: Stream, block: int) -> Words:
    """A block's [needed, words] share of its stream's bytes, which are padded with zeros."""
    count = stream.needed * stream.symbol_bits
    start, skip = divmod(block * count, 8)
    size = count // 8 + 2
    octets = np.frombuffer(data[start : start + size].ljust(size, b"\0"), np.uint8)
    bits = np.unpackbits(octets, bitorder="little")[skip : skip + count]
    return erasure.from_bits(bits.reshape(stream.needed, -1), stream.word_bits)


def to_bytes(symbols: Words, stream: Stream, block: int, out: NDArray[np.uint8]) -> None:
    """Undoes `to_symbols`, into the stream's bytes `out`, which start as zeros."""
    start, skip = divmod(block * stream.needed * stream.symbol_bits, 8)
    bits = np.pad(erasure.to_bits(symbols, stream.word_bits).ravel(), (skip, 0))
    octets = np.packbits(bits, bitorder="little")[: len(out) - start]
    out[start : start + len(octets)] |= octets
