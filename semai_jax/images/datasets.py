"""Finding a data set's pictures, and keeping its training and test pictures apart."""

import collections
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

lazy from skimage.data import legacy_data_dir  # `data_dir` is a download cache, given pooch.

from semai_jax.cache import digest
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, Paths, as_paths, lies_in, read_text

SUFFIXES = frozenset(
    ".avif .bmp .gif .jfif .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
MAX_HELD_OUT = 200

# Colour photographs inside scikit-image's wheel; its other samples need a download.
_SAMPLES = "chelsea.png astronaut.png coffee.png ihc.png motorcycle_left.png rocket.jpg"


class Split(NamedTuple):
    train: list[Path]
    test: list[Path]


def sample_pictures() -> list[Path]:
    return [Path(legacy_data_dir, name) for name in _SAMPLES.split()]


def list_pictures(folder: PathLike) -> list[Path]:
    """Every picture in a folder and below it, in a fixed order. Hidden files are left out."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"no folder {folder}")
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # A link back to a folder already listed.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not found:
        raise InputError(f"no pictures in {folder}")
    return found


def expand_pictures(given: Paths, out: PathLike | None = None) -> list[Path]:
    """The pictures named, and those in the folders named, none of which may hold `out`."""
    paths = []
    for entry in as_paths(given):
        if out is not None:
            refuse_inside(out, entry)
        paths += list_pictures(entry) if entry.is_dir() else [entry]
    return paths


def refuse_inside(out: PathLike, folder: PathLike) -> None:
    if Path(folder).is_dir() and lies_in(out, folder):
        raise UsageError(f"{out} is inside {folder}, so a later run would read what is written")


def voc_root(folder: PathLike) -> Path | None:
    """The VOC2012 folder, if `folder` is one or is what its archive unpacks to."""
    roots = (Path(folder, below) for below in ("", "VOC2012", "VOCdevkit/VOC2012"))
    return next((root for root in roots if (root / "ImageSets").is_dir()), None)


def voc_pictures(root: Path, split: str, task: str = "Main") -> list[Path]:
    """The pictures that `ImageSets/TASK/SPLIT.txt` lists."""
    listing = root / "ImageSets" / task / f"{split}.txt"
    lines = read_text(listing).splitlines()
    paths = [root / "JPEGImages" / f"{line.split()[0]}.jpg" for line in lines if line.strip()]
    if not paths:
        raise InputError(f"{listing} lists no pictures")
    return paths


def pictures_to_score(folder: PathLike) -> list[Path]:
    """All of a folder's pictures, or VOC2012's `val` list."""
    root = voc_root(folder)
    return voc_pictures(root, "val") if root else list_pictures(folder)


def split_pictures(path: str, test_path: str = "") -> Split:
    """Chooses training and test pictures. No file, nor a copy of it, is in both.

    Args:
      path: a folder of pictures or VOC2012; if empty, a few photographs from scikit-image.
      test_path: the test pictures. If empty, VOC2012's `val` list, or a tenth of the folder.
    """
    if not path:
        test, train = sample_pictures()[:1], sample_pictures()[1:]
    elif root := voc_root(path):
        train, test = voc_pictures(root, "train"), voc_pictures(root, "val")
    else:
        train = list_pictures(path)
        test = hold_out(train)
    if test_path:
        test = pictures_to_score(test_path)
    return Split(left_to_train(train, test, path), test)


def left_to_train(train: Sequence[Path], test: Sequence[Path], path: str) -> list[Path]:
    """The training pictures of the set at `path` that are not copies of a test picture."""
    left = without_copies(train, test)
    if not left:
        raise InputError(
            f"{path} has no picture left to train on once the test pictures are set aside; "
            "add pictures, or give other test pictures in data.test_path"
        )
    return left


def hold_out(paths: Sequence[Path]) -> list[Path]:
    """A tenth of the pictures, chosen by name: the same ones for every seed and machine."""
    ranked = sorted(paths, key=lambda path: hashlib.sha256(os.fsencode(path.name)).digest())
    return sorted(ranked[: min(max(1, len(paths) // 10), MAX_HELD_OUT)])


def without_copies(paths: Sequence[Path], others: Sequence[Path]) -> list[Path]:
    """Drops the files that hold the same bytes as one of `others`."""
    digests = collections.defaultdict(set)
    for other in others:
        digests[other.stat().st_size].add(digest(other.read_bytes()))

    def is_copy(path: Path) -> bool:
        same_size = digests.get(path.stat().st_size)
        return same_size is not None and digest(path.read_bytes()) in same_size

    return [path for path in paths if not is_copy(path)]


def fingerprint(train: Sequence[Path], test: Sequence[Path]) -> str:
    """Changes if the training or test files do, but not if their folder moves."""
    files = [[(path.name, path.stat().st_size) for path in paths] for paths in (train, test)]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]
