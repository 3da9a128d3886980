"""Chooses the smallest pool that keeps its promise about lost oligos.

Nothing here is part of the format: the description records every choice.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from semai_jax.defaults import DEFAULT_LOSS, DEFAULT_OLIGO_LENGTH, MAX_LOSS, OLIGO_LENGTHS
from semai_jax.errors import InputError, UsageError, require
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure, runlimit
from semai_jax.pool.format.description import Description, EntryRecord, PartRecord, Stream
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.writing import screen

_HEAD_LOSS_PERMILLE = 500
# The chance that a stream fails when each oligo is lost with its stated probability. A fifth of the
# 1% promised, so that a hundred trials show the promise kept.
_RISK = 0.002
_MAX_HEAD_SPAN = 2**16 - 1


class Part(NamedTuple):
    """Bytes that come back whole or not at all."""

    data: bytes
    loss: float = DEFAULT_LOSS  # The share of the pool's oligos that it should outlive.

    @property
    def size(self) -> int:
        return len(self.data)


class PartSize(NamedTuple):
    """Stands in for a part in a plan, before its bytes are known."""

    size: int
    loss: float = DEFAULT_LOSS


AnyPart = TypeVar("AnyPart", Part, PartSize)


class Entry(NamedTuple, Generic[AnyPart]):
    name: str
    codec: str
    settings: bytes
    parts: Sequence[AnyPart]


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shape of a pool's oligos."""

    oligo_length: int = DEFAULT_OLIGO_LENGTH
    primers: Primers = DEFAULT

    def __post_init__(self) -> None:
        if self.oligo_length not in OLIGO_LENGTHS:
            raise UsageError(
                f"the oligo length must be {OLIGO_LENGTHS[0]} to {OLIGO_LENGTHS[-1]} nt, "
                f"not {self.oligo_length}"
            )
        if (short := spec.MIN_INSERT_LENGTH - self.insert_length) > 0:
            raise UsageError(
                f"these primers need an oligo length of at least {self.oligo_length + short} nt"
            )

    @property
    def insert_length(self) -> int:
        return self.oligo_length - len(self.primers.left) - len(self.primers.right)


DEFAULT_LAYOUT = Layout()


def nucleotides(entries: Sequence[Entry], layout: Layout = DEFAULT_LAYOUT) -> int:
    """Between the primers of the pool that `encode` would write, whatever the parts' bytes are."""
    return plan(entries, layout).oligos * layout.insert_length


def added_nucleotides(entries: Sequence[Entry], others: Sequence[Entry], layout: Layout) -> int:
    """What entries add to a pool of the others. Alone, they bear all of its fixed cost."""
    before = nucleotides(others, layout) if others else 0
    return nucleotides([*others, *entries], layout) - before


def plan(entries: Sequence[Entry], layout: Layout) -> Description:
    """Describes the pool, with blank digests."""
    sizes: dict[int, int] = {}
    for part in (part for entry in entries for part in entry.parts):
        level = _permille(part.loss)
        sizes[level] = sizes.get(level, 0) + part.size
    refuse_size(sum(sizes.values()))
    if len(sizes) >= spec.MAX_STREAMS:
        raise UsageError(f"a pool has at most {spec.MAX_STREAMS - 1} levels of protection")

    # A small stream is cheaper in the head than with parity of its own, so try each cut.
    levels = sorted(sizes, reverse=True)
    head_loss = max([_HEAD_LOSS_PERMILLE, *levels])
    options = [
        _describe(entries, {level: sizes[level] for level in levels[cut:]}, head_loss, layout)
        for cut in range(len(levels) + 1)
    ]
    best = min(filter(None, options), key=lambda option: option.oligos, default=None)
    if best is None:
        raise InputError(
            f"the names of {len(entries):,} files overfill one pool's description; "
            "pack them into one archive first"
        )
    if best.first_addresses[-1] > spec.MAX_ADDRESSES:
        raise InputError(
            f"this would take {best.oligos:,} oligos, over a pool's limit; "
            "store less in each, or use longer oligos"
        )
    return best


def refuse_size(size: int) -> None:
    if size > spec.MAX_BYTES:
        raise InputError(f"a pool holds at most {spec.MAX_BYTES >> 20} MiB; store less in each")


def binomial_tail(trials: int, chance: float, count: int) -> float:
    """The probability of `count` or more events."""
    if count > trials or chance == 0:
        return float(count <= 0)
    term = math.exp(
        math.lgamma(trials + 1)
        - math.lgamma(count + 1)
        - math.lgamma(trials - count + 1)
        + count * math.log(chance)
        + (trials - count) * math.log1p(-chance)
    )
    total = 0.0
    while term > 1e-9 * total:
        total += term
        term *= (trials - count) / (count + 1) * chance / (1 - chance)
        count += 1
    return total


def check_loss(loss: float) -> None:
    require(
        0 <= loss <= MAX_LOSS, f"the loss must be a fraction from 0 to {MAX_LOSS}, not {loss:g}"
    )


def _permille(loss: float) -> int:
    check_loss(loss)
    return math.ceil(round(1000 * loss, 6))


def _describe(
    entries: Sequence[Entry], sizes: dict[int, int], head_loss: int, layout: Layout
) -> Description | None:
    """Gives each level in `sizes` a stream, and puts the other parts in the head, if they fit."""
    length = layout.insert_length
    pass_rate = screen.pass_rate(length, layout.primers)
    bits = runlimit.capacity(length)
    rough = 1 + sum(8 * size / (1 - loss / 1000) for loss, size in sizes.items()) / (bits - 40)
    # 26 bits check each oligo. In a large pool the check grows too, since the false repairs to
    # expect go as the reads repaired times the addresses that they could land on.
    least_tag = max(32, math.log2(rough / pass_rate) + 26, 2 * math.log2(rough) + 14)
    room = bits - min(math.ceil(least_tag), 64)
    streams = [_stream(size, loss, room, pass_rate) for loss, size in sizes.items()]
    tag_bits = min([64, *(bits - stream.symbol_bits for stream in streams)])

    index = {loss: position + 1 for position, loss in enumerate(sizes)}
    blank = bytes(spec.DIGEST_BYTES)
    records = tuple(
        EntryRecord(
            *entry[:3],
            tuple(PartRecord(index.get(_permille(p.loss), 0), p.size, blank) for p in entry.parts),
        )
        for entry in entries
    )
    head = Stream(head_loss, spec.HEAD_WORD_BITS, spec.head_words(length), 1, 0, 0, 0)
    draft = Description(length, tag_bits, (head, *streams), records)
    riders = sum(part.size for record in records for part in record.parts if part.stream == 0)
    needed = -(-8 * (len(draft.to_bytes()) + riders) // head.symbol_bits)
    if needed > _MAX_HEAD_SPAN:
        return None
    written = _written(needed, head_loss, 1)
    head = head._replace(needed=needed, written=written, span=_span(written, pass_rate))
    if head.span > _MAX_HEAD_SPAN:
        return None
    return dataclasses.replace(draft, streams=(head, *streams))


@functools.lru_cache(maxsize=4096)
def _stream(size: int, loss: int, room: int, pass_rate: float) -> Stream:
    """Tries each word size: small words fill an oligo better, and large ones allow large blocks."""
    options: list[Stream] = []
    for word_bits in sorted(erasure.POLYNOMIALS, reverse=True):
        words = room // word_bits
        symbols = max(1, -(-8 * size // (words * word_bits)))
        blocks = math.ceil(symbols / (1 - loss / 1000) / pass_rate / 2**word_bits)
        while not options or blocks <= min(8 * options[0].blocks, spec.MAX_BLOCKS, symbols):
            needed = -(-symbols // blocks)
            written = _written(needed, loss, blocks)
            span = _span(written, pass_rate)
            if span <= 2**word_bits:
                options.append(Stream(loss, word_bits, words, blocks, needed, written, span))
                break
            blocks += 1 + blocks // 100
    return min(options, key=lambda stream: stream.oligos)


@functools.lru_cache(maxsize=4096)
def _written(needed: int, loss_permille: int, blocks: int) -> int:
    """The fewest oligos for a block of which `needed` must remain."""
    loss = loss_permille / 1000
    written = int(needed / (1 - loss) + 2 * math.sqrt(needed * loss) / (1 - loss))
    while binomial_tail(written, loss, written - needed + 1) > _RISK / blocks:
        written += 1
    return written


def _span(written: int, pass_rate: float) -> int:
    """Enough addresses that, nearly always, `written` of them pass the screen."""
    return math.ceil((written + 4 * math.sqrt(written * (1 - pass_rate)) + 2) / pass_rate)
