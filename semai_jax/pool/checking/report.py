"""All that `check` says of a run."""

import dataclasses
import textwrap
from typing import Literal

from semai_jax.pool.checking.figures import Group, ReadLengths, ReadsPerOligo, Trend

Grade = Literal["good", "fair", "poor"]


@dataclasses.dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    findings: list[str]


@dataclasses.dataclass(frozen=True)
class Fates:
    """Where the reads went. Each is counted once, and the first two kinds are the used ones."""

    whole: int
    fragments: int
    other_groups: int  # Of groups that were not amplified.
    dimers: int
    unknown_inserts: int  # They have the primers, but no known oligo between them.
    foreign: int


@dataclasses.dataclass(frozen=True)
class ErrorsByPlace:
    """Rates at each base of the oligos, from the 5' end. None where few reads reach."""

    substitutions: list[float | None]
    insertions: list[float | None]
    deletions: list[float | None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class CheckReport:
    """Shares and rates are fractions of 1. A figure that the reads cannot give is None."""

    verdict: Verdict = dataclasses.field(default_factory=lambda: Verdict("poor", "", []))
    substitution_rate: float | None = None  # For each base of an oligo that a read covers.
    insertion_rate: float | None = None
    deletion_rate: float | None = None
    spread: float | None = None  # The sigma of the oligos' lognormal abundance.
    spread_error: float | None = None  # One standard error.
    dropout: float | None = None  # Oligos that are absent, beyond what sampling explains.
    coverage: float | None = None  # Used reads for each oligo, absent ones included.
    usable_share: float | None = None  # Of all the reads.
    fragment_share: float | None = None  # Of the used reads.
    ambiguous_share: float | None = None  # Of the matched reads: another oligo fits as well.
    oligos: int | None = None
    oligos_unknown: int = 0  # With no design: those of them that could not be worked out.
    oligos_missing: int | None = None  # Of the others, those with no read.
    reads: int  # A pair of mates is one.
    bad_records: int
    fates: Fates
    groups: list[Group] = dataclasses.field(default_factory=list)
    read_lengths: ReadLengths
    reads_per_oligo: ReadsPerOligo | None = None
    coverage_by_gc: Trend | None = None
    coverage_by_place: Trend | None = None
    errors_by_place: ErrorsByPlace | None = None
    missing_oligos: list[str] = dataclasses.field(default_factory=list)

    @property
    def error_rate(self) -> float | None:
        rates = self.substitution_rate, self.insertion_rate, self.deletion_rate
        return None if None in rates else sum(rate or 0 for rate in rates)

    @property
    def is_profile(self) -> bool:
        """Whether `simulate` and `plan` can take it."""
        return self.error_rate is not None and self.spread is not None

    def __str__(self) -> str:
        findings = (
            textwrap.fill(finding, 100, initial_indent="- ", subsequent_indent="  ")
            for finding in self.verdict.findings
        )
        return "\n".join([self.verdict.headline, *findings])


def percent(share: float | None) -> str:
    """With two or three figures, and never rounded to none or to all."""
    if share is None:
        return "unknown"
    nearest = min(share, 1 - share)
    if nearest <= 0:
        return f"{share:.0%}"
    if share < 1e-5:
        return "under 0.001%"
    places = 3 if share < 0.001 else 2 if share < 0.01 else 1
    return "over 99.9%" if share > 0.999 else f"{share:.{places}%}"
