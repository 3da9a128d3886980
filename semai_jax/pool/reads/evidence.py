"""Judging from their bases whether reads are the two ends of the same fragments.

Equal names are not enough, for two runs may both number their reads from one.
"""

import collections

import numpy as np

from semai_jax.dna.bases import reverse_complement
from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads.mates import MAX_MATE, merge_mates

SAMPLE = 200  # Pairs to judge by.

_START = 16  # Bases at the start of a read, where its primer is.
_SAME_START = 12  # So many of them agree in two copies, and next to never by chance.
_SEED = 12
_SHORTEST_MATE = 25
_MOST, _MANY = 0.75, 0.2


def mate_score(first: Reads, second: Reads, *, declared: bool) -> float:
    """0 if these namesakes are not mates, and otherwise the more the surer.

    Args:
      first: some reads.
      second: the reads of the same names.
      declared: whether names or flags say that they are mates.
    """
    if not first:
        return float(declared)
    alike, by_chance = _alike_starts(first, second)
    merged = merge_mates(first, second)
    overlaps = (first.lengths + second.lengths - merged.reads.lengths) * merged.overlapped
    # The ends of two primers may overlap by a base or two in every pair.
    overlapping = float((overlaps >= (_SEED if alike > _MANY else 3)).mean())
    # A fragment's two ends start with different primers, but unrelated reads often with the same.
    if alike > _MANY and overlapping <= _MOST:
        return 0
    opposite = _are_opposite(alike, by_chance, len(first))
    if declared or opposite or overlapping > (_MANY if len(first) > 20 else _MOST):
        return declared + opposite + overlapping
    return 0


def _alike_starts(first: Reads, second: Reads) -> tuple[float, float]:
    """The share of pairs whose reads start alike, and that share if they are paired at random."""
    usable = np.minimum(first.lengths, second.lengths) >= _START
    ours, theirs = (
        reads.bases[reads.offsets[:-1][usable, None] + np.arange(_START)]
        for reads in (first, second)
    )
    # A dark cluster reads as G from end to end, in both mates.
    varied = (ours[:, 1:] != ours[:, :-1]).sum(axis=1) > 3
    ours, theirs = ours[varied], theirs[varied]
    if len(ours) == 0:
        return 0, 0

    def share(others: np.ndarray) -> float:
        return float(((ours == others).sum(axis=1) >= _SAME_START).mean())

    return share(theirs), float(np.mean([share(np.roll(theirs, n, axis=0)) for n in (1, 2, 3)]))


def _are_opposite(alike: float, by_chance: float, count: int) -> bool:
    """Whether both sides hold both primers, and yet a pair hardly ever has the same one twice."""
    return count * by_chance > 15 and alike < by_chance / 8


def has_one_length(reads: Reads) -> bool:
    """Whether most reads are equally long, as a fixed number of cycles makes them."""
    return bool(np.unique_counts(reads.lengths).counts.max() > len(reads) / 2)


def spot_layout(reads: Reads) -> tuple[int, int] | None:
    """The lengths of the two mates, if each of these reads is both of them end to end."""
    usual = int(np.bincount(reads.lengths).argmax())
    if not 2 * _SHORTEST_MATE <= usual <= 2 * MAX_MATE:
        return None
    whole = np.flatnonzero(reads.lengths == usual)[:SAMPLE]
    spots = reads.bases[reads.offsets[whole, None] + np.arange(usual)]
    votes: dict[int, list[bytes]] = collections.defaultdict(list)
    for spot, mirrored in zip(spots, reverse_complement(spots), strict=True):
        joint, shared = _joint(spot.tobytes(), mirrored.tobytes())
        if min(joint, usual - joint) >= max(_SHORTEST_MATE, usual // 4):
            votes[joint].append(shared)
    # Primers that are each other's mirror image would be the same stretch in every read.
    for joint, stretches in sorted(votes.items(), key=lambda vote: -len(vote[1]))[:1]:
        if len(stretches) > _MANY * len(spots) and len(set(stretches)) > 3:
            return joint, usual - joint
    half = usual // 2
    halves = Reads.from_dense(spots[:, :_START]), Reads.from_dense(spots[:, half : half + _START])
    return (half, usual - half) if _are_opposite(*_alike_starts(*halves), len(spots)) else None


def _joint(spot: bytes, mirrored: bytes) -> tuple[int, bytes]:
    """Where the second mate starts, or 0, and the bases that both mates read.

    Those end the first mate and the second. If the mates read through, they start both.
    """
    if (at := spot.find(mirrored[:_SEED])) >= 0:
        shared = _common_start(spot[at:], mirrored)
        return at + len(shared), shared
    if (at := mirrored.find(spot[:_SEED])) >= 0:
        shared = _common_start(mirrored[at:], spot)
        return len(spot) - at - len(shared), shared
    return 0, b""


def _common_start(ours: bytes, theirs: bytes) -> bytes:
    pairs = enumerate(zip(ours, theirs, strict=False))
    return ours[: next((i for i, (one, other) in pairs if one != other), len(ours))]
