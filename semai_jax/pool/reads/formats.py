"""One file of reads, in whichever format its content shows, as a stream of batches."""

import codecs
import itertools
import logging
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from semai_jax.dna.bases import BASE_OF_LETTER
from semai_jax.dna.kernels import compiled
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import InputError

_log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 23
MAX_RECORD_BYTES = 1 << 25  # Twice the longest nanopore reads, with their qualities.
NAMES_KEPT = 200  # Enough to tell paired ends by.
_MAX_TITLE_ROWS = 50

_CUT_OFF = "%s is cut off; using the reads before the cut"
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"BAM\x01": "is a BAM file; convert it with `samtools fastq`",
    b"CRAM": "is a CRAM file; convert it with `samtools fastq`",
    b"@HD\t": "is a SAM file; convert it with `samtools fastq`",
    b"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save it as CSV",
    b"BZh": "is compressed with bzip2; unpack it first",
    b"\xfd7zXZ": "is compressed with xz; unpack it first",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it first",
    codecs.BOM_UTF16_LE: "is UTF-16 text; save it as UTF-8",
    codecs.BOM_UTF16_BE: "is UTF-16 text; save it as UTF-8",
}

LETTERS = b"ACGTNRYSWKMBDHV."  # IUPAC's codes, and old Illumina's dot for N.
LETTERS += LETTERS.lower()
_BLANK, _STRAY = 64, 128
_CODE_OF_BYTE = np.full(256, _STRAY, np.uint8)
_CODE_OF_BYTE[list(LETTERS)] = BASE_OF_LETTER[list(LETTERS)]
_CODE_OF_BYTE[list(b" \t")] = _BLANK
_SEQUENCE_CELL = re.compile(rb"[ACGTN]{12,}")

_NEWLINE, _SPACE, _TAB, _AT, _PLUS, _ANGLE, _SEMICOLON, _HASH = b"\n \t@+>;#"
_FASTQ, _FASTA, _LINES = range(3)
_FINE, _NOT_BASES, _NO_HEADER, _BAD_QUALITIES = range(4)
_COMPLAINTS = {
    _NOT_BASES: "expected a DNA sequence",
    _NO_HEADER: "expected a FASTQ record, starting with @",
    _BAD_QUALITIES: "the qualities do not match the read's length",
}


class Records(NamedTuple):
    reads: Reads
    names: list[bytes]  # Of the first few reads, in formats that have names.


def _text_chunks(path: Path, size: int) -> Iterator[bytes]:
    """The file's text, unzipped, with no BOM and with every line ended by a line feed alone."""
    carried = b""
    for number, chunk in enumerate(_unzipped(path, size)):
        if number == 0:
            for magic, advice in _OTHER_FORMATS.items():
                if chunk.startswith(magic):
                    raise InputError(f"{path} {advice}")
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        if carried or b"\r" in chunk:
            chunk = carried + chunk
            carried = b"\r" if chunk.endswith(b"\r") else b""
            chunk = chunk.removesuffix(carried).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield chunk


class _CutOff(Exception):
    """A file ends in the middle of a gzip stream or of a record."""


def _unzipped(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        data = file.read(size)
        if not data.startswith(_GZIP):
            while data:
                yield data
                data = file.read(size)
            return
        # A gzip reader would drop the text that it has buffered when the stream breaks off.
        stream = isal_zlib.decompressobj(wbits=31)
        pieces: list[bytes] = []
        held = 0
        while True:
            try:
                text = stream.decompress(data, size)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise InputError(f"{path} is a damaged gzip file; copy it again") from error
            pieces.append(text)
            held += len(text)
            if held >= size:
                yield b"".join(pieces)
                pieces, held = [], 0
            # Small reads keep the copying of `unused_data` cheap over bgzip's many members.
            data = (stream.unused_data if stream.eof else stream.unconsumed_tail) or file.read(
                1 << 18
            )
            if stream.eof:
                if not (data := data.lstrip(b"\0")):
                    break
                stream = isal_zlib.decompressobj(wbits=31)
            elif not data and not text:
                break
        yield b"".join(pieces)
        if not stream.eof:
            raise _CutOff


def file_records(
    path: Path, chunk_bytes: int = CHUNK_BYTES, *, quiet: bool = False
) -> Generator[Records, None, None]:
    """Parses one file. If it is cut off, warns and gives the reads before the cut."""
    chunks = _text_chunks(path, chunk_bytes)
    try:
        head = b""
        for chunk in chunks:
            head += chunk
            first = re.search(rb"^[ \t]*([^\s#;].*)\n", head, re.MULTILINE)
            if first or len(head) > MAX_RECORD_BYTES:
                break
        else:
            first = re.search(rb"^[ \t]*([^\s#;].*)", head, re.MULTILINE)
        line = first[1] if first else b""
        text = itertools.chain([head], chunks)
        if line.startswith(b"@"):
            yield from _sequence_records(path, text, _FASTQ)
        elif line.startswith(b">"):
            yield from _sequence_records(path, text, _FASTA)
        elif not line.translate(None, LETTERS + b" ") and not line.lower().startswith(b"dna"):
            yield from _sequence_records(path, text, _LINES)
        else:
            yield from _table_records(path, text)
    except _CutOff:
        if not quiet:
            _log.warning(_CUT_OFF, path)


def text_lines(path: Path) -> Iterator[list[bytes]]:
    """A file's lines, in batches. If it is cut off, warns and gives the lines before the cut."""
    try:
        yield from _lines(path, _text_chunks(path, CHUNK_BYTES))
    except _CutOff:
        _log.warning(_CUT_OFF, path)


def _lines(path: Path, chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    rest, count = b"", 0
    for chunk, _ in _with_end(chunks):
        *lines, rest = (rest + chunk).split(b"\n")
        count += len(lines)
        _refuse_long(path, count + 1, rest)
        yield lines


def _with_end(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    yield from ((chunk, False) for chunk in chunks)
    yield b"\n", True


def _refuse_long(path: Path, line: int, rest: bytes) -> None:
    if len(rest) > MAX_RECORD_BYTES:
        raise InputError(
            f"{path}, line {line}: a record is over {MAX_RECORD_BYTES >> 20} MB, which no read is"
        )


def _sequence_records(path: Path, chunks: Iterator[bytes], kind: int) -> Iterator[Records]:
    rest, line = b"", 1
    for chunk, final in _with_end(chunks):
        text = rest + chunk
        letters = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(letters == _NEWLINE)
        bases = np.empty(len(text), np.uint8)
        qualities = np.empty(len(text) if kind == _FASTQ else 0, np.uint8)
        offsets = np.zeros(len(ends) + 1, np.int64)
        headers = np.zeros(len(ends) + 1, np.int64)
        count, lines, fault = _parse(letters, ends, kind, final, bases, qualities, offsets, headers)
        rest = text[ends[lines - 1] + 1 :] if lines else text
        line += lines
        if fault != _FINE:
            found = rest[:40].split(b"\n")[0].decode(errors="replace")
            raise InputError(f"{path}, line {line}: {_COMPLAINTS[fault]}: {found!r}")
        _refuse_long(path, line, rest)
        if count:
            total = offsets[count]
            scores = qualities[:total].copy() if kind == _FASTQ else None
            named = headers[: 0 if kind == _LINES else min(count, NAMES_KEPT)]
            names = [text[start + 1 : text.index(b"\n", start)] for start in named]
            yield Records(Reads(bases[:total].copy(), offsets[: count + 1].copy(), scores), names)
    if rest.strip():
        raise _CutOff


def _table_records(path: Path, chunks: Iterator[bytes]) -> Iterator[Records]:
    """Takes each row's longest cell of DNA, so that separators and column order do not matter."""
    line, started = 0, False
    for rows in _lines(path, chunks):
        sequences = []
        for row in rows:
            line += 1
            cells = re.split(rb"[,;\t|]", row.upper().translate(None, b"\"' "))
            if sequence := max(filter(_SEQUENCE_CELL.fullmatch, cells), key=len, default=None):
                sequences.append(sequence)
                started = True
            elif not row.startswith(b"#") and any(
                map(bool if started else _SEQUENCE_CELL.search, cells)
            ):
                found = row[:40].decode(errors="replace")
                raise InputError(f"{path}, line {line}: no cell holds a DNA sequence: {found!r}")
            elif not started and line > _MAX_TITLE_ROWS:
                break
        if sequences:
            yield Records(Reads.from_texts(sequences), [])
        elif not started and line > _MAX_TITLE_ROWS:
            break
    if not started:
        raise InputError(f"{path} is not FASTQ, FASTA, one read a line or a table of sequences")


@compiled
def _parse(
    text: NDArray[np.uint8],
    ends: Indices,
    kind: int,
    final: bool,
    bases: NDArray[np.uint8],
    qualities: NDArray[np.uint8],
    offsets: Indices,
    headers: Indices,
) -> tuple[int, int, int]:
    """Parses whole records from the lines that stop at `ends`.

    Returns:
      The records found, the lines used up (or before a fault), and the fault.
    """
    count = used = filled = scored = 0
    in_record = in_qualities = False
    for number in range(len(ends)):
        start, stop = ends[number - 1] + 1 if number else 0, ends[number]
        while start < stop and (text[start] == _SPACE or text[start] == _TAB):
            start += 1
        while start < stop and (text[stop - 1] == _SPACE or text[stop - 1] == _TAB):
            stop -= 1
        line, mark = text[start:stop], text[start]
        complete = False
        if in_qualities:
            if scored + len(line) > filled:
                return count, number, _BAD_QUALITIES
            target = qualities[scored:]
            for i in range(len(line)):
                target[i] = max(line[i], 34) - 33  # Phred 0 becomes 1, as 0 means unknown.
            scored += len(line)
            complete = scored == filled
        elif len(line) == 0 or mark in (_HASH, _SEMICOLON):
            if not in_record:
                used = number + 1
        elif kind == _FASTQ and not in_record:
            if mark != _AT:
                return count, number, _NO_HEADER
            headers[count], in_record = start, True
        elif kind == _FASTQ and mark == _PLUS:
            in_qualities, complete = True, scored == filled
        elif kind == _FASTA and mark == _ANGLE:
            if in_record:
                count += 1
                offsets[count] = filled
            headers[count], in_record, used = start, True, number
        else:
            target = bases[filled:]
            seen = 0
            for i in range(len(line)):
                target[i] = code = _CODE_OF_BYTE[line[i]]
                seen |= code
            if seen & _STRAY:
                return count, number, _NOT_BASES
            if seen & _BLANK:
                for i in range(len(line)):
                    bases[filled] = code = target[i]
                    filled += code != _BLANK
            else:
                filled += len(line)
            complete = kind == _LINES
        if complete or (final and kind == _FASTA and in_record and number == len(ends) - 1):
            count += 1
            offsets[count], used = filled, number + 1
            in_record = in_qualities = False
    return count, used, _FINE
