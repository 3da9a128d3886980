"""A report as one web page. Its size does not grow with the design or the run."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from semai_jax.pages import Html, page, table, tag
from semai_jax.pages.plots import BLUE, GREEN, GREY, ORANGE, RED, plot
from semai_jax.pool.checking.figures import Group, ReadLengths, ReadsPerOligo, Trend
from semai_jax.pool.checking.report import CheckReport, ErrorsByPlace, percent

_MAX_NAMES, _OPEN_NAMES, _LONGEST_NAME = 1000, 12, 200
_MAX_GROUPS = 200
_SMOOTH = 50  # The errors that a point of their plot should rest on.
_COMMAS = "{x:,.10g}"
_FATES = {
    "whole": ("Used: whole", BLUE),
    "fragments": ("Used: fragments", GREEN),
    "other_groups": ("Other groups", GREY),
    "dimers": ("Dimers", ORANGE),
    "unknown_inserts": ("Unknown inserts", GREY),
    "foreign": ("Foreign", RED),
}


def report_page(report: CheckReport, source: str) -> str:
    """`source` says which files were checked."""
    verdict = report.verdict
    findings = tag("ul", *(tag("li", finding) for finding in verdict.findings))
    return page(
        "Sequencing run check",
        tag("div", tag("h2", verdict.headline), findings, style=verdict.grade),
        _tiles(report),
        tag("div", *_plots(report), style="grid"),
        *_groups(report.groups),
        *_missing(report),
        tag("p", tag("small", source)),
    )


def _tiles(report: CheckReport) -> Html:
    tiles: dict[str, tuple[float | None, Callable[[float], str]]] = {
        "reads": (report.reads, "{:,}".format),
        "of the reads usable": (report.usable_share, percent),
        "reads per oligo": (report.coverage, "{:,.1f}".format),
        "errors per base": (report.error_rate, percent),
        "spread": (report.spread, "{:.2f}".format),
        "oligos missing": (None if report.oligos_unknown else report.oligos_missing, "{:,}".format),
    }
    cells = (
        tag("div", tag("b", spell(value)), tag("small", name))
        for name, (value, spell) in tiles.items()
        if value is not None
    )
    return tag("div", *cells, style="tiles")


def _plots(report: CheckReport) -> Iterator[Html]:
    def section(title: str, draw: Callable[..., None], data: object, caption: str) -> Html:
        if data is None:
            return Html()
        drawing = plot(title, functools.partial(draw, data))
        return tag("section", tag("h2", title), tag("figure", drawing, tag("figcaption", caption)))

    yield section(
        "Read lengths",
        _draw_lengths,
        report.read_lengths,
        "Mates count as one merged read. The last bar holds all longer reads.",
    )
    yield section(
        "Where the reads went",
        _draw_fates,
        report,
        "A fragment has under four fifths of its oligo. An unknown insert has the primers, but no "
        "known oligo between them.",
    )
    yield section(
        "Reads per oligo",
        _draw_counts,
        report.reads_per_oligo,
        "The spread is the sigma of a lognormal abundance, with the luck of sampling taken out. "
        "The last bar holds all higher counts.",
    )
    errors_a_base = (report.error_rate or 0) * (report.fates.whole + report.fates.fragments)
    window = min(int(_SMOOTH / (errors_a_base + 1)) + 1, 20)
    yield section(
        "Errors along the oligo",
        functools.partial(_draw_errors, window=window),
        report.errors_by_place,
        "From synthesis, storage and sequencing together, on the oligo as it was ordered."
        + (f" As errors are few, each step is the mean of {window} bases." if window > 1 else ""),
    )
    band = "If it makes no difference, 19 points in 20 fall within the grey band."
    yield section(
        "Coverage against GC content",
        _draw_gc,
        report.coverage_by_gc,
        f"GC content is that between the primers. {band}",
    )
    yield section(
        "Coverage against place in the order",
        _draw_places,
        report.coverage_by_place,
        f"A dip can mean a failed part of the synthesis. {band}",
    )


def _with_commas(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_COMMAS)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1, handlelength=1,
        handletextpad=0.4, borderaxespad=0, fontsize="small",
    )  # fmt: skip


def _draw_lengths(lengths: ReadLengths, axes: Axes) -> None:
    every = np.add(lengths.matched, lengths.other)
    axes.stairs(every, lengths.edges, fill=True, color=ORANGE, label="Of no known oligo")
    axes.stairs(lengths.matched, lengths.edges, fill=True, color=BLUE, label="Of an oligo")
    _with_commas(axes, "Length (nt)", "Reads")
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)  # So that a few dimers show.
    axes.set_ylim(top=2 * every.max())
    axes.yaxis.set_major_formatter(_COMMAS)
    _legend(axes)


def _draw_fates(report: CheckReport, axes: Axes) -> None:
    kinds = [kind for kind in _FATES if kind != "other_groups" or report.fates.other_groups]
    counts = [getattr(report.fates, kind) for kind in kinds]
    labels, colours = zip(*(_FATES[kind] for kind in kinds), strict=True)
    if report.oligos is None or report.oligos_unknown:  # Then nothing shows a read to be foreign.
        labels = (*labels[:-1], "Unrecognised")
    bars = axes.barh(labels, counts, color=colours, height=0.65)
    axes.bar_label(bars, [f"{percent(n / report.reads)} ({n:,})" for n in counts], padding=4)
    room = 1.65 + len(f"{report.reads:,}") / 12  # For the longest bar's label.
    axes.set(xlim=(0, room * max(counts)), xticks=[])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)


def _draw_counts(counts: ReadsPerOligo, axes: Axes) -> None:
    edges = np.array(counts.edges) - 0.5
    edges[0] = edges[1] - (edges[-1] - edges[-2])  # The bar of the unread is as wide as the others.
    axes.stairs(counts.oligos[1:], edges[1:], fill=True, color=BLUE, label="Read")
    axes.stairs(counts.oligos[:1], edges[:2], fill=True, color=RED, label="Missing")
    if counts.fitted:
        middles = (edges[:-2] + edges[1:-1]) / 2
        axes.plot(middles, counts.fitted[:-1], color="black", label="Fitted spread")
    _with_commas(axes, "Reads", "Oligos")
    _legend(axes)


def _draw_errors(errors: ErrorsByPlace, axes: Axes, window: int) -> None:
    for kind, rates in vars(errors).items():
        edges = np.append(np.arange(0, len(rates), window), len(rates))
        means = np.add.reduceat(np.array(rates, float), edges[:-1]) / np.diff(edges)
        axes.plot(np.repeat(edges, 2)[1:-1] + 0.5, np.repeat(means, 2), lw=1, label=kind.title())
    _with_commas(axes, "Base, from the 5\N{PRIME} end", "Errors per base")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(top=max(axes.get_ylim()[1], 1e-3))
    _legend(axes)


def _draw_trend(trend: Trend, axes: Axes, across: str) -> None:
    mean, error = np.average(trend.coverage, weights=trend.oligos), 2 * np.array(trend.error)
    axes.fill_between(trend.at, mean - error, mean + error, color=GREY, alpha=0.3, linewidth=0)
    axes.plot(trend.at, trend.coverage, "o-", markersize=3, linewidth=1)
    _with_commas(axes, across, "Reads per oligo")
    axes.set_ylim(top=1.2 * max(*trend.coverage, mean + error.max()))


def _draw_gc(trend: Trend, axes: Axes) -> None:
    _draw_trend(trend, axes, "GC content")
    axes.set_xlim(trend.at[0] - 0.02, trend.at[-1] + 0.02)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _draw_places(trend: Trend, axes: Axes) -> None:
    _draw_trend(trend, axes, "Number in the order")


def _groups(groups: list[Group]) -> Iterator[Html]:
    if len(groups) < 2:
        return

    def listed(chosen: list[Group]) -> Html:
        rows = (
            [_cut(g.first_oligo), f"{g.oligos:,}", f"{g.coverage:,.1f}", f"{g.oligos_missing:,}"]
            for g in chosen[:_MAX_GROUPS]
        )
        return table(rows, ["First oligo", "Oligos", "Coverage", "Missing"])

    yield tag("h2", "Groups, each with its own primers")
    for amplified, title in ((True, "Amplified"), (False, "Not amplified")):
        if chosen := [group for group in groups if group.amplified == amplified]:
            heading = f"{title}: {len(chosen):,}"
            if len(chosen) > _MAX_GROUPS:
                heading += f", of which these are the first {_MAX_GROUPS}"
            yield _folded(heading, listed(chosen), is_long=len(chosen) > 8)


def _missing(report: CheckReport) -> Iterator[Html]:
    names, count = report.missing_oligos, report.oligos_missing
    shown = _OPEN_NAMES if len(names) > 2 * _OPEN_NAMES else len(names)
    yield tag("h2", "Missing oligos")
    if count is None or report.oligos_unknown:
        yield tag("p", "Without the design, they cannot all be known.")
    elif not count:
        yield tag("p", f"Each of the {report.oligos:,} oligos that were checked has a read.")
    if count and len(names) < count:
        yield tag("p", f"{count - len(names):,} with no read cannot be named without the design.")
    if names:
        yield tag("p", f"With no read: {len(names):,}.")
        yield _listed(names[:shown])
    if more := names[shown:_MAX_NAMES]:
        yield _folded(f"{len(more):,} more", _listed(more), is_long=True)
    if len(names) > _MAX_NAMES:
        yield tag("p", f"These are the first {_MAX_NAMES:,}. The report under --json has them all.")


def _listed(names: list[str]) -> Html:
    return tag("ul", *(tag("li", _cut(name)) for name in names), style="names")


def _folded(heading: str, content: Html, *, is_long: bool) -> Html:
    if is_long:
        return tag("details", tag("summary", heading), content)
    return tag("div", tag("p", heading), content)


def _cut(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "\N{HORIZONTAL ELLIPSIS}"
