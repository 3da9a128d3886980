"""Sequencing reads -> files."""

import dataclasses
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from semai_jax.archive import learned
from semai_jax.archive.unpacking import RetrievedFile, Unpacker
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.files import PathLike, Paths, as_paths
from semai_jax.pool.decoding.decode import Decoded, UnreadablePool, decode
from semai_jax.pool.decoding.report import PoolReport
from semai_jax.pool.primers import PrimersLike, primers_or_default
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim


@dataclasses.dataclass(frozen=True)
class RetrieveReport:
    reads: int
    reads_with_primers: int
    reads_used: int
    pools: list[PoolReport]
    unreadable_pools: list[UnreadablePool]
    files: list[RetrievedFile]
    complete: bool  # Everything asked for came back whole.

    @property
    def first_failure(self) -> str:
        failures = (f"{file.name}: {file.note}" for file in self.files if file.status != "whole")
        return next(failures, "; ".join(map(str, self.unreadable_pools)))

    def __str__(self) -> str:
        sections = [
            f"Read {self.reads:,} reads: {self.reads_with_primers:,} have the primers, "
            f"and {self.reads_used:,} were used."
        ]
        for pool in self.pools:
            files = [file for file in self.files if file.pool == pool.pool]
            sections.append("\n".join(map(str, [pool, *files])))
        sections += map(str, self.unreadable_pools)
        return "\n\n".join(sections)


def retrieve(
    reads: Paths,
    out: PathLike,
    *,
    only: str | Iterable[str] = (),
    codec: PathLike | None = None,
    avif: bool = False,
    primers: PrimersLike = None,
    force: bool = False,
) -> RetrieveReport:
    """Writes the files of every pool among some reads. What fails its hash is not written.

    Args:
      reads: FASTQ, FASTA, one read a line or a table, gzipped or not; paired ends too.
      out: a folder. If the reads hold several pools, each gets a folder of its own in it.
        For one file, it may be "-", which is standard output.
      only: the names of the files to write; by default, all.
      codec: for photos stored with a trained codec, the decoder that `store` wrote. A shipped one
        is found by itself.
      avif: also write each layered photo's own bitstream as an ordinary .avif file.
      primers: "LEFT,RIGHT" or a pair, if the pool was stored with its own.
      force: overwrite files in `out`.

    Raises:
      InputError: the reads cannot be read, or no pool's description can be had from them.
        Files that do not come back are reported, not raised.
    """
    flanks, reads = primers_or_default(primers), as_paths(reads)
    model = learned.Model(codec) if codec else None
    unpacker = Unpacker(out, model=model, avif=avif, inputs=reads, force=force)
    total = with_primers = 0

    def inserts() -> Iterator[Reads]:
        nonlocal total, with_primers
        with tqdm(unit=" reads", unit_scale=True, delay=2, leave=False, disable=None) as progress:
            for batch in read_batches(reads):
                trimmed = trim(batch, flanks).inserts
                total, with_primers = total + len(batch), with_primers + len(trimmed)
                progress.update(len(batch))
                yield trimmed

    decoded = decode(inserts())
    if not decoded.pools:
        raise InputError(_why_no_pool(decoded, total, with_primers))
    wanted = {only} if isinstance(only, str) else set(only)
    files = unpacker.write(decoded, wanted)
    all_whole = all(file.status == "whole" for file in files)
    pools = [pool.report for pool in decoded.pools]
    return RetrieveReport(
        reads=total,
        reads_with_primers=with_primers,
        reads_used=sum(pool.reads for pool in pools),
        pools=pools,
        unreadable_pools=decoded.unreadable,
        files=files,
        complete=all_whole and bool(wanted or not decoded.unreadable),
    )


def _why_no_pool(decoded: Decoded, total: int, with_primers: int) -> str:
    if decoded.unreadable:
        return "; ".join(map(str, decoded.unreadable))
    if with_primers < total / 10:
        return (
            f"{with_primers:,} of {total:,} reads have the primers, and they hold no pool; "
            "if it was stored with other primers, give them with --primers"
        )
    return (
        f"no pool's description is among the {with_primers:,} reads that have the primers; "
        "sequence more, or check that these are reads of a pool from `semai store`"
    )
