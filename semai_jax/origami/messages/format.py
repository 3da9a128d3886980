"""What is on the origami for ever, as docs/origami-format.md specifies it.

A message is framed with its version and a check, and extended by the pool's erasure code. Each
symbol becomes a pattern: the whitened symbol, and a tag that places, orients and checks it. There
is no header to lose. Every tag depends on the message's size and salt, so a reader finds those as
the pair under which its patterns make sense.
"""

import functools
import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import require
from semai_jax.origami.messages.orientations import Grid, orientations
from semai_jax.pool.format import erasure

Bits = NDArray[np.uint8]
Points = NDArray[np.int64]

VERSION = 1
SALTS = 256
MAX_NEEDED = 255
MIN_SIDE, MAX_SITES = 3, 256
CHECK_BYTES = 6
_END = b"\x80"
_OVERHEAD = 1 + len(_END) + CHECK_BYTES
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Layout(NamedTuple):
    """How the sites are spent. The grid and `needed` settle the rest."""

    grid: Grid  # With no more rows than columns.
    needed: int  # Any this many patterns give the message (k).
    span: int  # The points that a pattern may have.
    word_bits: int
    words: int

    @property
    def sites(self) -> int:
        return self.grid[0] * self.grid[1]

    @property
    def symbol_bits(self) -> int:
        return self.word_bits * self.words

    @property
    def tag_bits(self) -> int:
        return self.sites - self.symbol_bits

    @property
    def frame_bytes(self) -> int:
        return self.needed * self.symbol_bits // 8

    @property
    def room(self) -> int:
        """The most bytes that a message may have."""
        return self.frame_bytes - _OVERHEAD

    @property
    def pass_rate(self) -> float:
        """How many orientations of a random pattern have a point, on average."""
        return len(orientations(self.grid)) * self.span / 2**self.tag_bits


class Seal(NamedTuple):
    """What the patterns of one message have in common."""

    layout: Layout
    salt: int


class Frame(NamedTuple):
    """The version, the content, a mark of its end, zeros, and the check of all that."""

    framed: bytes

    @classmethod
    def around(cls, content: bytes, layout: Layout, version: int = VERSION) -> Frame:
        checked = (bytes([version]) + content + _END).ljust(layout.frame_bytes - CHECK_BYTES, b"\0")
        return cls(checked + _check(checked))

    @property
    def is_whole(self) -> bool:
        return _check(self.framed[:-CHECK_BYTES]) == self.framed[-CHECK_BYTES:]

    @property
    def version(self) -> int:
        return self.framed[0]

    @property
    def content(self) -> bytes:
        return self.framed[1:-CHECK_BYTES].rpartition(_END)[0]

    @property
    def id(self) -> str:
        return self.framed[-CHECK_BYTES:][:4].hex()


@functools.cache
def layouts(grid: Grid) -> list[Layout]:
    """Every layout of a grid, from the fewest patterns to the most.

    Raises:
      UsageError: the grid can hold no message.
    """
    rows, columns = sorted(grid)
    require(
        rows >= MIN_SIDE and rows * columns <= MAX_SITES,
        f"a message needs a grid with at least {MIN_SIDE} rows and columns, and at most "
        f"{MAX_SITES} sites, not {grid[0]}x{grid[1]}",
    )
    options = (_layout((rows, columns), needed) for needed in range(1, MAX_NEEDED + 1))
    found = [layout for layout in options if layout and layout.room >= 0]
    require(found, f"a grid of {grid[0]}x{grid[1]} is too small for a message; use 3x6 or more")
    return found


def capacity(grid: Grid) -> int:
    """The most bytes that a message on this grid may have."""
    return max(layout.room for layout in layouts(grid))


def _layout(grid: Grid, needed: int) -> Layout | None:
    """The one with the largest symbols that leave a tag its check bits."""
    sites, turns = grid[0] * grid[1], len(orientations(grid))
    check_bits = min((sites - 8) // 5, 16)
    options = []
    for word_bits in erasure.POLYNOMIALS:
        span = min(3 * needed + 8, 2**word_bits)
        place_bits = (turns * span - 1).bit_length()
        words = (sites - place_bits - check_bits) // word_bits
        # The writer needs points to spare: for parity, and for patterns that it turns down.
        if words > 0 and 16 * needed <= 7 * 2**word_bits:
            options.append(Layout(grid, needed, span, word_bits, words))
    return max(options, key=lambda layout: layout.symbol_bits, default=None)


def _check(checked: bytes) -> bytes:
    return hashlib.sha256(checked).digest()[:CHECK_BYTES]


def extend(frame: Frame, layout: Layout) -> erasure.Words:
    """The [span, words] symbols of a frame."""
    count = layout.needed * layout.symbol_bits
    octets = np.frombuffer(frame.framed, np.uint8)
    bits = np.unpackbits(octets, count=count, bitorder="little")
    data = erasure.from_bits(bits.reshape(layout.needed, -1), layout.word_bits)
    return erasure.interpolate(np.arange(layout.needed), data, layout.span, layout.word_bits)


def solve(points: Points, symbols: erasure.Words, layout: Layout) -> Frame:
    """The frame that has these symbols at `needed` distinct points."""
    data = erasure.interpolate(points, symbols, layout.span, layout.word_bits)[: layout.needed]
    bits = erasure.to_bits(data, layout.word_bits)
    return Frame(np.packbits(bits, bitorder="little")[: layout.frame_bytes].tobytes())


def write(symbols: erasure.Words, seal: Seal) -> Bits:
    """Turns the [span, words] symbols into [span, sites] patterns."""
    layout = seal.layout
    bodies = erasure.to_bits(symbols, layout.word_bits) ^ _noise(seal)
    inverse = np.uint64(pow(_multiplier(layout), -1, 2**layout.tag_bits))
    hashes = _hashes(bodies, layout, _keys(layout)[[seal.salt]])[0]
    tags = (np.arange(layout.span, dtype=np.uint64) * inverse) ^ hashes
    tag_bits = (tags[:, None] >> np.arange(layout.tag_bits, dtype=np.uint64)) & 1
    return np.hstack([tag_bits.astype(np.uint8), bodies])


def read(patterns: Bits, points: Points, seal: Seal) -> erasure.Words:
    """The symbols of [count, sites] patterns that are at these points."""
    bits = patterns[:, seal.layout.tag_bits :] ^ _noise(seal)[points]
    return erasure.from_bits(bits, seal.layout.word_bits)


def locate(patterns: Bits, seal: Seal) -> Points:
    """The point that each pattern claims. One of `span` or more marks a pattern as not ours."""
    return _points(patterns, seal.layout, _keys(seal.layout)[[seal.salt]])[0]


def locate_under_every_salt(patterns: Bits, layout: Layout) -> Points:
    """[SALTS, count] points, for [count, sites] patterns."""
    return _points(patterns, layout, _keys(layout))


def _points(patterns: Bits, layout: Layout, keys: NDArray[np.uint64]) -> Points:
    places = np.uint64(1) << np.arange(layout.tag_bits, dtype=np.uint64)
    points = _hashes(patterns[:, layout.tag_bits :], layout, keys)
    points ^= patterns[:, : layout.tag_bits] @ places
    points *= np.uint64(_multiplier(layout))
    points &= np.uint64(2**layout.tag_bits - 1)
    return points.view(np.int64)


def _hashes(bodies: Bits, layout: Layout, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """[keys, count] hashes as wide as a tag. Multiplying and shifting makes each key cheap."""
    digests = bodies @ _words("weights", layout.symbol_bits)
    return (keys[:, None] * digests) >> np.uint64(64 - layout.tag_bits)


def _multiplier(layout: Layout) -> int:
    """Scatters the points, or an error in a tag would give a nearby one."""
    return _GOLDEN_RATIO >> (64 - layout.tag_bits) | 1


def _keys(layout: Layout) -> NDArray[np.uint64]:
    return _words(f"keys {layout.needed}", SALTS) | np.uint64(1)


def _noise(seal: Seal) -> Bits:
    """[span, symbol_bits] bits that make the patterns of even an all-zero file look random."""
    layout = seal.layout
    count = layout.span * layout.symbol_bits
    stream = np.frombuffer(_stream(f"noise {layout.needed} {seal.salt}", -(-count // 8)), np.uint8)
    return np.unpackbits(stream, count=count, bitorder="little").reshape(layout.span, -1)


def _words(label: str, count: int) -> NDArray[np.uint64]:
    return np.frombuffer(_stream(label, 8 * count), "<u8")


def _stream(label: str, size: int) -> bytes:
    return hashlib.shake_256(f"origami {label}".encode()).digest(size)
