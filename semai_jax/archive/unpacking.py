"""Entries -> files: opening what came back, and writing it safely."""

import dataclasses
import itertools
import sys
from pathlib import Path, PurePosixPath
from typing import Literal

from tqdm import tqdm

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.errors import InputError, naming, require
from semai_jax.files import PathLike, is_stdout, lies_in, output_folder, refuse_overwrite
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
        if is_stdout(self.out):
            alone = len(chosen) == 1 and not self.avif
            require(alone, "--out - takes one file; choose it with --only, and leave out --avif")
            ((pool, entry),) = chosen
            restored = self._open(entry)
            with naming(self.out):
                sys.stdout.buffer.writelines(restored.files)
                sys.stdout.flush()
            return [_outcome(pool, entry, restored, [Path(self.out) for _ in restored.files])]

        out, several = Path(self.out), len(decoded.pools) > 1
        foreseen = [self._names(entry, f"{pool}/" if several else "") for pool, entry in chosen]
        names = safe_names(itertools.chain(*foreseen))
        _refuse_escapes(out, names)
        files, remaining = [], iter(names)
        with output_folder(out, names, force=self.force, inputs=self.inputs) as scratch:
            progress = tqdm(chosen, "decoding", delay=2, leave=False, disable=None)
            for (pool, entry), expected in zip(progress, foreseen, strict=True):
                restored = self._open(entry)
                own = [next(remaining) for _ in expected][: len(restored.files)]
                for name, data in zip(own, restored.files, strict=True):
                    (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).write_bytes(data)
                files.append(_outcome(pool, entry, restored, [out / name for name in own]))
        return files

    def _names(self, entry: RecoveredEntry, folder: str) -> list[str]:
        """Of the files that an entry may give. Decoding is slow, so these are checked first."""
        if all(part.data is None for part in entry.parts):
            return []
        name = folder + _usual_name(entry)
        both = self.avif and entry.codec == layered.NAME
        return [name, with_suffix(name, ".avif")] if both else [name]

    def _open(self, entry: RecoveredEntry) -> Restored:
        try:
            match entry.codec:
                case raw.NAME:
                    return raw.unpack(entry)
                case layered.NAME:
                    return layered.unpack(entry, avif=self.avif)
                case learned.NAME:
                    return learned.unpack(entry, self.model)
        except InputError as error:  # The other entries are still written.
            return Restored([], str(error))
        return Restored([], f"this version has no codec {entry.codec!r}; upgrade semai_jax")


def _choose(decoded: Decoded, wanted: set[str]) -> list[tuple[str, RecoveredEntry]]:
    """The entries to write, each with the name of its pool."""
    held = [(pool.report.pool, entry) for pool in decoded.pools for entry in pool.entries]
    if unknown := wanted.difference(*(_aliases(entry) for _, entry in held)):
        listed = ", ".join(printable(entry.name) for _, entry in held[:10])
        more = ", ..." if len(held) > 10 else ""
        raise InputError(f"no file is named {min(unknown)!r}; the reads hold {listed}{more}")
    return [(pool, entry) for pool, entry in held if not wanted or wanted & _aliases(entry)]


def _refuse_escapes(out: Path, names: list[str]) -> None:
    for path in (out / name for name in names):
        if not lies_in(path, out):
            raise InputError(f"{path} leads out of {out} through a link; choose another folder")
        if blocker := next((above for above in path.parents if above.is_file()), None):
            raise InputError(f"{blocker} is not a folder")


def _usual_name(entry: RecoveredEntry) -> str:
    is_photo = entry.codec in (layered.NAME, learned.NAME)
    return with_suffix(entry.name, ".png") if is_photo else entry.name


def _aliases(entry: RecoveredEntry) -> set[str]:
    paths = map(PurePosixPath, (entry.name, _usual_name(entry)))
    return {entry.name, *(alias for path in paths for alias in (str(path), path.name, path.stem))}


def _outcome(
    pool: str, entry: RecoveredEntry, restored: Restored, paths: list[Path]
) -> RetrievedFile:
    whole = bool(paths) and restored.whole
    lost = [] if whole else [part for part in entry.parts if part.data is None]
    needed = sum(part.more_oligos_needed for part in lost)
    notes = [restored.note]
    if lost:
        notes.append(f"needs {more_oligos(needed)}" if needed else "failed its hash")
    return RetrievedFile(
        pool=pool,
        name=printable(entry.name),
        codec=printable(entry.codec),
        status="whole" if whole else "partial" if paths else "missing",
        paths=paths,
        more_oligos_needed=needed,
        note="; ".join(filter(None, notes)),
    )
