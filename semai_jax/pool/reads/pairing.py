"""Bringing mates together by name, in whatever order they come."""

import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.reads.records import Records

MAX_WAITING_BYTES = 1 << 25  # Reads that wait for their mates go to a scratch file beyond this.
_SHELVES = 256  # That file is read back in so many parts.

# First and second mates in step, or lone mates and None.
Pairs = Iterator[tuple[Reads, Reads | None]]


def match(records: Records) -> tuple[Indices, Indices]:
    """The places of first mates, in order, and those of their second mates.

    Where a name recurs, its nth first mate goes with its nth second. Reads with no mark are taken
    for first and second mates by turns.
    """
    keys, second = records.keys, records.marks > 1
    places = np.arange(len(keys))
    odd, even = places[:-1:2], places[1::2]
    in_order = (records.marks[even] != 1).all() and not second[odd].any()
    if in_order and np.array_equal(keys[odd], keys[even]):
        return odd, even
    order = np.lexsort((second, keys))
    keys, second = keys[order], second[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    sizes = np.diff(starts, append=len(keys))
    rank = places - np.repeat(starts, sizes)
    firsts = np.repeat(sizes - np.add.reduceat(second, starts, dtype=np.int64), sizes)
    unmarked = np.repeat(np.maximum.reduceat(records.marks[order], starts) == 0, sizes)
    step = np.where(unmarked, 1, firsts)
    leads = np.where(unmarked, rank % 2 == 0, ~second) & (rank + step < np.repeat(sizes, sizes))
    ours, theirs = order[leads], order[(places + step)[leads]]
    by_place = np.argsort(ours)
    return ours[by_place], theirs[by_place]


def pair_two(firsts: Iterator[Records], seconds: Iterator[Records]) -> Pairs:
    """Pairs a file of first mates with one of second mates."""
    streams = filter(None, firsts), filter(None, seconds)
    first, second = (next(stream, None) for stream in streams)
    while first and second:
        count = min(len(first), len(second))
        if not np.array_equal(first.keys[:count], second.keys[:count]):
            break
        yield first[:count].reads, second[:count].reads
        first = first[count:] or next(streams[0], None)
        second = second[count:] or next(streams[1], None)
    rests = [
        itertools.chain([held] if held else [], stream)
        for held, stream in zip((first, second), streams, strict=True)
    ]
    yield from pair_one(_abreast(rests))


def _abreast(streams: list[itertools.chain[Records]]) -> Iterator[Records]:
    """Takes from whichever file is behind, and marks each read with its file's number."""
    taken = dict.fromkeys(range(len(streams)), 0)
    while taken:
        side = min(taken, key=taken.__getitem__)
        if (records := next(streams[side], None)) is None:
            del taken[side]
            continue
        taken[side] += len(records)
        yield Records(records.reads, records.keys, np.full_like(records.marks, side + 1))


def pair_one(batches: Iterable[Records]) -> Pairs:
    """Pairs the reads of one stream. Those whose mates never come follow at the end."""
    waiting: list[Records] = []
    unmatched = 0
    with _Shelves() as shelves:
        for batch in batches:
            waiting.append(batch)
            # Waiting for as many new reads as old ones keeps the work linear.
            if sum(map(_size, waiting)) < 2 * unmatched:
                continue
            pairs, left = _take_pairs(waiting)
            yield pairs
            waiting, unmatched = [left], _size(left)
            if unmatched > MAX_WAITING_BYTES:
                shelves.put(left)
                waiting, unmatched = [], 0
        for part in shelves.parts(waiting):
            pairs, left = _take_pairs(part)
            yield pairs
            yield left.reads, None


def _size(records: Records) -> int:
    return 2 * len(records.reads.bases) + 17 * len(records)


def _take_pairs(batches: list[Records]) -> tuple[tuple[Reads, Reads], Records]:
    records = Records.concatenate(batches)
    first, second = match(records)
    alone = np.ones(len(records), bool)
    alone[first] = alone[second] = False
    pairs = records.reads.take(first), records.reads.take(second)
    return pairs, records.take(np.flatnonzero(alone))


class _Shelves:
    """A scratch file in which reads are sorted by name into parts, so that mates share a part."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: list[list[int]] = [[] for _ in range(_SHELVES)]

    def __enter__(self) -> _Shelves:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def put(self, records: Records) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        shelf_of = (records.keys >> np.uint64(40)) % _SHELVES
        for shelf, places in enumerate(self._places):
            places.append(self._file.tell())
            pickle.dump(records.take(np.flatnonzero(shelf_of == shelf)), self._file)

    def parts(self, last: list[Records]) -> Iterator[list[Records]]:
        """Everything that was put, together with `last`."""
        if self._file is None:
            yield last
            return
        self.put(Records.concatenate(last))
        for places in self._places:
            part = []
            for place in places:
                self._file.seek(place)
                part.append(pickle.load(self._file))
            yield part
