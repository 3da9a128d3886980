"""Why a run did not give everything back, as far as its reads show."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.decoding.likeness import are_diverse_oligos, length_odds, likeness
from semai_jax.pool.decoding.report import MOSTLY_PARTIAL, TOO_NOISY, PoolReport
from semai_jax.pool.format import runlimit
from semai_jax.pool.format.description import MIN_INSERT_LENGTH
from semai_jax.pool.primers import Primers
from semai_jax.pool.trim import Found, clip_adapters, find_primers
from semai_jax.pool.writing.plan import DEFAULT_OLIGO_LENGTH

_ENOUGH = 30  # Reads that show what kind of DNA they are.
_DEEP = 8  # Reads of each sequence, with which a pool's description is nearly always found.


@dataclasses.dataclass(frozen=True)
class Cause:
    kind: Literal["too short", "broken", "foreign", "too noisy", "too few", "lost"]
    explanation: str

    def __str__(self) -> str:
        return self.explanation


class Evidence(NamedTuple):
    reads: int
    reads_with_primers: int
    pools: list[PoolReport]  # Those that opened.
    sample: Reads  # Of the unexplained reads, with their primers.
    primers: Primers  # The commonest.
    mates: tuple[int, int] | None  # Their lengths, if many were joined without an overlap.
    has_head: bool  # A pool has shown itself, but its description is incomplete.


def cause_of_failure(evidence: Evidence) -> Cause:
    if lacking := [pool for pool in evidence.pools if pool.more_oligos_needed]:
        return _of_shortfall(lacking[0], _without_read_through(evidence.sample))
    sample = _without_read_through(evidence.sample)
    if not sample or np.quantile(sample.lengths, 0.95) < MIN_INSERT_LENGTH:
        usual = f"at {np.median(sample.lengths):.0f} nt" if sample else "as dimers of primers are"
        return Cause("too short", f"the reads are too short, {usual}, to hold oligos")

    found = find_primers(sample, evidence.primers)
    ends = found.present.sum(axis=1)
    has_primers = (ends > 0).sum() > len(sample) / 50
    own = sample.where(ends > 0) if has_primers else sample
    if not (evidence.has_head or are_diverse_oligos(own) or (has_primers and len(own) < _ENOUGH)):
        return Cause(
            "foreign",
            f"{evidence.reads_with_primers:,} of {evidence.reads:,} reads have the primers, and "
            "they look foreign, or else very noisy: they have runs of four equal bases, which no "
            "oligo from `semai store` has",
        )
    like = likeness(own)
    if like.reads + 2 * like.deviation < len(own) / 3 and not _are_accurate(own):
        return Cause(
            "too noisy",
            "few of the reads look like a pool's: they are very noisy, or else mostly foreign",
        )
    is_whole = has_primers and (ends == 2).sum() > len(own) / 2
    if not is_whole and not _have_one_length(own):
        return _broken(own, "too few of the pieces overlap to give a pool's description")
    may_not_meet = has_primers and (evidence.mates or not is_whole)
    cause = _unread_middle(found, evidence) if may_not_meet else None
    return cause or _too_few(own, bool(has_primers), evidence.has_head)


def _without_read_through(reads: Reads) -> Reads:
    """An adapter that only some reads show exactly may be a noisy primer, and is left on."""
    clipped = clip_adapters(reads)
    return clipped if (clipped.lengths < reads.lengths).sum() > 0.7 * len(reads) else reads


def _of_shortfall(pool: PoolReport, sample: Reads) -> Cause:
    if pool.partial_share >= MOSTLY_PARTIAL:
        if not _have_one_length(sample):
            return _broken(sample, "too few of the pieces overlap")
        return Cause("too short", "the reads are too short: too few of them overlap")
    if pool.error_rate >= TOO_NOISY:
        return Cause("too noisy", f"the reads are too noisy, with {pool.error_rate:.0%} errors")
    if pool.more_sequencing_would_help is False:
        return Cause("lost", f"too many oligos have no read: {pool.advice}")
    return Cause("too few", f"too few oligos were read well enough; {pool.advice}")


def _have_one_length(reads: Reads) -> bool:
    low, middle, high = np.quantile(reads.lengths, [0.25, 0.5, 0.75]) if reads else (0, 0, 0)
    return bool(high - low <= 0.15 * middle)


def _broken(pieces: Reads, consequence: str) -> Cause:
    usual = np.median(pieces.lengths)
    return Cause(
        "broken", f"the strands are broken into pieces of about {usual:.0f} nt, and {consequence}"
    )


def _are_accurate(reads: Reads) -> bool:
    """Two reads are seldom the same unless both are right, and then a description would show."""
    return len(reads) - len(set(reads.texts())) > len(reads) / 8 + _ENOUGH


def _too_few(reads: Reads, has_primers: bool, has_head: bool) -> Cause:
    clusters = Clusters.from_labels(reads, label_reads(reads, either_strand=True))
    is_deep = bool(clusters) and np.median(clusters.sizes[clusters.owners]) >= _DEEP
    if not is_deep and (has_head or not _are_accurate(reads)):
        return Cause("too few", "the reads are too few to hold a pool's description; sequence more")
    if has_head or (len(clusters) < _ENOUGH and has_primers):
        return Cause("lost", "too few different oligos are left to hold a pool's description")
    return Cause(
        "foreign",
        "the sequences were read well, yet none holds a pool's description: they are foreign, as "
        "in a code that is not ours, or only parts of the oligos",
    )


def _unread_middle(found: Found, evidence: Evidence) -> Cause | None:
    """For reads of one length that come in from the primers, and may never meet."""
    primers, (inserts, has_left, has_right) = evidence.primers, found.halves()
    flanks = len(primers.left) + len(primers.right)
    if evidence.mates:
        reach, form = sum(evidence.mates) - flanks, "mates of {} and {} nt".format(*evidence.mates)
    else:
        sides = [side for side in (has_left, has_right) if side.mean() > 0.1]
        reach = int(sum(np.median(inserts.lengths[side]) for side in sides))
        length = np.median(found.batch.lengths[found.present.any(axis=1)])
        form = f"{length:.0f} nt from {'either end' if len(sides) == 2 else 'one end'}"

    lengths = np.arange(max(reach - 20, MIN_INSERT_LENGTH), runlimit.MAX_LENGTH + 1)
    # Which primer is the left one is not always known.
    starts = inserts.where(has_left), inserts.where(has_right).other_strand()
    odds = np.logaddexp(*(length_odds(side)[lengths] for side in starts))
    oligo = lengths + flanks
    prior = np.where(oligo == DEFAULT_OLIGO_LENGTH, 300, np.where(oligo % 10 == 0, 10, 1))
    chances = np.exp(odds - odds.max(initial=-np.inf)) * prior
    chances /= chances.sum()
    if chances[lengths > reach].sum() < 0.9:
        return None
    gap = f"at least {max(lengths[np.cumsum(chances) > 0.05][0] - reach, 1)}"
    if chances.max() > 0.8:
        gap = f"{lengths[chances.argmax()] - reach}"
        form += f", where the oligos seem to have {oligo[chances.argmax()]} nt"
    return Cause(
        "too short",
        f"the reads are too short ({form}): {gap} nt of each oligo "
        "were never read; sequence with longer reads",
    )
