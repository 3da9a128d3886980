"""A plan's figures as a web page, with plots."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from semai_jax.archive.plan_report import PlanReport
from semai_jax.pages import Html, page, table, tag
from semai_jax.pages.plots import BLUE, GREEN, GREY, ORANGE, RED, plot
from semai_jax.pool.planning.costs import Choice
from semai_jax.pool.planning.coverage import COVERAGES, Reals

_DEAREST_SHOWN = 3  # Times the cheapest total. A cost rises without limit as the loss falls.
_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")


def plan_page(report: PlanReport, name: str, chances: Reals) -> str:
    """`chances` are those of the order as it is, at each of COVERAGES."""
    possible = [choice for choice in report.choices if choice.coverage is not None]
    figures = []
    if report.coverage is not None:
        about = "The chance that everything returns"
        figures.append(_figure(about, plot(about, lambda axes: _chances(axes, report, chances))))
    if possible:
        about = "The coverage that each --loss needs"
        figures.append(_figure(about, plot(about, lambda axes: _coverages(axes, report, possible))))
    if possible and report.cheapest:
        about = "What each --loss costs"
        figures.append(_figure(about, plot(about, lambda axes: _costs(axes, report, possible))))
    verdict = tag("h2", report.verdict), tag("p", report.advice)
    body = [
        tag("div", *verdict, style="poor" if report.coverage is None else "good"),
        tag("p", f"For the profile {report.run}."),
        tag("div", *figures, style="grid"),
        tag("h2", "The same files with another --loss"),
        tag("p", "A greater --loss takes more oligos, and fewer reads of each."),
        table(report.choice_table[1:], report.choice_table[0]),
        tag("p", report.caution),
    ]
    if len(report.groups) > 1:
        body += [tag("h2", "To read one group alone")]
        body += [table(report.group_table[1:], report.group_table[0])]
    return page(f"Sequencing plan for {name}", *body)


def _figure(title: str, drawing: Html) -> Html:
    return tag("section", tag("h2", title), drawing)


def _chances(axes: Axes, report: PlanReport, chances: Reals) -> None:
    least = report.coverage or 0
    near = 1.5 * least >= COVERAGES
    axes.plot(COVERAGES[near], chances[near], color=BLUE)
    axes.axvline(least, color=GREEN, linestyle="--", label=f"99 in 100, at {least:g}x")
    axes.set(xlabel="Coverage (reads of an oligo)", xlim=(0, None), ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")


def _coverages(axes: Axes, report: PlanReport, choices: Sequence[Choice]) -> None:
    axes.plot(*_curve(choices, "coverage"), color=BLUE)
    axes.set(ylabel="Coverage (reads of an oligo)", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    _mark(axes, report, "coverage")


def _costs(axes: Axes, report: PlanReport, choices: Sequence[Choice]) -> None:
    axes.plot(*_curve(choices, "cost"), color=BLUE, label="Total")
    axes.plot(*_curve(choices, "synthesis_cost"), color=GREY, linestyle="--", label="Synthesis")
    axes.plot(*_curve(choices, "sequencing_cost"), color=ORANGE, linestyle=":", label="Sequencing")
    least = _curve(choices, "cost")[1].min()
    axes.set(ylabel="Cost", ylim=(0, _DEAREST_SHOWN * least or 1))
    _mark(axes, report, "cost")


def _mark(axes: Axes, report: PlanReport, figure: str) -> None:
    """Shows where this order and the cheapest one lie, and labels the axis of losses."""
    for choice, label, marker, colour in (
        (report.as_stored, "This order", "o", RED),
        (report.cheapest, "Cheapest", "*", GREEN),
    ):
        if choice and choice.coverage is not None:
            axes.plot(*_curve([choice], figure), marker, color=colour, markersize=9, label=label)
    axes.set(xlabel="--loss (the share of oligos that may be lost)", xlim=(-0.02, 0.92))
    axes.yaxis.set_major_formatter(_NUMBERS)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small")


def _curve(choices: Sequence[Choice], figure: str) -> Reals:
    return np.array([(choice.loss, getattr(choice, figure)) for choice in choices]).T
