"""Merging the two reads of a paired-end run into one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import compiled
from semai_jax.dna.ragged import Indices, Reads, offsets_of

# Overlaps are scored in units of log 4 against chance: +1 for a match.
_MISMATCH = 3
_CONVINCING = 12
_MIN_FRAGMENT = 20
_SAMPLE = 200
_MAX_MATE = 1000  # No paired-end chemistry reads further, and the search is quadratic.
_MAX_QUALITY = 60


class Merged(NamedTuple):
    reads: Reads
    overlapped: NDArray[np.bool_]  # False where the mates were only joined end to end.


def merge_mates(first: Reads, second: Reads) -> Merged:
    """Rebuilds each fragment from the reads of its two ends, without adapter read-through.

    A pool's fragments share one length, so the batch as a whole settles an overlap that is too
    short to trust in one pair. Mates that do not overlap are joined end to end: the unread middle
    then looks like a deletion.
    """
    second = second.cut(second.offsets[:-1], second.offsets[1:], np.ones(len(second), bool))
    mates = first.bases, first.offsets, second.bases, second.offsets
    votes = np.zeros(2 * _MAX_MATE)
    sample = min(len(first), _SAMPLE)
    _vote_on_length(*mates, sample, votes)
    # By chance the mean vote is a quarter at most, and a few pairs can be lucky.
    usual = int(votes.argmax()) if votes.max() > sample / 2 + _CONVINCING else 0
    lengths = np.empty(len(first), np.int64)
    _fragment_lengths(*mates, usual, lengths)
    offsets = offsets_of(lengths)
    bases, qualities = np.empty((2, offsets[-1]), np.uint8)
    scores1, scores2 = (
        np.zeros_like(mate.bases) if mate.qualities is None else mate.qualities
        for mate in (first, second)
    )
    _overlay(*mates, scores1, scores2, offsets, bases, qualities)
    unscored = first.qualities is None and second.qualities is None
    reads = Reads(bases, offsets, None if unscored else qualities)
    return Merged(reads, lengths < first.lengths + second.lengths)


@compiled
def _overlap_score(first: Bases, second: Bases, length: int) -> int:
    """For a fragment of this length, which starts as `first` does and ends as `second` does."""
    shift = length - len(second)
    ours, theirs = first[max(shift, 0) : length], second[max(-shift, 0) :]
    score = 0
    for i in range(len(ours)):
        if ours[i] != N and theirs[i] != N:
            score += 1 if ours[i] == theirs[i] else -_MISMATCH
            if score < -6 * _MISMATCH:
                break
    return score


@compiled
def _vote_on_length(
    bases1: Bases,
    offsets1: Indices,
    bases2: Bases,
    offsets2: Indices,
    sample: int,
    votes: NDArray[np.float64],
) -> None:
    for i in range(sample):
        first, second = bases1[offsets1[i] : offsets1[i + 1]], bases2[offsets2[i] : offsets2[i + 1]]
        for length in range(_MIN_FRAGMENT, min(len(first) + len(second), len(votes))):
            votes[length] += max(_overlap_score(first, second, length), 0)


@compiled
def _fragment_lengths(
    bases1: Bases, offsets1: Indices, bases2: Bases, offsets2: Indices, usual: int, lengths: Indices
) -> None:
    for i in range(len(lengths)):
        first, second = bases1[offsets1[i] : offsets1[i + 1]], bases2[offsets2[i] : offsets2[i + 1]]
        lengths[i] = joined = len(first) + len(second)
        if max(len(first), len(second)) > _MAX_MATE:
            continue
        best = _CONVINCING - 1
        if 0 < usual < joined:
            score = _overlap_score(first, second, usual)
            if score >= -_MISMATCH:
                best, lengths[i] = score + _CONVINCING, usual
            if score >= _CONVINCING:
                continue
        for length in range(_MIN_FRAGMENT, joined):
            score = _overlap_score(first, second, length)
            if abs(length - usual) <= 3:  # An indel from synthesis.
                score += _CONVINCING - 3
            if score > best:
                best, lengths[i] = score, length


@compiled
def _overlay(
    bases1: Bases,
    offsets1: Indices,
    bases2: Bases,
    offsets2: Indices,
    scores1: NDArray[np.uint8],
    scores2: NDArray[np.uint8],
    offsets: Indices,
    bases: Bases,
    qualities: NDArray[np.uint8],
) -> None:
    for i in range(len(offsets) - 1):
        for place in range(offsets[i], offsets[i + 1]):
            at1 = offsets1[i] + place - offsets[i]
            at2 = offsets2[i + 1] + place - offsets[i + 1]
            base, score = N, 0
            if at1 < offsets1[i + 1] and bases1[at1] != N:
                base, score = bases1[at1], scores1[at1] + 0
            if at2 >= offsets2[i] and bases2[at2] != N:
                other = scores2[at2] + 0
                if base == N:
                    base, score = bases2[at2], other
                elif base == bases2[at2]:
                    score = min(score + other, _MAX_QUALITY)
                else:
                    base, score = (
                        base if score >= other else bases2[at2],
                        max(abs(score - other), 2),
                    )
            bases[place], qualities[place] = base, score
