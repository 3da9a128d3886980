"""Scoring a trained codec on pictures: their quality, and the strands' biology."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from jax import Array

from semai_jax.codecs.paper.trained import Codec
from semai_jax.dna.bases import Bases
from semai_jax.dna.constraints import Biology, BiologyTally
from semai_jax.experiments.routes import AS_USUAL, Conditions, Route, about_picture
from semai_jax.experiments.subjects import Subjects
from semai_jax.images.io import Mask, Pixels, read_rgb
from semai_jax.images.quality import psnr, ssim
from semai_jax.progress import progress_bar
from semai_jax.semantic.masks import semantic_picture


@dataclasses.dataclass(frozen=True)
class PictureScore:
    file: str
    psnr: float
    ssim: float
    subject_psnr: float | None
    lost: bool  # Nothing came back, so it is scored as plain grey.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    psnr: float  # On 8-bit RGB, per picture, then averaged.
    ssim: float
    subject_psnr: float | None  # On the subject's pixels, in the pictures that have a clear one.
    extract: bool  # Whether the codec was given, and is scored on, semantic pictures.
    mode: str
    rate: float  # Nucleotides per pixel, the padding of edge tiles included.
    error_rate: float
    reads: str
    biology: Biology
    pictures: list[PictureScore]
    dropout: float
    coverage: float | None  # None if every strand that is not lost gets the same number of reads.
    spread: float

    def __str__(self) -> str:
        how = "as tiles" if self.mode == "tiles" else "resized to one tile"
        what = " (subjects on black)" if self.extract else ""
        subject = "" if self.subject_psnr is None else f" ({self.subject_psnr:.2f} on the subject)"
        scarcity = f", {100 * self.dropout:g}% of strands lost" if self.dropout else ""
        if self.coverage:
            scarcity += f", {self.coverage:.3g}x coverage with a spread of {self.spread:.2g}"
        lost = sum(picture.lost for picture in self.pictures)
        grey = f", with {lost} lost and scored as grey" if lost else ""
        return (
            f"Test pictures  {len(self.pictures)}{what}, {how}, "
            f"{self.rate:.3g} nucleotides per pixel\n"
            f"Channel        {100 * self.error_rate:g}% errors, {self.reads} reads{scarcity}\n"
            f"PSNR           {self.psnr:.2f} dB{subject}{grey}\n"
            f"SSIM           {self.ssim:.4f}\n"
            f"{self.biology}"
        )


def round_trip(
    codec: Codec,
    pixels: Pixels,
    key: Array,
    error_rate: float | None = None,
    reads: str | None = None,
) -> tuple[Pixels, Bases]:
    """The decoded picture, and the strands that held it."""
    strands = codec.compress(pixels)
    height, width, _ = pixels.shape
    return codec.decompress(codec.read(strands, key, error_rate, reads), height, width), strands


class Measured(NamedTuple):
    """All that an evaluation needs of one picture."""

    score: PictureScore
    tally: BiologyTally
    bases: int
    area: int


@dataclasses.dataclass(frozen=True)
class Scorer:
    route: Route
    subjects: Subjects | None
    conditions: Conditions = AS_USUAL

    def measure(
        self,
        numbered: Sequence[tuple[int, Path]],
        keep: Callable[[int, Pixels, Pixels, Bases], None] = lambda *_: None,
    ) -> list[Measured]:
        """A picture's number decides its errors. `keep` also gets its two forms and its strands."""
        results = []
        for number, path in progress_bar(numbered, "scoring"):
            original, mask = as_given(self.route, path, self.subjects)
            with about_picture(path):
                trip = self.route.send(original, number, [self.conditions])
            decoded = shown(trip.decoded[0], original)
            keep(number, original, decoded, trip.strands)
            score = PictureScore(
                file=path.name,
                psnr=psnr(original, decoded),
                ssim=ssim(original, decoded),
                subject_psnr=None if mask is None else psnr(original, decoded, mask),
                lost=trip.decoded[0] is None,
            )
            tally = BiologyTally.of(trip.strands.reshape(-1, trip.strands.shape[-1]))
            results.append(Measured(score, tally, trip.nucleotides, original[..., 0].size))
        return results

    def summarise(self, results: Sequence[Measured]) -> Evaluation:
        channel = self.route.channel(self.conditions)
        scores, tallies, bases, areas = zip(*results, strict=True)
        on_subjects = [score.subject_psnr for score in scores if score.subject_psnr is not None]
        return Evaluation(
            psnr=fmean(score.psnr for score in scores),
            ssim=fmean(score.ssim for score in scores),
            subject_psnr=fmean(on_subjects) if on_subjects else None,
            extract=self.route.extract,
            mode=self.route.mode,
            rate=sum(bases) / sum(areas),
            error_rate=channel.error_rate,
            reads=self.route.reads(self.conditions),
            biology=Biology.of(tallies),
            pictures=list(scores),
            dropout=channel.dropout,
            coverage=channel.mean_reads,
            spread=channel.spread,
        )


def shown(decoded: Pixels | None, original: Pixels) -> Pixels:
    """A picture that did not come back is scored as plain grey."""
    return np.full_like(original, 128) if decoded is None else decoded


def as_given(
    codec: Codec | Route, path: Path, subjects: Subjects | None
) -> tuple[Pixels, Mask | None]:
    """The picture that the codec gets, and its subject's mask at that size."""
    pixels = read_rgb(path)
    mask = subjects.mask(path, pixels) if subjects else None
    if mask is None:
        return codec.prepare(pixels), None
    given = codec.prepare(semantic_picture(pixels, mask) if codec.extract else pixels)
    mask = codec.prepare(mask * np.uint8(255)) > 127
    return given, mask if mask.any() else None
