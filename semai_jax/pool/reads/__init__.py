"""A sequencing run's files as one stream of reads, with paired ends merged."""

import collections
import contextlib
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.files import PathLike, as_paths
from semai_jax.pool.reads.formats import Records, file_records
from semai_jax.pool.reads.mates import merge_mates
from semai_jax.pool.reads.tally import RunTally

__all__ = ["RunTally", "read_batches"]

_log = logging.getLogger(__name__)

_HEAD_BYTES = 1 << 16
_MATE_MARK = re.compile(rb"(\S*?)(?:/([12])(?:\s.*)?|\s+([12]):[YN]:.*|\s.*|)")


def read_batches(
    paths: PathLike | Iterable[PathLike], tally: RunTally | None = None
) -> Iterator[Reads]:
    """Streams the reads of some files, a few megabytes at a time.

    Each file may be FASTQ, FASTA, one read a line or a table, gzipped or not: its content decides.
    Paired ends, in two files or interleaved in one, give one merged read a pair.

    Raises:
      InputError: a file is in no such format, or none holds a read.
    """
    files = list({path.resolve(): path for path in as_paths(paths)}.values())
    batches = itertools.chain.from_iterable(_runs(files, tally or RunTally()))
    found = False
    # The next batch is unzipped and parsed while the caller works on this one.
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, batches, None)
        while (batch := ahead.result()) is not None:
            ahead = reader.submit(next, batches, None)
            found = True
            yield batch
    if not found:
        raise InputError(f"no reads in {', '.join(map(str, files))}")


def _runs(files: list[Path], tally: RunTally) -> list[Iterator[Reads]]:
    """One stream for each file or pair of files."""
    for path in files:
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the files of reads in it")
        if not path.exists():
            raise InputError(f"{path} does not exist")
    runs = {path: _single_file(path, tally) for path in files}
    unpaired: dict[bytes, list[tuple[Path, Records]]] = collections.defaultdict(list)
    for path in files if len(files) > 1 else []:
        if (head := _head(path)) is None:
            continue
        namesakes = unpaired[_split_name(head.names[0])[0]]
        if namesakes and _are_mates(namesakes[-1][1], head):
            other, _ = namesakes.pop()
            runs[other] = _merged(_in_step(other, path), f"{other} and {path}", tally)
            del runs[path]
        else:
            namesakes.append((path, head))
    return list(runs.values())


def _head(path: Path) -> Records | None:
    """The first named reads of a file that can be opened twice, which a pipe cannot."""
    if not path.is_file():
        return None
    with contextlib.closing(file_records(path, _HEAD_BYTES, quiet=True)) as records:
        head = next(records, None)
    return head if head and head.names else None


def _split_name(name: bytes) -> tuple[bytes, bytes | None]:
    """The fragment's name, and the mate's number where the name has one."""
    parts = _MATE_MARK.fullmatch(name.strip())
    assert parts is not None
    return parts[1], parts[2] or parts[3]


def _are_mates(first: Records, second: Records) -> bool:
    """Equal names are not enough: two runs may both number their reads from one."""
    names = list(zip(map(_split_name, first.names), map(_split_name, second.names), strict=False))
    if not names or any(ours[0] != theirs[0] for ours, theirs in names):
        return False
    if all({ours[1], theirs[1]} == {b"1", b"2"} for ours, theirs in names):
        return True
    sample = np.arange(len(names))
    merged = merge_mates(first.reads.take(sample), second.reads.take(sample))
    return bool(merged.overlapped.mean() > 0.75)


def _single_file(path: Path, tally: RunTally) -> Iterator[Reads]:
    records = file_records(path)
    # A FASTA file's last read comes in a batch of its own, and may be the first read's mate.
    heads = list(itertools.islice(records, 2))
    if not heads:
        return
    batches = (batch.reads for batch in itertools.chain(heads, records))
    reads, names = heads[0]
    if len(reads) == 1:
        reads = Reads.concatenate(head.reads for head in heads)
        names = [name for head in heads for name in head.names]
    odd, even = (Records(reads.take(np.arange(i, len(names), 2)), names[i::2]) for i in (0, 1))
    fragments = {_split_name(name)[0] for name in odd.names}
    if len(fragments) == len(odd.names) and _are_mates(odd, even):
        yield from _merged(_alternating(batches), str(path), tally)
    else:
        yield from batches


_NO_READS = Reads.from_texts([])


def _alternating(batches: Iterator[Reads]) -> Iterator[tuple[Reads, Reads]]:
    spare = _NO_READS
    for batch in batches:
        reads = Reads.concatenate([spare, batch])
        paired = len(reads) // 2 * 2
        yield reads.take(np.arange(0, paired, 2)), reads.take(np.arange(1, paired, 2))
        spare = reads.take(np.arange(paired, len(reads)))
    yield spare, _NO_READS


def _in_step(first: Path, second: Path) -> Iterator[tuple[Reads, Reads]]:
    """Equal numbers of reads from each file, then what is left of the longer one, with no mates."""
    streams = [(batch.reads for batch in file_records(path)) for path in (first, second)]
    held = [_NO_READS, _NO_READS]
    while True:
        held = [reads or next(more, _NO_READS) for reads, more in zip(held, streams, strict=True)]
        if not (count := min(map(len, held))):
            break
        yield held[0].take(np.arange(count)), held[1].take(np.arange(count))
        held = [reads.take(np.arange(count, len(reads))) for reads in held]
    yield from ((reads, _NO_READS) for reads in itertools.chain(held, *streams))


def _merged(pairs: Iterator[tuple[Reads, Reads]], source: str, tally: RunTally) -> Iterator[Reads]:
    total = overlapped = lone = 0
    for first, second in pairs:
        if second:
            merged = merge_mates(first, second)
            total += len(first)
            overlapped += int(merged.overlapped.sum())
            joined = ~merged.overlapped
            tally.pairs += len(first)
            tally.pairs_joined += int(joined.sum())
            lengths = first.lengths[joined].tolist(), second.lengths[joined].tolist()
            tally.joined_lengths.update(zip(*lengths, strict=True))
            yield merged.reads
        elif first:
            lone += len(first)
            tally.lone_mates += len(first)
            yield first
    _log.info("%s: %d read pairs, of which %d overlap", source, total, overlapped)
    if overlapped < total / 2:
        _log.warning(
            "%s: most mates do not overlap, so they were joined end to end; "
            "if the middle of the oligos was never read, sequence with longer reads",
            source,
        )
    if lone:
        _log.warning("%s: the last %d reads have no mate", source, lone)
