"""Reading the dots in a laboratory's micrographs, structure by structure."""

import collections
import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from semai_jax.errors import require
from semai_jax.files import PathLike, Paths, as_paths, output_folder, unique_stems
from semai_jax.images.datasets import expand_pictures
from semai_jax.images.io import MAX_PIXELS, Grey, resize
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.lattices import Lattice, fit_lattice
from semai_jax.origami.messages.orientations import as_grid
from semai_jax.origami.messages.tables import spell
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.reader import SHIPPED, Found, Reader, all_right
from semai_jax.origami.structures import Region, outline_of, regions
from semai_jax.progress import progress_bar

logger = logging.getLogger(__name__)

_MOST_SPOTS = 3  # For each site. A region with more is a clump, on which no one grid lies.


@dataclasses.dataclass(frozen=True)
class Dot:
    x: float  # In the file's own pixels. The first one's centre is (0, 0).
    y: float
    confidence: float
    structure: int = 0  # Its index in the image's `structures`.


@dataclasses.dataclass(frozen=True)
class Structure:
    left: int  # The first and the last pixels of the box around it.
    top: int
    right: int
    bottom: int
    dots: int
    confidence: float  # That its count is right.
    bits: str | None = None  # With a grid and a dot, the likelier state of each site,
    sites: list[list[float]] | None = None  # and the probability that it shows a dot.


@dataclasses.dataclass(frozen=True)
class ImageReading:
    file: str
    dots: int
    confidence: float  # That the count is right.
    positions: list[Dot]
    structures: list[Structure] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Reading:
    images: list[ImageReading]


class _Seen(NamedTuple):
    """A picture as the reader saw it, scaled so that its dots have the size that it knows."""

    picture: Grey  # At the file's own size.
    found: Found
    shape: tuple[int, ...]
    zoom: tuple[float, float]  # Across and down, from the file.
    radius: float  # Of a dot, in the file.

    def in_file(self, x: float, y: float) -> tuple[float, float]:
        return (x + 0.5) / self.zoom[0] - 0.5, (y + 0.5) / self.zoom[1] - 0.5


def read(
    images: Paths,
    *,
    grid: tuple[int, int] | None = None,
    weights: PathLike = SHIPPED,
    radius: float | None = None,
    overlay: PathLike | None = None,
    force: bool = False,
) -> Reading:
    """Finds the structures in micrographs of any size, and counts the dots on each.

    Args:
      images: pictures, or folders of them. Those of a lone folder are named from within it.
      grid: rows and columns of sites, to fit to each structure at any turn or mirroring.
      weights: a work directory or a checkpoint; by default, the shipped reader.
      radius: that of a typical dot, in pixels; by default, as in the reader's training images.
      overlay: a folder for NAME.dots.png, with each dot ringed and each structure boxed.
      force: overwrite files in `overlay`.
    """
    require(
        radius is None or 1 <= radius <= 1000,
        f"the radius must be from 1 to 1000 pixels, not {radius}",
    )
    grid = as_grid(grid) if grid else None
    DotSettings(0, 0, grid=grid or ()).validate()
    given = as_paths(images)
    require(given, "name the pictures to read")
    paths = expand_pictures(given, overlay)
    root = given[0] if len(given) == 1 and given[0].is_dir() else None
    overlays = [f"{stem}.dots.png" for stem in unique_stems(paths)]
    results = []
    staging = output_folder(overlay, overlays, force=force, inputs=paths) if overlay else None
    with staging or contextlib.nullcontext() as scratch:
        bar = progress_bar(paths, "reading", unit="image")
        for path, name, seen in zip(bar, overlays, _look(paths, weights, radius), strict=True):
            parts = regions(seen.found, seen.shape, on_grids=bool(grid))
            lattices = [_lattice(seen, part, grid) if grid else None for part in parts]
            shown = path.relative_to(root) if root else path
            results.append(_reading(str(shown), seen, parts, lattices))
            if scratch:
                marked = _marked(results[-1], seen, lattices)
                marked.save(scratch / name, compress_level=3)
    if radius is None and not any(image.dots for image in results):
        logger.info("no dot was found; if yours are larger or smaller, give their --radius")
    return Reading(results)


def read_sites(
    images: Paths,
    grid: tuple[int, int],
    *,
    weights: PathLike | None = None,
    radius: float | None = None,
) -> NDArray[np.float32]:
    """[structures, rows, columns]: the `sites` that `read` gives each structure that has dots."""
    reading = read(images, grid=grid, weights=weights or SHIPPED, radius=radius)
    sites = [each.sites for image in reading.images for each in image.structures if each.sites]
    return np.array(sites, np.float32).reshape(-1, *grid)


def _look(paths: Sequence[Path], weights: PathLike, radius: float | None) -> Iterator[_Seen]:
    reader = Reader.load(weights)
    known = reader.variables["data"]
    zoom = np.full(2, known["radius"] / radius) if radius else known["zoom"]
    across, down = zoom.tolist()
    file_radius = float(known["radius"] / zoom.mean())
    waiting: collections.deque[tuple] = collections.deque()  # The reader works ahead.

    def scaled(path: Path) -> Grey:
        picture = read_micrograph(path)
        rows, columns = picture.shape
        height, width = max(1, round(down * rows)), max(1, round(across * columns))
        require(width * height <= MAX_PIXELS, f"{path} is too large for dots that small")
        waiting.append((picture, (height, width), (width / columns, height / rows)))
        return picture if (height, width) == picture.shape else resize(picture, height, width)

    for found in reader(map(scaled, paths)):
        picture, shape, rounded_zoom = waiting.popleft()
        yield _Seen(picture, found, shape, rounded_zoom, file_radius)


def _lattice(seen: _Seen, region: Region, grid: tuple[int, int]) -> Lattice | None:
    x, y, chances = seen.found.spots[region.spots].T
    if not 0 < (chances > 0.5).sum() <= _MOST_SPOTS * grid[0] * grid[1]:
        return None
    sites, places = fit_lattice(x + 1j * y, chances, grid, outline_of(seen.found, region))
    height, width = seen.shape
    unseen = np.abs(places.real - (width - 1) / 2) > width / 2
    unseen |= np.abs(places.imag - (height - 1) / 2) > height / 2
    return Lattice(np.where(unseen, 0.5, sites), places)


def _reading(
    file: str, seen: _Seen, parts: list[Region], lattices: list[Lattice | None]
) -> ImageReading:
    dots, structures = [], []
    across, down = seen.zoom
    for index, (part, lattice) in enumerate(zip(parts, lattices, strict=True)):
        spots = seen.found.spots[part.spots]
        counted = [spot for spot in spots.tolist() if spot[2] > 0.5]
        for x, y, chance in counted:
            x, y = seen.in_file(x, y)
            dots.append(Dot(round(x, 2), round(y, 2), round(chance, 3), index))
        left, top, right, bottom = part.box
        structure = Structure(
            left=round(left / across),
            top=round(top / down),
            right=round((right + 1) / across) - 1,
            bottom=round((bottom + 1) / down) - 1,
            dots=len(counted),
            confidence=round(all_right(spots[:, 2]), 3),
            bits=spell(lattice.sites > 0.5) if lattice else None,
            sites=lattice.sites.round(3).tolist() if lattice else None,
        )
        structures.append(structure)
    return ImageReading(file, len(dots), round(seen.found.confidence, 3), dots, structures)


def _marked(reading: ImageReading, seen: _Seen, lattices: list[Lattice | None]) -> Image.Image:
    image = Image.fromarray(np.rint(255 * seen.picture).astype(np.uint8)).convert("RGB")
    pen, line = ImageDraw.Draw(image), round(seen.radius / 4) or 1
    for index, each in enumerate(reading.structures):
        box = each.left, each.top, max(each.left, each.right), max(each.top, each.bottom)
        if box != (0, 0, image.width - 1, image.height - 1):
            pen.rectangle(box, outline="deepskyblue", width=line)
            pen.text((each.left + 3, each.top + 1), str(index), "deepskyblue")
    for lattice in filter(None, lattices):
        for place in lattice.places.ravel().tolist():
            pen.circle(seen.in_file(place.real, place.imag), line, fill="magenta")
    for dot in reading.positions:
        colour = "lime" if dot.confidence >= 0.8 else "orange"
        pen.circle((dot.x, dot.y), 1.5 * seen.radius + 1, outline=colour, width=line)
    return image
