"""Scoring a trained codec on pictures: their quality, and the strands' biology."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

import jax
import numpy as np
import tqdm
from jax import Array

from semai_jax.codecs.trained import Codec
from semai_jax.dna.bases import Bases, to_text
from semai_jax.dna.constraints import Biology, BiologyTally
from semai_jax.errors import UsageError
from semai_jax.experiments.subjects import Subjects
from semai_jax.files import PathLike, output_file, refuse_overwrite, unique_stems
from semai_jax.images.datasets import pictures_to_score
from semai_jax.images.io import Picture, Pixels, read_header, read_rgb, to_png
from semai_jax.images.quality import psnr, ssim
from semai_jax.semantic.masks import Mask, semantic_picture
from semai_jax.training.config import require, require_choice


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
      workdir: a work directory or a checkpoint.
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
    if save and Path(save).resolve().is_relative_to(Path(images).resolve()):
        raise UsageError(f"{save} is inside {images}, so a later run would score what is saved")
    paths = pictures_to_score(images)
    for path in paths:
        read_header(path)
    codec = Codec.load(workdir)
    codec.mode = mode or codec.mode
    require_choice("the mode", codec.mode, "tiles", "resize")
    codec.extract = codec.extract if extract is None else extract
    subjects = (
        Subjects("--no-extract" if codec.extract else "") if codec.extract or subject_psnr else None
    )
    folder = Path(save) if save else None
    return score(codec, paths, subjects, error_rate, reads, seed, folder, force)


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


def score(
    codec: Codec,
    paths: Sequence[Path],
    subjects: Subjects | None,
    error_rate: float | None = None,
    reads: str | None = None,
    seed: int = 0,
    save: Path | None = None,
    force: bool = False,
) -> Evaluation:
    channel = codec.network.channel
    names = unique_stems(paths)
    if save:
        taken = [save / f"{name}.{kind}.png" for name in names for kind in ("original", "decoded")]
        refuse_overwrite(*taken, force=force)
    tally = BiologyTally(codec.network.codec.strand_length)
    scores, bases, area = [], 0, 0
    with contextlib.ExitStack() as stack:
        if save:
            scratch = stack.enter_context(output_file(save / "strands.fasta", force=force))
            fasta = stack.enter_context(scratch.open("w"))
        for number, path in enumerate(tqdm.tqdm(paths, "scoring", disable=None, leave=False)):
            original, mask = _as_given(codec, path, subjects)
            key = jax.random.fold_in(jax.random.key(seed), number)
            decoded, strands = round_trip(codec, original, key, error_rate, reads)
            on_subject = None if mask is None else psnr(original, decoded, mask)
            scores.append(
                PictureScore(
                    path.name, psnr(original, decoded), ssim(original, decoded), on_subject
                )
            )
            tally.add(strands.reshape(-1, strands.shape[-1]))
            bases, area = bases + strands.size, area + original[..., 0].size
            if save:
                name = names[number]
                for kind, pixels in (("original", original), ("decoded", decoded)):
                    staged = output_file(save / f"{name}.{kind}.png", force=force)
                    stack.enter_context(staged).write_bytes(to_png(Picture(pixels)))
                label = quote(name, errors="surrogateescape")
                for tile, strand in np.ndindex(strands.shape[:2]):
                    fasta.write(f">{label}/{tile}/{strand}\n{to_text(strands[tile, strand])}\n")
    on_subjects = [picture.subject_psnr for picture in scores if picture.subject_psnr is not None]
    return Evaluation(
        psnr=fmean(picture.psnr for picture in scores),
        ssim=fmean(picture.ssim for picture in scores),
        subject_psnr=fmean(on_subjects) if on_subjects else None,
        extract=codec.extract,
        mode=codec.mode,
        rate=bases / area,
        error_rate=channel.error_rate if error_rate is None else error_rate,
        reads=reads or channel.select,
        biology=tally.result(),
        pictures=scores,
    )


def _as_given(codec: Codec, path: Path, subjects: Subjects | None) -> tuple[Pixels, Mask | None]:
    """The picture that the codec gets, and its subject's mask at that size."""
    pixels = read_rgb(path)
    mask = subjects.mask(path, pixels) if subjects else None
    if mask is None:
        return codec.prepare(pixels), None
    given = codec.prepare(semantic_picture(pixels, mask) if codec.extract else pixels)
    mask = codec.prepare(mask * np.uint8(255)) > 127
    return given, mask if mask.any() else None
