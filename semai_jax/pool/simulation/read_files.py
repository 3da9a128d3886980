"""Writing reads as a sequencer would."""

from collections.abc import Iterable
from pathlib import Path

from semai_jax.dna.ragged import Reads
from semai_jax.files import create, format_suffix

_FASTA_SUFFIXES = {".fasta", ".fa", ".fna"}


def write_reads(batches: Iterable[Reads], path: Path, phred: int) -> None:
    """FASTQ with one quality throughout, or FASTA. Names only count the reads."""
    fasta, quality, count = format_suffix(path) in _FASTA_SUFFIXES, chr(33 + phred), 0
    with create(path) as file:
        for batch in batches:
            numbered = enumerate(batch.texts(), count + 1)
            if fasta:
                records = [f">read{n}\n{read}\n" for n, read in numbered]
            else:
                records = [f"@read{n}\n{read}\n+\n{quality * len(read)}\n" for n, read in numbered]
            file.write("".join(records).encode())
            count += len(batch)
