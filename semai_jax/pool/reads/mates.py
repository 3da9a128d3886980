"""Merging the two reads of a paired-end run into one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import COMPLEMENT, Bases, G, N
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices, Reads, offsets_of

MAX_MATE = 1000  # No paired-end chemistry reads further, and the search is quadratic.

# Overlaps are scored in units of log 4 against chance: +1 for a match.
_MISMATCH = 3
_CONVINCING = 12
_MIN_FRAGMENT = 15
_ADAPTER = 13  # The two mates' adapters start with so many equal bases.
_MAX_INDEL = 3
_DARK_RUN = 10  # Two-colour machines call G when they see nothing.
_SAMPLE = 200
_MAX_VOTE = 4
_MAX_QUALITY = 60

Scores = NDArray[np.uint8]


class Merged(NamedTuple):
    reads: Reads
    overlapped: NDArray[np.bool_]  # False where the mates were only joined end to end.
    joined_lengths: Indices  # [num_joined, 2] the bases that each of those mates gave.


class _Mates(NamedTuple):
    """Both mates as on the first one's strand, without dark cycles."""

    bases1: Bases
    starts1: Indices
    stops1: Indices
    bases2: Bases
    starts2: Indices
    stops2: Indices


def merge_mates(first: Reads, second: Reads) -> Merged:
    """Rebuilds each fragment from the reads of its two ends, without adapter read-through.

    Many of a pool's fragments share one length, so the batch as a whole settles an overlap that
    is too short or too noisy to trust in one pair. Mates that do not overlap are joined end to
    end: the unread middle then looks like a deletion.
    """
    sizes = np.empty((2, len(first)), np.int64)
    for reads, lit in zip((first, second), sizes, strict=True):
        _lit_lengths(reads.bases, reads.offsets, lit)
    starts1, starts2 = first.offsets[:-1], second.offsets[:-1]
    second = second.cut(starts2, starts2 + sizes[1], np.ones(len(second), bool))
    mates = _Mates(
        first.bases, starts1, starts1 + sizes[0],
        second.bases, second.offsets[:-1], second.offsets[1:],
    )  # fmt: skip
    lengths, splices = np.zeros((2, len(first)), np.int64)
    counts, votes = np.zeros((2, 2 * MAX_MATE), np.int64)
    _find_lengths(mates, counts, votes, lengths, splices)
    overlapped = lengths > 0
    offsets = offsets_of(np.where(overlapped, lengths, sizes.sum(axis=0)))
    bases, qualities = np.empty((2, offsets[-1]), np.uint8)
    scores1, scores2 = (
        np.zeros_like(mate.bases) if mate.qualities is None else mate.qualities
        for mate in (first, second)
    )
    _overlay(mates, scores1, scores2, splices, offsets, bases, qualities)
    unscored = first.qualities is None and second.qualities is None
    reads = Reads(bases, offsets, None if unscored else qualities)
    return Merged(reads, overlapped, sizes.T[~overlapped])


@kernel
def _lit_lengths(bases: Bases, offsets: Indices, lengths: Indices) -> None:
    """Each read's length without a tail of G, in which a stray call or two may be."""
    for i in range(len(lengths)):
        read = bases[offsets[i] : offsets[i + 1]]
        score, best, lengths[i] = 0, _DARK_RUN - 1, len(read)
        for at in range(len(read) - 1, -1, -1):
            score += 1 if read[at] == G else -_DARK_RUN // 2
            if score > best:
                best, lengths[i] = score, at
            if score < max(best - _DARK_RUN, 0) - _DARK_RUN // 2:
                break


@inlined
def _pair(mates: _Mates, i: int) -> tuple[Bases, Bases]:
    first = mates.bases1[mates.starts1[i] : mates.stops1[i]]
    return first, mates.bases2[mates.starts2[i] : mates.stops2[i]]


@inlined
def _overlap(first: Bases, second: Bases, length: int) -> tuple[Bases, Bases]:
    """For a fragment of this length, which starts as `first` does and ends as `second` does."""
    shift = length - len(second)
    return first[max(shift, 0) : length], second[max(-shift, 0) :]


@inlined
def _agreement(ours: int, theirs: int) -> int:
    if (ours == N) | (theirs == N):
        return 0
    return 1 if ours == theirs else -_MISMATCH


@inlined
def _overlap_score(first: Bases, second: Bases, length: int) -> int:
    ours, theirs = _overlap(first, second, length)
    score = 0
    for i in range(len(ours)):
        score += _agreement(ours[i], theirs[i])
        if score < -6 * _MISMATCH:
            return score
    # Mates that read through go on alike, whichever adapter it is. That vouches for a short one.
    adapters, beyond = 0, min(len(first), len(second)) - length
    for i in range(min(beyond, _ADAPTER) if score > 0 else 0):
        adapters += _agreement(first[length + i], COMPLEMENT[second[len(second) - length - 1 - i]])
    return score + max(adapters, 0)


@inlined
def _best_stretch(first: Bases, second: Bases, length: int) -> tuple[int, int]:
    """The score of the best part of an overlap, and where in `first` the middle of that part is."""
    ours, theirs = _overlap(first, second, length)
    score = start = best = middle = 0
    for i in range(len(ours)):
        score += _agreement(ours[i], theirs[i])
        if score <= 0:
            score, start = 0, i + 1
        elif score > best:
            best, middle = score, (start + i + 1) // 2
    return best, max(length - len(second), 0) + middle


@kernel
def _search(first: Bases, second: Bases, guess: int) -> tuple[int, int]:
    """The fragment's length if this pair alone shows it, or 0, and where to splice it, or 0."""
    joined = len(first) + len(second)
    best, found = _overlap_score(first, second, guess) if 0 < guess < joined else 0, guess
    if best < _CONVINCING:
        best, found = _CONVINCING - 1, 0
        for length in range(_MIN_FRAGMENT, joined - _CONVINCING + 1):
            score = _overlap_score(first, second, length)
            if score > best:
                best, found = score, length
    # Beyond an indel in one mate alone, the two are out of step, and a vote would garble both.
    if found and best < len(_overlap(first, second, found)[0]) - _CONVINCING:
        score, middle = _best_stretch(first, second, found)
        if score > best + 2 * _MISMATCH:
            return found, middle
    return found, 0


@kernel
def _settle(first: Bases, second: Bases, usual: int) -> tuple[int, int]:
    """A length at or near the usual one that the pair fits, or 0, and where to splice it, or 0."""
    nearby = range(usual - _MAX_INDEL, min(usual + _MAX_INDEL + 1, len(first) + len(second)))
    best, found, splice = -_MISMATCH - 1, 0, 0
    for length in nearby:
        # Another length takes an indel from synthesis, so it needs some evidence of its own.
        score = _overlap_score(first, second, length) - (0 if length == usual else 2 * _MISMATCH)
        if score > best:
            best, found = score, length
    if found:
        return found, 0
    best = _CONVINCING - _MISMATCH
    for length in nearby:
        score, middle = _best_stretch(first, second, length)
        if score > best:
            best, found, splice = score, length, middle
    return found, splice


@kernel
def _find_lengths(
    mates: _Mates, counts: Indices, votes: Indices, lengths: Indices, splices: Indices
) -> None:
    """Fills in each fragment's length, or leaves 0 where the mates do not overlap.

    For each length, it `counts` the pairs that show it, and sums the `votes` of the others.
    """
    commonest = voters = likeliest = 0
    for i in range(len(lengths)):
        first, second = _pair(mates, i)
        if max(len(first), len(second)) > MAX_MATE:
            continue
        length, splices[i] = _search(first, second, commonest)
        lengths[i] = length
        if length:
            counts[length] += 1
            commonest = length if counts[length] > counts[commonest] else commonest
        elif voters < _SAMPLE:
            voters += 1
            joined = len(first) + len(second)
            for length in range(max(joined - _CONVINCING, _MIN_FRAGMENT), joined):
                votes[length] += min(max(_overlap_score(first, second, length), 0), _MAX_VOTE)
                likeliest = length if votes[length] > votes[likeliest] else likeliest
    # By chance the mean vote is a quarter at most, and a few pairs can be lucky.
    if votes[likeliest] <= voters / 2 + _CONVINCING:
        likeliest = 0
    if counts[commonest] < len(lengths) / 5:
        commonest = 0
    for usual in (likeliest, commonest):
        for i in range(len(lengths) if usual else 0):
            if lengths[i] == 0:
                first, second = _pair(mates, i)
                lengths[i], splices[i] = _settle(first, second, usual)


@inlined
def _copy(source: NDArray[np.uint8], target: NDArray[np.uint8]) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def _overlay(
    mates: _Mates,
    scores1: Scores,
    scores2: Scores,
    splices: Indices,
    offsets: Indices,
    bases: Bases,
    qualities: Scores,
) -> None:
    for i in range(len(splices)):
        first, second = _pair(mates, i)
        fragment, scores = (
            bases[offsets[i] : offsets[i + 1]],
            qualities[offsets[i] : offsets[i + 1]],
        )
        shift = len(fragment) - len(second)  # Where in the fragment the second mate starts.
        start, stop = max(shift, 0), min(len(first), len(fragment))  # Both mates read these.
        if splices[i]:
            start = stop = splices[i]
        theirs, their_scores = second[start - shift :], scores2[mates.starts2[i] + start - shift :]
        _copy(first, fragment[:stop])
        _copy(scores1[mates.starts1[i] :], scores[:stop])
        _copy(theirs[stop - start :], fragment[stop:])
        _copy(their_scores[stop - start :], scores[stop:])
        ours, our_scores = fragment[start:stop], scores[start:stop]
        for at in range(len(ours)):
            score, other = our_scores[at] + 0, their_scores[at] + 0  # As signed numbers.
            if theirs[at] == N:
                continue
            if ours[at] == N:
                ours[at], our_scores[at] = theirs[at], other
            elif ours[at] == theirs[at]:
                our_scores[at] = min(score + other, _MAX_QUALITY)
            else:
                ours[at] = ours[at] if score >= other else theirs[at]
                our_scores[at] = max(abs(score - other), 2)
