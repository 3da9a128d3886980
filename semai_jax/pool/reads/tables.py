"""Parsing a sheet of sequences, such as an order."""

import re
from collections.abc import Iterator

from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads.records import Records
from semai_jax.pool.reads.sequences import MODIFICATION, U_AS_T, Parsed, complaint_about
from semai_jax.pool.reads.text import split_lines

_MAX_TITLE_ROWS = 50
_SEQUENCE = re.compile(rb"[ACGTN]{12,}")
PADDING = "\"' \N{NO-BREAK SPACE}".encode()
_SEPARATOR = re.compile(rb"[,;\t|]")


def table_records(name: str, chunks: Iterator[bytes]) -> Iterator[Parsed]:
    """Takes each row's longest cell of DNA, so that separators and column order do not matter.

    Rows with no DNA are titles above the first sequence, and totals or notes below the last.
    """
    number, started = 0, False
    doubtful, complaint = 0, ""  # Rows that are bad if a sequence follows them.
    for rows in split_lines(name, chunks):
        sequences, bad = [], 0
        for row in rows:
            number += 1
            cells = _cells(row)
            sequence = _longest(cells) or _longest(_cells(MODIFICATION.sub(b"", row)))
            if sequence:
                sequences.append(sequence)
                started = True
                bad, doubtful = bad + doubtful, 0
            elif not started and number > _MAX_TITLE_ROWS:
                return
            elif any(cells) and not row.startswith(b"#"):
                if any(map(_SEQUENCE.search, cells)):
                    bad += 1
                elif started:
                    doubtful += 1
                else:
                    continue
                complaint = complaint or complaint_about(
                    number, "no cell holds a DNA sequence", row
                )
        yield Parsed(Records.unnamed(Reads.from_texts(sequences)), bad, complaint)


def _cells(row: bytes) -> list[bytes]:
    return _SEPARATOR.split(row.upper().translate(U_AS_T, PADDING))


def _longest(cells: list[bytes]) -> bytes:
    return max(filter(_SEQUENCE.fullmatch, cells), key=len, default=b"")
