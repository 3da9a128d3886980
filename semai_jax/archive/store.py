"""Files -> a pool that can be ordered."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from semai_jax.archive import raw
from semai_jax.archive.contents import StoredFile, stored_files, table
from semai_jax.archive.sources import gather
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, output_file, refuse_overwrite
from semai_jax.pool.decode import decode
from semai_jax.pool.description import pool_name
from semai_jax.pool.encode import Pool, encode
from semai_jax.pool.plan import DEFAULT_LOSS, DEFAULT_OLIGO_LENGTH, Entry, Layout
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.trim import trim
from semai_jax.pool.writers import write_oligos


@dataclasses.dataclass(frozen=True)
class StoreReport:
    out: Path
    pool: str
    files: list[StoredFile]
    oligos: int
    oligo_length: int
    nucleotides: int  # Between the primers.
    nucleotides_with_primers: int
    bits_per_nucleotide: float
    primers: str

    def __str__(self) -> str:
        return (
            f"{table(self.files)}\n\n"
            f"Wrote {self.oligos:,} oligos of {self.oligo_length} nt to {self.out}: "
            f"{self.nucleotides:,} nt between the primers, "
            f"at {self.bits_per_nucleotide:.3f} bits each.\n"
            f"Primers: {self.primers}"
        )


def store(
    files: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    codec: str = raw.NAME,
    loss: float = DEFAULT_LOSS,
    oligo_length: int = DEFAULT_OLIGO_LENGTH,
    primers: Primers | str | None = None,
    force: bool = False,
) -> StoreReport:
    """Writes files into one pool of oligos, and reads it back before it reports success.

    Args:
      files: files, or folders of them.
      out: FASTA, or a vendor's name,sequence table if it ends in .csv or .tsv.
      codec: how files become bytes. "raw" keeps them bit for bit.
      loss: the share of oligos that may be lost at random, with every file still returning.
      oligo_length: in nucleotides, with the primers.
      primers: "LEFT,RIGHT", both as they appear on the written strand.
      force: overwrite `out`.
    """
    layout = Layout(oligo_length, Primers.parse(str(DEFAULT if primers is None else primers)))
    if codec != raw.NAME:
        raise UsageError(f"there is no codec {codec!r}; use {raw.NAME}")
    sources = gather(files)
    if Path(out).exists() and any(source.path.samefile(out) for source in sources):
        raise InputError(f"{out} is one of the files to store; write the pool elsewhere")
    refuse_overwrite(out, force=force)

    entries = raw.pack(sources, loss)
    pool = encode(entries, layout)
    _verify(pool, entries)
    with output_file(out, force=force) as scratch:
        write_oligos(pool, scratch)

    stored = stored_files(pool.identity, pool.description)
    nucleotides = len(pool.oligos) * layout.insert_length
    return StoreReport(
        Path(out),
        pool_name(pool.identity),
        stored,
        len(pool.oligos),
        oligo_length,
        nucleotides,
        pool.oligos.size,
        8 * sum(file.bytes for file in stored) / nucleotides,
        str(layout.primers),
    )


def _verify(pool: Pool, entries: Sequence[Entry]) -> None:
    """DNA cannot be rewritten, so the oligos take the way back that their reads will."""
    decoded = decode((trim(batch, pool.primers).inserts for batch in pool.batches()), noisy=False)
    back = [part.data for found in decoded.pools for entry in found.entries for part in entry.parts]
    if back != [part.data for entry in entries for part in entry.parts]:
        raise InputError("the pool did not read back, so it was not written; try other primers")
