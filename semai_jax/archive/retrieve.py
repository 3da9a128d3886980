"""Sequencing reads -> files."""

import dataclasses
import functools
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Literal

from tqdm import tqdm

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.files import PathLike, output_file, refuse_overwrite
from semai_jax.pool.decoding.decode import Decoded, UnreadablePool, decode
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.decoding.report import PoolReport, more_oligos
from semai_jax.pool.primers import Primers, primers_or_default
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim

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


@dataclasses.dataclass(frozen=True)
class RetrieveReport:
    reads: int
    reads_with_primers: int
    reads_used: int
    pools: list[PoolReport]
    unreadable_pools: list[UnreadablePool]
    files: list[RetrievedFile]
    complete: bool  # Everything asked for came back whole.

    @property
    def first_failure(self) -> str:
        failures = (f"{file.name}: {file.note}" for file in self.files if file.status != "whole")
        return next(failures, "; ".join(map(str, self.unreadable_pools)))

    def __str__(self) -> str:
        sections = [
            f"Read {self.reads:,} reads: {self.reads_with_primers:,} have the primers, "
            f"and {self.reads_used:,} were used."
        ]
        for pool in self.pools:
            files = [file for file in self.files if file.pool == pool.pool]
            sections.append("\n".join(map(str, [pool, *files])))
        sections += map(str, self.unreadable_pools)
        return "\n\n".join(sections)


def retrieve(
    reads: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    only: str | Iterable[str] = (),
    codec: PathLike | None = None,
    avif: bool = False,
    primers: Primers | str | None = None,
    force: bool = False,
) -> RetrieveReport:
    """Writes the files of every pool among some reads. What fails its hash is not written.

    Args:
      reads: FASTQ, FASTA, one read a line or a table, gzipped or not; paired ends too.
      out: a folder. If the reads hold several pools, each gets a folder of its own in it.
      only: the names of the files to write; by default, all.
      codec: for photos stored with a trained codec, the decoder that `store` wrote.
      avif: also write each layered photo's own bitstream as an ordinary .avif file.
      primers: "LEFT,RIGHT", if the pool was stored with its own.
      force: overwrite files in `out`.

    Raises:
      InputError: the reads cannot be read, or no pool's description can be had from them.
        Files that do not come back are reported, not raised.
    """
    flanks, out = primers_or_default(primers), Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder")
    codecs: dict[str, Unpack] = {
        raw.NAME: raw.unpack,
        layered.NAME: functools.partial(layered.unpack, avif=avif),
        learned.NAME: functools.partial(
            learned.unpack, model=learned.Model(codec) if codec else None
        ),
    }
    total = with_primers = 0

    def inserts() -> Iterator[Reads]:
        nonlocal total, with_primers
        with tqdm(unit=" reads", unit_scale=True, delay=2, leave=False, disable=None) as progress:
            for batch in read_batches(reads):
                trimmed = trim(batch, flanks).inserts
                total, with_primers = total + len(batch), with_primers + len(trimmed)
                progress.update(len(batch))
                yield trimmed

    decoded = decode(inserts())
    if not decoded.pools:
        raise InputError(_why_no_pool(decoded, total, with_primers))
    wanted = {only} if isinstance(only, str) else set(only)
    files = _write_files(decoded, wanted, codecs, out, force)
    pools = [pool.report for pool in decoded.pools]
    return RetrieveReport(
        total,
        with_primers,
        sum(pool.reads for pool in pools),
        pools,
        decoded.unreadable,
        files,
        all(file.status == "whole" for file in files) and bool(wanted or not decoded.unreadable),
    )


def _why_no_pool(decoded: Decoded, total: int, with_primers: int) -> str:
    if decoded.unreadable:
        return "; ".join(map(str, decoded.unreadable))
    if with_primers < total / 10:
        return (
            f"{with_primers:,} of {total:,} reads have the primers, and they hold no pool; "
            "if it was stored with other primers, give them with --primers"
        )
    return (
        f"no pool's description is among the {with_primers:,} reads that have the primers; "
        "sequence more, or check that these are reads of a pool from `semai store`"
    )


def _write_files(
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
