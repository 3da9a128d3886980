"""Counting the dots in a laboratory's micrographs."""

import collections
import contextlib
import dataclasses
from pathlib import Path

import numpy as np
import tqdm
from PIL import Image, ImageDraw

from semai_jax.errors import require
from semai_jax.files import PathLike, Paths, as_paths, output_folder, unique_stems
from semai_jax.images.datasets import expand_pictures
from semai_jax.images.io import MAX_PIXELS, Grey, resize
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.reader import SHIPPED, Reader


@dataclasses.dataclass(frozen=True)
class Dot:
    x: float  # In the file's own pixels. The first one's centre is (0, 0).
    y: float
    confidence: float


@dataclasses.dataclass(frozen=True)
class ImageReading:
    file: str
    dots: int
    confidence: float  # That the count is right.
    positions: list[Dot]


@dataclasses.dataclass(frozen=True)
class Reading:
    images: list[ImageReading]


def read(
    images: Paths,
    *,
    weights: PathLike = SHIPPED,
    radius: float | None = None,
    overlay: PathLike | None = None,
    force: bool = False,
) -> Reading:
    """Finds and counts the dots in micrographs of any size.

    Args:
      images: pictures, or folders of them. Those of a lone folder are named from within it.
      weights: a work directory or a checkpoint; by default, the shipped reader.
      radius: that of a typical dot, in pixels; by default, as in the reader's training images.
      overlay: a folder for NAME.dots.png, with each dot ringed.
      force: overwrite files in `overlay`.
    """
    require(
        radius is None or 1 <= radius <= 1000,
        f"the radius must be from 1 to 1000 pixels, not {radius}",
    )
    given = as_paths(images)
    require(given, "name the pictures to read")
    paths = expand_pictures(given, overlay)
    root = given[0] if len(given) == 1 and given[0].is_dir() else None
    overlays = [f"{stem}.dots.png" for stem in unique_stems(paths)]
    results = []
    staging = output_folder(overlay, overlays, force=force, inputs=paths) if overlay else None
    with staging or contextlib.nullcontext() as scratch:
        reader = Reader.load(weights)
        known = reader.variables["data"]
        zoom = np.full(2, known["radius"] / radius) if radius else known["zoom"]
        zooms: collections.deque[np.ndarray] = collections.deque()  # As rounded to whole pixels.

        def scaled(path: Path) -> Grey:
            picture = read_micrograph(path)
            size = picture.shape[::-1]
            width, height = (max(1, round(side)) for side in (zoom * size).tolist())
            require(width * height <= MAX_PIXELS, f"{path} is too large for dots that small")
            zooms.append(np.divide((width, height), size))
            if (width, height) == size:
                return picture
            return resize(picture, height, width)

        bar = tqdm.tqdm(paths, "reading", unit="image", leave=False, disable=None)
        for path, name, found in zip(bar, overlays, reader(map(scaled, paths)), strict=True):
            centres = (found.dots[:, :2] + 0.5) / zooms.popleft() - 0.5
            dots = [
                Dot(round(x, 2), round(y, 2), round(confidence, 3))
                for x, y, confidence in np.column_stack([centres, found.dots[:, 2]]).tolist()
            ]
            shown = path.relative_to(root) if root else path
            results.append(ImageReading(str(shown), len(dots), round(found.confidence, 3), dots))
            if scratch:
                ringed = _ringed(read_micrograph(path), dots, float(known["radius"] / zoom.mean()))
                ringed.save(scratch / name, compress_level=3)
    return Reading(results)


def _ringed(picture: Grey, dots: list[Dot], radius: float) -> Image.Image:
    image = Image.fromarray(np.rint(255 * picture).astype(np.uint8)).convert("RGB")
    pen = ImageDraw.Draw(image)
    for dot in dots:
        colour = "lime" if dot.confidence >= 0.8 else "orange"
        pen.circle((dot.x, dot.y), 1.5 * radius + 1, outline=colour, width=round(radius / 4) or 1)
    return image
