"""Choosing files by the patterns of `--only`, `--exact` and `--exclude`."""

import fnmatch
import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

Patterns = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Pattern:
    """A name, a folder or a glob, in any letter case, and at any depth unless it opens with `./`.

    `*.png` matches `album/IMG_1.PNG`, and `scans` or `2020/scans` every file in such a folder.
    Only `**` stands for several folders.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._globs = _steps(os.path.normpath(text))
        self._from_top = text.startswith(("./", f".{os.sep}"))
        is_path = "/" in text or os.sep in text
        self._from_root = [_steps(path) for path in _full_paths(text)] if is_path else []

    def matches(self, name: str) -> bool:
        """Whether it picks the file of this name in a pool."""
        return _fits(self._globs, _steps(name), self._from_top)

    def covers(self, path: Path) -> bool:
        """Whether it picks a file by its path on this computer, as typed or in full."""
        if not path.is_absolute() and self.matches(str(path)):
            return True
        return any(
            _fits(globs, _steps(full), from_top=True)
            for globs in self._from_root
            for full in _full_paths(path)
        )


def as_patterns(given: Patterns) -> list[Pattern]:
    texts = [given] if isinstance(given, str | os.PathLike) else given
    return [Pattern(os.fspath(text)) for text in texts]


def _fits(globs: Sequence[str], steps: Sequence[str], from_top: bool) -> bool:
    """Whether the globs match some steps of a path, one after the other."""
    places: Sequence[int] = [0] if from_top else range(len(steps))
    for glob in globs:
        if glob == "**":
            places = range(places[0], len(steps) + 1) if places else []
            continue
        # A name may have brackets of its own, so a glob also matches its own text.
        places = [
            place + 1
            for place in places
            if place < len(steps)
            and (steps[place] == glob or fnmatch.fnmatchcase(steps[place], glob))
        ]
    return bool(places)


def _full_paths(path: str | Path) -> set[str]:
    """With its links, and through them."""
    return {os.path.normpath(Path(path).absolute()), os.path.realpath(path)}


def _steps(path: str) -> list[str]:
    """A Mac saves an accent apart from its letter, and a keyboard types the two as one."""
    return unicodedata.normalize("NFC", path.replace(os.sep, "/")).casefold().split("/")
