"""Grouping reads by the oligo that they came from.

Each round gives every read one MinHash signature and sorts by it. Neighbours with equal signatures
are linked if their edit distance is small. A round costs a few operations a read, whatever the
reads hold, so shared prefixes and repeats cannot make the work quadratic.

Reads left alone then join the nearest read that they met, under a looser limit. That rescues noisy
reads without letting one of them bridge two similar oligos.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.edits import edit_distance
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads

MIN_LENGTH = 16  # Shorter reads get no label.

_BINS = 8  # Signatures, and so rounds, from one pass over the bases.
_MAX_PASSES = 8
_SETTLED = 0.001  # Passes stop when one joins fewer than this share of the clusters.
_NEIGHBOURS = 2  # More than one, so that a stranger in a bucket does not part two relatives.
_MAX_DISTANCE = 0.27  # Edits per base. Random sequences are 0.5 apart.
_MAX_STRAY = 2  # Clusters up to this size may join another under the loose limit.
_SAMPLE, _MIN_SAMPLE = 2000, 20
_PATIENCE = 8  # Strangers in a row, after which a bucket's word is taken to be a shared one.
_NO_SIGNATURE = 0xFFFFFFFF
_NO_NEIGHBOUR = np.iinfo(np.int64).max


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
    nearest = np.full(count, _NO_NEIGHBOUR)  # The edits to a read, above that read's number.
    signatures = np.empty((_BINS, count), np.uint32)
    clusters, crowded, quiet = count, False, 0
    for salt in range(_MAX_PASSES):
        # Where short words do not tell the oligos apart, every other pass tries long ones.
        size = min(2 * word, 31) if crowded and salt % 2 else word
        sign = functools.partial(_sign_range, reads, size, salt, either_strand, signatures)
        over_ranges(sign, count, 16384)
        if salt == 0:
            limits = _distance_limits(reads, _sorted_keys(signatures[0]), either_strand)
        rounds = [
            _link(reads.bases, reads.offsets, _sorted_keys(row), limits, parents, nearest)
            for row in signatures
        ]
        joined, refused = np.sum(rounds, axis=0)
        clusters -= joined
        crowded |= refused > 2 * count
        quiet = quiet + 1 if joined <= _SETTLED * clusters else 0
        if salt > 0 and quiet > crowded:
            break
    del signatures
    _adopt_strays(parents, nearest, np.zeros(count, np.int64))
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


def _distance_limits(
    reads: Reads, keys: NDArray[np.uint64], either_strand: bool
) -> tuple[float, float]:
    """The tight and the loose limit on edits per base between copies, from this run's own reads.

    Accurate reads get low limits, which keep similar designs apart. So do reads whose shared
    flanks bring strangers close.
    """

    def distances(first: Indices, second: Indices, flipped: NDArray[np.bool_]) -> NDArray:
        longer = np.maximum(*(reads.offsets[i + 1] - reads.offsets[i] for i in (first, second)))
        pairs = zip(first, second, flipped, longer, strict=True)
        edits = [edit_distance(reads[a], reads[b], flip, most) for a, b, flip, most in pairs]
        return np.array(edits) / np.maximum(longer, 1)

    rng = np.random.default_rng(0)
    signatures = (keys >> np.uint64(32)).astype(np.uint32)
    paired = (signatures[1:] ^ signatures[:-1] <= 1) & (signatures[1:] != _NO_SIGNATURE)
    # One pair a bucket, so that a word which all the oligos share counts once.
    places = np.flatnonzero(paired & ~np.concatenate([[False], paired[:-1]]))
    if len(places) < _MIN_SAMPLE:
        places = np.flatnonzero(paired)
    places = rng.choice(places, min(len(places), _SAMPLE), replace=False)
    first, second = (keys[places + i].astype(np.uint32).astype(np.int64) for i in (0, 1))
    near = distances(first, second, signatures[places] != signatures[places + 1])
    near = near[near <= _MAX_DISTANCE]
    if len(near) < _MIN_SAMPLE:
        return _MAX_DISTANCE * 2 / 3, _MAX_DISTANCE
    first, second = rng.integers(len(reads), size=(2, _SAMPLE // 4))
    far = distances(first, second, np.zeros(len(first), bool))
    if either_strand:
        far = np.minimum(far, distances(first, second, np.ones(len(first), bool)))
    # The lower quartile, since some of the pairs that share a signature are only similar designs.
    copies = float(np.quantile(near, 0.25))
    tight, loose = 1.4 * copies + 0.04, min(3 * copies + 0.08, _MAX_DISTANCE)
    strangers = far[far > 1.5 * copies + 0.02]
    if len(strangers) > len(far) / 2:
        gap = float(np.quantile(strangers, 0.25)) - copies
        tight, loose = min(tight, copies + 0.35 * gap), min(loose, copies + 0.6 * gap)
    return min(tight, loose), loose


def _sign_range(
    reads: Reads,
    word: int,
    salt: int,
    either_strand: bool,
    signatures: NDArray[np.uint32],
    start: int,
    stop: int,
) -> None:
    least = np.full((stop - start, _BINS), ~np.uint64(0))
    _sign(reads.bases, reads.offsets[start:], word, salt, either_strand, least)
    # The top bits of a minimum are mostly zero, so the signature comes from lower down.
    signatures[:, start:stop] = (least >> 16 & _NO_SIGNATURE - 1 | least & 1).T


@kernel
def _sign(
    bases: Bases,
    offsets: Indices,
    word: int,
    salt: int,
    either_strand: bool,
    least: NDArray[np.uint64],
) -> None:
    """One-permutation MinHash: a word's hash picks a bin, and each bin keeps its least hash."""
    mask = (1 << 2 * word) - 1
    for read in range(len(least)):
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
                rank = (mixed << np.uint64(3)) | np.uint64(flip)
                least[read, slot] = min(least[read, slot], rank)


@inlined
def _root(parents: Indices, read: int) -> int:
    while parents[read] != read:
        parents[read] = parents[parents[read]]
        read = parents[read]
    return read


@kernel
def _link(
    bases: Bases,
    offsets: Indices,
    keys: NDArray[np.uint64],
    limits: tuple[float, float],
    parents: Indices,
    nearest: Indices,
) -> tuple[int, int]:
    """Joins the clusters of close reads with equal signatures. Counts joins and refusals."""
    joined = refused = failures = 0
    for place in range(1, len(keys)):
        signature = np.int64(keys[place] >> np.uint64(32))
        read = int(np.int64(np.uint32(keys[place])))
        if signature == _NO_SIGNATURE:
            break
        for earlier in range(place - 1, max(place - 1 - _NEIGHBOURS, -1), -1):
            difference = signature ^ np.int64(keys[earlier] >> np.uint64(32))
            if difference > 1:
                if earlier == place - 1:  # A new bucket starts here.
                    failures = 0
                break
            if failures >= _PATIENCE:
                refused += 1
                break
            other = int(np.int64(np.uint32(keys[earlier])))
            ours, theirs = _root(parents, read), _root(parents, other)
            if ours == theirs:
                failures = 0
                break
            first = bases[offsets[read] : offsets[read + 1]]
            second = bases[offsets[other] : offsets[other + 1]]
            longer = max(len(first), len(second))
            allowed = int(limits[1] * longer)
            edits = edit_distance(first, second, difference == 1, allowed)
            if edits <= limits[0] * longer:
                parents[max(ours, theirs)] = min(ours, theirs)
                joined, failures = joined + 1, 0
                continue
            refused, failures = refused + 1, failures + 1
            if edits <= allowed:
                nearest[read] = min(nearest[read], edits << 32 | other)
                nearest[other] = min(nearest[other], edits << 32 | read)
    return joined, refused


@kernel
def _adopt_strays(parents: Indices, nearest: Indices, sizes: Indices) -> None:
    """Links each small cluster to one other, and leaves every read pointing at its root."""
    for read in range(len(parents)):
        parents[read] = root = parents[parents[read]]  # A parent always precedes its child.
        sizes[root] += 1
    for read in range(len(parents)):
        link, root = nearest[read], parents[read]
        nearest[read] = _NO_NEIGHBOUR
        if (
            link != _NO_NEIGHBOUR
            and sizes[root] <= _MAX_STRAY
            and parents[link & 0xFFFFFFFF] != root
        ):
            nearest[root] = min(nearest[root], link)
    for read in range(len(parents)):
        if nearest[read] != _NO_NEIGHBOUR:
            ours, theirs = _root(parents, read), _root(parents, nearest[read] & 0xFFFFFFFF)
            parents[max(ours, theirs)] = min(ours, theirs)
    for read in range(len(parents)):
        parents[read] = parents[parents[read]]
