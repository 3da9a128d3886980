"""Sorting raw reads by which of the shipped primer pairs they have, in one pass.

Every 8 bases of the pairs' primers are in a table. A read's own words point to the few primers that
are worth aligning, so the work does not depend on how many pairs there are.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases, from_text
from semai_jax.dna.edits import nearest_match, pattern_masks
from semai_jax.dna.kernels import kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads, offsets_of
from semai_jax.pool.primers import PAIRS
from semai_jax.pool.trim import SHORTEST_OLIGO

_SIZE, _SEED = 20, 8
_SLACK = 3  # How far insertions and deletions may move a primer's ends from its seed.
_PLACE_BITS = 4

# A primer scores _EXACT less its edits, and a pair scores the sum of its two.
_EXACT = 6
_LIKELY = 4  # One primer with two edits, or two with eight between them.
_CLEAR = 8  # Two with four edits between them, which a foreign read has about once in 10**9.
_JOINT = 3  # For each of the primers that meet where two oligos are joined...
_JOINT_GAP = 100  # ...with at most this many bases of adapters between them.
_OUTERMOST = 4  # An exact primer this near a read's end is as rare by chance as a clear pair.


class Sorted(NamedTuple):
    reads: Reads  # With those of several oligos cut apart.
    pairs: Indices  # Each read's index in PAIRS, or -1.
    clear: NDArray[np.bool_]  # Whether it has both primers, with few errors.
    sure: NDArray[np.bool_]  # Whether it proves that its pair is there. The others may be chance.


class _Table(NamedTuple):
    """A site is a primer on a strand: 4 * pair + 2 * (which strand) + (whether it closes)."""

    offsets: NDArray[np.int16]  # For each word of _SEED bases, where its entries start.
    entries: NDArray[np.int16]  # A site, above the place in it where the word starts.
    masks: NDArray[np.uint64]  # For aligning each site.


def sort_reads(reads: Reads) -> Sorted:
    """Finds the pair that fits each read best, on either strand and behind any adapter."""
    found, joints = _scan(reads)
    joints = joints[found.sure[np.searchsorted(reads.offsets, joints) - 1]]
    if len(joints):
        found, _ = _scan(Reads(reads.bases, np.union1d(reads.offsets, joints), reads.qualities))
    return found


def _scan(reads: Reads) -> tuple[Sorted, Indices]:
    """Also gives the places in `reads.bases` where one oligo follows another."""
    table, joints = _table(), np.zeros(len(reads.bases) // SHORTEST_OLIGO + 1, np.int64)
    sites, scores = np.zeros((2, len(reads)), np.int64)
    anchored = np.zeros(len(reads), bool)

    def work(start: int, stop: int) -> None:
        results = (result[start:stop] for result in (sites, scores, anchored))
        room = np.zeros(len(table.masks), np.int8)
        _match(reads.bases, reads.offsets[start : stop + 1], *table, room, joints, *results)

    over_ranges(work, len(reads), 4096)
    clear = scores >= _CLEAR
    pairs = np.where(scores >= _LIKELY, sites // 4, -1)
    return Sorted(reads, pairs, clear, clear | anchored), joints[joints > 0]


@functools.cache
def _table() -> _Table:
    sites = [site for pair in PAIRS for site in (pair.left, pair.right, *pair.other_strand)]
    codes = from_text("".join(sites)).reshape(len(sites), _SIZE).astype(np.int64) - A
    words = sliding_window_view(codes, _SEED, axis=1) @ 4 ** np.arange(_SEED)[::-1]
    entries = np.arange(len(sites))[:, None] << _PLACE_BITS | np.arange(words.shape[1])
    return _Table(
        offsets=offsets_of(np.bincount(words.ravel(), minlength=4**_SEED)).astype(np.int16),
        entries=entries.ravel()[np.argsort(words, axis=None, kind="stable")].astype(np.int16),
        masks=np.stack([pattern_masks(site) for site in sites]),
    )


@kernel
def _match(
    bases: Bases,
    bounds: Indices,
    offsets: NDArray[np.int16],
    entries: NDArray[np.int16],
    masks: NDArray[np.uint64],
    site_scores: NDArray[np.int8],
    joints: Indices,
    sites: Indices,
    scores: Indices,
    anchored: NDArray[np.bool_],
) -> None:
    """`site_scores` is room for one read's. Joints are an oligo apart, so each has its own slot."""
    for row in range(len(sites)):
        read = bases[bounds[row] : bounds[row + 1]]
        site_scores[:] = 0
        word, aligned, aligned_at = 0, -1, 0
        closed_at, closed_score, last_joint = 0, 0, 0
        for place in range(len(read)):
            word = (word << 2 | read[place] - A & 3) & 4**_SEED - 1
            for index in range(offsets[word], offsets[word + 1]):
                site = entries[index] >> _PLACE_BITS
                if site == aligned and place < aligned_at + _SIZE:  # Another seed of that match.
                    continue
                start = place + 1 - _SEED - (entries[index] & 2**_PLACE_BITS - 1)
                first = max(start - _SLACK, 0)
                edits, end = nearest_match(read[first : start + _SIZE + _SLACK], masks[site], _SIZE)
                score, start, end = _EXACT - edits, first + end - _SIZE, first + end
                if score <= 0:
                    continue
                aligned, aligned_at, closes = site, place, site & 1
                site_scores[site] = max(site_scores[site], score)
                if site_scores[site] + site_scores[site ^ 1] > scores[row]:
                    anchored[row] &= sites[row] // 4 == site // 4
                    sites[row], scores[row] = site, site_scores[site] + site_scores[site ^ 1]
                if edits == 0 and (len(read) - end if closes else start) <= _OUTERMOST:
                    anchored[row] |= sites[row] // 4 == site // 4

                if start > closed_at + _JOINT_GAP:
                    closed_score = 0
                if closes and score >= closed_score:
                    closed_at, closed_score = end, score
                has_room = last_joint + SHORTEST_OLIGO <= start <= len(read) - SHORTEST_OLIGO
                if not closes and min(closed_score, score) >= _JOINT and has_room:
                    joints[(bounds[row] + start) // SHORTEST_OLIGO] = bounds[row] + start
                    last_joint, closed_score = start, 0
