"""A pool -> the reads that a laboratory might return."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError, UsageError, require
from semai_jax.files import PathLike, is_stdout, output_file, refuse_overwrite
from semai_jax.pool.reads import read_batches
from semai_jax.pool.simulation.library import prepare
from semai_jax.pool.simulation.profiles import PROFILES, load_profile
from semai_jax.pool.simulation.read_files import mate_paths, write_reads
from semai_jax.pool.simulation.sequencer import draw_copies, miscall_rate, read_library

MAX_OLIGO_LENGTH = 2000
_PAIRED_LENGTH = 150
_BEST_PHRED = 41


@dataclasses.dataclass(frozen=True)
class SimulateReport:
    out: Path  # The file of reads, or of first mates.
    mates: Path | None  # The file of second mates, which is `out` if they are interleaved.
    profile: str
    error_rate: float
    reads: int  # A pair of mates counts as one.
    coverage: float  # Reads per oligo, as drawn.
    oligos: int
    oligos_unread: int

    def __str__(self) -> str:
        reads = "reads" if self.mates is None else "pairs of reads"
        files = self.out if self.mates in (None, self.out) else f"{self.out} and {self.mates}"
        return (
            f"Wrote {self.reads:,} {reads} to {files}: {self.profile} profile, "
            f"{self.error_rate:.3%} errors, {self.coverage:.1f}x coverage.\n"
            f"{self.oligos_unread:,} of {self.oligos:,} oligos have no read."
        )


def simulate(
    pool: PathLike,
    out: PathLike,
    *,
    profile: PathLike = "paper",
    error_rate: float | None = None,
    coverage: float | None = None,
    dropout: float | None = None,
    spread: float | None = None,
    read_length: int | None = None,
    paired: bool = False,
    seed: int = 0,
    force: bool = False,
) -> SimulateReport:
    """Writes shuffled, noisy reads of both strands of a pool's oligos.

    Args:
      pool: any FASTA file or table of oligos.
      out: FASTQ, or FASTA if it ends in .fasta or .fa; gzipped if it ends in .gz.
      profile: "paper", "illumina", "nanopore", "electrochemical", "photolithography" or "decay";
        or a file from `semai check --json`. The next four default to its values.
      error_rate: the chance of an error at each base.
      coverage: the mean reads of an oligo that was not lost.
      dropout: the chance that an oligo is lost outright.
      spread: the sigma of the oligos' lognormal abundance.
      read_length: reads stop here, or go on into the adapter. By default they are whole
        molecules, or have 150 bases if paired.
      paired: read both ends of each molecule, into files with _R1 and _R2 added to `out`'s name.
      seed: the same seed gives the same reads.
      force: overwrite `out`.
    """
    usual = load_profile(profile)
    if seed < 0:
        raise UsageError(f"the seed must be 0 or more, not {seed}")
    require(not (paired and usual is PROFILES["nanopore"]), "a nanopore reads no paired ends")
    if read_length is None and paired:
        read_length = _PAIRED_LENGTH
    require(
        read_length is None or 1 <= read_length <= MAX_OLIGO_LENGTH,
        f"the read length must be 1 to {MAX_OLIGO_LENGTH:,}, not {read_length}",
    )
    run = dataclasses.replace(
        usual,
        error_rate=usual.error_rate if error_rate is None else error_rate,
        coverage=usual.coverage if coverage is None else coverage,
        dropout=usual.dropout if dropout is None else dropout,
        spread=usual.spread if spread is None else spread,
    )
    outputs = _outputs(out, paired=paired)
    refuse_overwrite(*outputs, force=force, inputs=[pool, profile])
    oligos = Reads.concatenate(read_batches(pool))
    if not 0 < (longest := oligos.lengths.max()) <= MAX_OLIGO_LENGTH:
        raise InputError(
            f"the longest sequence in {pool} has {longest:,} nt; "
            f"an oligo has 1 to {MAX_OLIGO_LENGTH:,}"
        )

    rng = np.random.default_rng(seed)
    copies = draw_copies(len(oligos), run, rng)
    library = prepare(oligos, copies, run, rng)
    total = len(library.order)

    def batches() -> Iterator[tuple[Reads, ...]]:
        reads = read_library(oligos, library, run, rng, read_length=read_length, paired=paired)
        with tqdm(total=total, unit=" reads", delay=2, leave=False, disable=None) as progress:
            for mates in reads:
                progress.update(len(mates[0]))
                yield mates

    # Where errors of synthesis are drawn apart, the qualities know nothing of them.
    doubt = miscall_rate(run) if paired or run.molecules else run.error_rate
    phred = min(round(-10 * math.log10(doubt + 1e-9)), _BEST_PHRED)
    with contextlib.ExitStack() as stack:
        scratch = [stack.enter_context(output_file(path, force=force)) for path in outputs]
        write_reads(batches(), scratch, phred)
    was_read = np.zeros(len(oligos), bool)
    was_read[library.oligo_of_read] = True
    return SimulateReport(
        out=Path(outputs[0]),
        mates=Path(outputs[-1]) if paired else None,
        profile=os.fspath(profile),
        error_rate=run.error_rate,
        reads=total,
        coverage=total / len(oligos),
        oligos=len(oligos),
        oligos_unread=int(np.count_nonzero(~was_read)),
    )


def _outputs(out: PathLike, *, paired: bool) -> list[PathLike]:
    """A file for each mate, unless `out` is a stream, or a folder that will be refused."""
    path = Path(out)
    if not paired or is_stdout(out) or (path.exists() and not path.is_file()):
        return [out]
    return [*mate_paths(path)]
