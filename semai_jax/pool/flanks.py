"""Finding primers that nobody wrote down.

A primer is a word that many reads share, after which they all differ. A pool has two such openings:
the left primer on the written strand, and the right one's reverse complement on the other. Which is
which only the oligos' check can tell.
"""

import collections
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases, to_text
from semai_jax.dna.edits import find_pattern
from semai_jax.dna.kernels import compiled
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import UsageError
from semai_jax.pool.primers import Primers, on_other_strand

Words = NDArray[np.int32]

_WORD = 12
_SHORTEST, _LONGEST = 15, 20  # Different oligos share a shorter stretch by chance.
_SAMPLED_BASES = 1 << 21
_MIN_VOTES = 5
_CLEARED, _DIVERSE = 8, 38  # The words between these distances from an opening must be rare.
_BEYOND = 75  # Past any barcode and primer that may follow an adapter.
_MAX_PAIRS = 256
_ANCHOR = 10  # An insert's first or last bases, by which its end is found in a read.


def discover_primers(reads: Reads) -> Iterator[Primers]:
    """Yields each pair of primers in the reads, the commonest first, either way round."""
    for _ in range(_MAX_PAIRS):
        sample = reads.sample(_SAMPLED_BASES * len(reads) // (len(reads.bases) + 1) + 1)
        sample = Reads(sample.bases, sample.offsets).both_strands()
        counts, votes = np.zeros(4**_WORD, np.uint16), np.full(len(sample.bases), -1, np.int32)
        _vote(sample.bases, sample.offsets, counts, votes)
        if not (first := _opening(votes, counts)):
            return
        rows, ends = find_pattern(sample, first, len(first) // 4)
        votes[(ends[:, None] + np.arange(-_CLEARED, _CLEARED)).clip(0, len(votes) - 1)] = -1
        # The other primer is on the other strand of the same reads, unless they are only parts.
        others = np.isin(np.arange(len(sample)), (rows + len(sample) // 2) % len(sample))
        mate = _opening(votes[np.repeat(others, sample.lengths)], counts)
        if not mate and others[rows].mean() > 0.3:  # The same adapter is at both ends.
            mate = first
        if second := mate or _opening(votes, counts):
            yield Primers(first, on_other_strand(second), may_mirror=True)
        # Other pools may share one of the two, so whole reads go only if they have both.
        explained = _holding(reads, first)
        if mate and (both := explained & _holding(reads, mate)).sum() > 0.3 * explained.sum():
            explained = both
        reads = reads.where(~explained)


def primers_around(known: Iterable[tuple[Bases, Bases]]) -> Primers | None:
    """What usually flanks an insert, given pairs of an insert and a read of its strand."""
    lefts, rights = [], []
    for insert, read in (map(to_text, pair) for pair in known):
        if (start := read.find(insert[:_ANCHOR])) >= 0:
            lefts.append(read[:start][::-1])
        if (start := read.find(insert[-_ANCHOR:])) >= 0:
            rights.append(read[start + _ANCHOR :])
    try:
        return Primers(_common_start(lefts)[::-1], _common_start(rights), may_mirror=True)
    except UsageError:
        return None


def _common_start(texts: list[str]) -> str:
    """Goes on for as long as most of the texts that have agreed so far still do."""
    start = ""
    while len(start) < _LONGEST and len(texts) >= _MIN_VOTES:
        following = collections.Counter(text[len(start) : len(start) + 1] for text in texts)
        letter, count = following.most_common(1)[0]
        if not letter or count < 0.6 * len(texts):
            break
        start += letter
        texts = [text for text in texts if text.startswith(start)]
    return start


def _holding(reads: Reads, primer: str) -> NDArray[np.bool_]:
    """Which reads have the primer, on either strand."""
    holding = np.zeros(len(reads), bool)
    for pattern in (primer, on_other_strand(primer)):
        holding[find_pattern(reads, pattern, len(pattern) // 5)[0]] = True
    return holding


def _opening(votes: Words, counts: NDArray[np.uint16]) -> str:
    """The word with the most votes, after the bases that usually precede it; or nothing."""
    words, tally = np.unique(votes[votes >= 0], return_counts=True)
    if tally.max(initial=0) < _MIN_VOTES:
        return ""
    word = words[tally.argmax()]
    codes = [word >> 2 * place & 3 for place in reversed(range(_WORD))]
    while len(codes) < _LONGEST:
        before = np.arange(4) << 2 * (_WORD - 1) | word >> 2
        if counts[before].max() < max(0.55 * counts[before].sum(), 0.3 * counts[word]):
            break
        word = before[counts[before].argmax()]
        codes.insert(0, word >> 2 * (_WORD - 1))
    return to_text(np.array(codes, np.uint8) + np.uint8(A)) if len(codes) >= _SHORTEST else ""


@compiled
def _vote(bases: Bases, offsets: Indices, counts: NDArray[np.uint16], votes: Words) -> None:
    """Counts the words, and puts each in `votes` wherever it could be the end of a primer."""
    words, word = np.zeros(len(bases), np.int32), 0
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            words[place] = word = (word << 2 | bases[place] - A & 3) & 4**_WORD - 1
            if place - offsets[row] >= _WORD - 1 and counts[word] < 2**16 - 1:
                counts[word] += 1
    for row in range(len(offsets) - 1):
        for place in range(offsets[row] + _WORD - 1, offsets[row + 1] - _DIVERSE):
            count = counts[words[place]]
            if count >= _MIN_VOTES and counts[words[place + 1]] <= 0.9 * count:
                rest = words[place : offsets[row + 1]]
                later = _commonest(rest[_CLEARED:_DIVERSE], counts)
                # Several barcodes may follow an adapter, but each is commoner than any insert.
                further = rest[_BEYOND : _BEYOND + _DIVERSE]
                is_barcode = len(further) == _DIVERSE and later > 4 * _commonest(further, counts)
                if later < 0.4 * count and not is_barcode:
                    votes[place] = words[place]


@compiled
def _commonest(words: Words, counts: NDArray[np.uint16]) -> int:
    most = 0
    for word in words:
        most = max(most, counts[word])
    return most
