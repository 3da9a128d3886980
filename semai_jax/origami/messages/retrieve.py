"""Micrographs, or tables of read-outs, back to a small file."""

import dataclasses
import logging
from pathlib import Path

import numpy as np

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, Paths, as_paths, output_file, refuse_overwrite
from semai_jax.images.datasets import SUFFIXES, expand_pictures
from semai_jax.origami.messages import format
from semai_jax.origami.messages.decoding import Message, decode
from semai_jax.origami.messages.orientations import Grid, as_grid
from semai_jax.origami.messages.tables import Sites, read_table, refuse_too_many
lazy from semai_jax.origami.counting import read_sites

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Found:
    id: str | None  # None unless the message came back.
    readouts: int  # About how many are copies of its patterns.
    needed: int  # How many of its patterns give the message.
    patterns: list[int]  # Those that were legible, by their numbers in the table of `store`.

    def __str__(self) -> str:
        name = f"message {self.id}" if self.id else "an incomplete message"
        return (
            f"{name}: {len(self.patterns)} patterns are legible, in about {self.readouts:,} "
            f"read-outs, and it needs {self.needed}"
        )


@dataclasses.dataclass(frozen=True)
class Retrieved:
    complete: bool  # Whether the file was written.
    lacks: str | None  # Why not.
    out: str
    id: str | None
    bytes: int | None
    readouts: int
    missed_rate: float | None  # The share of a pattern's dots that a read-out lacks.
    false_rate: float | None  # The share of its empty sites that show a dot.
    messages: list[Found]  # The one with the most read-outs is first.

    def __str__(self) -> str:
        lines = [f"{self.out}  message {self.id}: {self.bytes:,} bytes"] if self.complete else []
        rates = ""
        if self.missed_rate is not None:
            rates = f", with {self.missed_rate:.1%} of dots missed and {self.false_rate:.1%} of "
            rates += "empty sites lit"
        lines.append(f"Read-outs: {self.readouts:,}{rates}")
        return "\n".join([*lines, *(f"Found {message}" for message in self.messages)])


def retrieve(
    readouts: Paths,
    *,
    grid: Grid,
    out: PathLike,
    only: str | None = None,
    weights: PathLike | None = None,
    radius: float | None = None,
    force: bool = False,
) -> Retrieved:
    """Gets a file back from its origami. It is written only if its check passes.

    Args:
      readouts: micrographs, folders of them, tables with a `bits` column, or the JSON of `read`.
        In a folder, only the pictures count.
      grid: the rows and columns of sites on an origami.
      out: the file to write, or "-" for standard output.
      only: the id of the message to write; by default, the one with the most read-outs.
      weights: for pictures, a reader of your own.
      radius: for pictures, that of a typical dot in pixels, as for `read`.
      force: overwrite `out`.
    """
    grid = as_grid(grid)
    format.layouts(grid)  # This refuses a grid that holds no message, before any slow work.
    paths = as_paths(readouts)
    require(paths, "name the pictures or tables to read")
    tables = [path for path in paths if not (path.is_dir() or path.suffix.lower() in SUFFIXES)]
    pictures = expand_pictures(sorted(set(paths).difference(tables)))
    refuse_overwrite(out, force=force, inputs=[*tables, *pictures])
    sites = _from_tables(tables, grid)
    if pictures:
        sites = np.concatenate([sites, read_sites(pictures, grid, weights=weights, radius=radius)])
    messages, rates, _ = decode(sites)
    wanted = [one for one in messages if only is None or _id(one) == only.strip().lower()]
    frame = wanted[0].frame if wanted else None
    if frame:
        if frame.version != format.VERSION:
            raise InputError(
                f"message {frame.id} is in version {frame.version} of the format, which this "
                "release does not know; upgrade semai_jax"
            )
        with output_file(out, force=force) as staged:
            staged.write_bytes(frame.content)
    for other in messages:
        if other.frame and other.frame is not frame:
            _log.warning("message %s is here too; --only %s writes it", _id(other), _id(other))
    return Retrieved(
        complete=frame is not None,
        lacks=None if frame else _lack(messages, only, grid, len(sites)),
        out=str(out),
        id=frame.id if frame else None,
        bytes=len(frame.content) if frame else None,
        readouts=len(sites),
        missed_rate=round(rates.missed, 4) if rates else None,
        false_rate=round(rates.false, 4) if rates else None,
        messages=[Found(_id(one), one.readouts, one.needed, one.found) for one in messages],
    )


def _from_tables(paths: list[Path], grid: Grid) -> Sites:
    pieces = [np.zeros((0, *grid), np.float32)]
    for path in paths:
        pieces.append(read_table(path, grid, skip_bad=True))
        refuse_too_many("the input", sum(map(len, pieces)))
    return np.concatenate(pieces)


def _id(message: Message) -> str | None:
    return message.frame.id if message.frame else None


def _lack(messages: list[Message], only: str | None, grid: Grid, readouts: int) -> str:
    if not readouts:
        return "no structure in the pictures has dots; `origami read --overlay` shows what is seen"
    if not messages:
        return (
            "too few patterns are legible to tell even the message's size; read more origami, "
            f"and check that they have {grid[0]}x{grid[1]} sites"
        )
    incomplete = [message for message in messages if not message.frame]
    if not incomplete:
        return f"message {only} is not among the read-outs"
    found, needed = len(incomplete[0].found), incomplete[0].needed
    if found >= needed:
        return (
            f"the message needs {needed} patterns, and some of the {found} that were found are "
            "misread or belong to another; read more origami"
        )
    return (
        f"the message needs {needed} patterns, and has {found} that are legible; read more "
        f"origami, to find at least {needed - found} more"
    )
