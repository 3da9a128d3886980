"""`semai evaluate`: one codec's scores, or several codecs' curves."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from semai_jax import buckets
from semai_jax.defaults import DEFAULT_RATE
from semai_jax.dna.bases import Bases, to_text
from semai_jax.errors import require, require_choice
from semai_jax.experiments.routes import Conditions
from semai_jax.experiments.scoring import Evaluation, Scorer
from semai_jax.experiments.subjects import Subjects
from semai_jax.experiments.systems import BASELINES, System, open_system
from semai_jax.files import (
    PathLike,
    numbered_apart,
    output_file,
    output_folder,
    refuse_overwrite,
    unique_stems,
)
from semai_jax.images.datasets import pictures_to_score, refuse_inside
from semai_jax.images.io import Picture, Pixels, read_header, read_rgb, to_png
lazy from semai_jax.experiments import comparison
lazy from semai_jax.experiments.comparison import Comparison
lazy from semai_jax.experiments.pool_route import DEFAULT_PROFILE

_PLOT_FORMATS = (".png", ".svg", ".pdf")


def evaluate(
    workdir: Any,
    images: PathLike,
    *,
    profile: PathLike | None = None,
    error_rate: float | None = None,
    dropout: float | None = None,
    coverage: float | None = None,
    spread: float | None = None,
    reads: str | None = None,
    rate: float | None = None,
    mode: str | None = None,
    extract: bool | None = None,
    subject_psnr: bool = False,
    seed: int = 0,
    save: PathLike | None = None,
    against: str | None = None,
    values: Sequence[float] | None = None,
    plot: PathLike | None = None,
    force: bool = False,
) -> Any:
    """Sends pictures through a codec and a channel, and scores what comes back.

    Args:
      workdir: a model: a work directory, a checkpoint, the name of shipped weights, what `restore`
        gave, "layered" or "jpeg". Or a list of models, or a dict of them by name, to compare.
      images: a folder of pictures, or VOC2012 for its `val` list.
      profile: a sequencing run's name, or its file from `semai check --json`. By default one of
        the paper's systems, alone, meets its training channel, and all else meets "paper".
      error_rate: the chance of an error at each base. This and the next three override the profile.
      dropout: the chance that a strand is lost outright.
      coverage: the mean reads of a strand that was not lost.
      spread: the sigma of the strands' lognormal abundance.
      reads: for the paper's systems, "mrs", "random" or "consensus"; by default, that of training.
      rate: nucleotides per pixel, for the codecs that serve any rate. By default it is that of the
        first model that has one, or 0.25.
      mode: "tiles" or "resize"; by default, that of training. A comparison is of tiles.
      extract: give the codec each picture's subject on black; by default, as in training. In a
        comparison it is off by default.
      subject_psnr: score the subject's pixels even when the codec is given whole pictures.
      seed: for the channel.
      save: a folder for NAME.original.png, NAME.decoded.png and strands.fasta.
      against: compare the models, with "layered" and "jpeg", along "rate", "errors" or "loss".
      values: where on that axis to measure.
      plot: a .png, .svg or .pdf file for the comparison's curves.
      force: overwrite `plot`, or files in `save`.

    Returns:
      An `Evaluation`; or a `Comparison` if there are several models, `against`, `values` or `plot`.
    """
    conditions = Conditions(profile, error_rate, dropout, coverage, spread, reads, seed)
    require(rate is None or 0 < rate < math.inf, f"the rate must be a number above 0, not {rate}")
    for output in filter(None, (save, plot)):
        refuse_inside(output, images)
    paths = pictures_to_score(buckets.on_disk(images))
    for path in paths:
        read_header(path)
    systems = _systems(workdir)

    if len(systems) > 1 or against or values is not None or plot:
        require(not (save or subject_psnr), "--save and --subject-psnr are for one model alone")
        require(mode in (None, "tiles"), "a comparison is of pictures at full size, as tiles")
        along = _Along(against or "rate", values, rate)
        return _compare(systems, paths, along, conditions, bool(extract), plot, force)

    (system,) = systems
    if system.own_rate:
        require(rate in (None, system.own_rate), f"{system.name} has its own rate; drop --rate")
    else:
        require(not reads, f"{system.name} is decoded from raw reads; drop --reads")
    route = system.route(rate or DEFAULT_RATE, mode, extract)
    off_switch = "--no-extract" if route.extract else ""
    subjects = Subjects(off_switch) if route.extract or subject_psnr else None
    scorer = Scorer(route, subjects, conditions)
    if save:
        return _score_and_save(scorer, paths, save, force)
    return scorer.summarise(scorer.measure(list(enumerate(paths))))


def _systems(models: Any) -> list[System]:
    if isinstance(models, Mapping):
        systems = [open_system(model, str(name)) for name, model in models.items()]
    else:
        systems = list(map(open_system, models if isinstance(models, list | tuple) else [models]))
    require(systems, "there is no model to evaluate")
    return systems


def _score_and_save(
    scorer: Scorer, paths: Sequence[Path], save: PathLike, force: bool
) -> Evaluation:
    stems = unique_stems(paths)
    names = [f"{stem}.{kind}.png" for stem in stems for kind in ("original", "decoded")]
    with (
        output_folder(save, [*names, "strands.fasta"], force=force, inputs=paths) as scratch,
        (scratch / "strands.fasta").open("w") as fasta,
    ):

        def keep(number: int, original: Pixels, decoded: Pixels, strands: Bases) -> None:
            for kind, pixels in (("original", original), ("decoded", decoded)):
                (scratch / f"{stems[number]}.{kind}.png").write_bytes(to_png(Picture(pixels)))
            label = quote(stems[number], errors="surrogateescape")
            for tile, strand in np.ndindex(strands.shape[:2]):
                fasta.write(f">{label}/{tile}/{strand}\n{to_text(strands[tile, strand])}\n")

        return scorer.summarise(scorer.measure(list(enumerate(paths)), keep))


@dataclasses.dataclass(frozen=True)
class _Along:
    against: str
    values: Sequence[float] | None
    rate: float | None


def _compare(
    systems: list[System],
    paths: Sequence[Path],
    along: _Along,
    conditions: Conditions,
    extract: bool,
    plot: PathLike | None,
    force: bool,
) -> Comparison:
    require_choice("--against", along.against, *comparison.AXES)
    axis = comparison.AXES[along.against]
    values = sorted(set(axis.values if along.values is None else along.values))
    require(values, "--values needs at least one number")
    if axis.setting:
        option = f"--{axis.setting.replace('_', '-')}"
        require(axis.setting not in conditions.overrides, f"give --values in place of {option}")
    else:
        require(along.rate is None, "give --values in place of --rate")
        require(all(0 < value < math.inf for value in values), "a rate must be a number above 0")
    if plot:
        kinds = ", ".join(_PLOT_FORMATS)
        require(Path(plot).suffix.lower() in _PLOT_FORMATS, f"--plot must end in one of {kinds}")
        refuse_overwrite(plot, force=force, inputs=paths)

    given = [system.codec for system in systems if isinstance(system.codec, str)]
    systems = systems + [System(name, name) for name in BASELINES if name not in given]
    read = Subjects("--no-extract").semantic_picture if extract else read_rgb
    own_rates = (system.own_rate for system in systems if system.own_rate)
    sweep = comparison.Sweep(
        paths=paths,
        read=read,
        against=along.against,
        values=values,
        rate=along.rate or next(own_rates, DEFAULT_RATE),
        conditions=dataclasses.replace(conditions, profile=conditions.profile or DEFAULT_PROFILE),
    )
    for system in systems:
        sweep.check(system)
    names = numbered_apart([system.name for system in systems])
    curves = dict(zip(names, map(sweep.curve, systems), strict=True))
    result = comparison.Comparison(along.against, len(paths), curves, Path(plot) if plot else None)
    if plot:
        with output_file(plot, force=force) as scratch:
            comparison.draw(result, scratch)
    return result
