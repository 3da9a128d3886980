"""Going through a run twice, without holding it in memory."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.reads import RunTally, read_batches
from semai_jax.pool.reads.sources import is_pipe


@contextlib.contextmanager
def two_passes(
    paths: list[Path], tally: RunTally
) -> Iterator[tuple[Iterator[Reads], Iterator[Reads]]]:
    """Two streams of the same reads, to be taken one after the other.

    Files are read again. A pipe cannot be, so then the bases wait in a temporary file.
    """
    first = read_batches(paths, tally)
    if not any(is_pipe(path) and not path.is_dir() for path in paths):
        yield first, _quietly(paths)
        return
    with tempfile.TemporaryFile() as spool:

        def saved() -> Iterator[Reads]:
            for batch in first:
                np.save(spool, batch.bases)
                np.save(spool, batch.offsets)
                yield batch

        def loaded() -> Iterator[Reads]:
            end = spool.tell()
            spool.seek(0)
            while spool.tell() < end:
                yield Reads(np.load(spool), np.load(spool))

        yield saved(), loaded()


def _quietly(paths: list[Path]) -> Iterator[Reads]:
    """The first pass has given every notice about these files."""
    notices = logging.getLogger(__package__)
    level = notices.level
    notices.setLevel(logging.ERROR)
    try:
        yield from read_batches(paths)
    finally:
        notices.setLevel(level)
