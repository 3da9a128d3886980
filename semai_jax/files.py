"""Writing files so that none is overwritten unasked, or left half written."""

import codecs
import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from isal import igzip

from semai_jax.errors import InputError

PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def read_text(path: Path) -> str:
    """A small text file, as editors and spreadsheets save it."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", "replace")


def format_suffix(path: Path) -> str:
    """Such as ".csv" for pool.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def create(path: Path) -> Iterator[IO[bytes] | igzip.IGzipFile]:
    """Opens a file to write, gzipped if its name ends in .gz."""
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        # With no name or time in the header, the same content gives the same bytes.
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as zipped:
            yield zipped


def refuse_overwrite(*paths: PathLike, force: bool) -> None:
    """Call before slow work, so that a name already taken fails at once."""
    for path in map(Path, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file to write")
        if os.path.lexists(path) and not force:
            raise InputError(f"{path} already exists; choose another name, or pass --force")


@contextlib.contextmanager
def output_file(path: PathLike, *, force: bool) -> Iterator[Path]:
    """Yields a scratch path of the same name, which becomes `path` if the block succeeds."""
    path = Path(path)
    refuse_overwrite(path, force=force)
    if path.exists() and not path.is_file():
        yield path  # A device or a pipe is written to, never replaced.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".semai-", dir=path.parent))
    try:
        yield scratch / path.name
        refuse_overwrite(path, force=force)
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


@contextlib.contextmanager
def output_folder(folder: PathLike, names: Sequence[str], *, force: bool) -> Iterator[Path]:
    """Yields a scratch folder. If the block succeeds, those of `names` in it move to `folder`."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give the name of a folder to write in")
    fresh = not folder.exists()
    if not fresh:
        refuse_overwrite(*(folder / name for name in names), force=force)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".semai-", dir=folder) as scratch:
            yield Path(scratch)
            written = set(os.listdir(scratch))  # noqa: PTH208
            moving = [name for name in names if name in written]
            refuse_overwrite(*(folder / name for name in moving), force=force)
            for name in reversed(moving):  # If this is cut short, old and new files do not mix.
                (folder / name).unlink(missing_ok=True)
            for name in moving:
                Path(scratch, name).replace(folder / name)
    finally:
        if fresh and not any(folder.iterdir()):
            folder.rmdir()


def unique_stems(paths: Iterable[PathLike]) -> list[str]:
    """A name for each file's outputs: its stem, numbered if an earlier file has the same one."""
    stems: list[str] = []
    taken: set[str] = set()
    numbers: dict[str, int] = {}
    for stem in (Path(path).stem for path in paths):
        name = stem
        while name.casefold() in taken:  # Some file systems ignore case.
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}-{numbers[stem]}"
        taken.add(name.casefold())
        stems.append(name)
    return stems
