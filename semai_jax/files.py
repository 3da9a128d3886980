"""Writing files so that none is overwritten unasked, or left half written."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from semai_jax.errors import InputError

PathLike = str | os.PathLike[str]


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
