"""The `packed` codec: many files, bit for bit, in compressed chunks.

Its index lies in the pool's description, so the files can be listed whatever else is lost.
docs/packed-format.md is the specification.
"""

import contextlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgpack

from semai_jax import runtime
from semai_jax.archive import chunking, compression
from semai_jax.archive.compression import Method
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.pool.decoding.recovery import RecoveredEntry, RecoveredPart
from semai_jax.pool.format.description import digest
from semai_jax.pool.writing.plan import Entry, Part

NAME = "packed"
MAX_BYTES = 2**30  # Of the files, and of the pieces, once unpacked.
MAX_FILES = 100_000

_MAX_INDEX_BYTES = 2**24
_PART_BYTES = 2**16  # Each has a hash, so what lies before a lost block can still be trusted.


class ChunkRecord(NamedTuple):
    method: Method
    parts: slice  # Of the entry's.
    size: int  # Unpacked.
    digest: bytes  # Of the unpacked bytes; empty where the method has only one reading.


class PieceRecord(NamedTuple):
    chunk: int
    start: int
    size: int


class Index(NamedTuple):
    chunks: list[ChunkRecord]
    files: dict[str, list[PieceRecord]]


def pack(files: Mapping[str, bytes], loss: float) -> Entry[Part]:
    """One entry for all the files, which has been unpacked again and compared with them."""
    cut = {name: chunking.split(name, data) for name, data in files.items()}
    distinct = {piece.data: piece for pieces in cut.values() for piece in pieces}
    chunks = chunking.compress(list(distinct.values()))
    in_order = (piece for chunk in chunks for piece in chunk.pieces)
    numbers = {piece: number for number, piece in enumerate(in_order)}
    contents = {name: [numbers[piece.data] for piece in pieces] for name, pieces in cut.items()}

    parts, records = [], []
    for chunk in chunks:
        # Only a chunk of several pieces is of any use in part.
        step = _PART_BYTES if len(chunk.pieces) > 1 else len(chunk.data)
        starts = range(0, len(chunk.data), step)
        parts += [Part(chunk.data[start : start + step], loss) for start in starts]
        check = digest(chunk.pieces[0]) if chunk.method == Method.JPEG_XL else b""
        records.append([chunk.method, len(starts), list(map(len, chunk.pieces)), check])
    entry = Entry("files", NAME, _index_bytes(records, contents), parts)

    recovered = tuple(RecoveredPart(part.size, part.data, 0) for part in parts)
    back = extract(RecoveredEntry(*entry[:3], recovered), files)
    if any(back[name].data != data for name, data in files.items()):
        raise InputError("the files did not unpack as they were; store them with --codec raw")
    return entry


def _index_bytes(chunks: list[list], contents: dict[str, list[int]]) -> bytes:
    # In the order of their pieces, nearly every step from one piece to the next is 1.
    names = sorted(contents, key=contents.__getitem__)
    numbers = [number for name in names for number in contents[name]]
    steps = [after - before for before, after in itertools.pairwise([0, *numbers])]
    index = msgpack.packb([chunks, "\0".join(names), [len(contents[n]) for n in names], steps])
    if len(index) > _MAX_INDEX_BYTES:
        raise InputError(f"the names of {len(names):,} files overfill one pool's index")
    method, data = compression.smallest(index)
    return bytes(msgpack.packb([method, len(index), data]))


def read_index(settings: bytes, parts: Sequence[int]) -> Index:
    """Holds all that an entry declares to the limits. `parts` are the sizes of its parts."""
    try:
        method, size, data = msgpack.unpackb(settings)
        _limit(size, _MAX_INDEX_BYTES, "an index")
        if Method(method) == Method.JPEG_XL:
            raise UnknownFormError
        index = msgpack.unpackb(compression.decompress(Method(method), data, size))
        return _parsed(*index, parts=parts)
    except TypeError, ValueError, LookupError, AttributeError, msgpack.UnpackException:
        raise UnknownFormError from None


def _parsed(
    chunks: list, names: str, counts: list[int], steps: list[int], *, parts: Sequence[int]
) -> Index:
    records: list[ChunkRecord] = []
    pieces, used, total = [], 0, 0
    for method, count, sizes, check in chunks:
        start = 0
        for size in sizes:
            pieces.append(PieceRecord(len(records), start, _natural(size)))
            start += size
        total += start
        _limit(total, MAX_BYTES, "files")
        own = slice(used, used + _natural(count))
        if method == Method.STORED and sum(parts[own]) != start:
            raise ValueError("a stored chunk is as long as its parts")
        records.append(ChunkRecord(Method(method), own, start, check))
        used += count
    if used != len(parts) or sum(map(_natural, counts)) != len(steps):
        raise ValueError("the counts do not add up")
    if len(counts) > MAX_FILES:
        raise InputError(f"it declares over {MAX_FILES:,} files")

    in_order = [pieces[_natural(number)] for number in itertools.accumulate(steps)]
    _limit(sum(piece.size for piece in in_order), MAX_BYTES, "files")
    remaining = iter(in_order)
    files = {
        name: list(itertools.islice(remaining, count))
        for name, count in zip(names.split("\0"), counts, strict=True)
    }
    if len(files) < len(counts):
        raise ValueError("two files have one name")
    return Index(records, dict(sorted(files.items())))


def _natural(number: object) -> int:
    if not isinstance(number, int) or number < 0:
        raise ValueError("not a count")
    return number


def _limit(size: int, limit: int, what: str) -> None:
    if _natural(size) > limit:
        raise InputError(f"it declares {what} of over {limit >> 20:,} MiB, which is the limit")


def sizes(settings: bytes, parts: Sequence[int]) -> dict[str, tuple[int, int]]:
    """Each file's size, and its share of the entry's bytes. A second copy of a piece is free."""
    index, result = read_index(settings, parts), {}
    paid: set[PieceRecord] = set()
    ratios = [sum(parts[chunk.parts]) / max(chunk.size, 1) for chunk in index.chunks]
    for name, pieces in index.files.items():
        own = set(pieces) - paid
        paid |= own
        share = round(sum(piece.size * ratios[piece.chunk] for piece in own))
        result[name] = sum(piece.size for piece in pieces), share
    return result


def extract(entry: RecoveredEntry, names: Collection[str]) -> dict[str, RecoveredPart]:
    """Each of these files, as a part that came back or did not. Other chunks stay unopened."""
    index = read_index(entry.settings, [part.size for part in entry.parts])
    wanted = sorted({piece.chunk for name in names for piece in index.files[name]})
    chunks = [index.chunks[number] for number in wanted]
    with ThreadPoolExecutor(runtime.cores()) as threads:
        results = threads.map(_open, chunks, (entry.parts[chunk.parts] for chunk in chunks))
        opened = dict(zip(wanted, results, strict=True))
    return {name: _joined(index.files[name], opened) for name in names}


class _Gap(NamedTuple):
    start: int
    stop: int
    more_oligos_needed: int


class _Opened(NamedTuple):
    data: bytes
    gaps: list[_Gap]  # The stretches of the chunk that did not come back.


def _open(chunk: ChunkRecord, parts: Sequence[RecoveredPart]) -> _Opened:
    """A stored chunk loses only its lost parts, and any other loses all that follows one."""
    if chunk.method == Method.STORED:
        stops = itertools.accumulate(part.size for part in parts)
        gaps = [
            _Gap(stop - part.size, stop, part.more_oligos_needed)
            for part, stop in zip(parts, stops, strict=True)
            if part.data is None
        ]
        return _Opened(b"".join(part.data or bytes(part.size) for part in parts), gaps)

    intact = itertools.takewhile(lambda part: part.data is not None, parts)
    opening, data = b"".join(part.data or b"" for part in intact), b""
    with contextlib.suppress(InputError):
        data = compression.decompress(chunk.method, opening, chunk.size)
    if chunk.digest and digest(data) != chunk.digest:
        data = b""
    needed = max((part.more_oligos_needed for part in parts), default=0)
    return _Opened(data, [_Gap(len(data), chunk.size, needed)] if len(data) < chunk.size else [])


def _joined(pieces: Sequence[PieceRecord], opened: Mapping[int, _Opened]) -> RecoveredPart:
    total = sum(piece.size for piece in pieces)
    needs = [
        gap.more_oligos_needed
        for chunk, start, size in pieces
        for gap in opened[chunk].gaps
        if gap.start < start + size and start < gap.stop
    ]
    if needs:
        return RecoveredPart(total, None, max(needs))
    data = b"".join(opened[chunk].data[start : start + size] for chunk, start, size in pieces)
    return RecoveredPart(total, data, 0)
