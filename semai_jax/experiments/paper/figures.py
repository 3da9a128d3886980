"""The paper's Figures 7 to 12, drawn from our results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from semai_jax.dna.constraints import PAPER_GC_RANGE
from semai_jax.experiments.paper import plan
from semai_jax.experiments.paper.measuring import Example
from semai_jax.experiments.paper.plan import DJSCC, SEMAI, SEMAI_WITHOUT_MRS, Quality, Results

_PAIR = {"SemAI-DNA": SEMAI, "DJSCC-DNA": DJSCC}
_MEASURES = "PSNR (dB)", "SSIM", "PSNR on the subject (dB)"
_PERCENTS = [100 * rate for rate in plan.ERROR_RATES]


def draw(results: Results, examples: dict[str, list[Example]]) -> dict[int, Figure]:
    """By their numbers in the paper."""
    charts = _losses, _screening, _error_rates, _biology, _rates
    return {number: chart(results) for number, chart in enumerate(charts, 7)} | {
        12: _examples(examples)
    }


def _panels(columns: int, x: str = "", ys: Sequence[str] = ()) -> tuple[Figure, list[Axes]]:
    figure = Figure((4 * max(columns, 1.5), 3.4), layout="constrained")
    panels = list(figure.subplots(1, columns, squeeze=False)[0])
    for panel, y in zip(panels, ys, strict=False):
        panel.set(xlabel=x, ylabel=y)
        panel.grid(alpha=0.3)
    return figure, panels


def _curves(panels: list[Axes], x: Sequence[float], points: list[Quality], **style: Any) -> None:
    for panel, values in zip(panels, zip(*points, strict=True), strict=True):
        panel.plot(x, values, marker="o", markersize=3, **style)
    panels[0].legend(fontsize="small")


def _losses(results: Results) -> Figure:
    figure, (panel,) = _panels(1, "Epochs", ["Loss"])
    for name, model in _PAIR.items():
        steps, losses = np.array(list(results.models[model].losses.items())).T
        panel.semilogy(steps * results.batch_size / results.training_pictures, losses, label=name)
    panel.legend()
    return figure


def _screening(results: Results) -> Figure:
    figure, panels = _panels(3, "Errors (%)", _MEASURES)
    shown = sum(rate <= 0.04 for rate in plan.ERROR_RATES)
    for index, kept in enumerate(plan.KEPT_READS):
        for model, how, line in (SEMAI, "MRS", "-"), (SEMAI_WITHOUT_MRS, "random", "--"):
            points = results.models[model._replace(keep_reads=kept)].by_error_rate[:shown]
            style = {"label": f"w = {kept}, {how}", "color": f"C{index}", "linestyle": line}
            _curves(panels, _PERCENTS[:shown], points, **style)
    return figure


def _error_rates(results: Results) -> Figure:
    figure, panels = _panels(3, "Errors (%)", _MEASURES)
    for name, points in {
        "SemAI-DNA": results.models[SEMAI].by_error_rate,
        "DJSCC-DNA": results.models[DJSCC].by_error_rate,
        "SemAI-DNA without MRS": results.models[SEMAI_WITHOUT_MRS].by_error_rate,
        "SemAI-DNA with consensus": results.models[SEMAI].consensus,
        "SemAI-DNA with the trellis": results.models[plan.TRELLIS].by_error_rate,
        plan.DIRECT: results.direct.by_error_rate,
    }.items():
        _curves(panels, _PERCENTS, points, label=name)
    return figure


def _biology(results: Results) -> Figure:
    figure, (runs, bases) = _panels(2)
    for side, (name, model) in zip((-0.2, 0.2), _PAIR.items(), strict=True):
        measured = results.models[model]
        shares = [measured.biology.homopolymers.get(length, 0) for length in range(1, 9)]
        runs.bar(np.arange(1, 9) + side, shares, 0.4, label=name, log=True)
        bases.bar(np.arange(5) + side, [*measured.composition, measured.biology.gc_content], 0.4)
    runs.set(xlabel="Homopolymer length", ylabel="Share of the runs")
    runs.legend()
    bases.set_xticks(range(5), [*"ACGT", "G + C"])
    bases.set(ylabel="Share of the bases")
    bases.hlines(PAPER_GC_RANGE, 3.5, 4.5, "black", "dotted")
    return figure


def _rates(results: Results) -> Figure:
    figure, panels = _panels(3, "Nucleotides per pixel", _MEASURES)
    for name, model in plan.SYSTEMS.items():
        points = [results.models[model._replace(rate=rate)].quality for rate in results.rates]
        note = " (no errors)" if model == plan.VAEU_QC else ""
        _curves(panels, results.rates, points, label=name + note)
    _curves(panels, results.rates, results.direct.by_rate, label=plan.DIRECT)
    return figure


def _examples(rows: dict[str, list[Example]]) -> Figure:
    columns = len(rows["Original"])
    figure = Figure((2 * columns + 0.3, 2.15 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for panels, (name, examples) in zip(grid, rows.items(), strict=True):
        panels[0].set_ylabel(name.replace(" with", "\nwith"))
        for panel, (pixels, caption) in zip(panels, examples, strict=True):
            panel.imshow(pixels)
            panel.set(xticks=[], yticks=[])
            panel.set_xlabel(caption, fontsize="small")
    return figure
