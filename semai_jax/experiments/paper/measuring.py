"""Measuring the trained models on the test pictures."""

import math
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import jax
import numpy as np

from semai_jax.codecs.paper.trained import Codec
from semai_jax.dna.bases import A, T
from semai_jax.dna.constraints import Biology, BiologyTally
from semai_jax.experiments.paper import plan
from semai_jax.experiments.paper.plan import Measurements, Model, Quality
from semai_jax.experiments.scoring import as_given, round_trip
from semai_jax.experiments.subjects import Subjects
from semai_jax.images.io import Mask, Pixels, read_rgb, resize
from semai_jax.images.quality import psnr, ssim
from semai_jax.semantic.finder import SubjectFinder
from semai_jax.semantic.masks import semantic_picture
from semai_jax.training.events import read_scalars
from semai_jax.training.task import Tree

EXAMPLE_SIDE = 256

Given = list[tuple[Pixels, Mask | None]]  # Each test picture as a codec gets it, and its subject.


class Thumbnails:
    """The test pictures, whole and as subjects, read once for all the models."""

    def __init__(self, paths: Sequence[Path], subjects: Subjects) -> None:
        self._paths, self._subjects = paths, subjects
        self._given: dict[bool, Given] = {}

    def given_to(self, codec: Codec) -> Given:
        if codec.extract not in self._given:
            self._given[codec.extract] = [as_given(codec, p, self._subjects) for p in self._paths]
        return self._given[codec.extract]


def quality_of(given: Given, decoded: Sequence[Pixels]) -> Quality:
    trios = [(a, b, mask) for (a, mask), b in zip(given, decoded, strict=True)]
    on_subjects = [psnr(a, b, mask) for a, b, mask in trios if mask is not None]
    return Quality(
        fmean(psnr(a, b) for a, b, _ in trios),
        fmean(ssim(a, b) for a, b, _ in trios),
        fmean(on_subjects or [math.nan]),
    )


def measure(model: Model, workdir: Path, thumbnails: Thumbnails) -> Measurements:
    codec = Codec.load(workdir)
    given = thumbnails.given_to(codec)
    column = np.vstack([pixels for pixels, _ in given])  # Its tiles are the thumbnails.
    strands = codec.compress(column)

    def quality(error_rate: float | None, select: str | None = None) -> Quality:
        reads = codec.read(strands, jax.random.key(0), error_rate, select)
        return quality_of(given, np.split(codec.decompress(reads, *column.shape[:2]), len(given)))

    def trip(select: str) -> float:
        return _seconds(lambda: round_trip(codec, given[0][0], jax.random.key(0), reads=select), 50)

    swept = model.rate == plan.SEMAI.rate and model.system != "vaeu_qc"
    selects = {plan.SEMAI: ("random", "mrs"), plan.DJSCC: ("random",)}.get(model, ())
    return Measurements(
        losses=read_scalars(workdir, "train/loss"),
        quality=quality(None),
        by_error_rate=[quality(rate) for rate in plan.ERROR_RATES if swept],
        consensus=[quality(rate, "consensus") for rate in plan.ERROR_RATES if model == plan.SEMAI],
        biology=Biology.of([BiologyTally.of(strands.reshape(-1, strands.shape[-1]))]),
        composition=[float((strands == base).mean()) for base in range(A, T + 1)],
        parameters=_size(codec.variables["params"]),
        seconds={select: trip(select) for select in selects},
    )


def finder_costs(pixels: Pixels) -> tuple[int, float]:
    """The parameters of SAM and ASI, and the seconds that they take for a new picture."""
    finder = SubjectFinder.load()
    segmenter = finder.knowledge.segmenter
    parameters = _size([segmenter.variables, finder.variables["params"]])
    return parameters, _seconds(lambda: finder.logits(segmenter(pixels)), 5)


class Example(NamedTuple):
    pixels: Pixels
    caption: str


def scored_example(given: Pixels, decoded: Pixels) -> Example:
    return Example(decoded, f"{psnr(given, decoded):.2f} dB, SSIM {ssim(given, decoded):.3f}")


def examples(paths: Sequence[Path], workdirs: dict[str, Path]) -> dict[str, list[Example]]:
    """Figure 12's rows: each picture's middle, its subject, and each system's stitched copy."""
    finder, originals, subjects = SubjectFinder.load(), [], []
    for pixels in map(read_rgb, paths):
        side = min(pixels.shape[:2])
        top, left = ((length - side) // 2 for length in pixels.shape[:2])
        square = resize(pixels[top : top + side, left : left + side], EXAMPLE_SIDE, EXAMPLE_SIDE)
        originals.append(Example(square, ""))
        subjects.append(Example(semantic_picture(square, finder(square)), ""))
    rows = {"Original": originals, "Subject": subjects}
    for system, workdir in workdirs.items():
        codec, rows[system] = Codec.load(workdir), []
        for given, _ in subjects if codec.extract else originals:
            decoded, _ = round_trip(codec, given, jax.random.key(0))
            rows[system].append(scored_example(given, decoded))
    return rows


def _size(tree: Tree) -> int:
    return sum(array.size for array in jax.tree.leaves(tree))


def _seconds(work: Callable[[], object], repeats: int) -> float:
    work()  # Compiles.
    return median(timeit.repeat(work, number=1, repeat=repeats))
