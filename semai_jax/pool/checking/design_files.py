"""Reading an order with its names: FASTA, a vendor's table, or one oligo a line."""

import csv
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from semai_jax.dna.bases import BASE_OF_LETTER
from semai_jax.dna.ragged import Reads, offsets_of
from semai_jax.errors import InputError
from semai_jax.pool.reads.formats import START_BYTES, kind_of_text
from semai_jax.pool.reads.sequences import FASTA, FASTQ, LETTERS, MODIFICATION, U_AS_T
from semai_jax.pool.reads.sources import name_of, text_lines
from semai_jax.pool.reads.tables import PADDING

_log = logging.getLogger(__name__)

SHORTEST, LONGEST = 16, 2000
MAX_PLACES = 1 << 30  # The oligos times the longest one's length, which the index must number.

_CODES = BASE_OF_LETTER[list(U_AS_T)].tobytes()
_DNA = re.compile(rb"[ACGTUacgtu]{12}")
_HEADING = re.compile(rb"name|(?<![a-z])id(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(rb"[\d\s.,%+-]*")
_SAMPLED_ROWS = 200

_Named = tuple[int, bytes, bytes]  # A line's number, a name, and the letters of a sequence.


def read_design(path: Path) -> tuple[Reads, list[str]]:
    """The oligos and their names. An oligo with no name is called by its number, from 1.

    Raises:
      InputError: the file is not an order, or one of its oligos is misspelt.
    """
    file = name_of(path)
    if path.is_dir():
        raise InputError(f"{file} is a folder; give the file of oligos that was ordered")
    lines = itertools.chain.from_iterable(text_lines(path))
    opening = list(itertools.islice(lines, _SAMPLED_ROWS))
    kind = kind_of_text(b"\n".join(opening)[:START_BYTES])
    if kind == FASTQ:
        raise InputError(f"{file} holds sequencing reads; the design is the file that was ordered")
    numbered = enumerate(itertools.chain(opening, lines), 1)
    bases, lengths, names, longest = bytearray(), list[int](), list[str](), 0
    for number, name, letters in _fasta(numbered) if kind == FASTA else _table(file, numbered):
        letters = _checked(letters, f"{file}, line {number}")
        bases += letters.translate(_CODES)
        lengths.append(len(letters))
        names.append(name.decode(errors="replace") or str(len(lengths)))
        longest = max(longest, len(letters))
        if len(lengths) * longest > MAX_PLACES:
            raise InputError(
                f"{file} is too large: at {longest:,} nt, the limit is "
                f"{MAX_PLACES // longest:,} oligos"
            )
    if not lengths:
        raise InputError(f"{file} holds no oligos; give FASTA, a table, or one oligo a line")
    oligos = Reads(np.frombuffer(bases, np.uint8), offsets_of(lengths))
    return oligos, _without_descriptions(names) if kind == FASTA else names


def _bare(letters: bytes) -> bytes:
    """Without the blanks and the codes that vendors write among the bases."""
    if not letters.isalpha():
        letters = MODIFICATION.sub(b"", letters).translate(None, PADDING + b"\t")
    return letters


def _checked(letters: bytes, place: str) -> bytes:
    letters = _bare(letters)
    if stray := letters.translate(None, LETTERS):
        raise InputError(f"{place}: the oligo holds {stray.decode(errors='replace')[0]!r}")
    if not SHORTEST <= len(letters) <= LONGEST:
        raise InputError(
            f"{place}: the oligo has {len(letters):,} nt, and needs {SHORTEST} to {LONGEST:,}"
        )
    return letters


def _fasta(lines: Iterable[tuple[int, bytes]]) -> Iterator[_Named]:
    header, name, pieces = 0, b"", list[bytes]()
    for number, line in lines:
        line = line.strip()
        if line.startswith(b">"):
            if header:
                yield header, name, b"".join(pieces)
            header, name, pieces = number, line[1:].strip(), []
        elif line and header and not line.startswith((b"#", b";")):
            pieces.append(line)
    yield header, name, b"".join(pieces)


def _without_descriptions(headers: list[str]) -> list[str]:
    """If every header goes on after a first word of its own, those words are the names."""
    if not all(" " in header or "\t" in header for header in headers):
        return headers
    words = [header.split(maxsplit=1)[0] for header in headers]
    return words if len(set(words)) == len(words) else headers


def _table(file: str, lines: Iterable[tuple[int, bytes]]) -> Iterator[_Named]:
    """Rows with no DNA are titles, headings or totals."""
    rows = ((number, row) for number, row in lines if row.strip() and not row.startswith(b"#"))
    opening = list(itertools.islice(rows, _SAMPLED_ROWS))
    filled = [index for index, (_, row) in enumerate(opening) if _DNA.search(_bare(row))]
    if not filled:
        return
    sample = [opening[index][1] for index in filled]
    # A comma may be a decimal one, so it is the last choice.
    separator = next((s for s in "\t;|," if all(len(_cells(r, s)) > 1 for r in sample)), ",")
    if separator.encode() not in sample[0] and _bare(sample[0]).translate(None, LETTERS):
        separator = " "  # Not all of the row is bases, so its blanks are not those of triplets.
    table = [_cells(row, separator) for row in sample]
    columns = list(itertools.zip_longest(*table, fillvalue=b""))
    dna = int(np.argmax([sum(map(_dna_length, column)) for column in columns]))
    titles = [_cells(row, separator) for _, row in opening[: filled[0]]]
    heading = next((cells for cells in reversed(titles) if any(cells[dna : dna + 1])), [])
    named = _name_column(columns, heading, dna)
    passed_over, doubtful = list[int](), list[int]()
    for number, row in itertools.chain(opening[filled[0] :], rows):
        cells = _cells(row, separator)
        cells += [b""] * (len(columns) - len(cells))
        if _dna_length(cells[dna]):
            passed_over += doubtful
            doubtful.clear()
            yield number, b"" if named is None else cells[named], cells[dna]
        elif _DNA.search(_bare(row)):
            raise InputError(f"{file}, line {number}: its oligo is not in column {dna + 1}")
        elif any(cells) and cells != heading:
            doubtful.append(number)
    if passed_over:
        _log.warning(
            "%s: rows with no oligo, which were passed over: %d (the first is line %d)",
            *(file, len(passed_over), passed_over[0]),
        )


def _cells(row: bytes, separator: str) -> list[bytes]:
    if separator == " ":
        return row.split()
    if b'"' not in row or len(row) > csv.field_size_limit():
        return [cell.strip() for cell in row.split(separator.encode())]
    cells = next(csv.reader([row.decode("latin-1")], delimiter=separator, skipinitialspace=True))
    return [cell.encode("latin-1").strip() for cell in cells]


def _dna_length(cell: bytes) -> int:
    """0 unless the cell is DNA, perhaps with a slip of the pen."""
    letters = _bare(cell)
    is_dna = len(letters) >= 12 and len(letters.translate(None, LETTERS)) < 0.1 * len(letters)
    return len(letters) if is_dna else 0


def _name_column(columns: list[tuple[bytes, ...]], heading: list[bytes], dna: int) -> int | None:
    """One that differs from row to row: best with a heading that says so, and then with words."""
    ranked = []
    for index, column in enumerate(columns):
        if index == dna or len(set(column)) <= len(column) / 2:
            continue
        is_headed = any(map(_HEADING.search, heading[index : index + 1]))
        has_words = not all(_NUMBER.fullmatch(cell) or _dna_length(cell) for cell in column)
        if is_headed or has_words or index == 0:
            ranked.append((not is_headed, not has_words, index))
    return min(ranked)[-1] if ranked else None
