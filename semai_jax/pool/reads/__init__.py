"""A sequencing run's files as one stream of reads, with paired ends merged."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.files import PathLike, as_paths
from semai_jax.pool.reads.folders import open_sources
from semai_jax.pool.reads.layout import group_sources
from semai_jax.pool.reads.sources import name_of
from semai_jax.pool.reads.streams import fragments
from semai_jax.pool.reads.tally import RunTally
from semai_jax.progress import progress_bar
from semai_jax.runtime import background

__all__ = ["RunTally", "read_batches", "with_progress"]

_log = logging.getLogger(__name__)

_SMALL_BATCH_BASES = 1 << 20


def read_batches(
    paths: PathLike | Iterable[PathLike], tally: RunTally | None = None
) -> Iterator[Reads]:
    """Streams the reads of a run, a few megabytes at a time.

    A pair of mates gives one merged read. Reads keep their order while their mates are in step.

    Args:
      paths: files, folders, pipes, or "-" for standard input. A file may be FASTQ, FASTA, BAM, SAM,
        one read a line or a table, gzipped or not: its content decides.
      tally: is filled with what was skipped, paired and joined.

    Raises:
      InputError: a file is in no such format, or none holds a read.
    """
    files = as_paths(paths)
    tally = tally or RunTally()
    before = dataclasses.replace(tally)
    found = False
    with contextlib.ExitStack() as stack:
        groups = group_sources(open_sources(files, stack))
        batches = _gathered(batch for group in groups for batch in fragments(group, tally))
        # The next batch is unzipped and parsed while the caller works on this one.
        reader = stack.enter_context(background(1))
        ahead = reader.submit(next, batches, None)
        while (batch := ahead.result()) is not None:
            ahead = reader.submit(next, batches, None)
            found = True
            yield batch
    if not found:
        raise InputError(f"no reads in {', '.join(map(name_of, files))}")
    _tell_of_mates(
        pairs=tally.pairs - before.pairs,
        joined=tally.pairs_joined - before.pairs_joined,
        lone=tally.lone_mates - before.lone_mates,
    )


def with_progress(batches: Iterable[Reads]) -> Iterator[Reads]:
    """Counts the reads on a terminal, once they have taken two seconds."""
    with progress_bar(unit=" reads", unit_scale=True, delay=2) as progress:
        for batch in batches:
            progress.update(len(batch))
            yield batch


def _gathered(batches: Iterable[Reads]) -> Iterator[Reads]:
    """Joins small batches, such as a folder's chunks, as each batch costs the caller something."""
    held: list[Reads] = []
    size = 0
    for batch in filter(None, batches):
        held.append(batch)
        size += len(batch.bases) + len(batch)
        if size >= _SMALL_BATCH_BASES:
            yield held[0] if len(held) == 1 else Reads.concatenate(held)
            held, size = [], 0
    if held:
        yield held[0] if len(held) == 1 else Reads.concatenate(held)


def _tell_of_mates(pairs: int, joined: int, lone: int) -> None:
    if pairs:
        _log.info("%d read pairs, of which %d overlap", pairs, pairs - joined)
    if joined > pairs / 2:
        _log.warning("most mates do not overlap, so they were joined end to end")
    if lone:
        _log.warning("reads with no mate, which are used alone: %d", lone)
