"""Choosing which bytes are compressed together. Nothing here is part of the format.

Bytes that are compressed together cost less, but are lost together. So JPEGs and other dense data
stay apart, unless they repeat each other, and documents go by kind where that is cheaper.
"""

import collections
import itertools
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from semai_jax import runtime
from semai_jax.archive import compression, jpegs
from semai_jax.archive.compression import Method
from semai_jax.progress import progress_bar

_SMALLEST_JPEG = 2**12  # Below this, the tables that small JPEGs share are worth more.
_LONGEST_TRAILER = 2**16  # A camera's own data after a photo stays with it, up to this size.
_LARGE_KIND = 2**18  # A kind of file with this many bytes is tried by itself.
_FULL_CHUNK = 2**22  # Compressed bytes, or a few blocks: a lost block takes the rest of its chunk.
_MOST_THREADS = 8  # Each may take 400 MB, for a large photo or for xz.
_SAMPLE = 2**14
_ANCHOR = 0xA7  # Any value would do: in dense data, it marks one place in 256.


class Piece(NamedTuple):
    """A file, or a stretch of one."""

    data: bytes
    kind: str  # Its file's extension.
    is_jpeg: bool


class Chunk(NamedTuple):
    method: Method
    data: bytes  # Compressed.
    pieces: list[bytes]


def split(name: str, data: bytes) -> list[Piece]:
    """Cuts out the JPEGs that a file holds."""
    kind, done = PurePosixPath(name).suffix.lower(), 0
    pieces: list[Piece] = []

    def add_other(end: int) -> None:
        is_trailer = pieces and data.startswith(b"\xff\xd8") and end - done <= _LONGEST_TRAILER
        if is_trailer:
            pieces[-1] = pieces[-1]._replace(data=pieces[-1].data + data[done:end])
        elif end > done:
            pieces.append(Piece(data[done:end], kind, is_jpeg=False))

    for jpeg in jpegs.find(data):
        if jpeg.stop - jpeg.start >= _SMALLEST_JPEG:
            add_other(jpeg.start)
            pieces.append(Piece(data[jpeg], kind, is_jpeg=True))
            done = jpeg.stop
    add_other(len(data))
    return pieces


def compress(pieces: Sequence[Piece]) -> list[Chunk]:
    """Puts each of some distinct pieces into one chunk."""
    dense = [piece for piece in pieces if piece.is_jpeg or _is_dense(piece.data)]
    alone = [piece for piece, repeats in zip(dense, _repeat(dense), strict=True) if not repeats]
    photos = [piece for piece in alone if piece.is_jpeg]
    stored = [piece.data for piece in alone if not piece.is_jpeg]
    apart = {piece.data for piece in alone}
    documents = [piece for piece in pieces if piece.data not in apart]

    cores = min(runtime.cores(), _MOST_THREADS)
    with ThreadPoolExecutor(cores) as threads:
        layouts = [
            [threads.submit(_solid, run) for run in layout] for layout in _layouts(documents)
        ]
        helpers = max(1, cores // max(1, len(photos)))
        jobs = [threads.submit(_photo, piece.data, helpers) for piece in photos]
        try:
            waiting: list[Future] = [*itertools.chain(*layouts), *jobs]
            for job in progress_bar(waiting, "compressing", delay=2):
                job.result()
        finally:
            threads.shutdown(cancel_futures=True)
    options = [[chunk for job in layout for chunk in job.result()] for layout in layouts]
    chunks = min(options, key=lambda option: sum(len(chunk.data) for chunk in option))
    chunks += [job.result() for job in jobs]
    return chunks + [Chunk(Method.STORED, data, [data]) for data in stored]


def _is_dense(data: bytes) -> bool:
    """Whether deflate finds nothing in samples from all over a piece that is not tiny."""
    if len(data) < _SAMPLE:
        return False
    samples = [data[start : start + _SAMPLE] for start in range(0, len(data), 8 * _SAMPLE)]
    samples.append(data[-_SAMPLE:])
    return sum(len(zlib.compress(each, 1)) for each in samples) > 0.995 * sum(map(len, samples))


def _repeat(pieces: Sequence[Piece]) -> list[bool]:
    """Whether enough of each dense piece occurs twice, in it or in another, for xz to gain."""
    anchors = [_anchors(piece.data) for piece in pieces]
    values, counts = np.unique(np.concatenate([_anchors(b""), *anchors]), return_counts=True)
    repeats = []
    for piece, own in zip(pieces, anchors, strict=True):
        repeated = int(np.count_nonzero(counts[np.searchsorted(values, own)] > 1))
        # A JPEG would lose the fifth that JPEG XL saves, and only one of two copies is free.
        repeats.append(repeated > len(own) * (0.5 if piece.is_jpeg else 0.005))
    return repeats


def _anchors(data: bytes) -> np.ndarray:
    """Eight bytes from places that the content picks, so that a copy has the same ones."""
    octets = np.frombuffer(data, np.uint8)
    places = np.flatnonzero(octets[:-8] == _ANCHOR)[: len(data) // 64]
    return octets[places[:, None] + np.arange(1, 9)].view(np.uint64).ravel()


def _layouts(documents: Sequence[Piece]) -> list[list[list[bytes]]]:
    """Runs of pieces: one for each large kind and one for the rest, or else one for all."""
    kinds = collections.defaultdict(list)
    for piece in sorted(documents, key=lambda piece: piece.kind):
        kinds[piece.kind].append(piece.data)
    large = [run for run in kinds.values() if sum(map(len, run)) >= _LARGE_KIND]
    rest = [data for run in kinds.values() if sum(map(len, run)) < _LARGE_KIND for data in run]
    by_kind = [*large, rest] if rest else large
    together = [[data for run in kinds.values() for data in run]]
    return [together, by_kind] if len(by_kind) > 1 else [by_kind]


def _solid(run: Sequence[bytes]) -> list[Chunk]:
    return [Chunk(*compression.smallest(b"".join(own), xz), own) for own, xz in _xz_streams(run)]


def _xz_streams(run: Sequence[bytes]) -> Iterator[tuple[list[bytes], bytes]]:
    """Compresses pieces end to end, and starts afresh whenever a stream is full."""
    waiting = collections.deque(run)
    while waiting:
        compressor = compression.xz_compressor(sum(map(len, waiting)))
        own, stream = [], bytearray()
        while waiting and len(stream) < _FULL_CHUNK:
            own.append(waiting.popleft())
            stream += compressor.compress(own[-1])
        stream += compressor.flush()
        yield own, bytes(stream)


def _photo(jpeg: bytes, threads: int) -> Chunk:
    jxl = jpegs.to_jxl(jpeg, threads)
    if jxl and len(jxl) < len(jpeg):
        return Chunk(Method.JPEG_XL, jxl, [jpeg])
    return Chunk(*compression.smallest(jpeg), [jpeg])
