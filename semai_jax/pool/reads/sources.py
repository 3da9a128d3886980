"""One file or pipe of reads, whose first records can be looked at before it is read."""

import contextlib
import io
import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import IO

from semai_jax.errors import InputError
from semai_jax.pool.reads.formats import START_BYTES, file_text, parse_file
from semai_jax.pool.reads.records import SUFFIX, Records
from semai_jax.pool.reads.sequences import Parsed
from semai_jax.pool.reads.tally import RunTally
from semai_jax.pool.reads.text import (
    CHUNK_BYTES,
    CutOff,
    NotReadsError,
    late_text,
    opening,
    split_lines,
)

_log = logging.getLogger(__name__)

_STDIN = Path("/dev/stdin")

_CUT_OFF = "%s is cut off; using the reads before the cut"
_HEAD_RECORDS = 100  # The fewest by which a file is judged.
_ACCESSION = re.compile(rb"\W*([SED]RR\d{6,})\.\d")


def name_of(path: Path) -> str:
    return "standard input" if path == _STDIN else str(path)


def is_pipe(path: Path) -> bool:
    return path == _STDIN or not path.is_file()


def drain(pipes: list[Path], stack: contextlib.ExitStack) -> dict[Path, IO[bytes]]:
    """Copies pipes to scratch files all at once, as one program may be writing them in turn."""

    def copy(path: Path, target: IO[bytes], done: Future[None]) -> None:
        try:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, target)
            target.seek(0)
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    copies: dict[Path, IO[bytes]] = {
        path: stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for path in pipes
    }
    results: list[Future[None]] = [Future() for _ in pipes]
    for (path, target), done in zip(copies.items(), results, strict=True):
        # Unlike a pool's threads, these let the user interrupt a wait for a silent pipe.
        threading.Thread(target=copy, args=(path, target, done), daemon=True).start()
    for done in results:
        done.result()
    return copies


def text_lines(path: Path) -> Iterator[list[bytes]]:
    """A file's lines, in batches. If it is cut off, warns and gives the lines before the cut."""
    name = name_of(path)
    with path.open("rb") as file:
        start = file.read(START_BYTES)
        try:
            yield from split_lines(name, file_text(name, start, file, CHUNK_BYTES))
        except CutOff:
            _log.warning(_CUT_OFF, name)


class Source:
    """Opens a file and parses its first `size` bytes or so, which become `head`.

    Raises:
      NotReadsError: the file is in no known format, or most of its first records are bad.
    """

    def __init__(self, path: Path, size: int = CHUNK_BYTES, copy: IO[bytes] | None = None) -> None:
        self.path, self.name = path, name_of(path)
        self.accession: bytes | None = None  # Of the run, if the reads are from a public archive.
        self.twins: list[Source] = []  # Files that start with the same reads.
        self._cut_off = False
        self._rest: Generator[Parsed] | None = self._parse(size, copy)
        self._first: list[Parsed] = []
        good = bad = 0
        for parsed in self._rest:
            self._first.append(parsed)
            good, bad = good + len(parsed.records), bad + parsed.bad
            if good + bad >= _HEAD_RECORDS:
                break
        if bad > good:
            self._rest.close()
            complaint = next(parsed.complaint for parsed in self._first if parsed.bad)
            raise NotReadsError(f"{self.name}, {complaint}")
        head = Records.concatenate([parsed.records for parsed in self._first])
        self.suffixed = bool((head.marks > SUFFIX).all())
        self.head = head.with_suffixes(as_marks=self.suffixed)

    def close(self) -> None:
        """Frees the file until its batches are asked for. A pipe cannot be opened again."""
        if self._rest is not None:
            self._rest.close()
        self._rest, self._first = None, []

    def batches(self, tally: RunTally) -> Iterator[Records]:
        """All the records, and then any that a twin has beyond them."""
        given = 0
        for source in [self, *self.twins]:
            seen = 0
            for records in source._own_batches(tally):
                seen += len(records)
                if seen > given:
                    yield records[given - seen :]
                    given = seen

    def late_records(self) -> Records:
        """A few records from far into the file, where that is quick to reach."""
        batches = []
        if not is_pipe(self.path):
            with self.path.open("rb") as file:
                text = late_text(file, START_BYTES)
            with contextlib.suppress(InputError, CutOff):
                for parsed in parse_file(self.name, text, io.BytesIO(), START_BYTES):
                    batches.append(parsed.records.with_suffixes(as_marks=self.suffixed))
        return Records.concatenate(batches)

    def _own_batches(self, tally: RunTally) -> Iterator[Records]:
        rest = self._rest or self._parse(CHUNK_BYTES, None)
        bad, complaint = 0, ""
        while parsed := self._first.pop(0) if self._first else next(rest, None):
            if parsed.bad:
                bad, complaint = bad + parsed.bad, complaint or parsed.complaint
                tally.bad_records += parsed.bad
            yield parsed.records.with_suffixes(as_marks=self.suffixed)
        if bad == 1:
            _log.warning("%s: skipped 1 bad record (%s)", self.name, complaint)
        elif bad:
            _log.warning("%s: skipped %d bad records (the first: %s)", self.name, bad, complaint)
        if self._cut_off:
            _log.warning(_CUT_OFF, self.name)

    def _parse(self, size: int, copy: IO[bytes] | None) -> Generator[Parsed]:
        with copy or self.path.open("rb") as file:
            start = file.read(START_BYTES)
            if accession := _ACCESSION.match(opening(start, 64)):
                self.accession = accession[1]
            try:
                yield from parse_file(self.name, start, file, size)
            except CutOff:
                self._cut_off = True
