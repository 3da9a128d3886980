"""Writing photographs' masks and semantic pictures."""

import dataclasses
import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tqdm

from semai_jax.errors import InputError
from semai_jax.files import PathLike, refuse_overwrite, unique_stems
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_header, read_rgb, write_png
from semai_jax.semantic.finder import SubjectFinder
from semai_jax.semantic.masks import semantic_picture

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Extracted:
    file: Path
    mask: Path
    subject: Path
    clear: bool  # If not, the whole picture was kept.
    area: float  # The share of the pixels that were kept.


@dataclasses.dataclass(frozen=True)
class Extraction:
    pictures: list[Extracted]

    def __str__(self) -> str:
        return "\n".join(f"{p.subject}  {p.area:.0%} of the picture" for p in self.pictures)


def extract(
    photos: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    weights: PathLike = "asi",
    sam: PathLike | None = None,
    size: int | None = None,
    grid: int | None = None,
    force: bool = False,
) -> Extraction:
    """Writes NAME.mask.png, white on the subject, and NAME.subject.png, the subject on black.

    Args:
      photos: pictures, or folders of them. One with no clear subject is kept whole.
      out: the folder to write in.
      weights, sam, size, grid: as in `SubjectFinder.load`.
      force: overwrite files in `out`.
    """
    given = map(Path, [photos] if isinstance(photos, str | os.PathLike) else photos)
    paths = [
        path for entry in given for path in (list_pictures(entry) if entry.is_dir() else [entry])
    ]
    for path in paths:
        read_header(path)
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give the name of a folder to write in")
    outputs = [
        (out / f"{name}.mask.png", out / f"{name}.subject.png") for name in unique_stems(paths)
    ]
    for pair in outputs:
        refuse_overwrite(*pair, force=force)

    finder = SubjectFinder.load(weights, sam=sam, size=size, grid=grid)
    pictures = []
    progress = tqdm.tqdm(paths, "extracting", disable=None, leave=False)
    for path, (mask_file, subject_file) in zip(progress, outputs, strict=True):
        pixels = read_rgb(path)
        mask = finder(pixels)
        clear = mask is not None
        if mask is None:
            logger.warning("%s has no clear subject, so all of it is kept", path)
            mask = np.ones(pixels.shape[:2], bool)
        write_png(mask_file, mask * np.uint8(255), force=force)
        write_png(subject_file, semantic_picture(pixels, mask), force=force)
        pictures.append(
            Extracted(path, mask_file, subject_file, clear, np.count_nonzero(mask) / mask.size)
        )
    return Extraction(pictures)
