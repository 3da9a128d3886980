"""Telling a file's format from its content, and handing it to the right parser."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

from semai_jax.pool.reads.sequences import (
    FASTA,
    FASTQ,
    LETTERS,
    LINES,
    MODIFICATION,
    Parsed,
    sequence_records,
)
from semai_jax.pool.reads.tables import table_records
from semai_jax.pool.reads.text import CutOff, NotReadsError, as_utf8, opening, plain_lines, unzipped
from semai_jax.pool.reads.zipped import ZIP, zipped_text
lazy from semai_jax.pool.reads.alignments import alignment_records

START_BYTES = 1 << 16  # Enough to tell a format by.

_SIGNAL = "holds a nanopore's raw signal; basecall it first, as with `dorado basecaller`"
_OTHER_FORMATS = {
    rb"\x8bPOD\r\n": f"is a POD5 file, which {_SIGNAL}",
    rb"\x89HDF\r\n": f"is an HDF5 file, such as FAST5, which {_SIGNAL}",
    rb"(?s).{257}ustar[ \0]": "is a tar archive; unpack it with `tar xf`, and give the folder",
    rb"NCBI\.sra": "is an SRA archive; convert it with `fasterq-dump`",
    rb"\xd0\xcf\x11\xe0": "is an old or locked workbook; save it as .xlsx or CSV",
    rb"BZh": "is compressed with bzip2; unpack it first",
    rb"\xfd7zXZ": "is compressed with xz; unpack it first",
    rb"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it first",
    ZIP: "is a gzipped zip archive; unpack it first",
    rb"\x1f\x8b": "is gzipped twice; unpack it once",
}
# SAM opens with a header, or else with a record's first six columns.
_ALIGNMENTS = re.compile(
    rb"BAM\x01|CRAM[\x01-\x04]|@(HD|SQ|RG|PG)\t\w\w:|\S+\t\d+\t\S+\t\d+\t\d+\t(\*|\d+[MSH=]\S*)\t"
)
_FIRST_LINE = re.compile(rb"^[ \t]*([^\s#;].*)", re.MULTILINE)
_FASTQ_RECORD = re.compile(rb"^@.*\n[A-Za-z.]+\n\+", re.MULTILINE)
_FASTA_RECORD = re.compile(rb"^>.*\n[ACGTUNacgtun]{12}", re.MULTILINE)


def _refuse_other_formats(name: str, start: bytes) -> None:
    """Says what to do with a file that starts so, if it is of a known kind that is not read."""
    content = opening(start, 512)
    for magic, advice in _OTHER_FORMATS.items():
        if re.match(magic, content):
            raise NotReadsError(f"{name} {advice}")


def file_text(name: str, start: bytes, file: IO[bytes], size: int) -> Iterator[bytes]:
    """The text in a file, of which `start` was already read, about `size` bytes at a time."""
    if start.startswith(ZIP):
        return plain_lines(as_utf8(zipped_text(name, start, file, size)))
    _refuse_other_formats(name, start)
    return plain_lines(as_utf8(unzipped(name, start, file, size)))


def parse_file(name: str, start: bytes, file: IO[bytes], size: int) -> Iterator[Parsed]:
    """Parses a file, of which `start` was already read, about `size` bytes at a time."""
    if _ALIGNMENTS.match(opening(start, 512)):
        return _parse_alignments(name, start, file, size)
    return _parse_text(name, file_text(name, start, file, size))


def _parse_alignments(name: str, start: bytes, file: IO[bytes], size: int) -> Iterator[Parsed]:
    # pysam reads from the file's descriptor, and a pipe cannot be given back its start.
    if file.seekable():
        os.lseek(file.fileno(), 0, os.SEEK_SET)  # `seek` may only move within its buffer.
        yield from alignment_records(name, file, size)
        return
    with tempfile.TemporaryFile() as copy:
        copy.write(start)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield from alignment_records(name, copy, size)


def _parse_text(name: str, chunks: Iterator[bytes]) -> Iterator[Parsed]:
    head, cut_off = b"", False
    try:
        while len(head) < START_BYTES and (chunk := next(chunks, None)) is not None:
            head += chunk
    except CutOff:
        cut_off = True

    def text() -> Iterator[bytes]:
        yield from itertools.chain([head], chunks)
        if cut_off:
            raise CutOff

    kind = kind_of_text(head)
    if kind is not None:
        yield from sequence_records(name, text(), kind)
        return
    found = False
    for parsed in table_records(name, text()):
        found |= bool(parsed.records or parsed.bad)
        yield parsed
    if not found:
        raise NotReadsError(
            f"{name} is not FASTQ, FASTA, BAM, one read a line or a table of sequences"
        )


def kind_of_text(head: bytes) -> int | None:
    """Which of `sequence_records`' formats some text is in, even if its first record is bad."""
    first = _FIRST_LINE.search(head)
    line = first[1] if first else b""
    if line.startswith(b"@") or _FASTQ_RECORD.search(head, 0, START_BYTES):
        return FASTQ
    if line.startswith(b">") or _FASTA_RECORD.search(head, 0, START_BYTES):
        return FASTA
    # A column's heading, such as DNA or Data, may be spelt with IUPAC's codes alone.
    letters = MODIFICATION.sub(b"", line).upper().replace(b" ", b"")
    allowed = LETTERS if len(letters) >= 12 else b"ACGTUN."
    return None if letters.translate(None, allowed) else LINES
