"""Grouping reads by the oligo that they came from.

Each round gives every read one MinHash signature and sorts by it. Neighbours with equal signatures
are linked if their edit distance is small. A round costs a few operations a read, whatever the
reads hold, so shared prefixes and repeats cannot make the work quadratic.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import COMPLEMENT, Bases, N
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.dna.threads import over_ranges

MIN_LENGTH = 16  # Shorter reads get no label.

_BINS = 8  # Signatures, and so rounds, from one pass over the bases.
_MAX_PASSES = 8
_SETTLED = 0.001  # Passes stop when one joins fewer than this share of the clusters.
_NEIGHBOURS = 2  # More than one, so that a stranger in a bucket does not part two relatives.
_MAX_DISTANCE = 0.27  # Edits per base. Random sequences are 0.5 apart.
_SAMPLE = 2000
_NO_SIGNATURE = 0xFFFFFFFF
_BAND = 64


def label_reads(reads: Reads, *, either_strand: bool = False) -> Indices:
    """Labels reads so that copies of one sequence share a label.

    Args:
      reads: inserts, or whole reads.
      either_strand: also join reads that are each other's reverse complement.

    Returns:
      [num_reads] labels from 0, in order of first appearance; -1 for reads under MIN_LENGTH.
    """
    count = len(reads)
    if count == 0:
        return np.zeros(0, np.int64)
    # Long enough that a word seldom recurs by chance, and no longer: errors break long words.
    word = min(max(math.ceil(math.log(len(reads.bases) + 1, 4)), 9), 16)
    parents = np.arange(count)
    signatures = np.empty((_BINS, count), np.uint32)
    clusters = count
    for salt in range(_MAX_PASSES):

        def sign(start: int, stop: int, salt: int = salt) -> None:
            _sign(reads.bases, reads.offsets, start, stop, word, salt, either_strand, signatures)

        over_ranges(sign, count, 16384)
        if salt == 0:
            limit = _distance_limit(reads, _sorted_keys(signatures[0]), either_strand)
        joined = sum(
            _link(reads.bases, reads.offsets, _sorted_keys(row), limit, parents)
            for row in signatures
        )
        clusters -= joined
        if salt > 0 and joined <= _SETTLED * clusters:
            break
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    labelled = reads.lengths >= MIN_LENGTH
    numbers = np.cumsum(labelled & (parents == np.arange(count))) - 1
    return np.where(labelled, numbers[parents], -1)


def _sorted_keys(signatures: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """Each key holds a signature, whose lowest bit is its strand, above its read's number."""
    keys = signatures.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    return keys


def _distance_limit(reads: Reads, keys: NDArray[np.uint64], either_strand: bool) -> float:
    """The edits per base up to which two reads count as copies, from this run's own distances.

    Accurate reads get a tight limit, which keeps similar designs apart. So do reads whose shared
    flanks bring strangers close.
    """

    def distances(first: Indices, second: Indices, flipped: NDArray[np.bool_]) -> NDArray:
        longer = np.maximum(*(reads.offsets[i + 1] - reads.offsets[i] for i in (first, second)))
        pairs = zip(first, second, flipped, longer, strict=True)
        edits = [edit_distance(reads.bases, reads.offsets, *pair) for pair in pairs]
        return np.array(edits) / np.maximum(longer, 1)

    rng = np.random.default_rng(0)
    signatures = (keys >> np.uint64(32)).astype(np.uint32)
    places = np.flatnonzero((signatures[1:] ^ signatures[:-1] <= 1) & (signatures[1:] != 2**32 - 1))
    places = rng.choice(places, min(len(places), _SAMPLE), replace=False)
    first, second = (keys[places + i].astype(np.uint32).astype(np.int64) for i in (0, 1))
    near = distances(first, second, signatures[places] != signatures[places + 1])
    near = near[near <= _MAX_DISTANCE]
    if len(near) < 20:
        return _MAX_DISTANCE
    first, second = rng.integers(len(reads), size=(2, _SAMPLE // 4))
    far = distances(first, second, np.zeros(len(first), bool))
    if either_strand:
        far = np.minimum(far, distances(first, second, np.ones(len(first), bool)))
    # The lower quartile, since some of the pairs that share a signature are only similar designs.
    copies = float(np.quantile(near, 0.25))
    limit = 3 * copies + 0.08
    strangers = far[far > 2 * copies + 0.08]
    if len(strangers) > len(far) / 2:
        limit = min(limit, (copies + 2 * float(np.quantile(strangers, 0.25))) / 3)
    return min(limit, _MAX_DISTANCE)


@numba.njit(cache=True, nogil=True)
def _sign(
    bases: Bases,
    offsets: Indices,
    start: int,
    stop: int,
    word: int,
    salt: int,
    either_strand: bool,
    signatures: NDArray[np.uint32],
) -> None:
    """One-permutation MinHash: a word's hash picks a bin, and each bin keeps its least hash."""
    mask = (1 << 2 * word) - 1
    least = np.empty(_BINS, np.uint64)
    for read in range(start, stop):
        for bin_ in range(_BINS):
            least[bin_] = ~np.uint64(0)
        sequence = bases[offsets[read] : offsets[read + 1]]
        forward = backward = 0
        for place in range(len(sequence) if len(sequence) >= MIN_LENGTH else 0):
            code = (sequence[place] - 1) & 3
            forward = ((forward << 2) | code) & mask
            backward = (backward >> 2) | ((3 - code) << (2 * word - 2))
            if place >= word - 1:
                flip = either_strand & (backward < forward)
                mixed = np.uint64((backward if flip else forward) + ((salt + 1) << 32))
                mixed *= np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
                slot = mixed >> np.uint64(61)
                least[slot] = min(least[slot], (mixed << np.uint64(3)) | np.uint64(flip))
        for bin_ in range(_BINS):
            # The top bits of a minimum are mostly zero, so the signature comes from lower down.
            signature = (least[bin_] >> np.uint64(16)) & np.uint64(_NO_SIGNATURE - 1)
            signatures[bin_, read] = signature | (least[bin_] & np.uint64(1))


@numba.njit(cache=True, nogil=True)
def _root(parents: Indices, read: int) -> int:
    while parents[read] != read:
        parents[read] = parents[parents[read]]
        read = parents[read]
    return read


@numba.njit(cache=True, nogil=True)
def _link(
    bases: Bases, offsets: Indices, keys: NDArray[np.uint64], limit: float, parents: Indices
) -> int:
    """Joins the clusters of close reads with equal signatures. Returns the number of joins."""
    joined = 0
    for place in range(1, len(keys)):
        signature, read = np.int64(keys[place] >> np.uint64(32)), np.int64(np.uint32(keys[place]))
        if signature == _NO_SIGNATURE:
            break
        for earlier in range(place - 1, max(place - 1 - _NEIGHBOURS, -1), -1):
            difference = signature ^ np.int64(keys[earlier] >> np.uint64(32))
            if difference > 1:
                break
            other = np.int64(np.uint32(keys[earlier]))
            ours, theirs = _root(parents, read), _root(parents, other)
            if ours == theirs:
                break
            longer = max(offsets[read + 1] - offsets[read], offsets[other + 1] - offsets[other])
            allowed = int(limit * longer)
            if edit_distance(bases, offsets, read, other, difference == 1, allowed) <= allowed:
                parents[max(ours, theirs)] = min(ours, theirs)
                joined += 1
    return joined


@numba.njit(cache=True, nogil=True)
def edit_distance(
    bases: Bases, offsets: Indices, first: int, second: int, flipped: bool, limit: int
) -> int:
    """Between two reads, over 64 diagonals (Hyyrö's banded form of Myers' algorithm).

    It is exact while the alignment stays in the band, and too high otherwise. It stops early with
    some value over `limit`. N matches nothing.
    """
    rows, columns = offsets[first + 1] - offsets[first], offsets[second + 1] - offsets[second]
    edits = abs(rows - columns)
    if edits > min(limit, _BAND - 4):
        return max(rows, columns)
    one, top = np.uint64(1), np.uint64(_BAND - 1)
    main = _BAND // 2 - 1 - (rows - columns) // 2  # The bit of the main diagonal.
    goal = np.uint64(main + rows - columns)
    rises = ~np.uint64(0) << np.uint64(main)
    falls = ~rises
    # The band's bases of the first read, as their two bits and whether they are there at all.
    low = high = present = np.uint64(0)
    row_origin = offsets[first] + _BAND - 1 - main
    origin, step = (offsets[second + 1] - 1, -1) if flipped else (offsets[second], 1)
    stop = offsets[first + 1]
    for column in range(main + 1 - _BAND, columns):
        entering = np.uint64(
            bases[np.uint64(row_origin + column)] if row_origin + column < stop else N
        )
        low = (low >> one) | (entering << top)
        high = (high >> one) | ((entering >> one) << top)
        present = (present >> one) | (np.uint64(entering != N) << top)
        if column < 0:
            continue
        base = bases[np.uint64(origin + step * column)]
        code = np.int64(COMPLEMENT[base] if flipped else base)
        unlike = (low ^ np.uint64(-(code & 1))) | (high ^ np.uint64(-(code >> 1 & 1)))
        equal = ~unlike & present & np.uint64(-np.int64(code != N))
        diagonal = (((equal & rises) + rises) ^ rises) | equal | falls
        more, fewer = falls | ~(diagonal | rises), diagonal & rises
        rises, falls = fewer | ~((diagonal >> one) | more), (diagonal >> one) & more
        edits += np.int64(~(diagonal >> goal) & one)
        if edits > limit:
            break
    return edits
