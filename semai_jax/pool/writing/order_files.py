"""Writing oligos for a vendor, and reads as a sequencer would. A file's name picks its format."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from isal import igzip

from semai_jax.dna.ragged import Reads
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.writing.encode import Pool

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FASTA_SUFFIXES = {".fasta", ".fa", ".fna"}


def write_oligos(pool: Pool, path: Path) -> None:
    """FASTA, or a name,sequence table. No name holds a user's text, or reads as a number."""
    separator = _SEPARATORS.get(_format(path))
    opening, middle = ("", separator) if separator else (">", "\n")
    prefix = f"{opening}semai_{pool_name(pool.identity)}_"
    oligos = (text for batch in pool.batches() for text in batch.texts())
    with _create(path) as file:
        if separator:
            file.write(f"name{separator}sequence\n".encode())
        for number, oligo in enumerate(oligos, 1):
            file.write(f"{prefix}{number}{middle}{oligo}\n".encode())


def write_reads(batches: Iterable[Reads], path: Path, phred: int) -> None:
    """FASTQ with one quality throughout, or FASTA. Names only count the reads."""
    fasta, quality, count = _format(path) in _FASTA_SUFFIXES, chr(33 + phred), 0
    with _create(path) as file:
        for batch in batches:
            numbered = enumerate(batch.texts(), count + 1)
            if fasta:
                records = [f">read{n}\n{read}\n" for n, read in numbered]
            else:
                records = [f"@read{n}\n{read}\n+\n{quality * len(read)}\n" for n, read in numbered]
            file.write("".join(records).encode())
            count += len(batch)


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def _create(path: Path) -> Iterator[IO[bytes] | igzip.IGzipFile]:
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        # With no name or time in the header, the same content gives the same bytes.
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as zipped:
            yield zipped
