"""An index of the short words in a design's oligos, on either strand.

Words grow with the design, so that each of a read's meets about one stranger. In a large design
only every few are kept, which bounds the memory.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices
from semai_jax.pool.checking.design import Design

CROWDED = 64  # A word in more oligos than this says little about which of them a read is from.

_MAX_ENTRIES = 20_000_000
_MAX_BUCKET_BITS = 24
_SIZE, _FILL, _COUNT_RARE = range(3)


class Seeds(NamedTuple):
    bases: Bases
    offsets: Indices
    cores: Indices
    word: int
    stride: int
    bucket_bits: int
    place_bits: int
    starts: NDArray[np.uint32]  # [buckets + 1] where each bucket's entries are.
    entries: NDArray[np.uint32]  # An oligo, its word's place in it, and whether that was turned.


def index(design: Design) -> tuple[Seeds, int]:
    """Also counts the oligos whose every word is crowded, which reads cannot be traced to."""
    rows = np.flatnonzero(design.original == np.arange(len(design)))
    lengths = np.diff(design.cores[rows]).ravel()
    stride = int(lengths.sum()) // _MAX_ENTRIES + 1
    most = int((lengths // stride + 1).sum())
    bucket_bits = min((4 * most).bit_length(), _MAX_BUCKET_BITS)
    seeds = Seeds(
        bases=design.oligos.bases,
        offsets=design.oligos.offsets,
        cores=design.cores,
        word=max(9, math.ceil(math.log(2 * most, 4))),
        stride=stride,
        bucket_bits=bucket_bits,
        place_bits=int(design.oligos.lengths.max()).bit_length(),
        starts=np.zeros(2**bucket_bits + 1, np.uint32),
        entries=np.empty(most, np.uint32),
    )
    rare, scratch = np.ones(len(rows), np.int64), np.zeros((2**seeds.place_bits, 2), np.int64)
    _visit(seeds, rows, _SIZE, scratch, rare)
    if seeds.starts.max() > CROWDED:
        # A crowded bucket then opens with the oligos that have no other way to be found.
        _visit(seeds, rows, _COUNT_RARE, scratch, rare)
        rows = rows[np.argsort(-rare, kind="stable")]
    np.cumsum(seeds.starts, out=seeds.starts)
    _visit(seeds, rows, _FILL, scratch, rare)
    return seeds, int(np.count_nonzero(rare == 0))


@inlined
def list_words(
    seeds: Seeds, bases: Bases, start: int, stop: int, stride: int, found: Indices
) -> int:
    """Writes a bucket, and a place with its strand, for every `stride`-th word in a stretch."""
    word = seeds.word
    forward = backward = count = 0
    due = start + word - 1
    for at in range(start, stop):
        base = int(np.int64(bases[np.uint64(at)]))
        code = (base - 1) & 3
        forward = (forward << 2 | code) & (1 << 2 * word) - 1
        backward = backward >> 2 | (3 - code) << 2 * word - 2
        if base == N:
            due = max(due, at + word)
        if at == due:
            mixed = np.uint64(min(forward, backward)) * np.uint64(0x9E3779B97F4A7C15)
            found[count, 0] = mixed >> np.uint64(64 - seeds.bucket_bits)
            found[count, 1] = (at + 1 - word) << 1 | (backward < forward)
            count += 1
            due += stride
    return count


@kernel
def _visit(seeds: Seeds, rows: Indices, task: int, words: Indices, rare: Indices) -> None:
    """A counting sort: one visit sizes each bucket, and another fills it from its end."""
    starts = seeds.starts
    for rank in range(len(rows)):
        row = rows[rank]
        oligo = seeds.bases[seeds.offsets[row] : seeds.offsets[row + 1]]
        start, stop = seeds.cores[row, 0], seeds.cores[row, 1]
        count = list_words(seeds, oligo, start, stop, seeds.stride, words)
        if task == _SIZE:
            for at in range(count):
                starts[words[at, 0]] += 1
        elif task == _FILL:
            for at in range(count):
                starts[words[at, 0]] -= 1
                seeds.entries[starts[words[at, 0]]] = row << seeds.place_bits + 1 | words[at, 1]
        else:
            rare[rank] = 0
            for at in range(count):
                rare[rank] += starts[words[at, 0]] <= CROWDED
