"""Choosing files by the patterns of `--only`, `--exact` and `--exclude`."""

import fnmatch
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

Patterns = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Pattern:
    """A name, a folder or a glob, at any depth and in any letter case.

    `*.png` matches `album/IMG_1.PNG`, and `scans` or `2020/scans` every file in such a folder.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._anywhere = _expression(os.path.normpath(text))
        is_path = "/" in text or os.sep in text
        self._from_here = _expression(os.path.abspath(text)) if is_path else None  # noqa: PTH100

    def matches(self, name: str) -> bool:
        """Whether it picks the file of this name in a pool."""
        steps = _folded(name).split("/")
        stretches = itertools.combinations(range(len(steps) + 1), 2)
        return any(self._anywhere.fullmatch("/".join(steps[a:b])) for a, b in stretches)

    def covers(self, path: Path) -> bool:
        """Whether, read as a path on this computer, it leads to this file or a folder above it."""
        if self._from_here is None:
            return False
        full = Path(os.path.abspath(path))  # noqa: PTH100
        return any(self._from_here.fullmatch(_folded(str(each))) for each in (full, *full.parents))


def as_patterns(given: Patterns) -> list[Pattern]:
    texts = [given] if isinstance(given, str | os.PathLike) else given
    return [Pattern(os.fspath(text)) for text in texts]


def _expression(glob: str) -> re.Pattern[str]:
    glob = _folded(glob)
    globs = {glob, glob.replace("**/", "")}  # `**/` also stands for no folder at all.
    # A name may have brackets of its own, so the text is also taken as it is.
    return re.compile("|".join([re.escape(glob), *map(fnmatch.translate, globs)]))


def _folded(name: str) -> str:
    """A Mac saves an accent apart from its letter, and a keyboard types the two as one."""
    return unicodedata.normalize("NFC", name.replace(os.sep, "/")).casefold()
