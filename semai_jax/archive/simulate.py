"""A pool -> the reads that a laboratory might return."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semai_jax.archive.orders import load_order, read_oligos
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError, UsageError, require
from semai_jax.files import PathLike, format_suffix, is_stdout, output_file, refuse_overwrite
from semai_jax.pool.simulation.library import after_pcr, prepare
from semai_jax.pool.simulation.profiles import PROFILES, load_profile
from semai_jax.pool.simulation.read_files import mate_paths, write_reads
from semai_jax.pool.simulation.sequencer import draw_copies, miscall_rate, read_library
from semai_jax.progress import progress_bar

MAX_OLIGO_LENGTH = 2000
_CARRY_OVER = 0.05
_PAIRED_LENGTH = 150
_OTHER_FORMATS = (".bam", ".sam", ".cram", ".pod5", ".fast5", ".xlsx", ".zip")
_BEST_PHRED = 41


@dataclasses.dataclass(frozen=True)
class SimulateReport:
    out: Path  # The file of reads, or of first mates.
    mates: Path | None  # The file of second mates, which is `out` if they are interleaved.
    profile: str
    error_rate: float
    reads: int  # A pair of mates counts as one.
    coverage: float  # Reads per oligo, as drawn.
    oligos: int  # After a PCR, these and the coverage are of the amplified oligos alone.
    oligos_unread: int
    group: str | None  # The one that was amplified.
    reads_carried_over: int  # From the other groups.

    def __str__(self) -> str:
        reads = "reads" if self.mates is None else "pairs of reads"
        files = self.out if self.mates in (None, self.out) else f"{self.out} and {self.mates}"
        pcr = f"\nThe PCR was for {self.group}, and carried {self.reads_carried_over:,} reads over."
        return (
            f"Wrote {self.reads:,} {reads} to {files}: {self.profile} profile, "
            f"{self.error_rate:.3%} errors, {self.coverage:.1f}x coverage.\n"
            f"{self.oligos_unread:,} of {self.oligos:,} oligos have no read."
            f"{'' if self.group is None else pcr}"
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
    pcr: str | int | None = None,
    carry_over: float | None = None,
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
      pcr: the name or number of a group of the order, whose primers amplify it before it is read.
      carry_over: the share of the reads that then come from the other groups; 0.05 by default.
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
    require(carry_over is None or pcr is not None, "--carry-over needs --pcr")
    carry_over = _CARRY_OVER if carry_over is None else carry_over
    require(0 <= carry_over <= 0.5, f"the carry-over must be from 0 to 0.5, not {carry_over:g}")
    run = usual.overridden(error_rate=error_rate, coverage=coverage, dropout=dropout, spread=spread)
    suffix = format_suffix(Path(out))
    require(suffix not in _OTHER_FORMATS, f"reads are written as FASTQ or FASTA, not as {suffix}")
    outputs = _outputs(out, paired=paired)
    refuse_overwrite(*outputs, force=force, inputs=[pool, profile])
    oligos, amplified, group = _sample(pool, pcr)

    rng = np.random.default_rng(seed)
    amounts = after_pcr(amplified, carry_over)
    copies = draw_copies(len(oligos), run, rng, amounts)
    library = prepare(oligos, copies, run.overridden(coverage=run.coverage * amounts.mean()), rng)
    total = len(library.order)

    def batches() -> Iterator[tuple[Reads, ...]]:
        reads = read_library(oligos, library, run, rng, read_length=read_length, paired=paired)
        with progress_bar(total=total, unit=" reads", delay=2) as progress:
            for mates in reads:
                progress.update(len(mates[0]))
                yield mates

    # Where errors of synthesis are drawn apart, the qualities know nothing of them.
    doubt = miscall_rate(run) if paired or run.molecules else run.error_rate
    phred = min(round(-10 * math.log10(doubt + 1e-9)), _BEST_PHRED)
    with contextlib.ExitStack() as stack:
        scratch = [stack.enter_context(output_file(path, force=force)) for path in outputs]
        write_reads(batches(), scratch, phred)
    counts = np.zeros(len(oligos), np.int64)
    np.add.at(counts, library.oligo_of_read, 1)  # `bincount` would copy the whole run's order.
    counts = counts[amplified]
    return SimulateReport(
        out=Path(outputs[0]),
        mates=Path(outputs[-1]) if paired else None,
        profile=os.fspath(profile),
        error_rate=run.error_rate,
        reads=total,
        coverage=float(counts.mean()),
        oligos=len(counts),
        oligos_unread=int(np.count_nonzero(counts == 0)),
        group=group,
        reads_carried_over=total - int(counts.sum()),
    )


def _sample(pool: PathLike, pcr: str | int | None) -> tuple[Reads, NDArray[np.bool_], str | None]:
    """The oligos, which of them are amplified, and the name of their group."""
    if pcr is None:
        oligos, name = read_oligos(pool), None
        amplified = np.ones(len(oligos), bool)
    else:
        order = load_order(pool)
        group = order.group(pcr)
        oligos, amplified, name = order.oligos, order.amplified_by(group.primers), group.name
    if not 0 < (longest := oligos.lengths.max()) <= MAX_OLIGO_LENGTH:
        raise InputError(
            f"the longest sequence in {pool} has {longest:,} nt; "
            f"an oligo has 1 to {MAX_OLIGO_LENGTH:,}"
        )
    return oligos, amplified, name


def _outputs(out: PathLike, *, paired: bool) -> list[PathLike]:
    """A file for each mate, unless `out` is a stream, or a folder that will be refused."""
    path = Path(out)
    if not paired or is_stdout(out) or (path.exists() and not path.is_file()):
        return [out]
    return [*mate_paths(path)]
