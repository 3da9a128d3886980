"""Entries -> oligos."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semai_jax.dna.bases import Bases, from_text
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure
from semai_jax.pool.format.blocks import blocks_of, to_symbols
from semai_jax.pool.format.description import Description
from semai_jax.pool.loose.format import head_copies
from semai_jax.pool.primers import Primers
from semai_jax.pool.writing import screen
from semai_jax.pool.writing.plan import DEFAULT_LAYOUT, Entry, Layout, Part, plan
from semai_jax.progress import progress_bar

_BATCH = 1 << 15
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Pool(NamedTuple):
    identity: int
    description: Description
    primers: Primers
    oligos: Bases  # [count, oligo_length], with their primers.

    def batches(self) -> Iterator[Reads]:
        for start in range(0, len(self.oligos), _BATCH):
            oligos = self.oligos[start : start + _BATCH]
            yield Reads(oligos.ravel(), np.arange(len(oligos) + 1) * oligos.shape[1])


def encode(
    entries: Sequence[Entry[Part]], layout: Layout = DEFAULT_LAYOUT, oligos: int | None = None
) -> Pool:
    """Writes a pool, of `oligos` if given. The same entries always give the same oligos."""
    description = plan(entries, layout, oligos)
    pieces: list[list[bytes]] = [[] for _ in description.streams]
    records = []
    for entry, record in zip(entries, description.entries, strict=True):
        parts = []
        for part, place in zip(entry.parts, record.parts, strict=True):
            pieces[place.stream].append(part.data)
            parts.append(place._replace(digest=spec.digest(part.data)))
        records.append(record._replace(parts=tuple(parts)))

    # A block runs out of addresses about once in a million. Another salt screens other oligos.
    for salt in range(256):
        salted = dataclasses.replace(description, entries=tuple(records), salt=salt)
        if pool := _write(salted, [b"".join(stream) for stream in pieces], layout):
            return _with_loose_strands(pool, entries)
    raise RuntimeError("too few oligos passed the screen")


def _write(description: Description, streams: list[bytes], layout: Layout) -> Pool | None:
    head = (description.to_bytes() + streams[0]).ljust(description.streams[0].capacity, b"\0")
    identity = spec.pool_id(head)
    left, right = from_text(layout.primers.left), from_text(layout.primers.right)
    oligos = np.empty((description.oligos, layout.oligo_length), np.uint8)
    oligos[:, : len(left)], oligos[:, -len(right) :] = left, right

    rows, done = interleaved_rows(description), 0
    with progress_bar(total=len(oligos), unit=" oligos", delay=2) as progress:
        for data, blocks in zip(
            [head, *streams[1:]], blocks_of(identity, description), strict=True
        ):
            for index, block in enumerate(blocks):
                stream = block.stream
                symbols = erasure.interpolate(
                    np.arange(stream.needed),
                    to_symbols(data, stream, index),
                    stream.span,
                    stream.word_bits,
                )
                inserts = block.inserts(symbols, np.arange(stream.span))
                inserts = inserts[screen.passes(inserts, layout.primers)][: stream.written]
                if len(inserts) < stream.written:
                    return None
                oligos[rows[done : done + len(inserts)], len(left) : -len(right)] = inserts
                done += len(inserts)
                progress.update(len(inserts))
    return Pool(identity, description, layout.primers, oligos)


def _with_loose_strands(pool: Pool, entries: Sequence[Entry[Part]]) -> Pool:
    """Adds them, and the head's copies, so that any stretch or pattern of lines is a fair draw."""
    loose = [entry.strands for entry in entries if entry.strands is not None]
    if not loose:
        return pool
    inserts = np.concatenate(loose)
    inserts = inserts[np.argsort(np.random.PCG64(0).random_raw(len(inserts)))]
    strands = np.repeat(pool.oligos[:1], len(inserts), 0)
    strands[:, len(pool.primers.left) : -len(pool.primers.right)] = inserts
    rows, head = interleaved_rows(pool.description), pool.description.streams[0].oligos
    heads = np.tile(pool.oligos[rows[:head]], (head_copies(entry.codec for entry in entries), 1))
    kinds = heads, pool.oligos[np.sort(rows[head:])], strands
    ranks = [np.arange(len(kind)) for kind in kinds]
    places = np.concatenate(
        [(rank + rank * _GOLDEN_RATIO % 1) / max(len(rank), 1) for rank in ranks]
    )
    return pool._replace(oligos=np.concatenate(kinds)[np.argsort(places, kind="stable")])


def interleaved_rows(description: Description) -> Indices:
    """Spreads each block over the order, so that a stretch or a pattern of it is a random loss.

    A block's k-th oligo lands somewhere in the k-th of its equal parts of the order. Were that the
    same place for every block, losing every n-th line could fall on one block alone.
    """
    places = []
    for stream in description.streams:
        ranks = np.arange(stream.written)
        shifts = np.random.PCG64(0).random_raw((stream.blocks, stream.written)) / 2.0**64
        shifts[0] = ranks * _GOLDEN_RATIO % 1
        places.append(((ranks + shifts) / stream.written).ravel())
    return np.argsort(np.argsort(np.concatenate(places), kind="stable"))
