"""Writing photographs' masks and semantic pictures."""

import dataclasses
import logging
from pathlib import Path

import numpy as np

from semai_jax.files import PathLike, Paths, output_folder, unique_stems
from semai_jax.images.datasets import expand_pictures
from semai_jax.images.io import Picture, read_header, read_rgb, to_png
from semai_jax.progress import progress_bar
from semai_jax.semantic.finder import SHIPPED, SubjectFinder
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
    photos: Paths,
    out: PathLike,
    *,
    weights: PathLike = SHIPPED,
    sam: PathLike | None = None,
    size: int | None = None,
    grid: int | None = None,
    force: bool = False,
) -> Extraction:
    """Writes NAME.mask.png, white on the subject, and NAME.subject.png, the subject on black.

    Args:
      photos: pictures, or folders of them. One with no clear subject is kept whole.
      out: the folder to write in, which is in none of those.
      weights, sam, size, grid: as in `SubjectFinder.load`.
      force: overwrite files in `out`.
    """
    paths = expand_pictures(photos, out)
    for path in paths:
        read_header(path)
    outputs = [(f"{stem}.mask.png", f"{stem}.subject.png") for stem in unique_stems(paths)]
    pictures = []
    written = [name for pair in outputs for name in pair]
    with output_folder(out, written, force=force, inputs=paths) as scratch:
        finder = SubjectFinder.load(weights, sam=sam, size=size, grid=grid)
        progress = progress_bar(paths, "extracting")
        for path, names in zip(progress, outputs, strict=True):
            pixels = read_rgb(path)
            mask = finder(pixels)
            clear = mask is not None
            if mask is None:
                logger.warning("%s has no clear subject, so all of it is kept", path)
                mask = np.ones(pixels.shape[:2], bool)
            views = mask * np.uint8(255), semantic_picture(pixels, mask)
            for name, view in zip(names, views, strict=True):
                (scratch / name).write_bytes(to_png(Picture(view)))
            area = np.count_nonzero(mask) / mask.size
            pictures.append(Extracted(path, Path(out, names[0]), Path(out, names[1]), clear, area))
    return Extraction(pictures)
