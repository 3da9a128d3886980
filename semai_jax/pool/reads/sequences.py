"""Parsing FASTQ, FASTA and one read a line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import BASE_OF_LETTER, Bases
from semai_jax.dna.kernels import inlined, kernel, subroutine
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.reads.records import Records, Text
from semai_jax.pool.reads.text import CutOff, check_limits, with_end

FASTQ, FASTA, LINES = range(3)

LETTERS = b"ACGTUNRYSWKMBDHV."  # IUPAC's codes, and old Illumina's dot for N.
LETTERS += LETTERS.lower()
U_AS_T = bytes.maketrans(b"Uu", b"Tt")
# What vendors write among the bases: /5Phos/, [Btn], a star for a phosphorothioate, 5'- and -3'.
MODIFICATION = re.compile(rb"/[35iI]\d*-?[A-Za-z][\w+-]{0,30}/|\[[\w+-]{2,30}\]|\*|5'-?|-?3'")

_BLANK, _STRAY = 64, 128
_CODE_OF_BYTE = np.full(256, _STRAY, np.uint8)
_CODE_OF_BYTE[list(LETTERS)] = BASE_OF_LETTER[list(LETTERS.translate(U_AS_T))]
_CODE_OF_BYTE[list(b" \t")] = _BLANK

_NEWLINE, _SPACE, _TAB, _AT, _PLUS, _ANGLE, _SEMICOLON, _HASH = b"\n \t@+>;#"
_FINE, _UNFINISHED, _NOT_BASES, _NO_HEADER, _BAD_QUALITIES = range(5)
_COMPLAINTS = {
    _NOT_BASES: "expected a DNA sequence",
    _NO_HEADER: "expected a FASTQ record, starting with @",
    _BAD_QUALITIES: "the qualities do not match the read's length",
}


class Parsed(NamedTuple):
    """A stretch of a file."""

    records: Records
    bad: int = 0  # Records that were skipped.
    complaint: str = ""  # Where the first of those is, and what is wrong with it.


def complaint_about(number: int, fault: str, line: bytes) -> str:
    return f"line {number}: {fault}: {line[:40].decode(errors='replace')!r}"


class _Progress(NamedTuple):
    good: int  # Records.
    lines: int  # That were used up.
    bad: int
    fault: int  # Of the first bad record.
    fault_line: int
    astray: bool  # Whether the last lines were the remains of a bad record.


def sequence_records(name: str, chunks: Iterator[bytes], kind: int) -> Iterator[Parsed]:
    rest, lines, size, astray = b"", 0, 0, False
    for chunk, final in with_end(chunks):
        text = rest + chunk
        records, ends, progress = _parse_text(text, kind, final, astray)
        rest = text[ends[progress.lines - 1] + 1 :] if progress.lines else text
        if progress.bad and kind != FASTQ:
            text = MODIFICATION.sub(b"", text)
            records, ends, progress = _parse_text(text, kind, final, astray)
        complaint = ""
        if progress.bad:
            at = progress.fault_line
            line = text[ends[at - 1] + 1 if at else 0 : ends[at]]
            complaint = complaint_about(lines + at + 1, _COMPLAINTS[progress.fault], line)
        lines, size, astray = lines + progress.lines, size + len(chunk), progress.astray
        check_limits(name, lines, size, rest)
        yield Parsed(records, progress.bad, complaint)
    if rest.strip():
        raise CutOff


def _parse_text(
    text: bytes, kind: int, final: bool, astray: bool
) -> tuple[Records, Indices, _Progress]:
    letters = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(letters == _NEWLINE)
    bases = np.empty(len(text), np.uint8)
    qualities = np.empty(len(text) if kind == FASTQ else 0, np.uint8)
    offsets, names = np.zeros((2, len(ends) + 1), np.int64)
    progress = _Progress(
        *_parse(letters, ends, kind, final, astray, bases, qualities, offsets, names)
    )
    # Shrinking the arrays where they lie saves copying them.
    offsets = offsets[: progress.good + 1].copy()
    bases.resize(offsets[-1], refcheck=False)
    qualities.resize(min(offsets[-1], len(qualities)), refcheck=False)
    reads = Reads(bases, offsets, qualities if kind == FASTQ else None)
    if kind == LINES:
        return Records.unnamed(reads), ends, progress
    return Records.named(reads, letters, names[: progress.good]), ends, progress


@inlined
def _bounds(text: Text, ends: Indices, number: int) -> tuple[int, int]:
    """Where a line starts and stops, without the blanks around it."""
    start, stop = ends[number - 1] + 1 if number else 0, ends[number]
    while start < stop and (text[start] == _SPACE or text[start] == _TAB):
        start += 1
    while start < stop and (text[stop - 1] == _SPACE or text[stop - 1] == _TAB):
        stop -= 1
    return start, stop


@inlined
def _is_comment(mark: int) -> bool:
    return (mark == _HASH) | (mark == _SEMICOLON)


@subroutine
def _spell(line: Text, bases: Bases) -> tuple[int, bool]:
    """Writes a line's bases. Returns their number, and whether all of them are bases."""
    seen = 0
    for i in range(len(line)):
        bases[i] = code = _CODE_OF_BYTE[line[i]]
        seen |= code
    count = len(line)
    if seen & _BLANK:
        count = 0
        for i in range(len(line)):
            bases[count] = code = bases[i]
            count += code != _BLANK
    return count, not seen & _STRAY


@subroutine
def _sequence(
    text: Text, ends: Indices, first: int, closer: int, opener: int, bases: Bases
) -> tuple[int, int, int]:
    """Reads bases from line `first`, up to a line that starts with `closer` or `opener`.

    Returns:
      That line's number, the number of bases, and the first line that is not bases, or -1.
    """
    length, stray = 0, -1
    for number in range(first, len(ends)):
        start, stop = _bounds(text, ends, number)
        mark = text[start]
        if (mark == closer) | (mark == opener):
            return number, length, stray
        if not _is_comment(mark):
            count, clean = _spell(text[start:stop], bases[length:])
            length += count
            if not clean and stray < 0:
                stray = number
    return len(ends), length, stray


@inlined
def _fastq_record(
    text: Text, ends: Indices, header: int, bases: Bases, qualities: NDArray[np.uint8]
) -> tuple[int, int, int]:
    """Returns the record's fault, its last line or else the faulty one, and the read's length."""
    plus, length, stray = _sequence(text, ends, header + 1, _PLUS, _AT, bases)
    if plus == len(ends):
        return _UNFINISHED, plus, 0
    if stray >= 0:
        return _NOT_BASES, stray, length
    if text[_bounds(text, ends, plus)[0]] != _PLUS:
        return _NO_HEADER, header, 0
    number, scored = plus, 0
    while scored < length:
        number += 1
        if number == len(ends):
            return _UNFINISHED, number, 0
        start, stop = _bounds(text, ends, number)
        # Unless the bases were wrapped too, an @ after some qualities opens the next record.
        if scored and text[start] == _AT and plus == header + 2:
            return _BAD_QUALITIES, number - 1, length
        if scored + stop - start > length:
            return _BAD_QUALITIES, number, length
        line, target = text[start:stop], qualities[scored:]
        for i in range(len(line)):
            target[i] = max(line[i], 34) - 33  # Phred 0 becomes 1, as 0 means unknown.
        scored += len(line)
    return _FINE, number, length


@kernel
def _parse(
    text: Text,
    ends: Indices,
    kind: int,
    final: bool,
    astray: bool,
    bases: Bases,
    qualities: NDArray[np.uint8],
    offsets: Indices,
    names: Indices,
) -> tuple[int, int, int, int, int, bool]:
    """Parses whole records from the lines that stop at `ends`, and returns a `_Progress`."""
    count = number = bad = first_fault = fault_line = 0
    while number < len(ends):
        start, stop = _bounds(text, ends, number)
        if start == stop or _is_comment(text[start]):
            number += 1
            continue
        filled = offsets[count]
        fault, last, length = _NO_HEADER, number, 0
        if kind == FASTQ:
            if text[start] == _AT:
                fault, last, length = _fastq_record(
                    text, ends, number, bases[filled:], qualities[filled:]
                )
            # The next record may start within what a bad one took for its own.
            following = last + 1 if fault == _FINE else number + 1
        elif kind == FASTA:
            first = number + 1 if text[start] == _ANGLE else number
            following, length, last = _sequence(text, ends, first, _ANGLE, _ANGLE, bases[filled:])
            fault = _FINE if last < 0 else _NOT_BASES
            if following == len(ends) and not final:
                fault = _UNFINISHED
        else:
            length, clean = _spell(text[start:stop], bases[filled:])
            fault, following = _FINE if clean else _NOT_BASES, number + 1
        if fault == _UNFINISHED:
            break
        if fault == _FINE:
            names[count] = start + 1
            count += 1
            offsets[count] = filled + length
        elif fault != _NO_HEADER or not astray:
            if bad == 0:
                first_fault, fault_line = fault, last
            bad += 1
        number, astray = following, fault != _FINE
    return count, number, bad, first_fault, fault_line, astray
