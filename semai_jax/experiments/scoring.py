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
from semai_jax.errors import InputError
from semai_jax.experiments.runs import restore
from semai_jax.files import PathLike, output_file, refuse_overwrite, unique_stems
from semai_jax.images.datasets import pictures_to_score
from semai_jax.images.io import Pixels, read_header, read_rgb, write_png
from semai_jax.images.quality import psnr, ssim
from semai_jax.training.config import require, require_choice


@dataclasses.dataclass(frozen=True)
class PictureScore:
    file: str
    psnr: float
    ssim: float


@dataclasses.dataclass(frozen=True)
class Evaluation:
    psnr: float  # On 8-bit RGB, per picture, then averaged.
    ssim: float
    mode: str
    rate: float  # Nucleotides per pixel, the padding of edge tiles included.
    error_rate: float
    reads: str
    biology: Biology
    pictures: list[PictureScore]

    def __str__(self) -> str:
        how = "as tiles" if self.mode == "tiles" else "resized to one tile"
        return (
            f"Test pictures  {len(self.pictures)}, {how}, {self.rate:.3g} nucleotides per pixel\n"
            f"Channel        {100 * self.error_rate:g}% errors, {self.reads} reads\n"
            f"PSNR           {self.psnr:.2f} dB\n"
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
      seed: for the channel.
      save: a folder for NAME.original.png, NAME.decoded.png and strands.fasta.
      force: overwrite files in `save`.
    """
    require(0 <= seed < 2**32, f"the seed must be from 0 to 2**32 - 1, not {seed}")
    paths = pictures_to_score(images)
    for path in paths:
        read_header(path)
    codec = restore(workdir)
    if not isinstance(codec, Codec):
        raise InputError(f"{workdir} holds a {type(codec).__name__}, not a DNA codec")
    codec.mode = mode or codec.mode
    require_choice("the mode", codec.mode, "tiles", "resize")
    return score(codec, paths, error_rate, reads, seed, Path(save) if save else None, force)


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
            original = codec.prepare(read_rgb(path))
            key = jax.random.fold_in(jax.random.key(seed), number)
            decoded, strands = round_trip(codec, original, key, error_rate, reads)
            scores.append(PictureScore(path.name, psnr(original, decoded), ssim(original, decoded)))
            tally.add(strands.reshape(-1, strands.shape[-1]))
            bases, area = bases + strands.size, area + original[..., 0].size
            if save:
                name = names[number]
                write_png(save / f"{name}.original.png", original, force=force)
                write_png(save / f"{name}.decoded.png", decoded, force=force)
                label = quote(name, errors="surrogateescape")
                for tile, strand in np.ndindex(strands.shape[:2]):
                    fasta.write(f">{label}/{tile}/{strand}\n{to_text(strands[tile, strand])}\n")
    return Evaluation(
        psnr=fmean(picture.psnr for picture in scores),
        ssim=fmean(picture.ssim for picture in scores),
        mode=codec.mode,
        rate=bases / area,
        error_rate=channel.error_rate if error_rate is None else error_rate,
        reads=reads or channel.select,
        biology=tally.result(),
        pictures=scores,
    )
