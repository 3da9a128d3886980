"""Finding the reads that resemble a sequence from end to end, through any mix of errors.

A read is a candidate if it shares short words with the sequence at about the same place, on either
strand. The words grow longer with the number of reads, so that a query meets about the same number
of strangers however many there are. The edit distance then decides.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.edits import edit_distance
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads

MAX_READS = 1 << 24  # An entry is a read's number, then its word's place and strand in a byte.

_PLACES = 127  # A place is a share of the read, so that deletions throughout do not move it.
_BUCKET = 100  # The mean entries for a word.
_CROWDED = 16 * _BUCKET  # A word with more is one that different sequences share.
_MAX_TRIALS = 3000
_SEEN = 1 << 13  # Slots for counting each candidate's words.
_MOST = 64  # Neighbours of one query.


class Neighbours(NamedTuple):
    """One row for each read that is near a query, in the order of the queries."""

    query: Indices
    read: Indices
    flipped: NDArray[np.bool_]
    closeness: NDArray[np.float64]  # Standard deviations nearer than unrelated sequences are.

    def where(self, kept: NDArray[np.bool_] | Indices) -> Neighbours:
        return Neighbours(
            self.query[kept], self.read[kept], self.flipped[kept], self.closeness[kept]
        )


class _Table(NamedTuple):
    bases: Bases
    offsets: Indices
    word: int
    starts: Indices  # [4**word + 1] where each word's entries are.
    entries: NDArray[np.uint32]


class _Demands(NamedTuple):
    shared_words: int
    closeness: float
    eligible: NDArray[np.bool_]


class WordIndex:
    def __init__(self, reads: Reads) -> None:
        word = min(max(round(math.log(2 * len(reads.bases) / _BUCKET + 1, 4)), 6), 13)
        entries = np.empty(len(reads.bases), np.uint32)
        starts = np.zeros(4**word + 1, np.int64)
        self._table = _Table(reads.bases, reads.offsets, word, starts, entries)
        _fill(self._table)

    def near(
        self,
        queries: Reads,
        closeness: float,
        shared_words: int = 1,
        eligible: NDArray[np.bool_] | None = None,
    ) -> Neighbours:
        """The eligible reads that share this many words with each query, and are this close."""
        if eligible is None:
            eligible = np.ones(len(self._table.offsets) - 1, bool)
        demands = _Demands(shared_words, closeness, eligible)

        def work(start: int, stop: int) -> tuple[Indices, Indices, NDArray[np.float64]]:
            found, scores = np.full((stop - start, _MOST), -1), np.zeros((stop - start, _MOST))
            offsets, seen = queries.offsets[start : stop + 1], np.zeros((_SEEN, 2), np.int64)
            _search(self._table, queries.bases, offsets, demands, seen, found, scores)
            return start + np.nonzero(found >= 0)[0], found[found >= 0], scores[found >= 0]

        pieces = over_ranges(work, len(queries), 128) or [work(0, 0)]
        query, found, scores = map(np.concatenate, zip(*pieces, strict=True))
        return Neighbours(query, found >> 1, found & 1 == 1, scores)


@inlined
def _roll(forward: int, backward: int, base: np.uint8, word: int) -> tuple[int, int]:
    """Moves a word, and the same word on the other strand, on by one base."""
    code = (int(np.int64(base)) - 1) & 3
    return (forward << 2 | code) & (1 << 2 * word) - 1, backward >> 2 | (3 - code) << 2 * word - 2


@inlined
def _place(start: int, last_start: int, flipped: bool) -> int:
    place = start * _PLACES // max(last_start, 1)
    return _PLACES - place if flipped else place


@kernel
def _fill(table: _Table) -> None:
    """A counting sort: one pass to size each word's bucket, and one to fill it from its end."""
    bases, offsets, word, starts, entries = table
    for filling in range(2):
        for read in range(len(offsets) - 1):
            sequence, forward, backward = bases[offsets[read] : offsets[read + 1]], 0, 0
            for at in range(len(sequence)):
                forward, backward = _roll(forward, backward, sequence[at], word)
                if at + 1 < word:
                    continue
                key, flipped = min(forward, backward), backward < forward
                starts[key] += -1 if filling else 1
                if filling:
                    place = _place(at + 1 - word, len(sequence) - word, flipped)
                    entries[starts[key]] = read << 8 | place << 1 | flipped
        for key in range(0 if filling else len(starts) - 1):
            starts[key + 1] += starts[key]


@inlined
def _closeness(query: Bases, read: Bases, flipped: bool, least: float) -> float:
    """The constants fit the distances between random sequences of 40 to 350 bases."""
    length, gap = (len(query) + len(read)) / 2, abs(len(query) - len(read))
    usual = 0.509 * length + 0.48 * length**0.5 + 0.9 * gap * gap / (length + gap)
    deviation = 0.6 * length ** (1 / 3)
    edits = edit_distance(query, read, flipped, int(usual - least * deviation))
    return (usual - edits) / deviation


@kernel
def _search(
    table: _Table,
    query_bases: Bases,
    query_offsets: Indices,
    demands: _Demands,
    seen: Indices,
    found: Indices,
    scores: NDArray[np.float64],
) -> None:
    bases, offsets, word, starts, entries = table
    for row in range(len(found)):
        query = query_bases[query_offsets[row] : query_offsets[row + 1]]
        drift = int(0.55 * _PLACES / max(len(query), 1) ** 0.5)
        forward = backward = count = trials = 0
        for at in range(len(query)):
            forward, backward = _roll(forward, backward, query[at], word)
            key, turned = min(forward, backward), backward < forward
            if at + 1 < word or starts[key + 1] - starts[key] > _CROWDED:
                continue
            place = _place(at + 1 - word, len(query) - word, turned)
            for entry in entries[starts[key] : starts[key + 1]]:
                if np.uint64((entry >> 1 & _PLACES) - place + drift) > np.uint64(2 * drift):
                    continue
                read, flipped = np.int64(entry >> 8), (entry & 1) != turned
                name, slot = (row + 1) << 32 | read << 1 | flipped, read & _SEEN - 1
                words = seen[slot, 1] + 1 if seen[slot, 0] == name else 1
                seen[slot, 0], seen[slot, 1] = name, words
                if words != demands.shared_words or not demands.eligible[read]:
                    continue
                if count == _MOST or trials == _MAX_TRIALS:
                    break
                trials += 1
                sequence = bases[offsets[read] : offsets[read + 1]]
                score = _closeness(query, sequence, flipped, demands.closeness)
                if score >= demands.closeness and not _holds(found[row, :count], read):
                    found[row, count], scores[row, count] = read << 1 | flipped, score
                    count += 1


@inlined
def _holds(found: Indices, read: int) -> bool:
    held = False
    for other in found:
        held |= other >> 1 == read
    return held
