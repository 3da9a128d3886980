"""The strand behind each cluster of noisy reads."""

import collections
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.bases import PAD, Bases, to_text
from semai_jax.dna.consensus.beam import Reals
from semai_jax.dna.consensus.calibration import calibrate
from semai_jax.dna.consensus.error_model import ErrorModel
from semai_jax.dna.consensus.reconstruction import Effort, copy_majorities, reconstruct
from semai_jax.dna.ragged import Clusters, Reads, offsets_of
from semai_jax.errors import UsageError

MAX_LENGTH = 10_000
MAX_CANDIDATES = 4096
MAX_READS = 20  # Of one cluster. More add time, and hardly any accuracy...
MAX_NOISY_READS = 48  # ...unless over this share of their bases are errors.
_NOISY = 0.15

_QUICK = Effort(width=6, margin=7.0, errors_per_read=0.0, rescored=4.0)
_THOROUGH = Effort(width=20, margin=3.0, errors_per_read=1.0, rescored=4.0)
_LISTING = Effort(width=24, margin=5.0, errors_per_read=1.0, rescored=0.0)
_ANY_LENGTH = Effort(width=6, margin=7.0, errors_per_read=0.0, rescored=0.0, any_length=True)
_RUNNERS_UP = 6
_CHUNK = 1 << 15


class Candidates(NamedTuple):
    sequences: Bases  # [clusters, count, length], likeliest first; zeros where there are fewer.
    costs: Reals  # [clusters, count] log odds against the first, in nats; infinite where none.


class ErrorCounts(NamedTuple):
    substitutions: int
    insertions: int
    deletions: int
    bases: int  # Of the known sequences, once for each read: what a rate divides by.


def fit_error_model(clusters: Clusters, length: int | None = None) -> ErrorModel:
    """Learns the channel's error rates from a sample of the clusters, with no true sequence."""
    clusters = _usable(clusters, length)
    return calibrate(clusters, length or _longest(clusters), any_length=length is None)


def free_sequences(clusters: Clusters, model: ErrorModel) -> Reads:
    """The likeliest sequence of each cluster, at whatever length its reads suggest."""
    clusters = _usable(clusters, None, model)
    found = reconstruct(clusters, _longest(clusters), model, _ANY_LENGTH, 1)
    return Reads.from_dense(found.strands[:, 0])


def best_sequences(clusters: Clusters, length: int, model: ErrorModel | None = None) -> Bases:
    """The likeliest sequence of each cluster.

    Args:
      clusters: reads of the written strand, without primers.
      length: the sequences' length.
      model: from `fit_error_model`; by default, fitted to these clusters.

    Returns:
      [clusters, length] bases 1-4; zeros for a cluster with no read under twice the length.
    """
    clusters = _usable(clusters, length, model)
    sequences = np.zeros((len(clusters), length), np.uint8)
    copy_majorities(clusters, sequences)
    disputed = np.flatnonzero((sequences[:, 0] == PAD) & (clusters.sizes > 0))
    for start in range(0, len(disputed), _CHUNK):
        model = model or calibrate(clusters, length)
        pending = disputed[start : start + _CHUNK]
        for effort in (_QUICK, _THOROUGH):
            found = reconstruct(clusters.take(pending), length, model, effort, _RUNNERS_UP)
            sequences[pending] = found.strands[:, 0]
            pending = pending[(found.strain > 0) & (clusters.sizes[pending] > 1)]
    return sequences


def ranked_sequences(
    clusters: Clusters, length: int, count: int, model: ErrorModel | None = None
) -> Candidates:
    """Up to `count` likely sequences of each cluster, for a check to choose among."""
    if not 1 <= count <= MAX_CANDIDATES:
        raise UsageError(f"ask for 1 to {MAX_CANDIDATES} candidates, not {count}")
    clusters = _usable(clusters, length, model)
    model = model or calibrate(clusters, length)
    found = reconstruct(clusters, length, model, _LISTING, count)
    return Candidates(found.strands, found.costs)


def dense_consensus(reads: ArrayLike, length: int | None = None) -> Bases:
    """[clusters, reads, read_length] bases padded with 0 -> [clusters, length or read_length]."""
    dense = np.asarray(reads, np.uint8)
    count, depth, width = dense.shape
    flat = Reads.from_dense(dense.reshape(count * depth, width))
    return best_sequences(Clusters.from_sizes(flat, np.full(count, depth)), length or width)


def count_errors(clusters: Clusters, sequences: Bases) -> ErrorCounts:
    """Totals the fewest edits that turn each cluster's known sequence into each of its reads."""
    reads = clusters.reads.take(clusters.members).texts()
    return count_edits(
        (sequence, read)
        for cluster, sequence in enumerate(map(to_text, sequences))
        for read in reads[clusters.offsets[cluster] : clusters.offsets[cluster + 1]]
    )


def count_edits(pairs: Iterable[tuple[str, str]]) -> ErrorCounts:
    """The same, over (sequence, read) pairs."""
    tally: collections.Counter[str] = collections.Counter()
    bases = 0
    for sequence, read in pairs:
        bases += len(sequence)
        tally.update(edit.tag for edit in Levenshtein.editops(sequence, read))
    return ErrorCounts(tally["replace"], tally["insert"], tally["delete"], bases)


def _longest(clusters: Clusters) -> int:
    """A length that no cluster's sequence exceeds, even if a third of its bases were deleted."""
    return int(1.5 * clusters.mean_lengths.max(initial=8))


def _usable(clusters: Clusters, length: int | None, model: ErrorModel | None = None) -> Clusters:
    """Keeps each cluster's reads nearest the length, or its own mean, and drops hopeless ones."""
    if length is not None and not 1 <= length <= MAX_LENGTH:
        raise UsageError(f"the length must be 1 to {MAX_LENGTH}, not {length}")
    may_be_noisy = model.error_rate > _NOISY if model else length is None
    most = MAX_NOISY_READS if may_be_noisy else MAX_READS
    owner = clusters.owners
    target = length or np.rint(clusters.mean_lengths).astype(np.int64)[owner]
    misfit = np.abs(clusters.lengths - target)
    order = np.argsort(owner * MAX_LENGTH + np.minimum(misfit, MAX_LENGTH - 1), kind="stable")
    misfit, first = misfit[order], clusters.offsets[owner]
    keep = (np.arange(len(order)) - first < most) & (misfit < target)
    keep &= misfit <= misfit[first] + np.maximum(target // 4, 8)
    sizes = np.bincount(owner[keep], minlength=len(clusters))
    return Clusters(clusters.reads, clusters.members[order[keep]], offsets_of(sizes))
