"""What a sequencing run showed of a pool."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import to_text
from semai_jax.dna.consensus import count_edits
from semai_jax.dna.ragged import Indices
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.recovery import Recovery
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.simulation.profiles import reads_per_oligo


@dataclasses.dataclass(frozen=True)
class PoolReport:
    """Rates are per base, and shares are fractions of 1."""

    pool: str
    reads: int  # Those traced to one of its oligos.
    coverage: float  # Those reads, per oligo written.
    substitution_rate: float
    insertion_rate: float
    deletion_rate: float
    oligos: int
    oligos_missing: int  # No read could be traced to them.
    oligos_repaired: int
    margin: float  # The further share of oligos that could be lost; 0 if some are lacking.
    more_oligos_needed: int
    more_sequencing_would_help: bool

    def __str__(self) -> str:
        if not self.more_oligos_needed:
            outlook = f"Margin    about {self.margin:.1%} more of the oligos could be lost"
        else:
            advice = (
                "more sequencing would help"
                if self.more_sequencing_would_help
                else "they seem to be absent from the sample, so more sequencing would not help"
            )
            outlook = f"Needed    {more_oligos(self.more_oligos_needed)}; {advice}"
        return (
            f"Pool      {self.pool}\n"
            f"Reads     {self.reads:,}, a coverage of {self.coverage:.1f}x\n"
            f"Errors    {self.substitution_rate:.2%} substitutions, {self.insertion_rate:.2%} "
            f"insertions, {self.deletion_rate:.2%} deletions\n"
            f"Oligos    {self.oligos:,} written, {self.oligos_missing:,} missing, "
            f"{self.oligos_repaired:,} repaired\n{outlook}"
        )


def more_oligos(count: int) -> str:
    return f"{count:,} more oligo{'s' * (count != 1)}"


def summarise(recovery: Recovery, undecoded: Indices) -> PoolReport:
    """Reports on a pool, given the sizes of the clusters of its length that gave no oligo."""
    description, counts = recovery.description, recovery.read_counts
    rates = _error_rates(recovery)
    missing = max(0, description.oligos - int(np.count_nonzero(counts | recovery.trust)))
    needed = sum(recovery.shortfall(state) for state in recovery.blocks)

    # Decoding stops once a block is solved, so the oligos that it did not get to are judged by
    # their reads.
    enough = reads_per_oligo(sum(rates), description.length)
    readable = (recovery.trust > 0) | recovery.has_exact_read | (counts >= enough)
    margin = min(
        1 - state.block.stream.needed / max(1, int(readable[state.slots].sum()))
        for state in recovery.blocks
    )

    in_reach = min(1, (len(undecoded) + _unseen(np.append(counts, undecoded))) / max(1, missing))
    helps = any(
        0 < short <= in_reach * (state.block.stream.written - state.block.stream.needed + short)
        for state in recovery.blocks
        for short in [recovery.shortfall(state)]
    )
    reads = int(counts.sum())
    return PoolReport(
        pool=pool_name(recovery.identity),
        reads=reads,
        coverage=reads / description.oligos,
        substitution_rate=rates[0],
        insertion_rate=rates[1],
        deletion_rate=rates[2],
        oligos=description.oligos,
        oligos_missing=missing,
        oligos_repaired=int(np.count_nonzero(recovery.trust == Trust.REPAIRED)),
        margin=max(0.0, margin),
        more_oligos_needed=needed,
        more_sequencing_would_help=helps,
    )


def _error_rates(recovery: Recovery) -> tuple[float, float, float]:
    edits = count_edits(
        (to_text(recovery.inserts[slot]), to_text(read)) for _, slot, read in recovery.sample
    )
    bases = max(1, edits.bases)
    return edits.substitutions / bases, edits.insertions / bases, edits.deletions / bases


def _unseen(counts: NDArray[np.int64]) -> float:
    """Chao's estimate of the oligos that are in the sample, but that no read has shown yet."""
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return float(once * (once - 1) / (2 * (twice + 1)))
