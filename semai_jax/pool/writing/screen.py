"""What every oligo must satisfy before it is written.

An oligo that fails is dropped, and its address stays unused: to the erasure code one symbol is as
good as another. That costs a fraction of a bit an oligo, where a retry counter would cost four.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, C, G, from_text
from semai_jax.dna.edits import pattern_masks, search_step
from semai_jax.dna.kernels import compiled
from semai_jax.dna.limits import GC_PERCENT, MAX_RUN
from semai_jax.dna.ragged import Reads
from semai_jax.errors import UsageError
from semai_jax.pool.format import oligo
from semai_jax.pool.primers import Primers, pair_number
from semai_jax.pool.writing.mispriming import could_misprime

_TRIALS = 2048
_MIN_PASS_RATE = 0.05


@dataclasses.dataclass(frozen=True)
class Constraints:
    """The worst of a pool's oligos."""

    longest_run: int
    gc_min: float
    gc_max: float
    primer_distance: int  # The fewest edits that would put a primer inside an insert.

    def __str__(self) -> str:
        return (
            f"longest run {self.longest_run}, GC {self.gc_min:.1%} to {self.gc_max:.1%}, "
            f"inserts at least {self.primer_distance} edits from a primer"
        )


def measure(oligos: Iterable[Reads], inserts: Iterable[Reads], primers: Primers) -> Constraints:
    longest, shares = 1, []
    for rows in _by_length(oligos):
        shares.append(_gc(rows) / rows.shape[1])
        repeats, run = rows[:, 1:] == rows[:, :-1], 1
        while repeats.any():
            repeats, run = repeats[:, 1:] & repeats[:, :-1], run + 1
        longest = max(longest, run)
    distance = min(
        primer_distance(rows, primer).min()
        for rows in _by_length(inserts)
        for primer in (primers.left, primers.right, *primers.other_strand)
    )
    gc = np.concatenate(shares)
    return Constraints(longest, float(gc.min()), float(gc.max()), int(distance))


def primer_clearance(primer: str) -> int:
    """No stretch of an insert is within this many edits of the primer, on either strand."""
    return min(len(primer) // 4, (len(primer) - 10) // 2)


def passes(inserts: Bases, primers: Primers) -> NDArray[np.bool_]:
    """Screens [count, length] inserts that are already free of long runs."""
    left, right = from_text(primers.left), from_text(primers.right)
    gc, flank_gc = _gc(inserts), _gc(np.concatenate([left, right]))
    flank_length = len(left) + len(right)
    # Between balanced primers the insert is held to the range too, since it may be used alone.
    if _balanced(flank_gc, flank_length):
        good = _balanced(gc, inserts.shape[1])
    else:
        good = _balanced(gc + flank_gc, inserts.shape[1] + flank_length)

    good &= ~_joins_a_long_run(left[::-1], inserts[:, :MAX_RUN])
    good &= ~_joins_a_long_run(right, inserts[:, ::-1][:, :MAX_RUN])
    for primer in (primers.left, primers.right, *primers.other_strand):
        good &= primer_distance(inserts, primer) > primer_clearance(primer)
    if pair_number(primers):  # Such a pool may share its tube with those of all the other pairs.
        lefts, rights = (np.tile(primer, (int(good.sum()), 1)) for primer in (left, right))
        good[good] = ~could_misprime(np.hstack([lefts, inserts[good], rights]), primers)
    return good


def primer_distance(inserts: Bases, primer: str) -> NDArray[np.int64]:
    """The fewest edits that turn the primer into a stretch of each insert."""
    return _nearest(np.ascontiguousarray(inserts.T), pattern_masks(primer), len(primer))


@functools.cache
def pass_rate(length: int, primers: Primers) -> float:
    """A cautious estimate of the share of inserts that pass."""
    for primer in (primers.left, primers.right):
        if any(base * (MAX_RUN + 1) in primer for base in "ACGT"):
            raise UsageError(f"the primer {primer} has a run over {MAX_RUN}, which no oligo may")
    addresses = np.arange(_TRIALS, dtype=np.uint64)
    inserts = oligo.write(np.zeros((_TRIALS, 0), np.uint8), addresses, oligo.Seal(length, 0, 64))
    rate = passes(inserts, primers).mean()
    if rate < _MIN_PASS_RATE:
        raise UsageError(
            f"with these primers too few oligos reach {GC_PERCENT[0]}-{GC_PERCENT[1]}% GC and "
            "stay clear of the primers; choose more balanced primers, or longer oligos"
        )
    return float(rate - 3 * math.sqrt(rate * (1 - rate) / _TRIALS))


def _by_length(batches: Iterable[Reads]) -> Iterable[Bases]:
    for batch in batches:
        for length in np.unique(batch.lengths[batch.lengths > 0]):
            yield batch.take(np.flatnonzero(batch.lengths == length)).bases.reshape(-1, length)


def _gc(bases: Bases) -> NDArray[np.int64]:
    return np.count_nonzero((bases == C) | (bases == G), axis=-1)


def _balanced(gc: NDArray[np.int64], length: int) -> NDArray[np.bool_]:
    return (100 * gc >= GC_PERCENT[0] * length) & (100 * gc <= GC_PERCENT[1] * length)


def _joins_a_long_run(primer: Bases, ends: Bases) -> NDArray[np.bool_]:
    """Both are given from the joint outwards."""
    run = int(np.argmax(primer != primer[0]))
    return np.all(ends[:, : MAX_RUN + 1 - run] == primer[0], axis=1)


@compiled
def _nearest(columns: Bases, matches: NDArray[np.uint64], width: int) -> NDArray[np.int64]:
    """The inserts are innermost, so that this compiles to SIMD."""
    count = columns.shape[1]
    ups, downs = np.full(count, ~np.uint64(0)), np.zeros(count, np.uint64)
    distances, nearest = np.full(count, width), np.full(count, width)
    is_a, is_c, is_g, is_t = matches[1], matches[2], matches[3], matches[4]
    for position in range(len(columns)):
        for row in range(count):
            base = columns[position, row]
            match = (is_a if base == 1 else is_c) if base < 3 else (is_g if base == 3 else is_t)
            ups[row], downs[row], change = search_step(match, ups[row], downs[row], width)
            distances[row] += change
            nearest[row] = min(nearest[row], distances[row])
    return nearest
