"""Writing oligos for a vendor. docs/ordering.md gives the source of each vendor's format."""

import dataclasses
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import openpyxl

from semai_jax.errors import InputError, UsageError, require
from semai_jax.files import PathLike, create, format_suffix
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.writing.encode import Pool

_FASTA_SUFFIXES = (".fasta", ".fa", ".fna", ".fas", ".txt")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MAX_SHEET_ROWS = 1 << 20


class _Oligo(NamedTuple):
    """No name holds a user's text, or reads as a number or a formula."""

    order: str
    name: str
    sequence: str


@dataclasses.dataclass(frozen=True)
class _Vendor:
    longest: int | None
    suffixes: tuple[str, ...]  # A name with no extension, such as a pipe's, gets the first.
    heading: tuple[str, ...]
    row: Callable[[_Oligo], tuple[str, ...]]


_ANY_VENDOR = _Vendor(
    longest=None,
    suffixes=(*_FASTA_SUFFIXES, *_SEPARATORS),
    heading=("name", "sequence"),
    row=lambda oligo: (oligo.name, oligo.sequence),
)
_VENDORS = {
    "agilent": _Vendor(
        longest=230,
        suffixes=(".zip",),
        heading=("SequenceName", "Sequence", "Replication"),
        row=lambda oligo: (oligo.name, oligo.sequence, "1"),
    ),
    # Rows of one pool name arrive in one tube, which is where all of an order's pools belong.
    "idt": _Vendor(
        longest=350,
        suffixes=(".xlsx", ".csv"),
        heading=("Pool name", "Sequence"),
        row=lambda oligo: (oligo.order, oligo.sequence),
    ),
}
VENDORS = tuple(_VENDORS)


@dataclasses.dataclass(frozen=True)
class OrderFormat:
    vendor: str | None
    suffix: str

    @property
    def longest(self) -> int | None:
        """The vendor's limit on an oligo's length, primers included."""
        return _vendor(self.vendor).longest

    def check_length(self, length: int) -> None:
        require(
            self.longest is None or length <= self.longest,
            f"{self.vendor} makes oligos of at most {self.longest} nt, not {length}",
        )

    def write(self, pools: Sequence[Pool], path: Path) -> None:
        """Writes one order for all the pools. Text is gzipped if the path ends in .gz."""
        self.check_length(max(pool.oligos.shape[1] for pool in pools))
        vendor, oligos = _vendor(self.vendor), _mingled(pools)
        rows = itertools.chain([vendor.heading], map(vendor.row, oligos))
        if self.suffix in _FASTA_SUFFIXES:
            _write_text((f">{oligo.name}\n{oligo.sequence}\n" for oligo in oligos), path)
        elif self.suffix in _SEPARATORS:
            _write_text(_lines(rows, _SEPARATORS[self.suffix]), path)
        elif self.suffix == ".zip":
            _write_zipped(_lines(rows, ","), f"{_name(pools[0])}.csv", path)
        elif sum(len(pool.oligos) for pool in pools) < _MAX_SHEET_ROWS:
            _write_workbook(rows, path)
        else:
            raise InputError(f"a workbook holds under {_MAX_SHEET_ROWS:,} oligos; write a .csv")


def order_format(out: PathLike, vendor: str | None = None) -> OrderFormat:
    """The format that a file's name and a vendor ask for. Call it before any slow work."""
    vendor = None if vendor is None else vendor.lower()
    path, suffixes = Path(out), _vendor(vendor).suffixes
    # Vendors take no gzipped files, so for them .gz is an extension like any other.
    suffix = path.suffix.lower() if vendor else format_suffix(path)
    if not suffix or suffix in suffixes:
        return OrderFormat(vendor, suffix or suffixes[0])
    if vendor:
        raise UsageError(f"an order for {vendor} must end in {' or '.join(suffixes)}, not {suffix}")
    takers = [name for name, other in _VENDORS.items() if suffix in other.suffixes]
    hint = f", or pass --vendor {takers[0]}" if takers else ""
    raise UsageError(f"an order cannot be written as {suffix}; use .fasta, .csv or .tsv{hint}")


def _vendor(name: str | None) -> _Vendor:
    require(
        name is None or name in _VENDORS,
        f"the upload format of {name!r} is not known; use {' or '.join(VENDORS)}, or leave out "
        "--vendor and give the vendor's limit as --oligo-length",
    )
    return _ANY_VENDOR if name is None else _VENDORS[name]


def _name(pool: Pool) -> str:
    return f"semai_{pool_name(pool.identity)}"


def _mingled(pools: Sequence[Pool]) -> Iterator[_Oligo]:
    """Spreads each pool over the whole order, so that a failed stretch of it ruins none.

    The order opens with one oligo of each pool in turn, which is what numbers the pools.
    """

    def oligos_of(pool: Pool) -> Iterator[_Oligo]:
        order, prefix = _name(pools[0]), _name(pool)
        texts = (text for batch in pool.batches() for text in batch.texts())
        return (_Oligo(order, f"{prefix}_{n}", text) for n, text in enumerate(texts, 1))

    counts, bits, places = [len(pool.oligos) for pool in pools], np.random.PCG64(0), []
    for count in counts:
        # Without random shifts, the loss of every n-th line could fall on a few of the pools.
        shifts = bits.random_raw(count) / 2.0**64
        shifts[0] = 0
        places.append((np.arange(count) + shifts) / count)
    owners = np.repeat(np.arange(len(pools)), counts)
    queues = [oligos_of(pool) for pool in pools]
    for owner in owners[np.argsort(np.concatenate(places), kind="stable")]:
        yield next(queues[owner])


def _lines(rows: Iterable[tuple[str, ...]], separator: str) -> Iterator[str]:
    return (separator.join(row) + "\n" for row in rows)


def _write_text(lines: Iterable[str], path: Path) -> None:
    with create(path) as file:
        for line in lines:
            file.write(line.encode())


def _write_zipped(lines: Iterable[str], name: str, path: Path) -> None:
    member = zipfile.ZipInfo(name)  # With a fixed date, the same pool gives the same bytes.
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, "".join(lines))


def _write_workbook(rows: Iterable[tuple[str, ...]], path: Path) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Sheet1")
    for row in rows:
        sheet.append(row)
    with path.open("wb") as file:
        workbook.save(file)
