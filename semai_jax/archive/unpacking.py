"""Entries -> files: opening what came back, and writing it safely."""

import dataclasses
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Literal

from tqdm import tqdm

from semai_jax.archive import layered, learned
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.errors import InputError
from semai_jax.files import output_file, refuse_overwrite
from semai_jax.pool.decoding.decode import Decoded
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.decoding.report import more_oligos

# Makes what it can of the parts that came back, or raises InputError to say why it cannot.
Unpack = Callable[[RecoveredEntry], list[Restored]]


@dataclasses.dataclass(frozen=True)
class RetrievedFile:
    pool: str
    name: str
    codec: str
    status: Literal["whole", "partial", "missing"]
    paths: list[Path]  # What was written for it.
    more_oligos_needed: int  # Files that share a block share these too.
    note: str

    def __str__(self) -> str:
        where = ", ".join(map(str, self.paths)) or self.name
        return f"{self.status:10}{where}" + (f" ({self.note})" if self.note else "")


def write_files(
    decoded: Decoded, wanted: set[str], codecs: dict[str, Unpack], out: Path, force: bool
) -> list[RetrievedFile]:
    held = [entry for pool in decoded.pools for entry in pool.entries]
    if unknown := wanted.difference(*map(_aliases, held)):
        listed = printable(", ".join(e.name for e in held[:10])) + (
            ", ..." if len(held) > 10 else ""
        )
        raise InputError(f"no file is named {min(unknown)!r}; the reads hold {listed}")

    chosen = [
        (pool, out / pool.report.pool if len(decoded.pools) > 1 else out, entries)
        for pool in decoded.pools
        if (entries := [e for e in pool.entries if not wanted or wanted & _aliases(e)])
    ]
    for _, folder, entries in chosen:  # Decoding photos is slow, so what is foreseen fails first.
        back = (e for e in entries if any(part.data is not None for part in e.parts))
        _check_paths([folder / name for name in safe_names(map(_usual_name, back))], out, force)

    files: list[RetrievedFile] = []
    with tempfile.TemporaryDirectory() as scratch:
        spools = (Path(scratch, str(number)) for number in itertools.count())
        contents: dict[Path, Path] = {}
        for pool, folder, entries in chosen:
            progress = tqdm(entries, "decoding", delay=2, leave=False, disable=None)
            unpacked = [_unpack(entry, codecs, spools) for entry in progress]
            names = iter(
                safe_names(file.name for restored, _ in unpacked for file in restored.values())
            )
            for entry, (restored, fault) in zip(entries, unpacked, strict=True):
                written = {folder / next(names): spool for spool in restored}
                contents |= written
                files.append(
                    _outcome(pool.report.pool, entry, [*restored.values()], [*written], fault)
                )
        _check_paths(list(contents), out, force)
        for path, spool in contents.items():
            with output_file(path, force=force) as staged:
                shutil.move(spool, staged)
    return files


def _check_paths(paths: list[Path], out: Path, force: bool) -> None:
    for path in paths:
        if not path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{path} leads out of {out} through a link; choose another folder")
        if blocker := next((above for above in path.parents if above.is_file()), None):
            raise InputError(f"{blocker} is not a folder")
    refuse_overwrite(*paths, force=force)


def _usual_name(entry: RecoveredEntry) -> str:
    is_photo = entry.codec in (layered.NAME, learned.NAME)
    return with_suffix(entry.name, ".png") if is_photo else entry.name


def _aliases(entry: RecoveredEntry) -> set[str]:
    paths = map(PurePosixPath, (entry.name, _usual_name(entry)))
    return {entry.name, *(alias for path in paths for alias in (str(path), path.name, path.stem))}


def _unpack(
    entry: RecoveredEntry, codecs: dict[str, Unpack], spools: Iterator[Path]
) -> tuple[dict[Path, Restored], str]:
    """An entry's files, by where their bytes wait on disk; or why it did not open."""
    if entry.codec not in codecs:
        return {}, f"this version has no codec {entry.codec!r}; upgrade semai_jax"
    try:
        restored = dict(zip(codecs[entry.codec](entry), spools, strict=False))
    except InputError as error:  # The other entries are still written.
        return {}, str(error)
    for file, spool in restored.items():
        spool.write_bytes(file.data)
    return {spool: file._replace(data=b"") for file, spool in restored.items()}, ""


def _outcome(
    pool: str, entry: RecoveredEntry, restored: list[Restored], paths: list[Path], fault: str
) -> RetrievedFile:
    whole = bool(restored) and all(file.whole for file in restored)
    lost = [] if whole else [part for part in entry.parts if part.data is None]
    needed = sum(part.more_oligos_needed for part in lost)
    notes = [fault, *(file.note for file in restored)]
    if lost:
        notes.append(f"needs {more_oligos(needed)}" if needed else "failed its hash")
    return RetrievedFile(
        pool,
        printable(entry.name),
        printable(entry.codec),
        "whole" if whole else "partial" if paths else "missing",
        paths,
        needed,
        "; ".join(filter(None, notes)),
    )
