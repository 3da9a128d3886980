"""Results that are slow to compute, kept on disk under a digest of what they came from."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from semai_jax.runtime import cache_folder, cache_limit

_SLACK = 0.05  # A process measures the folder again once it has written this share of the limit.


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


class Cache:
    """One kind of result, in at most `$SEMAI_CACHE_MB`. What was used longest ago is dropped.

    Each entry starts with its own digest. One that is damaged, or that another process is still
    writing, is then computed again, so no locks are needed.
    """

    def __init__(self, kind: str) -> None:
        self.folder = cache_folder() / kind
        # Training sets this, since it returns to every entry: none that it has used is dropped.
        self.keep_used = False
        self._limit = cache_limit()
        self._room = 0.0
        self._kept: set[Path] = set()

    def fetch(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """The entry of that name, which is computed if it is not here."""
        entry = self.folder / name
        if self.keep_used:
            self._kept.add(entry)
        with contextlib.suppress(OSError):
            check, _, content = entry.read_bytes().partition(b"\n")
            if check == digest(content).encode():
                os.utime(entry)
                return content
        content = compute()
        with contextlib.suppress(OSError):  # A full disk costs time, and not the result.
            self._write(entry, digest(content).encode() + b"\n" + content)
        return content

    def _write(self, entry: Path, stored: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        entry.touch(0o600)  # Entries show what the photographs show.
        entry.write_bytes(stored)
        self._room -= len(stored)
        if self._room < 0:
            self._room = _SLACK * self._limit
            self._drop_oldest(down_to=self._limit - self._room)

    def _drop_oldest(self, down_to: float) -> None:
        entries = []
        for path in filter(Path.is_file, self.folder.rglob("*")):
            with contextlib.suppress(FileNotFoundError):  # Another process has just dropped it.
                facts = path.stat()
                entries.append((facts.st_mtime_ns, facts.st_size, path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > down_to and path not in self._kept:
                path.unlink(missing_ok=True)
