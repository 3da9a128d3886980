"""Writing oligos for a vendor. A file's name picks its format."""

from pathlib import Path

from semai_jax.files import create, format_suffix
from semai_jax.pool.format.description import pool_name
from semai_jax.pool.writing.encode import Pool

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write_oligos(pool: Pool, path: Path) -> None:
    """FASTA, or a name,sequence table. No name holds a user's text, or reads as a number."""
    separator = _SEPARATORS.get(format_suffix(path))
    opening, middle = ("", separator) if separator else (">", "\n")
    prefix = f"{opening}semai_{pool_name(pool.identity)}_"
    oligos = (text for batch in pool.batches() for text in batch.texts())
    with create(path) as file:
        if separator:
            file.write(f"name{separator}sequence\n".encode())
        for number, oligo in enumerate(oligos, 1):
            file.write(f"{prefix}{number}{middle}{oligo}\n".encode())
