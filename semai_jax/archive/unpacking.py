"""Entries -> files: opening what came back, and writing it safely."""

import dataclasses
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from semai_jax.archive import direct, exact, layered, learned, packed, raw
from semai_jax.archive.choosing import Held
from semai_jax.archive.contents import LOSSY_CODECS
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.errors import InputError, naming, require
from semai_jax.files import PathLike, is_stdout, lies_in, output_folder, refuse_overwrite
from semai_jax.pool.decoding.report import more_oligos
from semai_jax.progress import progress_bar

Status = Literal["whole", "approximate", "partial", "missing"]


@dataclasses.dataclass(frozen=True)
class RetrievedFile:
    pool: str
    name: str
    codec: str
    # Of what was stored, which may be a lossy copy. A direct picture is at best approximate.
    status: Status
    lossy: bool  # What was stored, or what came back, is not the original's bytes.
    size: int | None  # Of the original, if it was stored bit for bit.
    paths: list[Path]  # What was written for it.
    more_oligos_needed: int  # Files that share a block share these too.
    note: str
    expected_psnr: float | None = None  # In dB, of an approximate picture.

    @property
    def is_as_promised(self) -> bool:
        return self.status in ("whole", "approximate")

    def __str__(self) -> str:
        where = ", ".join(map(str, self.paths)) or self.name
        is_copy = self.lossy and self.status == "whole"
        notes = [f"a lossy copy of {self.name}" if is_copy and self.paths else "", self.note]
        if self.size is not None and self.status == "whole" and not self.paths:
            notes.append(f"{self.size:,} bytes")
        note = "; ".join(filter(None, notes))
        return f"{'lossy' if is_copy else self.status:9} {where}" + (f" ({note})" if note else "")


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

    def write(self, chosen: Sequence[Held]) -> list[RetrievedFile]:
        if is_stdout(self.out):
            return [self._print(chosen)]
        out, foreseen = Path(self.out), list(map(self._names, chosen))
        names = safe_names(itertools.chain(*foreseen))
        _refuse_escapes(out, names)
        files, remaining = [], iter(names)
        with output_folder(out, names, force=self.force, inputs=self.inputs) as scratch:
            progress = progress_bar(chosen, "decoding", delay=2)
            for held, expected in zip(progress, foreseen, strict=True):
                restored = self._open(held)
                own = [next(remaining) for _ in expected][: len(restored.files)]
                for name, data in zip(own, restored.files, strict=True):
                    (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).write_bytes(data)
                files.append(_outcome(held, restored, [out / name for name in own]))
        return files

    def _print(self, chosen: Sequence[Held]) -> RetrievedFile:
        alone = len(chosen) == 1 and not self.avif
        require(alone, "--out - takes one file; choose it with --only, and leave out --avif")
        # On a pipe, nothing would tell a preview from the file that was asked for.
        held = chosen[0]._replace(stand_in=None)
        restored = self._open(held)
        with naming(self.out):
            sys.stdout.buffer.writelines(restored.files)
            sys.stdout.flush()
        return _outcome(held, restored, [Path(self.out) for _ in restored.files])

    def _names(self, held: Held) -> list[str]:
        """Of the files that an entry may give. Decoding is slow, so these are checked first."""
        if not held.has_anything and held.entry.codec != direct.NAME:
            return []
        both = self.avif and held.entry.codec == layered.NAME
        return [held.path, with_suffix(held.path, ".avif")] if both else [held.path]

    def _open(self, held: Held) -> Restored:
        try:
            if held.stand_in:
                return exact.unpack_stand_in(held.stand_in)
            match held.entry.codec:
                case layered.NAME:
                    return layered.unpack(held.entry, avif=self.avif)
                case learned.NAME:
                    return learned.unpack(held.entry, self.model)
                case direct.NAME:
                    return direct.unpack(held.entry, self.model)
        except InputError as error:  # The other entries are still written.
            return Restored([], str(error))
        return _open_exact(held)


def survey(held: Held) -> RetrievedFile:
    """What writing a file would give, as far as that shows without decoding a picture."""
    parts = held.entry.parts
    if held.entry.codec == direct.NAME:
        return _outcome(held, direct.survey(held.entry), [])
    if held.entry.codec not in LOSSY_CODECS and not held.stand_in:
        return _outcome(held, _open_exact(held), [])
    whole = bool(parts) and parts[-1].data is not None
    note = "a preview only" if held.has_anything and not whole else ""
    return _outcome(held, Restored([b""] if held.has_anything else [], note, whole), [])


def _open_exact(held: Held) -> Restored:
    entry = held.entry
    try:
        if entry.codec == packed.NAME and held.member.size is None:  # This raises the cause.
            packed.read_index(entry.settings, [part.size for part in entry.parts])
        if entry.codec in (raw.NAME, packed.NAME):
            return raw.unpack(entry)
    except InputError as error:
        return Restored([], str(error))
    return Restored([], f"this version has no codec {entry.codec!r}; upgrade semai_jax")


def _refuse_escapes(out: Path, names: list[str]) -> None:
    for path in (out / name for name in names):
        if not lies_in(path, out):
            raise InputError(f"{path} leads out of {out} through a link; choose another folder")
        if blocker := next((above for above in path.parents if above.is_file()), None):
            raise InputError(f"{blocker} is not a folder")


def _outcome(held: Held, restored: Restored, paths: list[Path]) -> RetrievedFile:
    whole = bool(restored.files) and restored.whole
    lost = [] if whole else [part for part in held.entry.parts if part.data is None]
    needed = sum(part.more_oligos_needed for part in lost)
    notes = [restored.note]
    if lost:
        notes.append(f"needs {more_oligos(needed)}" if needed else "failed its hash")
    status: Status = "whole" if whole else "partial" if restored.files else "missing"
    return RetrievedFile(
        pool=held.pool,
        name=printable(held.member.name),
        codec=printable(held.entry.codec),
        status=status if restored.expected_psnr is None else "approximate",
        lossy=held.entry.codec in LOSSY_CODECS or bool(held.stand_in),
        size=held.member.size,
        paths=paths,
        more_oligos_needed=needed,
        note="; ".join(filter(None, notes)),
        expected_psnr=restored.expected_psnr,
    )
