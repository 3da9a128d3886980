"""The text in a zip archive of one file, or in a workbook. Vendors take orders in both forms."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

lazy import openpyxl

from semai_jax.errors import first_line
from semai_jax.pool.reads.text import NotReadsError, check_inflation

ZIP = b"PK\x03\x04"


def zipped_text(name: str, start: bytes, file: IO[bytes], size: int) -> Iterator[bytes]:
    """The content of an archive, of which `start` was already read, `size` bytes at a time."""
    whole = file if file.seekable() else io.BytesIO(start + file.read())
    try:
        with zipfile.ZipFile(whole) as archive:
            members = [member for member in archive.infolist() if _is_content(member)]
            unpacked = sum(member.file_size for member in archive.infolist())
            check_inflation(name, whole.seek(0, io.SEEK_END), unpacked)
            if "xl/workbook.xml" in archive.namelist():
                yield from _sheets(name, whole, size)
            elif len(members) == 1:
                with archive.open(members[0]) as content:
                    if content.read(2).startswith(b"\x1f\x8b"):
                        raise NotReadsError(f"{name} is a zip archive of a gzip file; unpack it")
                    content.seek(0)
                    yield from iter(lambda: content.read(size), b"")
            else:
                raise NotReadsError(f"{name} is a zip archive of several files; unpack it first")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise NotReadsError(
            f"{name} is a zip archive that is damaged or locked; unpack it, or copy it again"
        ) from error


def _is_content(member: zipfile.ZipInfo) -> bool:
    return not member.is_dir() and not member.filename.startswith("__MACOSX/")


def _sheets(name: str, file: IO[bytes], size: int) -> Iterator[bytes]:
    """Every sheet's rows, with tabs between their cells."""
    text = bytearray()
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            for row in sheet.iter_rows(values_only=True):
                cells = ("" if cell is None else " ".join(str(cell).split()) for cell in row)
                text += "\t".join(cells).encode() + b"\n"
                if len(text) >= size:
                    yield bytes(text)
                    text.clear()
    except Exception as error:  # openpyxl raises all kinds for a damaged workbook.
        raise NotReadsError(
            f"{name} is a damaged workbook ({first_line(error)}); save it as CSV"
        ) from error
    yield bytes(text)
