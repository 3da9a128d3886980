"""Finding primers that nobody wrote down.

A primer is a word that many reads share, after which they all differ. A pool has two such openings:
the left primer on the written strand, and the right one's reverse complement on the other. Which is
which only the oligos' check can tell.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases, from_text, reverse_complement, to_text
from semai_jax.dna.edits import find_pattern
from semai_jax.dna.kernels import compiled
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import UsageError
from semai_jax.pool.primers import Primers

Words = NDArray[np.int32]

_WORD = 12
_SHORTEST, _LONGEST = 15, 20  # Different oligos share a shorter stretch by chance.
_SAMPLED_BASES = 1 << 21
_MIN_VOTES = 5
_CLEARED, _DIVERSE = 8, 38  # The words between these distances from an opening must be rare.
_MAX_PAIRS = 256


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
        second = _opening(votes[np.repeat(others, sample.lengths)], counts)
        second = second or _opening(votes, counts)
        try:
            yield Primers(first, _other_strand(second))
        except UsageError:
            return
        has_first, has_second = (
            _holding(reads, opening) | _holding(reads, _other_strand(opening))
            for opening in (first, second)
        )
        # Other pools may share one of the two, so whole reads go only if they have both.
        is_whole = (has_first & has_second).sum() > 0.3 * has_first.sum()
        reads = reads.where(~(has_first & has_second if is_whole else has_first | has_second))


def _other_strand(text: str) -> str:
    return to_text(reverse_complement(from_text(text)))


def _holding(reads: Reads, primer: str) -> NDArray[np.bool_]:
    return np.isin(np.arange(len(reads)), find_pattern(reads, primer, len(primer) // 5)[0])


def _opening(votes: Words, counts: NDArray[np.uint16]) -> str:
    """The word with the most votes, after the bases that usually precede it; or nothing."""
    words, tally = np.unique(votes[votes >= 0], return_counts=True)
    if tally.max(initial=0) < _MIN_VOTES:
        return ""
    word = words[tally.argmax()]
    codes = [word >> 2 * place & 3 for place in reversed(range(_WORD))]
    while len(codes) < _LONGEST:
        before = np.arange(4) << 2 * (_WORD - 1) | word >> 2
        if counts[before].max() < 0.55 * counts[word]:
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
                later = 0
                for ahead in range(_CLEARED, _DIVERSE):
                    later = max(later, counts[words[place + ahead]])
                if later < 0.4 * count:
                    votes[place] = words[place]
