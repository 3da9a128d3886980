"""The files that a user asks to store, and the names that they get in the pool."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from semai_jax.archive.names import printable, safe_names
from semai_jax.errors import InputError, require
from semai_jax.files import Paths, as_paths

_log = logging.getLogger(__name__)


class Source(NamedTuple):
    path: Path
    name: str


def gather(paths: Paths) -> list[Source]:
    """A file keeps its own name, and a folder's files their paths from that folder's name on."""
    given = as_paths(paths)
    require(given, "give at least one file to store")
    found = {
        (source.path.resolve(), source.name): source for path in given for source in _sources(path)
    }.values()
    names = safe_names(source.name for source in found)
    for source, name in zip(found, names, strict=True):
        if name != source.name:
            _log.warning("%s is stored as %s", printable(str(source.path)), name)
    return [Source(source.path, name) for source, name in zip(found, names, strict=True)]


def _sources(path: Path) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        yield Source(path, path.name)
        return

    def refuse(error: OSError) -> None:
        raise error

    files = []
    for folder, subfolders, names in os.walk(path, onerror=refuse):
        for inside in (Path(folder, name) for name in subfolders + names):
            if inside.is_symlink() or not (inside.is_file() or inside.is_dir()):
                _log.warning("%s is a link or a device, and is left out", printable(str(inside)))
            elif inside.is_file():
                files.append(inside)
    if not files:
        raise InputError(f"{path} holds no files")
    root = path.resolve().name
    for file in sorted(files):
        yield Source(file, (root / file.relative_to(path)).as_posix())
