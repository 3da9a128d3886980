"""Labelled images on disk: a folder of pictures with labels.csv, or a subfolder for each count."""

import collections
import contextlib
import csv
import dataclasses
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tqdm
from numpy.typing import NDArray
from PIL import Image

from semai_jax.errors import InputError
from semai_jax.files import PathLike, Paths, output_folder, read_text
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_header
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.micrographs import (
    HEIGHT,
    MAX_DOTS,
    UNKNOWN,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
)
from semai_jax.runtime import cores

LABELS = "labels.csv"
_NUMBERED = "[0-9]" * 6 + ".png"


@dataclasses.dataclass(frozen=True)
class Written:
    folder: Path
    images: int
    dots: dict[int, int]  # How many images have each count. Empty if the counts are unknown.

    def __str__(self) -> str:
        counts = sorted({min(self.dots, default=0), max(self.dots, default=0)})
        dots = f"{' to '.join(map(str, counts))} dots" if self.dots else "no labels"
        return f"{self.folder}  {self.images:,} images with {dots}, listed in {LABELS}"


@contextlib.contextmanager
def writing(
    out: PathLike, count: int, *, force: bool, inputs: Paths = ()
) -> Iterator[Callable[[ImageSet], Written]]:
    """Claims a folder, and yields the function that writes a set there. All of it arrives or none.

    `force` replaces a whole earlier set, since what was left of a larger one would have no labels.
    """
    out = Path(out)
    names = [f"{index:06d}.png" for index in range(count)]
    left_over = _listed_in(out / LABELS).difference(names) if force else set()

    def write(images: ImageSet) -> Written:
        tally: collections.Counter[int] = collections.Counter()
        with (
            (scratch / LABELS).open("w", newline="") as file,
            ThreadPoolExecutor(cores()) as encoders,
            tqdm.tqdm(total=count, unit="image", leave=False, disable=None) as bar,
        ):
            table, done, saving = csv.writer(file, lineterminator="\n"), 0, iter([None])
            for chunk in images:
                batch = names[done : done + len(chunk.pixels)]
                columns = {"file": batch, **_columns(chunk)}
                table.writerows([] if done else [columns])
                table.writerows(zip(*columns.values(), strict=True))
                list(saving)  # The chunk before was being saved while this one was made.
                saving = encoders.map(_save, [scratch / name for name in batch], chunk.pixels)
                tally.update(chunk.counts[chunk.counts != UNKNOWN].tolist())
                done += len(batch)
                bar.update(len(batch))
            list(saving)
        return Written(out, count, dict(sorted(tally.items())))

    with output_folder(out, [*names, *left_over, LABELS], force=force, inputs=inputs) as scratch:
        yield write
    for name in left_over:
        (out / name).unlink(missing_ok=True)


def _save(path: Path, pixels: NDArray[np.uint8]) -> None:
    # Grain does not repeat, so searching for repeats would only take time.
    Image.fromarray(pixels).save(path, compress_level=1, compress_type=2)


def _listed_in(labels: Path) -> set[str]:
    """The images that an earlier `writing` left."""
    lines = read_text(labels).splitlines() if labels.is_file() else []
    return {name for line in lines if re.fullmatch(_NUMBERED, name := line.partition(",")[0])}


def _columns(chunk: Micrographs) -> dict[str, list[str]]:
    columns = {"dots": ["" if count == UNKNOWN else str(count) for count in chunk.counts.tolist()]}
    if chunk.dots is not None:
        images = [[dot for dot in dots if dot[3]] for dots in chunk.dots.tolist()]
        for index, name in enumerate(("x", "y", "radius")):
            columns[name] = [" ".join(f"{dot[index]:.2f}" for dot in dots) for dots in images]
        columns["polarity"] = [
            "" if not dots else "dark" if dots[0][3] < 0 else "bright" for dots in images
        ]
    if chunk.bits is not None:
        grids = np.where(chunk.bits, "1", "0").tolist()
        columns["bits"] = [" ".join(map("".join, grid)) for grid in grids]
    return columns


class Label(NamedTuple):
    file: Path
    dots: int
    circles: NDArray[np.float32] | None  # [dots, 3]: x, y and radius, which may be NaN.


def read_labels(folder: PathLike) -> list[Label] | None:
    """None if the folder has only pictures."""
    pictures = list_pictures(folder)
    tables = [
        path
        for path in sorted(Path(folder).rglob("[!.]*"))
        if path.suffix.lower() in (".csv", ".tsv") or path.name.lower() == "labels.txt"
    ]
    for table in tables:
        if table.stem.lower() == "labels" and table.parent == Path(folder):
            return _read_table(table)
    # Were these taken for bases, dots would be pasted on dots and the labels would be wrong.
    if tables:
        found = tables[0].relative_to(folder)
        raise InputError(f"{folder} has {found} but no {LABELS}; rename it, or move it")
    counts = [path.parent.name if path.parent != Path(folder) else "" for path in pictures]
    strays = [path for path, count in zip(pictures, counts, strict=True) if not _is_count(count)]
    if len(strays) == len(pictures):
        return None
    if strays:
        raise InputError(f"{folder} has folders named by counts, and {strays[0]} is in none")
    return [Label(path, int(count), None) for path, count in zip(pictures, counts, strict=True)]


def _is_count(name: str) -> bool:
    return name.isdecimal() and int(name) <= MAX_DOTS


def _read_table(table: Path) -> list[Label]:
    lines = read_text(table).splitlines()
    named = ({"file", "dots"} <= set(re.findall(r"\w+", line.lower())) for line in lines)
    start = next((number for number, is_header in enumerate(named) if is_header), None)
    if start is None:
        raise InputError(f"a line of {table} must name the columns file and dots")
    separator = max(",;\t", key=lines[start].count)
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    header = [name.strip().lower() for name in next(rows)]
    labels = []
    try:
        for fields in rows:
            row = dict(zip(header, map(str.strip, fields), strict=False))
            if any(row.values()):
                labels.append(_label(table.parent, row))
    except (ValueError, csv.Error) as error:
        raise InputError(f"line {start + rows.line_num} of {table}: {error}") from None
    if not labels:
        raise InputError(f"{table} lists no images")
    return labels


def _label(folder: Path, row: dict[str, str]) -> Label:
    text = row.get("dots", "")
    count = float(text.replace(",", ".")) if re.fullmatch(r"\d[\d.,eE+]*", text) else -1
    if count not in range(MAX_DOTS + 1):
        raise ValueError(f"dots must be a count from 0 to {MAX_DOTS}, not {text!r}")
    dots = int(count)
    file = folder / row.get("file", "").replace("\\", "/")
    if not file.is_file():
        raise ValueError(f"no file {file}")
    x, y, radius = (
        [float(value) for value in row.get(name, "").replace(",", ".").split()]
        for name in ("x", "y", "radius")
    )
    if dots and not (x or y):
        return Label(file, dots, None)
    radius = radius or [np.nan] * dots
    if not (len(x) == len(y) == len(radius) == dots and np.isfinite(x + y).all()):
        raise ValueError(f"x, y and radius each need {dots} numbers, with spaces between them")
    return Label(file, dots, np.array([x, y, radius], np.float32).T)


def labelled(labels: list[Label], settings: DotSettings, positions: bool) -> ImageSet:
    """The images, squeezed to the frame. With `positions`, their dots too."""
    for label in labels:
        read_header(label.file)
        if not settings.fewest <= label.dots <= settings.most:
            raise InputError(
                f"{label.file} has {label.dots} dots, and the classes are {settings.fewest} to "
                f"{settings.most}; set dots.fewest and dots.most"
            )
        if positions and label.circles is None:
            raise InputError(f"this model learns from positions, and {label.file} has no x and y")

    def read(index: int) -> Micrographs:
        file, count, circles = labels[index]
        grey = read_micrograph(file)
        zoom = np.divide((WIDTH, HEIGHT), grey.shape[::-1])
        frame = np.asarray(Image.fromarray(grey).resize((WIDTH, HEIGHT))).clip(0, 1)
        dots = None
        if positions and circles is not None:
            dots = np.zeros((1, max(settings.most, 1), 4), np.float32)
            dots[..., 2] = np.mean(settings.radius)
            for dot, circle in zip(dots[0], circles, strict=False):
                dot[:2] = (circle[:2] + 0.5) * zoom - 0.5
                if not (-1 < dot[0] < WIDTH and -1 < dot[1] < HEIGHT):
                    raise InputError(f"a dot of {file} lies outside it; x and y are in pixels")
                dot[2] = max(1, circle[2] * zoom.mean()) if circle[2] > 0 else dot[2]
                dot[3] = _contrast(frame, *dot[:3])
        return Micrographs(
            np.rint(255 * frame[None]).astype(np.uint8), np.array([count], np.int32), dots
        )

    return ImageSet(read, len(labels), chunk=1)


def _contrast(frame: NDArray[np.float32], x: float, y: float, radius: float) -> float:
    """A dot's middle beside the ring around it. Never 0, which would mean no dot."""
    distance = np.hypot(np.arange(WIDTH) - x, np.arange(HEIGHT)[:, None] - y)
    middle, ring = distance < max(1.5, radius - 1), np.abs(distance - radius - 2.5) < 1
    return float(frame[middle].mean() - np.median(frame[ring])) or 1e-6
