"""One pool being put back together: the oligos found so far, and the blocks that they solve."""

import dataclasses
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.kernels import over_ranges
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.decoding.atlas import Atlas, Traced
from semai_jax.pool.decoding.heads import Head, Trust
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure, oligo
from semai_jax.pool.format.blocks import Block, blocks_of, to_bytes, to_symbols
from semai_jax.pool.format.description import Description, Stream
from semai_jax.pool.format.erasure import Words
from semai_jax.pool.loose.format import rosters_of
from semai_jax.pool.loose.gathering import Gathered, Gatherer

_ERROR_SAMPLE = 2000
_SMALL = 1 << 15  # Slots.
_WHOLE = 0.75  # The share of its insert that a read must span, even with many deletions.


class RecoveredPart(NamedTuple):
    size: int
    data: bytes | None  # None unless it matches its hash.
    more_oligos_needed: int  # Zero with no data means that it was decoded, and failed its hash.


class RecoveredEntry(NamedTuple):
    name: str
    codec: str
    settings: bytes
    parts: tuple[RecoveredPart, ...]
    strands: Gathered | None = None  # The reads of its loose strands, if it has such strands.


class Sampled(NamedTuple):
    draw: float  # A uniform sample is the reads with the lowest random draws.
    slot: int
    read: Bases
    shift: int | None  # Where in its oligo the read starts; None if it is the whole insert.


@dataclasses.dataclass
class BlockState:
    block: Block
    slots: slice  # Its rows in the recovery's arrays.
    data: Words | None = None  # Its data symbols, once a spare oligo has confirmed them.
    changed: bool = False  # Since the last attempt to solve it.


class _Solution(NamedTuple):
    """A solved block. Its other oligos are worked out, so that their reads need no decoding."""

    data: Words
    unread: Indices  # The points that had no oligo, or a wrong one.
    inserts: Bases  # Theirs.

    @classmethod
    def of(cls, block: Block, values: Words, read: Indices) -> _Solution:
        unread = np.delete(np.arange(len(values)), read)
        return cls(
            values[: block.stream.needed].copy(), unread, block.inserts(values[unread], unread)
        )


class Recovery:
    """Has one slot for each address: the head's, and then the other streams'."""

    def __init__(self, head: Head) -> None:
        self.identity = head.name.identity
        self.description, self._head_size = Description.parse(
            head.data, head.name.length, head.name.needed
        )
        self._seal = spec.body_seal(self.identity, self.description)
        self.streams: list[list[BlockState]] = []
        slots = 0
        for blocks in blocks_of(self.identity, self.description):
            self.streams.append([])
            for block in blocks:
                self.streams[-1].append(BlockState(block, slice(slots, slots + block.stream.span)))
                slots += block.stream.span
        self._body = self.description.streams[0].span

        self.inserts = np.zeros((slots, self.description.length), np.uint8)
        self.trust = np.zeros(slots, np.uint8)
        self._solved = np.zeros(slots, bool)
        self.read_counts = np.zeros(slots, np.int32)
        self.has_exact_read = np.zeros(slots, bool)
        self.set_aside = 0  # Oligos that passed the check, but that the erasure code proved wrong.
        self.partial_reads = 0  # Those that hold much less than a whole insert.
        self.sample: list[Sampled] = []  # Of all the reads counted.
        self.rosters = rosters_of(self.description)
        rosters = list(self.rosters.values())
        self.gatherer = Gatherer(rosters, self.description.length) if rosters else None
        self._rng = np.random.default_rng(0)
        self._atlases: dict[bool, Atlas] = {}

        state, stream = self.streams[0][0], self.description.streams[0]
        symbols = to_symbols(head.data, stream, 0)
        points = np.arange(stream.needed)
        values = erasure.interpolate(points, symbols, stream.span, stream.word_bits)
        self._settle(state, _Solution.of(state.block, values, read=points[:0]))
        self.trust[head.points[head.points < stream.span]] = Trust.CONSENSUS

    @property
    def blocks(self) -> list[BlockState]:
        return [state for stream in self.streams for state in stream]

    @property
    def complete(self) -> bool:
        return all(state.data is not None for state in self.blocks)

    @property
    def known(self) -> Indices:
        """The slots whose inserts have been read or worked out."""
        return np.flatnonzero(self._solved | (self.trust > 0))

    def shortfall(self, state: BlockState) -> int:
        """How many more oligos a block needs."""
        found = int(np.count_nonzero(self.trust[state.slots]))
        return 0 if state.data is not None else max(0, state.block.stream.needed - found)

    def offer(self, inserts: Reads, trust: Trust) -> NDArray[np.bool_]:
        """Keeps the inserts that pass this pool's check, and says which did."""
        addresses = oligo.locate(inserts, self._seal.key, self._seal.tag_bits)
        passed = (addresses < len(self.trust) - self._body) & (inserts.lengths == self._seal.length)
        rows = np.flatnonzero(passed)
        slots, distinct = np.unique(
            addresses[rows].astype(np.int64) + self._body, return_index=True
        )
        better = (self.trust[slots] < trust) & ~self._solved[slots]
        self._keep(slots[better], inserts.take(rows[distinct[better]]).bases, trust)
        return passed

    def mend(self, reads: Reads) -> NDArray[np.bool_]:
        """Keeps the reads that one edit turns into an oligo still wanted, and says which."""
        wanted = (self.trust == Trust.NONE) & ~self._solved
        rows, inserts, addresses = oligo.repair(reads, self._seal, 0, wanted[self._body :])
        slots, distinct = np.unique(addresses.astype(np.int64) + self._body, return_index=True)
        self._keep(slots, inserts[distinct], Trust.REPAIRED)
        return np.bincount(rows, minlength=len(reads)) > 0

    def solve(self) -> None:
        """Decodes each block that has an oligo to spare, which proves the others right."""
        ready = [state for state in self.blocks if state.changed and self._has_spare(state)]
        solutions = over_ranges(lambda index, _: self._solution(ready[index]), len(ready), 1)
        for state, solution in zip(ready, solutions, strict=True):
            state.changed = False
            if solution:
                self._settle(state, solution)

    def trace(self, reads: Reads, *, anywhere: bool) -> Traced:
        """Finds the known oligo of each whole insert, or of each piece `anywhere` in one."""
        dense = anywhere and len(self.inserts) < _SMALL  # A short piece has few seeds.
        if dense not in self._atlases:
            self._atlases[dense] = Atlas(self.inserts, dense=dense)
            self._atlases[dense].add(self.known)
        return self._atlases[dense].find(reads, anywhere=anywhere)

    def resembles(self, sequences: Reads) -> NDArray[np.bool_]:
        """Which sequences share a stretch with a known oligo, on either strand."""
        traced = self.trace(sequences.both_strands(), anywhere=True)
        return np.logical_or(*np.split(traced.rows >= 0, 2))

    def drop_dense_atlas(self) -> None:
        """It takes some twenty times the memory of the oligos."""
        self._atlases.pop(True, None)

    def count(self, reads: Reads, traced: Traced) -> None:
        """Adds the reads that were traced to the figures of the run."""
        rows, length = np.flatnonzero(traced.rows >= 0), self.description.length
        slots, shifts = traced.rows[rows], traced.shifts[rows]
        np.add.at(self.read_counts, slots, np.int32(1))
        exact = traced.rows[traced.exact]
        self.has_exact_read[exact] = True
        self.trust[exact[self.trust[exact] > Trust.NONE]] = Trust.EXACT
        spans = np.minimum(shifts + reads.lengths[rows], length) - np.maximum(shifts, 0)
        is_partial = spans < _WHOLE * length
        self.partial_reads += int(is_partial.sum())

        draws = self._rng.random(len(rows))
        bar = self.sample[-1].draw if len(self.sample) == _ERROR_SAMPLE else 1
        low = np.flatnonzero(draws < bar)
        for index in low[np.argsort(draws[low])[:_ERROR_SAMPLE]]:
            read = reads[rows[index]].copy()
            is_whole = not is_partial[index] and _WHOLE * len(read) < length
            shift = None if is_whole else shifts[index]
            self.sample.append(Sampled(float(draws[index]), slots[index], read, shift))
        self.sample = sorted(self.sample, key=operator.itemgetter(0))[:_ERROR_SAMPLE]

    def entries(self) -> list[RecoveredEntry]:
        """Whatever matches its hash, whether or not the blocks around it were solved."""
        streams = [memoryview(self._stream_bytes(states).data) for states in self.streams]
        shortfalls = [[self.shortfall(state) for state in states] for states in self.streams]
        starts = [self._head_size] + [0] * (len(streams) - 1)
        entries = []
        for entry in self.description.entries:
            parts = []
            for index, size, digest in entry.parts:
                start, stream = starts[index], self.description.streams[index]
                starts[index] += size
                data = streams[index][start : start + size]
                if spec.digest(data) == digest:
                    parts.append(RecoveredPart(size, bytes(data), 0))
                    continue
                bits = stream.needed * stream.symbol_bits
                spanned = slice(8 * start // bits, -(-8 * (start + size) // bits))
                parts.append(RecoveredPart(size, None, sum(shortfalls[index][spanned])))
            entries.append(RecoveredEntry(*entry[:3], tuple(parts)))
        return entries

    def _stream_bytes(self, states: list[BlockState]) -> NDArray[np.uint8]:
        stream = states[0].block.stream
        octets = np.zeros(stream.capacity, np.uint8)
        for index, state in enumerate(states):
            data = state.data
            if data is None:
                points, symbols = self._found(state)
                if len(points) >= stream.needed:
                    points, symbols = points[: stream.needed], symbols[: stream.needed]
                    data = erasure.interpolate(points, symbols, stream.span, stream.word_bits)
                else:  # The data symbols that did arrive may still hold a small file.
                    data = np.zeros((stream.span, stream.words), np.uint16)
                    data[points] = symbols
            to_bytes(data[: stream.needed], stream, index, octets)
        return octets

    def _found(self, state: BlockState) -> tuple[Indices, Words]:
        """A block's points and symbols, the most trusted first."""
        trust = self.trust[state.slots]
        points = np.argsort(Trust.EXACT - trust, kind="stable")[: np.count_nonzero(trust)]
        return points, state.block.symbols(self.inserts[state.slots][points], points)

    def _keep(self, slots: Indices, inserts: Bases, trust: Trust) -> None:
        if len(slots):
            self._write(slots, inserts.reshape(len(slots), -1))
            self.trust[slots] = trust
            blocks = self.blocks
            stops = [state.slots.stop for state in blocks]
            for index in np.unique(np.searchsorted(stops, slots, side="right")):
                blocks[index].changed = True

    def _write(self, slots: Indices, inserts: Bases) -> None:
        self.inserts[slots] = inserts
        for dense, atlas in list(self._atlases.items()):
            if len(slots) <= atlas.room:
                atlas.add(slots)
            else:
                del self._atlases[dense]

    def _has_spare(self, state: BlockState) -> bool:
        return bool(np.count_nonzero(self.trust[state.slots]) > state.block.stream.needed)

    def _solution(self, state: BlockState) -> _Solution | None:
        stream, (points, symbols) = state.block.stream, self._found(state)
        for chosen in _choices(points, symbols, stream):
            values = erasure.interpolate(
                points[chosen], symbols[chosen], stream.span, stream.word_bits
            )
            agrees = (values[points] == symbols).all(axis=1)
            if agrees.sum() > stream.needed:
                return _Solution.of(state.block, values, points[agrees])
        return None

    def _settle(self, state: BlockState, solution: _Solution) -> None:
        state.data, unread = solution.data, state.slots.start + solution.unread
        self.set_aside += int(np.count_nonzero(self.trust[unread]))
        self.trust[unread] = Trust.NONE
        self._write(unread, solution.inserts)
        self._solved[state.slots] = True


def _choices(points: Indices, symbols: Words, stream: Stream) -> Iterator[Indices]:
    """Which oligos to decode from: the most trusted, and then those that the code vouches for."""
    yield np.arange(stream.needed)
    # A wrong symbol may be right in one word by chance, so a few are tried.
    for words in symbols.T[:3]:
        innocent = np.flatnonzero(~erasure.suspects(points, words, stream.needed, stream.word_bits))
        if stream.needed < len(innocent) < len(points):
            yield innocent[: stream.needed]
