"""Labelled images on disk: a folder of pictures with labels.csv, or a subfolder for each count."""

import collections
import csv
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semai_jax.errors import InputError
from semai_jax.files import PathLike, Paths, output_folder, read_text
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import Grey, read_header, resize
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.messages.tables import spell
from semai_jax.origami.micrographs import (
    HEIGHT,
    MAX_DOTS,
    UNKNOWN,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
    Mosaic,
)
from semai_jax.progress import progress_bar
from semai_jax.runtime import background, cores

LABELS = "labels.csv"
_CENTRE_X = "centre_x"  # Only the labels of whole fields have this column.
_NUMBERED = re.compile(r"[0-9]{6}\.png")


@dataclasses.dataclass(frozen=True)
class Written:
    folder: Path
    images: int
    dots: dict[int, int]  # How many images have each count. Empty if the counts are unknown.
    structures: int | None = None  # In whole fields. `dots` then counts these, and not images.

    def __str__(self) -> str:
        dots = "no labels"
        if self.dots:
            fewest, most = min(self.dots), max(self.dots)
            dots = f"{most} dots" if fewest == most else f"{fewest} to {most} dots"
        held = "" if self.structures is None else f" of {self.structures:,} structures"
        return f"{self.folder}  {self.images:,} images{held} with {dots}, listed in {LABELS}"


class _Batch(NamedTuple):
    pictures: Sequence[NDArray[np.uint8]]
    labels: Micrographs  # Of each picture, or of each structure in a lone one.
    more_columns: dict[str, list[str]]


def write(images: ImageSet, out: PathLike, *, force: bool, inputs: Paths = ()) -> Written:
    """Writes a set to a folder. All of it arrives or none.

    `force` replaces a whole earlier set, since what was left of a larger one would have no labels.
    """
    batches = (_Batch(chunk.pixels, chunk, {}) for chunk in images)
    return _write(batches, images.count, out, force, inputs)


def write_fields(
    fields: Iterable[Mosaic], count: int, out: PathLike, *, force: bool, inputs: Paths = ()
) -> Written:
    """Writes whole micrographs likewise, with a row of labels for each structure."""

    def batch(field: Mosaic) -> _Batch:
        x, y = ([f"{value:.2f}" for value in values] for values in field.centres.T)
        return _Batch([field.pixels], field.structures, {_CENTRE_X: x, "centre_y": y})

    written = _write(map(batch, fields), count, out, force, inputs)
    return dataclasses.replace(written, structures=sum(written.dots.values()))


def _write(
    batches: Iterable[_Batch], count: int, out: PathLike, force: bool, inputs: Paths
) -> Written:
    names = [f"{index:06d}.png" for index in range(count)]
    left_over = _listed_in(Path(out, LABELS)).difference(names) if force else set()
    tally: collections.Counter[int] = collections.Counter()
    with (
        output_folder(out, [*names, *left_over, LABELS], force=force, inputs=inputs) as scratch,
        (scratch / LABELS).open("w", newline="") as file,
        background(cores()) as encoders,
        progress_bar(total=count, unit="image") as bar,
    ):
        table = csv.writer(file, lineterminator="\n")
        saving: Iterable[None] = ()
        done = 0
        for pictures, labels, more_columns in batches:
            batch = names[done : done + len(pictures)]
            files = batch * (len(labels.counts) // len(batch))
            columns = {"file": files, **_columns(labels), **more_columns}
            if done == 0:
                table.writerow(columns)
            table.writerows(zip(*columns.values(), strict=True))
            list(saving)  # The chunk before was being saved while this one was made.
            saving = encoders.map(_save, [scratch / name for name in batch], pictures)
            tally.update(labels.counts[labels.counts != UNKNOWN].tolist())
            done += len(batch)
            bar.update(len(batch))
        list(saving)
    for name in left_over:
        Path(out, name).unlink(missing_ok=True)
    return Written(Path(out), count, dict(sorted(tally.items())))


def _save(path: Path, pixels: NDArray[np.uint8]) -> None:
    # Grain does not repeat, so searching for repeats would only take time.
    Image.fromarray(pixels).save(path, compress_level=1, compress_type=2)


def _listed_in(labels: Path) -> set[str]:
    """The images that an earlier `write` left."""
    lines = read_text(labels).splitlines() if labels.is_file() else []
    return set(filter(_NUMBERED.fullmatch, (line.partition(",")[0] for line in lines)))


def _columns(chunk: Micrographs) -> dict[str, list[str]]:
    columns = {"dots": ["" if count == UNKNOWN else str(count) for count in chunk.counts.tolist()]}
    if chunk.classes is not None:
        columns["class"] = list(map(str, chunk.classes.tolist()))
    if chunk.dots is not None:
        images = [[dot for dot in dots if dot[3]] for dots in chunk.dots.tolist()]
        for index, name in enumerate(("x", "y", "radius")):
            columns[name] = [" ".join(f"{dot[index]:.2f}" for dot in dots) for dots in images]
        polarities = {-1: "dark", 0: "", 1: "bright"}
        columns["polarity"] = [polarities[sign] for sign in np.sign(chunk.dots[..., 3].sum(1))]
    if chunk.bits is not None:
        columns["bits"] = list(map(spell, chunk.bits))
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
    if _CENTRE_X in header:
        raise InputError(f"{table} labels whole fields, and training needs one structure an image")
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
        grey = read_micrograph(labels[index].file)
        frame = resize(grey, HEIGHT, WIDTH).clip(0, 1)
        pixels = np.rint(255 * frame).astype(np.uint8)
        dots = _dots(labels[index], frame, grey.shape, settings)[None] if positions else None
        return Micrographs(pixels[None], np.array([labels[index].dots], np.int32), dots)

    return ImageSet(read, len(labels), chunk=1)


def _dots(label: Label, frame: Grey, shape: tuple[int, ...], settings: DotSettings) -> NDArray:
    """[slots, 4] dots in the frame, from those in a file of that shape."""
    assert label.circles is not None
    zoom = np.divide((WIDTH, HEIGHT), shape[::-1])
    usual = float(np.mean(settings.radius))
    dots = np.tile(np.array([0, 0, usual, 0], np.float32), (max(settings.most, 1), 1))
    for slot, circle in enumerate(label.circles):
        x, y = (circle[:2] + 0.5) * zoom - 0.5
        if not (-1 < x < WIDTH and -1 < y < HEIGHT):
            raise InputError(f"a dot of {label.file} lies outside it; x and y are in pixels")
        radius = max(1, circle[2] * zoom.mean()) if circle[2] > 0 else usual
        dots[slot] = x, y, radius, _contrast(frame, x, y, radius)
    return dots


def _contrast(frame: NDArray[np.float32], x: float, y: float, radius: float) -> float:
    """A dot's middle beside the ring around it. Never 0, which would mean no dot."""
    distance = np.hypot(np.arange(WIDTH) - x, np.arange(HEIGHT)[:, None] - y)
    middle, ring = distance < max(1.5, radius - 1), np.abs(distance - radius - 2.5) < 1
    return float(frame[middle].mean() - np.median(frame[ring])) or 1e-6
