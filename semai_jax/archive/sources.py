"""The files that a user asks to store, and the names that they get in the pool."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.patterns import Patterns, as_patterns
from semai_jax.errors import InputError, require
from semai_jax.files import Paths, as_paths
from semai_jax.pool.format.description import MAX_BYTES
from semai_jax.pool.writing.plan import refuse_size

_log = logging.getLogger(__name__)


class Source(NamedTuple):
    path: Path
    name: str


class Selection:
    """The files that an option's patterns pick, by their names in the pool or their paths."""

    def __init__(self, option: str, patterns: Patterns) -> None:
        self._option, self._patterns = option, as_patterns(patterns)
        self._unused = list(self._patterns)
        self.picked = 0  # A folder counts as one.

    def __contains__(self, source: Source) -> bool:
        matching = [p for p in self._patterns if p.matches(source.name) or p.covers(source.path)]
        self._unused = [pattern for pattern in self._unused if pattern not in matching]
        self.picked += bool(matching)
        return bool(matching)

    def warn_of_unused(self) -> None:
        for pattern in self._unused:
            _log.warning("%s %s matches no file", self._option, printable(pattern.text))


def gather(paths: Paths, excluded: Selection) -> list[Source]:
    """A file keeps its own name, and a folder's files their paths from that folder's name on."""
    given = as_paths(paths)
    require(given, "give at least one file to store")
    found = {
        (source.path.resolve(), source.name): source
        for path in given
        for source in _sources(path, excluded)
    }.values()
    if not found:
        raise InputError(f"--exclude leaves nothing of {', '.join(map(str, given[:3]))} to store")
    names = safe_names(source.name for source in found)
    for source, name in zip(found, names, strict=True):
        if name != source.name:
            _log.warning("%s is stored as %s", printable(str(source.path)), name)
    return [Source(source.path, name) for source, name in zip(found, names, strict=True)]


def read_all(sources: Sequence[Source]) -> dict[str, bytes]:
    """Each file's bytes by its name. More than a pool holds is refused before it is read."""
    total, files = sum(source.path.stat().st_size for source in sources), {}
    for path, name in sources:
        refuse_size(total)
        with path.open("rb") as file:
            # A pipe has no size, and may have no end.
            files[name] = file.read(-1 if path.is_file() else MAX_BYTES + 1)
        total += 0 if path.is_file() else len(files[name])
    refuse_size(total)
    return files


def _sources(path: Path, excluded: Selection) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        if (source := Source(path, path.name)) not in excluded:
            yield source
        return

    def refuse(error: OSError) -> None:
        raise error

    root, sources, any_excluded = path.resolve().name, [], False
    for folder, subfolders, names in os.walk(path, onerror=refuse):
        for name in subfolders + names:
            inside = Path(folder, name)
            source = Source(inside, (root / inside.relative_to(path)).as_posix())
            if source in excluded:
                any_excluded = True
                if name in subfolders:
                    subfolders.remove(name)
            elif inside.is_symlink() or not (inside.is_file() or inside.is_dir()):
                _log.warning("%s is a link or a device, and is left out", printable(str(inside)))
            elif inside.is_file():
                sources.append(source)
    if not (sources or any_excluded):
        raise InputError(f"{path} holds no files")
    yield from sorted(sources)
