"""Reads -> a report, against a design that was given or one that the reads decode to."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.checking import figures
from semai_jax.pool.checking.design import Design, Order
from semai_jax.pool.checking.error_rates import fit_rates
from semai_jax.pool.checking.evenness import Evenness, fit_evenness
from semai_jax.pool.checking.figures import Lines
from semai_jax.pool.checking.rebuilt import Rebuilt
from semai_jax.pool.checking.report import CheckReport, ErrorsByPlace, Fates
from semai_jax.pool.checking.survey import Survey
from semai_jax.pool.checking.verdict import Context, judge
from semai_jax.pool.decoding.run import DecodedRun
from semai_jax.pool.flanks import primers_around
from semai_jax.pool.primers import DEFAULT, PAIRS, Primers
from semai_jax.pool.reads import RunTally

_FAIR_SAMPLE = 500  # Oligos. Fewer cannot speak for the unsolved rest of a pool.
_READS_FOR_PRIMERS = 300


def against_design(
    batches: Iterable[Reads], oligos: Reads, names: Sequence[str], tally: RunTally | None = None
) -> CheckReport:
    """Checks a run of any pool. `tally` is what `read_batches` fills in."""
    design = Design.of(oligos)
    survey = Survey(design, batches)
    context = Context(tally or RunTally(), survey.look_alikes)
    return _report(survey, design, Order.whole(design, names), design.primers, context)


def against_decoded(
    batches: Iterable[Reads], run: DecodedRun, tally: RunTally | None = None
) -> CheckReport:
    """Checks a run against the pools that `decode_run` found in the same reads."""
    rebuilt = Rebuilt(run.decoded.pools)
    survey = Survey(rebuilt.design, batches)
    context = Context(tally or RunTally(), run=run, unknown=rebuilt.unknown)
    if rebuilt.design is None or not survey.copies.any():
        report = _of_reads(survey, run.primers or [DEFAULT], context)
        return dataclasses.replace(report, verdict=judge(report, None, context))
    order = rebuilt.order(survey.copies, run.primers)
    # A pool of a shared tube comes with a few reads of the others.
    in_tube = any(pool.primers for pool in run.decoded.pools)
    primers = list(dict.fromkeys([*run.primers, *(PAIRS if in_tube else ())]))
    return _report(survey, rebuilt.design, order, primers, context)


def _of_reads(survey: Survey, primers: Sequence[Primers], context: Context) -> CheckReport:
    fragments, whole = survey.reads.sum(axis=1).tolist()
    return CheckReport(
        reads=int(survey.lengths.sum()),
        bad_records=context.tally.bad_records,
        oligos_unknown=context.unknown,
        fates=Fates(whole, fragments, 0, *survey.unmatched(primers)),
        read_lengths=figures.read_lengths(survey.lengths),
    )


def _report(
    survey: Survey, design: Design, order: Order, primers: Sequence[Primers], context: Context
) -> CheckReport:
    sample, matches, _ = survey.errors.drawn()
    if not primers:  # The design may have been written down without them.
        rows = range(min(len(sample), _READS_FOR_PRIMERS))
        around = primers_around((design.oligos[matches["oligo"][n]], sample[n]) for n in rows)
        primers = [around] if around else []
    report, evenness = _with_coverage(_of_reads(survey, primers, context), survey, design, order)
    if len(sample):
        rates = fit_rates(design.oligos, survey.errors)
        by_place = (
            [None if np.isnan(rate) else rate for rate in figures.rounded(kind.round(6))]
            for kind in rates.by_place.T
        )
        substitutions, insertions, deletions = rates.overall.round(8).tolist()
        report = dataclasses.replace(
            report,
            substitution_rate=substitutions,
            insertion_rate=insertions,
            deletion_rate=deletions,
            errors_by_place=ErrorsByPlace(*by_place),
            ambiguous_share=survey.tied / int(survey.copies.sum()),
        )
    return dataclasses.replace(report, verdict=judge(report, evenness, context))


def _with_coverage(
    report: CheckReport, survey: Survey, design: Design, order: Order
) -> tuple[CheckReport, Evenness | None]:
    lines = Lines.of(order, survey.copies)
    groups = figures.groups_of(order, lines)
    amplified = np.array([*(group.amplified for group in groups), True])[order.group_of]
    left_out = order.rows[~amplified & lines.is_first & (order.rows >= 0)]
    stray_fragments, stray_whole = survey.reads[:, left_out].sum(axis=1).tolist()
    fates = dataclasses.replace(
        report.fates,
        whole=report.fates.whole - stray_whole,
        fragments=report.fates.fragments - stray_fragments,
        other_groups=stray_whole + stray_fragments,
    )
    lines, used = lines.where(amplified), fates.whole + fates.fragments
    known, missing = len(lines.numbers), lines.numbers[lines.counts == 0]
    report = dataclasses.replace(
        report,
        fates=fates,
        groups=groups,
        fragment_share=fates.fragments / used if used else None,
        oligos=known + report.oligos_unknown,
        oligos_missing=len(missing),
        missing_oligos=[order.names[line] for line in missing if order.names[line]],
    )
    if report.oligos_unknown and known < _FAIR_SAMPLE:
        return report, None
    report = dataclasses.replace(
        report,
        coverage=float(lines.coverage.mean()),
        usable_share=min(used / report.reads * (1 + report.oligos_unknown / known), 1.0),
    )
    if not used:
        return report, None
    evenness = fit_evenness(lines.comparable)
    report = dataclasses.replace(
        report,
        spread=evenness.spread if evenness else None,
        spread_error=evenness.spread_error if evenness else None,
        dropout=evenness.dropout if evenness else None,
        reads_per_oligo=figures.reads_per_oligo(lines.comparable, evenness),
        coverage_by_gc=figures.against_gc(design, order, lines),
        coverage_by_place=figures.against_place(order, lines),
    )
    return report, evenness
