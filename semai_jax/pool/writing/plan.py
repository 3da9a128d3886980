"""Chooses the smallest pool that keeps its promise about lost oligos.

Nothing here is part of the format: the description records every choice.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from semai_jax.defaults import DEFAULT_LOSS, DEFAULT_OLIGO_LENGTH, MAX_LOSS, OLIGO_LENGTHS
from semai_jax.dna.bases import Bases
from semai_jax.errors import InputError, UsageError, require
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import runlimit
from semai_jax.pool.format.description import Description, EntryRecord, Label, PartRecord, Stream
from semai_jax.pool.loose.format import head_copies, ordered_oligos
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.writing import parity, screen

MAX_OLIGOS = 12_000_000  # That may be asked for. About one address in five fails the screen.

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


class Entry[AnyPart: (Part, PartSize)](NamedTuple):
    name: str
    codec: str
    settings: bytes
    parts: Sequence[AnyPart]
    strands: Bases | None = None  # [count, insert length] its loose strands, if it has any.


@dataclasses.dataclass(frozen=True)
class Layout:
    """All that a pool has beside its entries."""

    oligo_length: int = DEFAULT_OLIGO_LENGTH
    primers: Primers = DEFAULT
    label: Label = spec.NO_LABEL
    head_loss: float = 0.5  # The least share of the oligos that the description should outlive.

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
    return ordered_oligos(plan(entries, layout)) * layout.insert_length


def added_nucleotides(entries: Sequence[Entry], others: Sequence[Entry], layout: Layout) -> int:
    """What entries add to a pool of the others. Alone, they bear all of its fixed cost."""
    before = nucleotides(others, layout) if others else 0
    return nucleotides([*others, *entries], layout) - before


def plan(entries: Sequence[Entry], layout: Layout, oligos: int | None = None) -> Description:
    """Describes the pool, with blank digests.

    Args:
      oligos: the size that it should have. What the entries leave of that becomes parity.
    """
    best = _options(entries, layout, 0)[0]
    if oligos is None:
        return best
    if best.oligos > oligos:
        raise InputError(f"these files need {best.oligos:,} oligos, and --oligos is {oligos:,}")
    # A larger pool wants a wider tag, unless that alone would make it too large.
    drafts = [*_options(entries, layout, oligos), best]
    filled = (_filled(draft, oligos, layout) for draft in drafts if draft.oligos <= oligos)
    if description := next(filter(None, filled), None):
        return description
    raise InputError(f"so few bytes cannot be spread over {oligos:,} oligos; ask for fewer")


def _options(entries: Sequence[Entry], layout: Layout, oligos: int) -> list[Description]:
    """The ways to lay out a pool whose tag must serve at least `oligos`, the smallest first."""
    sizes: dict[int, int] = {}
    for part in (part for entry in entries for part in entry.parts):
        level = _permille(part.loss)
        sizes[level] = sizes.get(level, 0) + part.size
    refuse_size(sum(sizes.values()))
    if len(sizes) >= spec.MAX_STREAMS:
        raise UsageError(f"a pool has at most {spec.MAX_STREAMS - 1} levels of protection")

    # A small stream is cheaper in the head than with parity of its own, so try each cut.
    levels = sorted(sizes, reverse=True)
    head_loss = max([_permille(layout.head_loss), *levels])
    cuts = ({level: sizes[level] for level in levels[cut:]} for cut in range(len(levels) + 1))
    drafts = (_describe(entries, streamed, head_loss, layout, oligos) for streamed in cuts)
    options = sorted(filter(None, drafts), key=ordered_oligos)
    if not options:
        raise InputError(
            f"the names of {len(entries):,} files overfill one pool's description; "
            "pack them into one archive first"
        )
    if options[0].first_addresses[-1] > spec.MAX_ADDRESSES:
        raise InputError(
            f"this would take {options[0].oligos:,} oligos, over a pool's limit; "
            "store less in each, or use longer oligos"
        )
    return options


def refuse_size(size: int) -> None:
    if size > spec.MAX_BYTES:
        raise InputError(f"a pool holds at most {spec.MAX_BYTES >> 20} MiB; store less in each")


def check_loss(loss: float) -> None:
    require(
        0 <= loss <= MAX_LOSS, f"the loss must be a fraction from 0 to {MAX_LOSS}, not {loss:g}"
    )


def preview_loss(loss: float) -> float:
    """A preview comes back from 63% of the oligos that its file needs: a 43% loss by default."""
    return min(1 - 0.63 * (1 - loss), MAX_LOSS)


def _permille(loss: float) -> int:
    check_loss(loss)
    return math.ceil(round(1000 * loss, 6))


def _describe(
    entries: Sequence[Entry], sizes: dict[int, int], head_loss: int, layout: Layout, oligos: int
) -> Description | None:
    """Gives each level in `sizes` a stream, and puts the other parts in the head, if they fit."""
    length = layout.insert_length
    pass_rate = screen.pass_rate(length, layout.primers)
    bits = runlimit.capacity(length)
    rough = 1 + sum(8 * size / (1 - loss / 1000) for loss, size in sizes.items()) / (bits - 40)
    rough = max(rough, oligos)
    # 26 bits check each oligo. In a large pool the check grows too, since the false repairs to
    # expect go as the reads repaired times the addresses that they could land on.
    least_tag = max(32, math.log2(rough / pass_rate) + 26, 2 * math.log2(rough) + 14)
    room = bits - min(math.ceil(least_tag), 64)
    streams = [parity.smallest_stream(size, loss, room, pass_rate) for loss, size in sizes.items()]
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
    draft = Description(length, tag_bits, (head, *streams), records, label=layout.label)
    needed = _head_symbols(draft)
    if needed > _MAX_HEAD_SPAN:
        return None
    copies = head_copies(entry.codec for entry in entries)
    written = parity.oligos_to_write(needed, math.ceil(head_loss**copies / 1000 ** (copies - 1)), 1)
    head = head._replace(needed=needed, written=written, span=parity.span_for(written, pass_rate))
    if head.span > _MAX_HEAD_SPAN:
        return None
    return dataclasses.replace(draft, streams=(head, *streams))


def _head_symbols(description: Description) -> int:
    size = len(description.to_bytes()) + _stream_size(description, 0)
    return -(-8 * size // description.streams[0].symbol_bits)


def _stream_size(description: Description, stream: int) -> int:
    return sum(p.size for entry in description.entries for p in entry.parts if p.stream == stream)


def _filled(draft: Description, oligos: int, layout: Layout) -> Description | None:
    """Grows every stream by the same factor, so the head and the previews still outlive the rest.

    The head takes the oligos that do not divide among the other streams' blocks.
    """
    pass_rate = screen.pass_rate(draft.length, layout.primers)
    head, *streams = draft.streams
    largest_head = int(0.9 * _MAX_HEAD_SPAN * pass_rate) - spec.MAX_BLOCKS
    for_head = max(head.written, min(math.ceil(head.written * oligos / draft.oligos), largest_head))
    room = runlimit.capacity(draft.length) - draft.tag_bits
    grown = []
    for number, stream in enumerate(streams, 1):
        share = (oligos - for_head) * stream.oligos // (draft.oligos - head.written)
        stronger = parity.strongest_stream(_stream_size(draft, number), share, room, pass_rate)
        is_better = stronger and stronger.loss_permille >= stream.loss_permille
        grown.append(stronger if stronger and is_better else stream)

    # Larger numbers can lengthen the description, and a few spare oligos may not pay for that.
    for body in (grown, streams):
        filled = dataclasses.replace(draft, streams=(head, *body))
        written, needed = oligos - sum(stream.oligos for stream in body), _head_symbols(filled)
        if written < parity.oligos_to_write(needed, head.loss_permille, 1):
            continue
        new_head = parity.with_oligos(head._replace(needed=needed), written, pass_rate)
        if new_head.span <= _MAX_HEAD_SPAN and filled.first_addresses[-1] <= spec.MAX_ADDRESSES:
            return dataclasses.replace(filled, streams=(new_head, *body))
    return None
