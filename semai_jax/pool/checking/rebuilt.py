"""The design of the pools that a run decodes to, worked out again from their files.

The files give the oligo of every address. The screen then tells which were written, but it depends
on the primers, which the reads may have lost. So reads are matched to them all, and the order is
believed only if it holds every oligo that has a read.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semai_jax.dna.bases import Bases
from semai_jax.dna.kernels import over_ranges
from semai_jax.dna.ragged import Indices, Reads, offsets_of
from semai_jax.pool.checking.design import Design, Order
from semai_jax.pool.decoding.decode import DecodedPool
from semai_jax.pool.format import erasure
from semai_jax.pool.format.blocks import Block, blocks_of, to_symbols
from semai_jax.pool.format.description import pool_id, pool_name
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.writing import screen
from semai_jax.pool.writing.encode import interleaved_rows


class _Block(NamedTuple):
    rows: slice  # Those of its addresses in the design.
    lines: Indices  # Where its oligos are in the pool's order.


class Rebuilt:
    """Holds the inserts of every stream whose parts all came back."""

    def __init__(self, pools: Sequence[DecodedPool]) -> None:
        self._pools = pools
        self._blocks: list[list[_Block]] = [[] for _ in pools]
        bases, lengths, count = bytearray(), [np.zeros(0, np.int64)], 0
        for pool, blocks in zip(pools, self._blocks, strict=True):
            for inserts, lines in _solved_blocks(pool):
                blocks.append(_Block(slice(count, count + len(inserts)), lines))
                bases += inserts.data
                lengths.append(np.full(len(inserts), inserts.shape[1]))
                count += len(inserts)
        self._inserts = Reads(np.frombuffer(bases, np.uint8), offsets_of(np.concatenate(lengths)))
        self.design = Design.of(self._inserts, bare=True) if count else None

    @property
    def unknown(self) -> int:
        """The oligos that could not be worked out."""
        known = sum(len(block.lines) for blocks in self._blocks for block in blocks)
        return sum(pool.description.oligos for pool in self._pools) - known

    def order(self, copies: Indices, found: Sequence[Primers]) -> Order:
        """Given the reads of each row of the design, and the primers that were found in the run."""
        rows, names, group_of, primers = [], list[str](), [], list[Primers | None]()
        for pool, blocks in zip(self._pools, self._blocks, strict=True):
            if not blocks:
                continue
            lines = np.concatenate([block.lines for block in blocks])
            pairs = [pool.primers] if pool.primers else [*found, DEFAULT]
            pair, written = self._screened(blocks, copies, pairs)
            if written is None:
                written = np.concatenate([_only_read(block, copies) for block in blocks])
                names += [""] * len(lines)
            else:
                names += (f"semai_{pool_name(pool.identity)}_{n + 1}" for n in np.sort(lines))
            rows.append(written[np.argsort(lines)])
            group_of.append(np.full(len(lines), len(primers)))
            primers.append(pair)
        return Order(np.concatenate(rows), names, np.concatenate(group_of), primers)

    def _screened(
        self, blocks: list[_Block], copies: Indices, pairs: Sequence[Primers]
    ) -> tuple[Primers, Indices] | tuple[None, None]:
        def written(pair: Primers, index: int, _: int) -> Indices:
            """A block's rows that pass the screen, or none if its reads say otherwise."""
            block = blocks[index]
            bounds = self._inserts.offsets[[block.rows.start, block.rows.stop]]
            counts = copies[block.rows]
            inserts = self._inserts.bases[slice(*bounds)].reshape(len(counts), -1)
            chosen = np.flatnonzero(screen.passes(inserts, pair))[: len(block.lines)]
            has_strays = np.count_nonzero(counts) > np.count_nonzero(counts[chosen])
            return chosen[:0] if has_strays else block.rows.start + chosen

        for pair in pairs:
            rows = np.concatenate(over_ranges(functools.partial(written, pair), len(blocks), 1))
            if len(rows) == sum(len(block.lines) for block in blocks):
                return pair, rows
        return None, None


def _only_read(block: _Block, copies: Indices) -> Indices:
    read = block.rows.start + np.flatnonzero(copies[block.rows])[: len(block.lines)]
    return np.pad(read, (0, len(block.lines) - len(read)), constant_values=-1)


def _solved_blocks(pool: DecodedPool) -> Iterator[tuple[Bases, Indices]]:
    """The inserts of all of each block's addresses, and its lines in the order."""
    description = pool.description
    pieces: list[list[bytes | None]] = [[] for _ in description.streams]
    pieces[0].append(description.to_bytes())
    for record, entry in zip(description.entries, pool.entries, strict=True):
        for place, part in zip(record.parts, entry.parts, strict=True):
            pieces[place.stream].append(part.data)
    lines, done = interleaved_rows(description), 0
    for parts, blocks in zip(pieces, blocks_of(pool.identity, description), strict=True):
        stream = blocks[0].stream
        data = b"".join(filter(None, parts)).ljust(stream.capacity, b"\0")
        # A later release may write more into the head than this one can write back.
        is_whole = None not in parts and (done > 0 or pool_id(data) == pool.identity)
        if is_whole:
            own = lines[done : done + stream.oligos].reshape(len(blocks), -1)
            yield from zip(_inserts(blocks, data), own, strict=True)
        done += stream.oligos


def _inserts(blocks: list[Block], data: bytes) -> list[Bases]:
    stream = blocks[0].stream

    def work(index: int, _: int) -> Bases:
        points, symbols = np.arange(stream.needed), to_symbols(data, stream, index)
        symbols = erasure.interpolate(points, symbols, stream.span, stream.word_bits)
        return blocks[index].inserts(symbols, np.arange(stream.span))

    return over_ranges(work, len(blocks), 1)
