"""Sequencing reads -> files."""

import dataclasses
from collections.abc import Sequence

from semai_jax.archive import learned
from semai_jax.archive.choosing import choose
from semai_jax.archive.contents import note_of
from semai_jax.archive.patterns import Patterns, as_patterns
from semai_jax.archive.unpacking import RetrievedFile, Unpacker, survey
from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, Paths, as_paths
from semai_jax.pool.decoding.causes import Cause
from semai_jax.pool.decoding.ledger import UnreadablePool
from semai_jax.pool.decoding.report import PoolReport
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.decoding.traces import Trace, mention
from semai_jax.pool.primers import DEFAULT, PrimersLike, all_primers
from semai_jax.pool.reads import RunTally, read_batches, with_progress
from semai_jax.pool.reads.folders import files_in


@dataclasses.dataclass(frozen=True)
class RetrieveReport:
    reads: int  # A pair of mates is one.
    bad_records: int  # Skipped, as they could not be parsed.
    reads_with_primers: int  # Here and below, a read of several oligos counts once for each.
    reads_used: int
    primers: list[str]  # Each pair that was found, as LEFT,RIGHT.
    pools: list[PoolReport]
    unreadable_pools: list[UnreadablePool]
    traces: list[Trace]  # Pools that a PCR only carried over. They are no failure.
    files: list[RetrievedFile]
    notes: dict[str, str]  # From `store --note`, by the pool's name.
    complete: bool  # Everything asked for came back whole, or approximate if it is direct.
    cause: Cause | None  # Why oligos are lacking, if any are.

    @property
    def first_failure(self) -> str:
        failures = (f"{file.name}: {file.note}" for file in self.files if not file.is_as_promised)
        failure = next(failures, "; ".join(map(str, self.unreadable_pools)))
        return f"{failure}; {self.cause}" if self.cause else failure

    def __str__(self) -> str:
        opening = [
            f"Read {self.reads:,} reads: {self.reads_with_primers:,} have primers, "
            f"and {self.reads_used:,} were used."
        ]
        if self.reads_with_primers > self.reads:
            opening.append("Reads of several oligos were split, and count once for each.")
        opening += [f"Primers   {pair}" for pair in self.primers if pair != str(DEFAULT)]
        if self.traces:
            opening.append(f"Others    {mention(self.traces)}")
        if self.cause and not self.complete:
            opening.append(f"Cause     {self.cause}")
        sections = ["\n".join(opening)]
        for pool in self.pools:
            note = [f"Note      {line}" for line in self.notes.get(pool.pool, "").splitlines()]
            files = [file for file in self.files if file.pool == pool.pool]
            if files or not self.files:  # `--only` may pick one pool among a hundred.
                sections.append("\n".join(map(str, [pool, *note, *files])))
        sections += map(str, self.unreadable_pools)
        return "\n\n".join(sections)


def retrieve(
    reads: Paths,
    out: PathLike | None = None,
    *,
    only: Patterns = (),
    list: bool = False,
    codec: PathLike | None = None,
    avif: bool = False,
    primers: PrimersLike | Sequence[PrimersLike] = None,
    force: bool = False,
) -> RetrieveReport:
    """Writes the files of every pool among some reads. What fails its hash is not written.

    Args:
      reads: the files or folders of a run, as `pool.reads.read_batches` takes them.
      out: a folder. If the reads hold several pools, each gets a folder of its own in it,
        unless they were stored with `separate`. For one file, it may be "-", standard output.
      only: the names, folders or globs of the files to write; by default, all.
      list: report the files, and write nothing.
      codec: for photos stored with a trained codec, the decoder that `store` wrote. A shipped one
        is found by itself.
      avif: also write each layered photo's own bitstream as an ordinary .avif file.
      primers: a hint, since they are found in the reads: "LEFT,RIGHT", a pair, or a list of those.
        Each pair may be as written or as ordered for PCR, and in either order.
      force: overwrite files in `out`.

    Raises:
      InputError: the reads cannot be read, or no pool's description can be had from them.
        Files that do not come back are reported, not raised.
    """
    hints, reads = all_primers(primers), as_paths(reads)
    model = learned.Model(codec) if codec else None
    require(list or out is not None, "give --out DIR, or --list to see what the reads hold")
    inputs = files_in(reads)
    unpacker = None if list or out is None else Unpacker(out, model, avif, inputs, force)
    tally = RunTally()
    run = decode_run(with_progress(read_batches(reads, tally)), hints, tally)
    decoded = run.decoded
    if not decoded.pools:
        raise InputError(
            "; ".join(str(fault) for fault in [*decoded.unreadable, run.cause] if fault)
        )
    wanted = as_patterns(only)
    chosen = choose(decoded, wanted, run.traces)
    files = unpacker.write(chosen) if unpacker else [survey(held) for held in chosen]
    all_whole = all(file.is_as_promised for file in files)
    pools = [pool.report for pool in decoded.pools]
    return RetrieveReport(
        reads=run.reads,
        bad_records=tally.bad_records,
        reads_with_primers=run.reads_with_primers,
        reads_used=sum(pool.reads for pool in pools),
        primers=[str(pair) for pair in run.primers],
        pools=pools,
        unreadable_pools=decoded.unreadable,
        traces=run.traces,
        files=files,
        notes={pool.report.pool: note for pool in decoded.pools if (note := note_of(pool))},
        complete=all_whole and bool(wanted or not decoded.unreadable),
        cause=run.cause,
    )
