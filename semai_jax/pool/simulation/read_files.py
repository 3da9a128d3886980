"""Writing reads as a sequencer would."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from semai_jax.dna.ragged import Reads
from semai_jax.files import create, format_suffix

_FASTA_SUFFIXES = {".fasta", ".fa", ".fna"}


def mate_paths(path: Path) -> list[Path]:
    """Such as run_R1.fastq.gz and run_R2.fastq.gz, for run.fastq.gz."""
    ending = len(format_suffix(path)) + (3 if path.suffix.lower() == ".gz" else 0)
    split = len(path.name) - ending
    return [path.with_name(f"{path.name[:split]}_R{mate}{path.name[split:]}") for mate in (1, 2)]


def write_reads(batches: Iterable[tuple[Reads, ...]], paths: list[Path], phred: int) -> None:
    """FASTQ with one quality throughout, or FASTA. Names only count the reads, and number mates.

    Mates go to a file each, or by turns to a single one.
    """
    fasta, quality, count = format_suffix(paths[0]) in _FASTA_SUFFIXES, chr(33 + phred), 0

    def records(reads: Reads, comment: str) -> list[str]:
        numbered = enumerate(reads.texts(), count + 1)
        if fasta:
            return [f">read{n}{comment}\n{read}\n" for n, read in numbered]
        return [f"@read{n}{comment}\n{read}\n+\n{quality * len(read)}\n" for n, read in numbered]

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(create(path)) for path in paths]
        for mates in batches:
            comments = [" 1:N:0:1", " 2:N:0:1"] if len(mates) == 2 else [""]
            sides = list(map(records, mates, comments, strict=True))
            if len(files) < len(sides):
                sides = [list(itertools.chain.from_iterable(zip(*sides, strict=True)))]
            for file, side in zip(files, sides, strict=True):
                file.write("".join(side).encode())
            count += len(mates[0])
