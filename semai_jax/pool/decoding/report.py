"""What a sequencing run showed of a pool."""

import dataclasses

import numpy as np
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.bases import Bases, to_text
from semai_jax.dna.consensus import count_edits
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.decoding.likeness import SAMPLE, likeness
from semai_jax.pool.decoding.recovery import Recovery, Sampled
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.simulation.profiles import reads_per_oligo
lazy from semai_jax.pool.decoding import outlook

MOSTLY_PARTIAL = 0.25  # With more of the reads partial, their counts say little of the oligos.
TOO_NOISY = 0.32  # More reads of an oligo no longer make up for this many errors.

_FLANKS = 200  # Primers and adapters that may still be on a read.
_ANCHOR = 8  # Matching bases in a row, which chance seldom gives.
_ASTRAY = 80  # Bases with no anchor, which errors seldom give.
_ADVICE = {
    True: "more sequencing would help",
    False: "they seem to be absent from the sample, so more sequencing would not help",
    None: "these reads cannot tell whether more sequencing would help",
}


@dataclasses.dataclass(frozen=True)
class PoolReport:
    """Rates are per base, and shares are fractions of 1."""

    pool: str
    reads: int  # Those traced to one of its oligos.
    partial_share: float  # Of those, the reads that hold only a part of their oligo.
    coverage: float  # Those reads, per oligo written.
    substitution_rate: float
    insertion_rate: float
    deletion_rate: float
    oligos: int
    oligos_missing: int  # No read could be traced to them.
    oligos_repaired: int
    oligos_set_aside: int  # They passed their check by chance, and the erasure code showed it.
    # The further share of oligos that could be lost; 0 if some are lacking. None for a pool of
    # direct pictures alone, which any loss blurs and none destroys.
    margin: float | None
    more_oligos_needed: int
    more_sequencing_would_help: bool | None  # Twenty times the reads. None if they cannot tell.

    @property
    def error_rate(self) -> float:
        return self.substitution_rate + self.insertion_rate + self.deletion_rate

    @property
    def advice(self) -> str:
        return _ADVICE[self.more_sequencing_would_help]

    def __str__(self) -> str:
        about = "at least" if self.partial_share >= MOSTLY_PARTIAL else "about"
        outlook = ""
        if self.more_oligos_needed:
            outlook = f"\nNeeded    {more_oligos(self.more_oligos_needed)}; {self.advice}"
        elif self.margin is not None:
            outlook = f"\nMargin    {about} {self.margin:.1%} more of the oligos could be lost"
        partial = f"; {self.partial_share:.0%} hold only a part of their oligo"
        return (
            f"Pool      {self.pool}\n"
            f"Reads     {self.reads:,}, a coverage of {self.coverage:.1f}x"
            f"{partial if self.partial_share >= 0.05 else ''}\n"
            f"Errors    {self.substitution_rate:.2%} substitutions, {self.insertion_rate:.2%} "
            f"insertions, {self.deletion_rate:.2%} deletions\n"
            f"Oligos    {self.oligos:,} written, {self.oligos_missing:,} missing, "
            f"{self.oligos_repaired:,} repaired{outlook}"
        )


def more_oligos(count: int) -> str:
    return f"{count:,} more oligo{'s' * (count != 1)}"


def summarise(recovery: Recovery, ledger: Ledger, undecoded: Reads) -> PoolReport:
    """Reports on one of the ledger's pools, given the run's inserts that gave no oligo."""
    description, counts = recovery.description, recovery.read_counts
    edits = count_edits(_compared(recovery.inserts[read.slot], read) for read in recovery.sample)
    reads, bases = int(counts.sum()), max(1, edits.bases)
    error_rate = (edits.substitutions + edits.insertions + edits.deletions) / bases
    partial_share = recovery.partial_reads / max(reads, 1)
    needed = sum(recovery.shortfall(state) for state in recovery.blocks)

    # Decoding stops once a block is solved, so the oligos that it did not get to are judged by
    # their reads, if those are whole.
    enough = reads_per_oligo(error_rate, description.length)
    readable = (recovery.trust > 0) | recovery.has_exact_read
    if partial_share < MOSTLY_PARTIAL:
        readable |= counts >= enough
    margin = min(
        1 - state.block.stream.needed / max(1, int(readable[state.slots].sum()))
        for state in recovery.blocks
    )

    helps: bool | None = False
    if needed:
        is_alone = len(ledger.unfinished(description.length)) == 1
        can_tell = is_alone and partial_share < MOSTLY_PARTIAL and error_rate < TOO_NOISY
        helps = _would_more_help(recovery, ledger, undecoded, enough) if can_tell else None
    return PoolReport(
        pool=pool_name(recovery.identity),
        reads=reads,
        partial_share=partial_share,
        coverage=reads / description.oligos,
        substitution_rate=edits.substitutions / bases,
        insertion_rate=edits.insertions / bases,
        deletion_rate=edits.deletions / bases,
        oligos=description.oligos,
        oligos_missing=max(0, description.oligos - int(np.count_nonzero(counts | recovery.trust))),
        oligos_repaired=int(np.count_nonzero(recovery.trust == Trust.REPAIRED)),
        oligos_set_aside=recovery.set_aside,
        margin=max(0.0, margin),
        more_oligos_needed=needed,
        more_sequencing_would_help=helps,
    )


def _compared(insert: Bases, sampled: Sampled) -> tuple[str, str]:
    """An insert and its read, without any end at which the read stops short or goes astray."""
    ours, theirs = to_text(insert), to_text(sampled.read)
    if sampled.shift is not None:
        theirs = theirs[max(-sampled.shift, 0) :]
        ours = ours[max(sampled.shift, 0) :][: len(theirs)]
        theirs = theirs[: len(ours)]
    elif ours[:_ANCHOR] == theirs[:_ANCHOR] and ours[-_ANCHOR:] == theirs[-_ANCHOR:]:
        return ours, theirs
    for _ in range(2):  # Once for each end.
        blocks = Levenshtein.editops(ours, theirs).as_matching_blocks()
        if anchor := next((block for block in blocks if block.size >= _ANCHOR), None):
            least, most = sorted((anchor.a, anchor.b))
            if sampled.shift is not None or most > 1.4 * least + 3 or least > _ASTRAY:
                ours, theirs = ours[anchor.a :], theirs[anchor.b :]
        ours, theirs = ours[::-1], theirs[::-1]
    return ours, theirs


def _would_more_help(
    recovery: Recovery, ledger: Ledger, undecoded: Reads, enough: int
) -> bool | None:
    streams = []
    for states in recovery.streams:
        found = [int(np.count_nonzero(recovery.trust[state.slots])) for state in states]
        blocks = [
            outlook.Shortfall(recovery.shortfall(state), state.block.stream.written - count)
            for state, count in zip(states, found, strict=True)
            if recovery.shortfall(state)
        ]
        streams += [blocks] if blocks else []
    decoded = np.maximum(recovery.read_counts, recovery.trust > 0)
    seen = _undecoded_oligos(recovery, ledger, undecoded)
    written = recovery.description.oligos
    return outlook.would_more_help(decoded[decoded > 0], seen, written, enough, streams)


def _undecoded_oligos(recovery: Recovery, ledger: Ledger, reads: Reads) -> Indices:
    """The reads of each oligo that seems to be the pool's, but that was not decoded."""
    length = recovery.description.length
    reads = reads.where((reads.lengths > 0.8 * length) & (reads.lengths < 1.2 * length + _FLANKS))
    labels = label_reads(reads, either_strand=True)
    firsts, sizes = np.unique(labels, return_index=True, return_counts=True)[1:]
    # A sample tells how many of the clusters are foreign, or strays of oligos that were decoded.
    order = np.random.default_rng(0).permutation(len(sizes))
    sample = reads.take(firsts[order[:SAMPLE]])
    new = ~ledger.are_noisy_copies(sample)
    found = likeness(sample.where(new))
    own = new.sum() if 4 * (found.reads + 2 * found.deviation) > new.sum() else max(found.reads, 0)
    kept = np.concatenate([order[:SAMPLE][new], order[SAMPLE:]])
    return sizes[kept[: round(own * len(sizes) / max(len(sample), 1))]]
