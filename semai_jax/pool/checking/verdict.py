"""A run's figures in plain words. Advice is given only where a figure clearly calls for it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semai_jax.pool.checking.evenness import Evenness
from semai_jax.pool.checking.figures import Trend
from semai_jax.pool.checking.report import CheckReport, Grade, Verdict, percent
from semai_jax.pool.decoding.report import more_oligos
from semai_jax.pool.decoding.run import DecodedRun
from semai_jax.pool.reads import RunTally

_GRADES: tuple[Grade, ...] = ("poor", "fair", "good")
_DEEPER = 3  # Times the reads, for which the outlook is given.
_CLEAR = 5  # Standard errors, which chance does not give in a hundred tries.
_ROUGH = 0.1  # A standard error of the spread.


class Context(NamedTuple):
    """What the verdict needs to know that the report does not hold."""

    tally: RunTally
    look_alikes: int = 0  # Oligos with no word that is rare in the design.
    run: DecodedRun | None = None  # If there was no design.
    unknown: int = 0  # Oligos of that run's pools that could not be worked out.


class _Finding(NamedTuple):
    text: str
    grade: Grade = "good"
    fault: str = ""  # A few words for the headline.


def judge(report: CheckReport, evenness: Evenness | None, context: Context) -> Verdict:
    findings = list(_decoding(report, context.run) if context.run else ())
    if report.error_rate is not None:
        findings += _oligos(report, evenness)
        findings += _reads(report)
        findings += _errors(report, context.tally)
        findings += _evenness(report)
        findings += _caveats(report, context)
    elif not context.run:
        text = (
            f"None of the {report.reads:,} reads matches an oligo. "
            "Check that the design and the run belong together."
        )
        findings.append(_Finding(text, "poor", "no read matches the design"))
    elif context.run.decoded.pools:
        text = "No read could be compared with an oligo. Give the order as --design."
        findings.append(_Finding(text, "fair", "its oligos could not be worked out"))
    worst = sorted(findings, key=lambda finding: _GRADES.index(finding.grade))
    faults = ", and ".join([finding.fault for finding in worst if finding.grade != "good"][:2])
    if context.run and not context.run.decoded.pools:
        headline = "This run cannot be checked without its design."
    elif worst[0].grade == "good":
        read = "nearly every" if report.oligos_missing else "every"
        headline = f"The run looks good: {read} oligo was read."
        has_traces = context.run and context.run.traces
        if any(not group.amplified for group in report.groups) or has_traces:
            headline = (
                f"The run looks good, if a PCR was meant to select a group: {read} oligo of the "
                "chosen group was read, and the rest of the tube had few reads."
            )
    elif worst[0].grade == "fair":
        headline = f"The run worked, but {faults}."
    else:
        headline = f"The run needs attention: {faults}."
    return Verdict(worst[0].grade, headline, [finding.text for finding in findings])


def _graded(value: float, fair: float, poor: float) -> Grade:
    return "poor" if value > poor else "fair" if value > fair else "good"


def _decoding(report: CheckReport, run: DecodedRun) -> Iterator[_Finding]:
    pools, causes = run.decoded.pools, [*run.decoded.unreadable[:3], run.cause]
    reasons = "; ".join(str(cause) for cause in causes if cause)
    if not pools:
        yield _Finding(
            f"No pool could be decoded from the {report.reads:,} reads. Give the file that was "
            "ordered as --design: with it, any oligo pool can be checked.",
            "poor",
        )
        yield _Finding(f"If semai wrote the pool, this is why: {reasons}.")
        return
    whole = "the pool" if len(pools) == 1 else f"the {len(pools)} pools"
    if all(part.data is not None for p in pools for entry in p.entries for part in entry.parts):
        yield _Finding(f"Every file of {whole} can be retrieved from these reads.")
    else:
        needed = sum(pool.report.more_oligos_needed for pool in pools)
        lack = f": that takes {more_oligos(needed)}" if needed else ""
        text = f"Not every file of {whole} can be retrieved from these reads{lack}."
        yield _Finding(text, "poor", "not every file can be retrieved")
    if reasons:
        grade: Grade = "fair" if run.decoded.unreadable else "good"
        yield _Finding(f"Decoding says: {reasons}.", grade, "another pool did not open")
    if run.traces:
        yield _Finding(f"Other groups, whose traces are taken for carry-over: {len(run.traces):,}.")
    if report.oligos_unknown and report.oligos:
        few = " They are too few to show its coverage." if report.coverage is None else ""
        yield _Finding(
            f"Only {report.oligos - report.oligos_unknown:,} of the {report.oligos:,} oligos could "
            f"be worked out, and the figures are theirs.{few} Give the order as --design to check "
            "them all."
        )


def _oligos(report: CheckReport, evenness: Evenness | None) -> Iterator[_Finding]:
    if left_out := [group for group in report.groups if not group.amplified]:
        count = len(report.groups) - len(left_out)
        # With one group left, a selection is plain. With more, some may have been lost instead.
        yield _Finding(
            f"Only {count:,} of the {len(report.groups):,} groups of oligos, each with its own "
            f"primers, {'was' if count == 1 else 'were'} amplified. "
            "The figures leave out the other "
            f"{sum(group.oligos for group in left_out):,} oligos. That is as it should be after a "
            "PCR that selects; otherwise those groups were lost.",
            "good" if count == 1 else "fair",
            f"{len(left_out):,} of {len(report.groups):,} groups had almost no reads",
        )
    if report.coverage is None or report.oligos is None or report.oligos_missing is None:
        return
    known, missing = report.oligos - report.oligos_unknown, report.oligos_missing
    text = f"Each oligo has {report.coverage:,.1f} reads on average"
    if not missing:
        yield _Finding(f"{text}, and none of the {known:,} is missing.")
        return
    text += f". {missing:,} of {known:,} ({percent(missing / known)}) {_have(missing)} none."
    if evenness and evenness.spread_error < _ROUGH:
        text += f" {_outlook(evenness, known, missing)}"
    elif missing > 0.01 * known:
        text += " The reads are too few to tell whether those are absent or merely rare."
    fault = f"{percent(missing / known)} of the oligos have no read"
    yield _Finding(text, _graded(missing / known, 0.01, 0.1), fault)


def _have(count: int) -> str:
    return "has" if count == 1 else "have"


def _outlook(evenness: Evenness, oligos: int, missing: int) -> str:
    absent = min(round(evenness.dropout * oligos), missing)
    left = min(round(oligos * evenness.shares(np.zeros(1, int), _DEEPER)[0]), missing)
    deeper = f"{_DEEPER} times the reads would leave about {left:,} unread."
    if not absent:
        return f"Chance can explain that: {deeper}"
    if absent > 0.9 * missing:
        return "That is more than chance explains, so more sequencing would not find most of them."
    return f"About {absent:,} seem to be absent from the sample, and the rest merely rare: {deeper}"


def _reads(report: CheckReport) -> Iterator[_Finding]:
    fates, total = report.fates, report.reads
    if report.oligos_unknown:  # The reads of those oligos match nothing, through no fault.
        return
    kinds = {
        "are dimers of primers or adapters": fates.dimers,
        "have the primers but no known oligo": fates.unknown_inserts,
        "are foreign, or too damaged to recognise": fates.foreign,
        "are of the other groups": fates.other_groups,
    }
    wasted = sum(kinds.values()) / total
    shares = [f"{percent(n / total)} {kind}" for kind, n in kinds.items() if n >= 0.01 * total]
    text = "; ".join([f"Of the {total:,} reads, {percent(1 - wasted)} were used", *shares]) + "."
    if fates.dimers > 0.1 * total:
        text += " Selecting the library by size would remove the dimers."
    yield _Finding(
        text, _graded(wasted, 0.2, 0.7), f"only {percent(1 - wasted)} of the reads count"
    )
    if (share := report.fragment_share or 0) >= 0.05:
        yield _Finding(
            f"{percent(share)} of the used reads hold only a part of their oligo: the strands are "
            "broken, or the reads are too short. Each base then has fewer reads than its oligo.",
            _graded(share, 0.25, 1),
            f"{percent(share)} of the reads are fragments",
        )


def _errors(report: CheckReport, tally: RunTally) -> Iterator[_Finding]:
    rate = report.error_rate or 0
    yield _Finding(
        f"Errors affect {percent(rate)} of the bases: {percent(report.substitution_rate)} are "
        f"substituted, {percent(report.insertion_rate)} inserted and "
        f"{percent(report.deletion_rate)} deleted.",
        _graded(rate, 0.1, 0.25),
        f"{percent(rate)} of the bases are wrong",
    )
    places = report.errors_by_place.deletions if report.errors_by_place else []
    read = [place for place, rate in enumerate(places) if rate is not None]
    if read and (unread := read[-1] + 1 - read[0] - len(read)):
        yield _Finding(
            f"At least {unread:,} bases in the middle of the oligos went unread. Use longer reads.",
            "poor",
            "the reads do not reach the middle of the oligos",
        )
    elif tally.pairs_joined > tally.pairs / 2:
        yield _Finding("Most mates do not overlap. Their joint adds insertions or deletions.")


def _evenness(report: CheckReport) -> Iterator[_Finding]:
    if report.spread is None or report.spread_error is None:
        if report.coverage is not None:
            yield _Finding("Too few oligos were read more than once to show how even the pool is.")
        return
    kind = "even" if report.spread < 0.45 else "uneven" if report.spread < 1 else "very uneven"
    if report.spread_error < _ROUGH:
        yield _Finding(
            f"The pool is {kind}, with a spread of {report.spread:.2f}: the commonest tenth of the "
            f"oligos are at least {np.exp(2 * 1.2816 * report.spread):,.1f} times as abundant as "
            "the rarest tenth.",
            _graded(report.spread, 1, np.inf),
            "the pool is very uneven",
        )
    else:
        yield _Finding(f"The spread is roughly {report.spread:.1f}, from too few reads to be sure.")
    if low := _lowest(report.coverage_by_gc):
        yield _Finding(
            f"Coverage depends on GC content: oligos with about {low[0]:.0%} GC have "
            f"{low[1]:.0%} of the average."
        )
    if low := _lowest(report.coverage_by_place):
        yield _Finding(
            f"Coverage depends on the place in the order: oligos around number {low[0]:,.0f} have "
            f"{low[1]:.0%} of the average."
        )


def _lowest(trend: Trend | None) -> tuple[float, float] | None:
    """Where the coverage is lowest, and its share of the mean, if it is clearly and much lower."""
    if trend is None:
        return None
    coverage = np.array(trend.coverage)
    mean = np.average(coverage, weights=trend.oligos)
    is_low = (coverage < 0.7 * mean) & (coverage < mean - _CLEAR * np.array(trend.error))
    lowest = np.where(is_low, coverage, np.inf).argmin()
    return (trend.at[lowest], coverage[lowest] / mean) if is_low.any() else None


def _caveats(report: CheckReport, context: Context) -> Iterator[_Finding]:
    if (report.ambiguous_share or 0) >= 0.02:
        yield _Finding(
            f"{percent(report.ambiguous_share)} of the matched reads fit several oligos equally "
            "well, and were dealt among them. That can hide a missing oligo."
        )
    if context.look_alikes > 0.01 * (report.oligos or 0) + 2:
        yield _Finding(
            f"{context.look_alikes:,} oligos are made only of stretches that many others have. "
            "Their reads may be given to others, so the figures above cannot be relied on.",
            "poor",
            "many oligos cannot be told apart",
        )
    if report.bad_records:
        yield _Finding(
            f"Records that could not be parsed, and were skipped: {report.bad_records:,}."
        )
