"""Running all of the paper's experiments."""

import dataclasses
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

import jax

from semai_jax import buckets
from semai_jax.codecs.paper.trained import Codec
from semai_jax.errors import InputError, require
from semai_jax.experiments.paper import direct_measuring, figures, measuring, plan
from semai_jax.experiments.paper.report import report
from semai_jax.experiments.runs import train_and_evaluate
from semai_jax.experiments.subjects import Subjects
from semai_jax.files import PathLike, output_folder, refuse_overwrite
from semai_jax.images.datasets import list_pictures, refuse_inside, sample_pictures, split_pictures
from semai_jax.images.io import read_header, read_rgb
from semai_jax.training import checkpoints

logger = logging.getLogger(__name__)

_OUTPUTS = [*(f"figure{number}.png" for number in range(7, 13)), "results.json", "report.md"]


@dataclasses.dataclass(frozen=True)
class Reproduction:
    out: Path
    report: str  # In Markdown, as in report.md.

    def __str__(self) -> str:
        return f"{self.report}\n\nThe figures and all the numbers are in {self.out}"


def reproduce(
    data: PathLike,
    out: PathLike,
    *,
    steps: int = 100_000,
    seeds: int = 3,
    rates: Sequence[float] = plan.RATES,
    test_data: PathLike = "",
    examples: PathLike | None = None,
    direct: PathLike = "direct",
    force: bool = False,
) -> Reproduction:
    """Trains the paper's models, and writes its figures and tables. The same call resumes.

    Args:
      data: a folder of pictures, or VOC2012.
      out: the folder for runs/, figure7.png to figure12.png, report.md and results.json.
      steps: for each model.
      seeds: for the headline pair, SemAI-DNA and DJSCC-DNA.
      rates: nucleotides per pixel, for Figure 11. The headline rate, 0.25, is always one.
      test_data: the test pictures; by default, VOC2012's `val` list or a tenth of the folder.
      examples: a folder whose first four pictures Figure 12 shows; by default, scikit-image's.
      direct: the trained direct codec to score beside them; by default, the shipped one.
      force: overwrite an earlier reproduction's figures and tables. Its runs are always reused.
    """
    require(0 < seeds <= 100, f"the seeds must be from 1 to 100, not {seeds}")
    require(not buckets.is_remote(out), f"{out} must be a local folder")
    data, test_data = os.fspath(data), os.fspath(test_data)
    rates = sorted({*rates, plan.SEMAI.rate})
    configs = {model: model.config(data, test_data, steps) for model in plan.models(seeds, rates)}
    for config in configs.values():
        config.validate()
    for folder in filter(None, (data, test_data, examples)):
        refuse_inside(out, folder)
    workdirs = {model: Path(out, "runs", model.name) for model in configs}
    split = split_pictures(*(os.fspath(buckets.on_disk(path)) for path in (data, test_data)))
    shown = list_pictures(examples)[:4] if examples else sample_pictures()[:3]
    refuse_overwrite(*(Path(out, name) for name in _OUTPUTS), force=force, inputs=shown)
    for path in shown:
        read_header(path)
    direct_codec = checkpoints.load(direct, "direct")

    thumbnails, measured = measuring.Thumbnails(split.test, Subjects("")), {}
    for number, (model, config) in enumerate(configs.items(), 1):
        logger.info("model %d of %d: %s", number, len(configs), model.name)
        if train_and_evaluate(config, workdirs[model]) is None:
            raise InputError(
                f"stopped at model {number} of {len(configs)}; the same command goes on"
            )
        measured[model] = measuring.measure(model, workdirs[model], thumbnails)

    logger.info("scoring the direct codec")
    whole = thumbnails.given_to(Codec.load(workdirs[plan.DJSCC]))
    finder_parameters, finder_seconds = measuring.finder_costs(read_rgb(shown[0]))
    results = plan.Results(
        steps=steps,
        batch_size=configs[plan.SEMAI].train.batch_size,
        training_pictures=len(split.train),
        test_pictures=len(split.test),
        seeds=seeds,
        rates=rates,
        device=jax.devices()[0].device_kind,
        finder_parameters=finder_parameters,
        finder_seconds=finder_seconds,
        models=measured,
        direct=direct_measuring.measure(direct_codec, whole, rates),
    )
    richest = {name: workdirs[m._replace(rate=rates[-1])] for name, m in plan.SYSTEMS.items()}
    rows = measuring.examples(shown, richest)
    rows[plan.DIRECT] = direct_measuring.examples(direct_codec, rows["Original"], rates[-1])
    drawn, text = figures.draw(results, rows), report(results)
    with output_folder(out, _OUTPUTS, force=force) as scratch:
        for number, figure in drawn.items():
            figure.savefig(scratch / f"figure{number}.png", dpi=100)
        (scratch / "results.json").write_text(
            json.dumps(_as_json(results), indent=1).replace("NaN", "null")
        )
        (scratch / "report.md").write_text(f"{text}\n", encoding="utf-8")
    return Reproduction(Path(out), text)


def _as_json(results: plan.Results) -> dict[str, object]:
    models = {model.name: dataclasses.asdict(each) for model, each in results.models.items()}
    axes = {"error_rates": plan.ERROR_RATES, "measures": plan.Quality._fields}
    return {**vars(results), **axes, "models": models, "direct": vars(results.direct)}
