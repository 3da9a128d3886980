"""File names that are safe to print and to write under a folder, whoever wrote the pool."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from semai_jax.files import numbered_apart

_MAX_PART_BYTES = 255
_MAX_NAME_BYTES = 1024
# Control characters, the marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NOT_ON_WINDOWS = re.compile(
    r'[\\:*?"<>|]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))', re.IGNORECASE
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("_", text)


def safe_names(names: Iterable[str]) -> list[str]:
    """Relative paths that stay inside a folder, and differ even where case is ignored."""
    paths = [_confined(name) for name in names]
    folders = (str(folder) for path in paths for folder in path.parents)
    return numbered_apart([str(path) for path in paths], _marked, reserved=folders)


def _marked(name: str, mark: str) -> str:
    folder, slash, last = name.rpartition("/")
    return folder + slash + _fitted(last, mark)


def _confined(name: str) -> PurePosixPath:
    parts = [part for part in printable(name).split("/") if part not in ("", ".", "..")]
    if os.name == "nt":
        parts = [_NOT_ON_WINDOWS.sub("_", part) for part in parts]
    if len("/".join(parts).encode()) > _MAX_NAME_BYTES:
        parts = parts[-1:]
    return PurePosixPath(*map(_fitted, parts or ["unnamed"]))


def _fitted(part: str, mark: str = "") -> str:
    """Puts a mark before the extension, and shortens the stem if the whole is too long."""
    suffix = PurePosixPath(part).suffix[:16]
    suffix = suffix if part.endswith(suffix) else ""
    room = _MAX_PART_BYTES - len((mark + suffix).encode())
    return part.removesuffix(suffix).encode()[:room].decode(errors="ignore") + mark + suffix
