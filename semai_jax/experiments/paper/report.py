"""The paper's claims and its Tables IV and V, beside our figures, in Markdown."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

import numpy as np

from semai_jax.dna.constraints import PAPER_GC_RANGE, PAPER_MAX_RUN
from semai_jax.experiments.paper import plan
from semai_jax.experiments.paper.plan import DJSCC, SEMAI, Results

_AT_ONE_PERCENT = plan.ERROR_RATES.index(plan.TRAINING_ERRORS)
_NOT_MEASURED = "Not measured"  # On the subject, if no test picture has a clear one.


def report(results: Results) -> str:
    budget = (
        f"Each of {len(results.models)} models had {results.steps:,} steps of {results.batch_size} "
        f"pictures, from {results.training_pictures:,} resized to one tile, and is scored on "
        f"{results.test_pictures:,} others. ± is the standard deviation over {results.seeds} seeds."
        " The direct codec was trained apart. It gets whole pictures, side by side in real pools, "
        "and its rate includes their addresses and description."
    )
    sections = {
        "Claims": _table(["Claim", "Paper", "Ours", "Holds"], _claims(results)),
        "Scores at 1% errors": _table(
            ["Model", "PSNR (dB)", "SSIM", "PSNR on the subject (dB)"], _scores(results)
        ),
        "PSNR (dB) by nucleotides per pixel": _table(
            ["Model", *(f"{rate:g}" for rate in results.rates)], _by_rate(results)
        ),
        "Constraints": _table(
            ["Model", "Longest run", "Strands that break a constraint"], _constraints(results)
        ),
        "Table IV: sizes": _table(["Module", "Parameters", "MB in float32"], _sizes(results)),
        f"Table V: milliseconds a picture, on {results.device}": _table(
            ["System", "Finding the subject", "Encoder and decoder", "With MRS"], _times(results)
        ),
    }
    return "\n\n".join([budget, *(f"## {title}\n\n{table}" for title, table in sections.items())])


def withstood(psnrs: Sequence[float], target: float) -> float:
    """The error rate at which PSNRs over ERROR_RATES fall to `target`; infinite if they do not."""
    if np.isnan([*psnrs, target]).any():
        return math.nan
    falling = np.minimum.accumulate(psnrs)
    return float(np.interp(-target, -falling, plan.ERROR_RATES, right=math.inf))


def _claims(results: Results) -> Iterable[list[str]]:
    pairs = list(zip(results.over_seeds(SEMAI), results.over_seeds(DJSCC), strict=True))
    for title, measure, claimed, digits in (
        ("PSNR over DJSCC-DNA (dB), as the paper scores it", "psnr", 2.61, 2),
        ("The same on the subject's pixels alone", "subject_psnr", 2.61, 2),
        ("SSIM over DJSCC-DNA", "ssim", 0.13, 3),
    ):
        gains = [getattr(a.quality, measure) - getattr(b.quality, measure) for a, b in pairs]
        yield _claim(title, f"+{claimed}", _spread(gains, f"+.{digits}f"), fmean(gains) >= claimed)

    for title, measure in (
        ("Errors withstood at the PSNR that DJSCC-DNA has at 1%", "psnr"),
        ("The same on the subject's pixels alone", "subject_psnr"),
    ):
        curves = [[getattr(point, measure) for point in ours.by_error_rate] for ours, _ in pairs]
        target = fmean(getattr(b.by_error_rate[_AT_ONE_PERCENT], measure) for _, b in pairs)
        rate = withstood(np.mean(curves, 0).tolist(), target)
        shown = f"over {plan.ERROR_RATES[-1]:.0%}" if rate == math.inf else f"{rate:.1%}"
        yield _claim(
            title, "nearly 4%", _NOT_MEASURED if math.isnan(rate) else shown, rate >= 0.035
        )

    best = max(plan.choices_of_reads(), key=lambda model: results.models[model].quality.psnr)
    yield _claim("The best choice of reads", "w = 4, mrs", _reads(best), best == SEMAI)

    runs = [100 * ours.biology.long_runs for ours, _ in pairs]
    yield _claim(f"Runs over {PAPER_MAX_RUN} (%)", "under 0.1", _spread(runs), fmean(runs) < 0.1)
    gc = [100 * ours.biology.gc_content for ours, _ in pairs]
    within = PAPER_GC_RANGE[0] <= fmean(gc) / 100 <= PAPER_GC_RANGE[1]
    yield _claim("GC content (%)", "40 to 60", _spread(gc, ".1f"), within)


def _claim(title: str, paper: str, ours: str, holds: bool) -> list[str]:
    verdict = "Yes" if holds else "No"
    return [title, paper, ours, _NOT_MEASURED if ours == _NOT_MEASURED else verdict]


def _scores(results: Results) -> Iterable[list[str]]:
    rows = {
        name: [m.quality for m in results.over_seeds(plan.SYSTEMS[name])]
        for name in ("SemAI-DNA", "DJSCC-DNA")
    }
    rows["VAEU-QC, with no errors"] = [results.models[plan.VAEU_QC].quality]
    rows["SemAI-DNA with the trellis"] = [results.models[plan.TRELLIS].quality]
    rows[plan.DIRECT] = [results.direct.by_error_rate[_AT_ONE_PERCENT]]
    rows["SemAI-DNA, from our consensus"] = [results.models[SEMAI].consensus[_AT_ONE_PERCENT]]
    for model in plan.choices_of_reads():
        rows[f"SemAI-DNA, {_reads(model)}"] = [results.models[model].quality]
    for name, qualities in rows.items():
        psnrs, ssims, on_subjects = zip(*qualities, strict=True)
        yield [name, _spread(psnrs), _spread(ssims, ".3f"), _spread(on_subjects)]


def _by_rate(results: Results) -> Iterable[list[str]]:
    for name, model in plan.SYSTEMS.items():
        measured = (results.models[model._replace(rate=rate)] for rate in results.rates)
        yield [name, *(f"{each.quality.psnr:.2f}" for each in measured)]
    yield [plan.DIRECT, *(f"{quality.psnr:.2f}" for quality in results.direct.by_rate)]


def _constraints(results: Results) -> Iterable[list[str]]:
    for name, model in plan.SYSTEMS.items():
        biology = results.models[model].biology
        yield [name, str(max(biology.homopolymers)), f"{biology.strands_breaking_a_constraint:.1%}"]


def _sizes(results: Results) -> Iterable[list[str]]:
    sizes = {"SAM and ASI": results.finder_parameters}
    sizes |= {name: results.models[model].parameters for name, model in plan.SYSTEMS.items()}
    return ([name, f"{size:,}", f"{4 * size / 1e6:.2f}"] for name, size in sizes.items())


def _times(results: Results) -> Iterable[list[str]]:
    ours, theirs = results.models[SEMAI].seconds, results.models[DJSCC].seconds
    times = results.finder_seconds, ours["random"], ours["mrs"]
    yield ["SemAI-DNA", *(f"{1000 * seconds:.1f}" for seconds in times)]
    yield ["DJSCC-DNA", "", f"{1000 * theirs['random']:.1f}", ""]


def _reads(model: plan.Model) -> str:
    return f"w = {model.keep_reads}, {model.select}"


def _spread(values: Sequence[float], form: str = ".2f") -> str:
    if np.isnan(values).any():
        return _NOT_MEASURED
    mean = format(fmean(values), form)
    return f"{mean} ± {stdev(values):{form.lstrip('+')}}" if len(values) > 1 else mean


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
