"""The files of reads among what the user named: files, pipes, and a sequencer's folders."""

import collections
import contextlib
import logging
import re
from pathlib import Path

import numpy as np

from semai_jax.errors import InputError
from semai_jax.files import Paths, as_paths
from semai_jax.pool.reads.sources import Source, drain, is_pipe
from semai_jax.pool.reads.text import CHUNK_BYTES, NotReadsError

_log = logging.getLogger(__name__)

_MAX_OPEN = 8  # With more files, each is only glanced at, and is opened again in its turn.
_GLANCE_BYTES = 1 << 16
_GLANCE_READS = 256
_TWIN_READS = 50
_FILES_NAMED = 3


def files_in(paths: Paths) -> list[Path]:
    """The files anywhere below each folder, and each file itself."""
    files = []
    for path in as_paths(paths):
        found = filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path]
        files += sorted(found, key=_natural_order)
    return files


def open_sources(paths: list[Path], stack: contextlib.ExitStack) -> list[Source]:
    """The sources in the order given, each once. `stack` closes them."""
    listed: dict[Path, tuple[Path, Path | None]] = {}  # Each file, and the folder that it came by.
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        for file in files_in(path):
            listed.setdefault(file.resolve(), (file, path if path.is_dir() else None))
    pipes = [path for path, _ in listed.values() if is_pipe(path)]
    copies = drain(pipes, stack) if len(pipes) > 1 else {}

    sources: list[Source] = []
    found: dict[Path, list[Source]] = collections.defaultdict(list)
    refused: dict[Path, NotReadsError] = {}
    for path, folder in listed.values():
        glance = len(listed) > _MAX_OPEN and path not in pipes
        try:
            source = Source(path, _GLANCE_BYTES if glance else CHUNK_BYTES, copies.get(path))
        except NotReadsError as error:
            if folder is None:
                raise
            refused[path] = error
            continue
        stack.callback(source.close)
        if glance:
            source.close()
            source.head = source.head.take(np.arange(min(len(source.head), _GLANCE_READS)))
        sources.append(source)
        if folder is not None:
            found[folder].append(source)

    others = {source for inside in found.values() for source in _paperwork(inside)}
    sources = [source for source in sources if source not in others]
    if not sources and refused:
        # An error that says what to do, as for raw signal, is worth more than one about a report.
        reason = max(map(str, refused.values()), key=lambda message: "; " in message)
        raise InputError(f"no reads in {', '.join(map(str, paths))}: {reason}")
    if passed := [*refused, *(source.path for source in others)]:
        _log.info("passed over, as not reads: %s", some_names(passed))
    twins = _link_twins([source for inside in found.values() for source in inside], others)
    return [source for source in sources if source not in twins]


def some_names(paths: list[Path]) -> str:
    names = ", ".join(sorted(path.name for path in paths)[:_FILES_NAMED])
    more = len(paths) - _FILES_NAMED
    return f"{names} and {more} more" if more > 0 else names


def _natural_order(path: Path) -> list[int | str]:
    """Puts chunk 2 before chunk 10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _paperwork(sources: list[Source]) -> list[Source]:
    """Sample sheets and barcode counts hold DNA too, but beside named reads they are not reads."""
    unnamed = [source for source in sources if not source.head.keys.any()]
    if len(unnamed) < len(sources):
        return unnamed
    return [source for source in sources if not source.head]


def _link_twins(sources: list[Source], ignored: set[Source]) -> set[Source]:
    """Finds files that repeat an earlier one, as bam_pass does fastq_pass, and ties them to it."""
    originals: dict[tuple[bytes, bytes], Source] = {}
    twins = set()
    for source in sources:
        start = source.head[:_TWIN_READS]
        if source in ignored or not start.keys.any():
            continue
        # Index files may be alike but for their marks.
        content = start.keys.tobytes() + start.marks.tobytes(), start.reads.bases.tobytes()
        original = originals.setdefault(content, source)
        if original is not source:
            original.twins.append(source)
            twins.add(source)
    if twins:
        _log.info("read once, as repeats of other files: %s", some_names([s.path for s in twins]))
    return twins
