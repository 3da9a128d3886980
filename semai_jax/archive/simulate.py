"""A pool -> the reads that a laboratory might return."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, output_file, refuse_overwrite
from semai_jax.pool.reads import read_batches
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.simulation.read_files import write_reads
from semai_jax.pool.simulation.sequencer import draw_copies, sequence

MAX_OLIGO_LENGTH = 2000
_BEST_PHRED = 41


@dataclasses.dataclass(frozen=True)
class SimulateReport:
    out: Path
    profile: str
    error_rate: float
    reads: int
    coverage: float  # Reads per oligo, as drawn.
    oligos: int
    oligos_unread: int

    def __str__(self) -> str:
        return (
            f"Wrote {self.reads:,} reads to {self.out}: {self.profile} profile, "
            f"{self.error_rate:.3%} errors, {self.coverage:.1f}x coverage.\n"
            f"{self.oligos_unread:,} of {self.oligos:,} oligos have no read."
        )


def simulate(
    pool: PathLike,
    out: PathLike,
    *,
    profile: str = "paper",
    error_rate: float | None = None,
    coverage: float | None = None,
    dropout: float | None = None,
    spread: float | None = None,
    seed: int = 0,
    force: bool = False,
) -> SimulateReport:
    """Writes shuffled, noisy reads of both strands of a pool's oligos.

    Args:
      pool: any FASTA file or table of oligos.
      out: FASTQ, or FASTA if it ends in .fasta or .fa; gzipped if it ends in .gz.
      profile: "paper", "illumina" or "nanopore". The next four default to its values.
      error_rate: the chance of an error at each base.
      coverage: the mean reads of an oligo that was not lost.
      dropout: the chance that an oligo is lost outright.
      spread: the sigma of the oligos' lognormal abundance.
      seed: the same seed gives the same reads.
      force: overwrite `out`.
    """
    if profile not in PROFILES:
        raise UsageError(f"there is no profile {profile!r}; use {', '.join(PROFILES)}")
    if seed < 0:
        raise UsageError(f"the seed must be 0 or more, not {seed}")
    usual = PROFILES[profile]
    run = dataclasses.replace(
        usual,
        error_rate=usual.error_rate if error_rate is None else error_rate,
        coverage=usual.coverage if coverage is None else coverage,
        dropout=usual.dropout if dropout is None else dropout,
        spread=usual.spread if spread is None else spread,
    )
    refuse_overwrite(out, force=force, inputs=pool)
    oligos = Reads.concatenate(read_batches(pool))
    if not 0 < (longest := oligos.lengths.max()) <= MAX_OLIGO_LENGTH:
        raise InputError(
            f"the longest sequence in {pool} has {longest:,} nt; "
            f"an oligo has 1 to {MAX_OLIGO_LENGTH:,}"
        )

    rng = np.random.default_rng(seed)
    copies = draw_copies(len(oligos), run, rng)
    total = int(copies.sum())

    def batches() -> Iterator[Reads]:
        with tqdm(total=total, unit=" reads", delay=2, leave=False, disable=None) as progress:
            for batch in sequence(oligos, copies, run, rng):
                progress.update(len(batch))
                yield batch

    phred = min(round(-10 * math.log10(run.error_rate + 1e-9)), _BEST_PHRED)
    with output_file(out, force=force) as scratch:
        write_reads(batches(), scratch, phred)
    unread = int(np.count_nonzero(copies == 0))
    return SimulateReport(
        Path(out), profile, run.error_rate, total, total / len(oligos), len(oligos), unread
    )
