"""The oligos that were ordered, and what they have in common."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, C, G, N, to_text
from semai_jax.dna.kernels import kernel
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.primers import MAX_LENGTH, Primers

_SHARED = 15  # Bases. Oligos that start or end with the same ones have a primer there.
_FEWEST = 6  # Different oligos that must share them.
_SHORTEST_CORE = 20
_INNER = 24  # The bases of a longer flank that stand for its primer.
_MAX_GROUPS = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    oligos: Reads
    original: Indices  # The first oligo that has the same sequence as each.
    cores: Indices  # [oligos, 2] where each starts and stops, without the ends that it shares.
    gc: NDArray[np.float64]  # Each core's share of G and C.
    has_open_bases: bool  # Whether any base was ordered as a mixture, such as N.
    primers: list[Primers]  # Each pair, in the order of their first oligos.
    group_of: Indices  # Which pair each oligo has, or -1.

    @classmethod
    def of(cls, oligos: Reads, *, bare: bool = False) -> Design:
        """Finds the primers, unless the oligos are known to be `bare`."""
        hashes, lengths = np.zeros(len(oligos), np.uint64), oligos.lengths
        _hash(oligos.bases, oligos.offsets, hashes)
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        original = firsts[kinds]
        rows = firsts[:0] if bare else firsts[lengths[firsts] >= _SHARED + _SHORTEST_CORE]
        left_kinds, left = _shared_ends(oligos, rows, 1)
        right_kinds, right = _shared_ends(oligos, rows, -1)
        lacking = np.maximum(_SHORTEST_CORE - (lengths - left - right), 0)
        starts = np.clip(left - (lacking + 1) // 2, 0, np.maximum(lengths - _SHORTEST_CORE, 0))
        stops = np.minimum(np.maximum(lengths - right, starts + _SHORTEST_CORE), lengths)
        cores = np.column_stack([starts, stops])[original]
        # Longer shared ends are those of a gene's variants, whose loss no choice of PCR explains.
        primed = np.flatnonzero((np.minimum(left, right) > 0) & (left + right <= 2 * MAX_LENGTH))
        pairs = left_kinds[primed] * len(oligos) + right_kinds[primed]
        groups, group_of = _groups(oligos, primed, pairs, left, right)
        gc = np.zeros(len(oligos))
        _gc(oligos.bases, oligos.offsets, cores, gc)
        has_open_bases = bool(oligos.bases.max(initial=0) == N)
        return cls(oligos, original, cores, gc, has_open_bases, groups, group_of[original])

    def __len__(self) -> int:
        return len(self.oligos)


class Order(NamedTuple):
    """Which of a design's oligos were ordered, line by line."""

    rows: Indices  # In the design; -1 for an oligo that has no read and cannot be worked out.
    names: Sequence[str]  # Empty where a name, and so a place in the order, is not known.
    group_of: Indices  # Which of `primers` each oligo has, or -1.
    primers: Sequence[Primers | None]

    @classmethod
    def whole(cls, design: Design, names: Sequence[str]) -> Order:
        return cls(design.original, names, design.group_of, design.primers)


def _shared_ends(oligos: Reads, rows: Indices, step: int) -> tuple[Indices, Indices]:
    """For each oligo's start, or with a `step` of -1 its end: its kind, and the bases shared."""
    origins = oligos.offsets[rows] if step > 0 else oligos.offsets[rows + 1] - 1
    words = np.zeros(len(rows), np.int64)
    for depth in range(_SHARED):
        words = words << 3 | oligos.bases[origins + step * depth]
    _, firsts, kinds, sizes = np.unique(words, True, True, True)
    shared = np.where(sizes >= _FEWEST, oligos.lengths[rows[firsts]], 0)
    _shorten(oligos.bases, origins, oligos.lengths[rows], origins[firsts], kinds, step, shared)
    every_kind, every_length = np.zeros((2, len(oligos)), np.int64)
    every_kind[rows], every_length[rows] = kinds, shared[kinds]
    return every_kind, every_length


def _groups(
    oligos: Reads, rows: Indices, pairs: Indices, left: Indices, right: Indices
) -> tuple[list[Primers], Indices]:
    _, firsts, kinds = np.unique(pairs, return_index=True, return_inverse=True)
    group_of = np.full(len(oligos), -1)
    if len(firsts) > _MAX_GROUPS:
        return [], group_of
    group_of[rows] = np.argsort(np.argsort(firsts))[kinds]
    groups = []
    for row in rows[np.sort(firsts)]:
        text = to_text(oligos[row]).replace("N", "A")
        ends = text[: left[row]][-_INNER:], text[-right[row] :][:_INNER]
        groups.append(Primers(*ends, may_mirror=True))
    return groups, group_of


@kernel
def _shorten(
    bases: Bases,
    origins: Indices,
    lengths: Indices,
    models: Indices,
    kinds: Indices,
    step: int,
    shared: Indices,
) -> None:
    """Cuts each kind's `shared` length to what all of its oligos have in common with its model."""
    for row in range(len(origins)):
        kind, depth = kinds[row], 0
        limit = min(shared[kind], lengths[row])
        while depth < limit and (
            bases[origins[row] + step * depth] == bases[models[kind] + step * depth]
        ):
            depth += 1
        shared[kind] = depth


@kernel
def _hash(bases: Bases, offsets: Indices, hashes: NDArray[np.uint64]) -> None:
    for row in range(len(hashes)):
        value = np.uint64(0)
        for base in bases[offsets[row] : offsets[row + 1]]:
            value = (value ^ (value >> np.uint64(29)) ^ base) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = value


@kernel
def _gc(bases: Bases, offsets: Indices, cores: Indices, shares: NDArray[np.float64]) -> None:
    for row in range(len(shares)):
        core = bases[offsets[row] + cores[row, 0] : offsets[row] + cores[row, 1]]
        count = 0
        for at in range(len(core)):
            count += (core[at] == C) | (core[at] == G)
        shares[row] = count / len(core)
