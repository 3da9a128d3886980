"""Telling what a PCR carried over from the groups that a run was meant to read.

A group is a trace if it did not decode, and has under a tenth of the best pool's reads for each
oligo. Its share of the reads would not tell, since a small group has a small share of any run.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semai_jax.pool.writing.parity import binomial_tail

FAINT = 0.1
WELL_COVERED = 2  # Reads for each oligo. With no such pool, the whole run is thin.
FEWEST_READS = 3  # Fewer are a trace in any run: sequencers give a few reads to the wrong sample.

_BY_CHANCE = 1e-4  # One of 96 faint groups may then seem deeper in one run of a hundred.


@dataclasses.dataclass(frozen=True)
class Trace:
    pair: int  # Which of the shipped pairs it has, counted from 1.
    primers: str  # As LEFT,RIGHT.
    reads: int
    pool: str | None  # Its name, if that was read.


class Showing(NamedTuple):
    """How a run shows one group."""

    reads: int
    wanted: bool  # It decoded in full, or its primers were given.
    oligos: int | None  # As its description says, if that was read.
    distinct: int | None  # Or else the different oligos among its reads, if they can be counted.


def mention(traces: Sequence[Trace]) -> str:
    pools = "1 other pool" if len(traces) == 1 else f"{len(traces)} other pools"
    reads = sum(trace.reads for trace in traces)
    return (
        f"traces of {pools} were seen in {reads:,} of the reads, and taken for carry-over "
        "(--primers asks for one)"
    )


def find_traces(groups: Sequence[Showing], others: Sequence[Showing]) -> list[bool]:
    """Which groups are traces, given the run's pools with other primers, which never are."""
    opened = [(pool.reads / pool.oligos, pool.reads) for pool in (*groups, *others) if pool.oligos]
    coverage, reads = max(opened, default=(0, 0))
    faint = [_is_faint(group, coverage, reads) for group in groups]
    # A PCR picks few from many. Where most pools are well read, a faint one has failed.
    poorly_read = sum(
        is_faint and not (group.wanted and _is_well_covered(group))
        for group, is_faint in zip(groups, faint, strict=True)
    )
    was_selected = 2 * poorly_read >= len(groups) + len(others)
    return [
        not group.wanted and ((is_faint and was_selected) or group.reads < FEWEST_READS)
        for group, is_faint in zip(groups, faint, strict=True)
    ]


def _is_well_covered(group: Showing) -> bool:
    """A tiny pool has so many oligos to spare that it may decode from carry-over alone."""
    return group.oligos is not None and group.reads >= WELL_COVERED * group.oligos


def _is_faint(group: Showing, best_coverage: float, best_reads: int) -> bool:
    """A few reads measure a coverage poorly, so it must be over the limit beyond chance."""
    if best_coverage < WELL_COVERED:
        return False
    limit = FAINT * best_coverage
    if group.oligos:
        expected = limit * group.oligos
        trials = group.reads + round(1000 * expected)  # So many make the binomial a Poisson.
        return _is_plausible(group.reads, trials, expected / trials)
    if group.distinct is None:
        return group.reads < FAINT * best_reads
    repeating = 1 + np.expm1(-limit) / limit  # The share of reads whose oligo has been read before.
    return _is_plausible(group.reads - group.distinct, group.reads, repeating)


def _is_plausible(count: int, trials: int, chance: float) -> bool:
    return count <= trials * chance or binomial_tail(trials, chance, count) > _BY_CHANCE
