"""Scoring a trained codec on pictures: their quality, and the strands' biology."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from urllib.parse import quote

import jax
import numpy as np
import tqdm
from jax import Array

from semai_jax import buckets
from semai_jax.codecs.paper.trained import Codec
from semai_jax.dna.bases import Bases, to_text
from semai_jax.dna.constraints import Biology, BiologyTally
from semai_jax.errors import require, require_choice
from semai_jax.experiments.subjects import Subjects
from semai_jax.files import PathLike, output_folder, unique_stems
from semai_jax.images.datasets import pictures_to_score, refuse_inside
from semai_jax.images.io import Mask, Picture, Pixels, read_header, read_rgb, to_png
from semai_jax.images.quality import psnr, ssim
from semai_jax.semantic.masks import semantic_picture


@dataclasses.dataclass(frozen=True)
class PictureScore:
    file: str
    psnr: float
    ssim: float
    subject_psnr: float | None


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

    def __str__(self) -> str:
        how = "as tiles" if self.mode == "tiles" else "resized to one tile"
        what = " (subjects on black)" if self.extract else ""
        subject = "" if self.subject_psnr is None else f" ({self.subject_psnr:.2f} on the subject)"
        return (
            f"Test pictures  {len(self.pictures)}{what}, {how}, "
            f"{self.rate:.3g} nucleotides per pixel\n"
            f"Channel        {100 * self.error_rate:g}% errors, {self.reads} reads\n"
            f"PSNR           {self.psnr:.2f} dB{subject}\n"
            f"SSIM           {self.ssim:.4f}\n"
            f"{self.biology}"
        )


def evaluate(
    workdir: PathLike,
    images: PathLike,
    *,
    error_rate: float | None = None,
    reads: str | None = None,
    mode: str | None = None,
    extract: bool | None = None,
    subject_psnr: bool = False,
    seed: int = 0,
    save: PathLike | None = None,
    force: bool = False,
) -> Evaluation:
    """Sends pictures through a trained codec and its channel, and scores what comes back.

    Args:
      workdir: a work directory, a checkpoint, or "semai" for the shipped codec.
      images: a folder of pictures, or VOC2012 for its `val` list.
      error_rate: the chance of an error at each base; by default, that of training.
      reads: "mrs", "random" or "consensus"; by default, that of training.
      mode: "tiles" or "resize"; by default, that of training.
      extract: give the codec each picture's subject on black; by default, as in training.
      subject_psnr: score the subject's pixels even when the codec is given whole pictures.
      seed: for the channel.
      save: a folder for NAME.original.png, NAME.decoded.png and strands.fasta.
      force: overwrite files in `save`.
    """
    require(0 <= seed < 2**32, f"the seed must be from 0 to 2**32 - 1, not {seed}")
    if save:
        refuse_inside(save, images)
    paths = pictures_to_score(buckets.on_disk(images))
    for path in paths:
        read_header(path)
    codec = Codec.load(workdir)
    codec.mode = mode or codec.mode
    require_choice("the mode", codec.mode, "tiles", "resize")
    codec.extract = codec.extract if extract is None else extract
    off_switch = "--no-extract" if codec.extract else ""
    subjects = Subjects(off_switch) if codec.extract or subject_psnr else None
    scorer = Scorer(codec, subjects, error_rate, reads, seed)
    numbered = list(enumerate(paths))
    if not save:
        return scorer.summarise(scorer.measure(numbered))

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

        return scorer.summarise(scorer.measure(numbered, keep))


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
    codec: Codec
    subjects: Subjects | None
    error_rate: float | None = None
    reads: str | None = None
    seed: int = 0

    def measure(
        self,
        numbered: Sequence[tuple[int, Path]],
        keep: Callable[[int, Pixels, Pixels, Bases], None] = lambda *_: None,
    ) -> list[Measured]:
        """A picture's number decides its errors. `keep` also gets its two forms and its strands."""
        results = []
        for number, path in tqdm.tqdm(numbered, "scoring", disable=None, leave=False):
            original, mask = as_given(self.codec, path, self.subjects)
            key = jax.random.fold_in(jax.random.key(self.seed), number)
            decoded, strands = round_trip(self.codec, original, key, self.error_rate, self.reads)
            keep(number, original, decoded, strands)
            on_subject = None if mask is None else psnr(original, decoded, mask)
            scores = psnr(original, decoded), ssim(original, decoded), on_subject
            tally = BiologyTally.of(strands.reshape(-1, strands.shape[-1]))
            area = original[..., 0].size
            results.append(Measured(PictureScore(path.name, *scores), tally, strands.size, area))
        return results

    def summarise(self, results: Sequence[Measured]) -> Evaluation:
        channel = self.codec.network.channel
        scores, tallies, bases, areas = zip(*results, strict=True)
        on_subjects = [score.subject_psnr for score in scores if score.subject_psnr is not None]
        return Evaluation(
            psnr=fmean(score.psnr for score in scores),
            ssim=fmean(score.ssim for score in scores),
            subject_psnr=fmean(on_subjects) if on_subjects else None,
            extract=self.codec.extract,
            mode=self.codec.mode,
            rate=sum(bases) / sum(areas),
            error_rate=channel.error_rate if self.error_rate is None else self.error_rate,
            reads=self.reads or channel.select,
            biology=Biology.of(tallies),
            pictures=list(scores),
        )


def as_given(codec: Codec, path: Path, subjects: Subjects | None) -> tuple[Pixels, Mask | None]:
    """The picture that the codec gets, and its subject's mask at that size."""
    pixels = read_rgb(path)
    mask = subjects.mask(path, pixels) if subjects else None
    if mask is None:
        return codec.prepare(pixels), None
    given = codec.prepare(semantic_picture(pixels, mask) if codec.extract else pixels)
    mask = codec.prepare(mask * np.uint8(255)) > 127
    return given, mask if mask.any() else None
