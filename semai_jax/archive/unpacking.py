"""Entries -> files: opening what came back, and writing it safely."""

import dataclasses
import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from tqdm import tqdm

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, is_stdout, output_file, refuse_overwrite, scratch_folder
from semai_jax.pool.decoding.decode import Decoded
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.decoding.report import more_oligos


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


@dataclasses.dataclass(frozen=True)
class Unpacker:
    """Writes what came back, with the options of `retrieve`. It never writes over `inputs`."""

    out: PathLike
    model: learned.Model | None
    avif: bool
    inputs: list[Path]
    force: bool

    def __post_init__(self) -> None:
        if is_stdout(self.out):
            refuse_overwrite(self.out, force=self.force, inputs=self.inputs)
        elif Path(self.out).exists() and not Path(self.out).is_dir():
            raise InputError(f"{self.out} is not a folder")

    def write(self, decoded: Decoded, wanted: set[str]) -> list[RetrievedFile]:
        """Writes the files of these names, or all of them if there is no name."""
        chosen = _choose(decoded, wanted)
        alone = sum(map(len, chosen.values())) == 1 and not self.avif
        require(alone or not is_stdout(self.out), "--out - takes one file; choose it with --only")
        folders = {pool: Path(self.out, pool if len(decoded.pools) > 1 else "") for pool in chosen}
        for pool, entries in chosen.items():  # Decoding is slow, so what is foreseen fails first.
            back = (e for e in entries if any(part.data is not None for part in e.parts))
            self._paths(folders[pool], map(_usual_name, back))

        files = []
        with scratch_folder(self.out) as scratch:
            spools = (scratch / str(number) for number in itertools.count())
            moves: list[tuple[Path, PathLike]] = []
            for pool, entries in chosen.items():
                progress = tqdm(entries, "decoding", delay=2, leave=False, disable=None)
                opened = [self._open(entry, spools) for entry in progress]
                names = (file.name for restored, _ in opened for file in restored.values())
                paths = iter(self._paths(folders[pool], names))
                for entry, (restored, fault) in zip(entries, opened, strict=True):
                    targets = [next(paths) for _ in restored]
                    moves += zip(restored, targets, strict=True)
                    files.append(_outcome(pool, entry, list(restored.values()), targets, fault))
            for spool, target in moves:
                with output_file(target, force=self.force) as staged:
                    shutil.move(spool, staged)
        return files

    def _paths(self, folder: Path, names: Iterable[str]) -> Sequence[PathLike]:
        """Where a pool's files go. It raises InputError unless all of them may."""
        if is_stdout(self.out):
            return [self.out]
        paths = [folder / name for name in safe_names(names)]
        for path in paths:
            if not path.resolve().is_relative_to(Path(self.out).resolve()):
                raise InputError(
                    f"{path} leads out of {self.out} through a link; choose another folder"
                )
            if blocker := next((above for above in path.parents if above.is_file()), None):
                raise InputError(f"{blocker} is not a folder")
        refuse_overwrite(*paths, force=self.force, inputs=self.inputs)
        return paths

    def _open(
        self, entry: RecoveredEntry, spools: Iterator[Path]
    ) -> tuple[dict[Path, Restored], str]:
        """An entry's files, by where their bytes wait on disk; or why it did not open."""
        try:
            match entry.codec:
                case raw.NAME:
                    files = raw.unpack(entry)
                case layered.NAME:
                    files = layered.unpack(entry, avif=self.avif)
                case learned.NAME:
                    files = learned.unpack(entry, self.model)
                case _:
                    return {}, f"this version has no codec {entry.codec!r}; upgrade semai_jax"
        except InputError as error:  # The other entries are still written.
            return {}, str(error)
        restored = dict(zip(spools, files, strict=False))
        for spool, file in restored.items():
            spool.write_bytes(file.data)
        return {spool: file._replace(data=b"") for spool, file in restored.items()}, ""


def _choose(decoded: Decoded, wanted: set[str]) -> dict[str, list[RecoveredEntry]]:
    """The entries to write, by the name of their pool."""
    held = [entry for pool in decoded.pools for entry in pool.entries]
    if unknown := wanted.difference(*map(_aliases, held)):
        listed = ", ".join(printable(entry.name) for entry in held[:10])
        more = ", ..." if len(held) > 10 else ""
        raise InputError(f"no file is named {min(unknown)!r}; the reads hold {listed}{more}")
    return {
        pool.report.pool: [e for e in pool.entries if not wanted or wanted & _aliases(e)]
        for pool in decoded.pools
    }


def _usual_name(entry: RecoveredEntry) -> str:
    is_photo = entry.codec in (layered.NAME, learned.NAME)
    return with_suffix(entry.name, ".png") if is_photo else entry.name


def _aliases(entry: RecoveredEntry) -> set[str]:
    paths = map(PurePosixPath, (entry.name, _usual_name(entry)))
    return {entry.name, *(alias for path in paths for alias in (str(path), path.name, path.stem))}


def _outcome(
    pool: str, entry: RecoveredEntry, restored: list[Restored], paths: list[PathLike], fault: str
) -> RetrievedFile:
    whole = bool(restored) and all(file.whole for file in restored)
    lost = [] if whole else [part for part in entry.parts if part.data is None]
    needed = sum(part.more_oligos_needed for part in lost)
    notes = [fault, *(file.note for file in restored)]
    if lost:
        notes.append(f"needs {more_oligos(needed)}" if needed else "failed its hash")
    return RetrievedFile(
        pool=pool,
        name=printable(entry.name),
        codec=printable(entry.codec),
        status="whole" if whole else "partial" if paths else "missing",
        paths=[Path(path) for path in paths],
        more_oligos_needed=needed,
        note="; ".join(filter(None, notes)),
    )
