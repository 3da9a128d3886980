"""The pools of one order: which files and primers each gets, and its share of the oligos."""

import csv
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from semai_jax.archive.names import printable
from semai_jax.archive.photos import Photo
from semai_jax.archive.sources import Selection, Source, gather
from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, Paths, as_paths, numbered_apart
from semai_jax.pool.format.description import Label
from semai_jax.pool.primers import PAIRS, PrimersLike, primers_or_default
from semai_jax.pool.writing.plan import Layout

MAX_NOTE_BYTES = 4000


class Group(NamedTuple):
    """What goes into one pool."""

    name: str
    layout: Layout
    exact: list[Source]
    photos: Sequence[Photo] = ()  # For a picture codec.


@dataclasses.dataclass(frozen=True)
class StoredGroup:
    name: str
    pool: str
    oligos: int
    pair: int | None  # Its number in the shipped set of primers.
    primers: str  # LEFT,RIGHT, as on the written strand.
    forward_primer: str  # These two are as they are ordered for PCR.
    reverse_primer: str


def make_groups(
    files: Paths,
    excluded: Selection,
    *,
    oligo_length: int,
    note: str,
    primers: PrimersLike,
    separate: bool,
    first_pair: int | None,
) -> list[Group]:
    """One group of all the files, or one for each argument with its own pair of primers."""
    note = "\n".join(map(printable, note.expandtabs().splitlines()))
    require(len(note.encode()) <= MAX_NOTE_BYTES, f"a note has at most {MAX_NOTE_BYTES:,} bytes")
    if not separate:
        require(first_pair is None, "--first-pair goes with --separate")
        layout = Layout(oligo_length, primers_or_default(primers), Label(note))
        sources = gather(files, excluded)
        return [Group(_name(sources), layout, sources)]

    require(primers is None, "--separate gives each pool its own primers, so it takes no --primers")
    paths, first = list(dict.fromkeys(as_paths(files))), 1 if first_pair is None else first_pair
    require(paths, "give at least one file to store")
    require(1 <= first <= len(PAIRS), f"--first-pair must be 1 to {len(PAIRS)}, not {first}")
    pairs = PAIRS[first - 1 :]
    require(
        len(paths) <= len(pairs),
        f"{len(paths)} pools need as many primer pairs, and there are {len(pairs)} from pair "
        f"{first} on; put some of the files into one folder",
    )
    gathered = [gather(path, excluded) for path in paths]
    names = numbered_apart([_name(sources) for sources in gathered])
    return [
        Group(name, Layout(oligo_length, pair, Label(note, name)), sources)
        for name, pair, sources in zip(names, pairs, gathered, strict=False)
    ]


def _name(sources: Sequence[Source]) -> str:
    return sources[0].name.partition("/")[0]


def share_oligos(oligos: int, least: Sequence[int], pixels: Sequence[int]) -> list[int]:
    """Each pool's `least`, and the rest by its photos' pixels, or by its size if none has any."""
    if sum(least) > oligos:
        more = " or more" if any(pixels) else ""
        raise InputError(
            f"these files need {sum(least):,} oligos{more}, and --oligos is {oligos:,}"
        )
    weights = pixels if any(pixels) else least
    spare, unmet, shares = oligos - sum(least), sum(weights), []
    for floor, weight in zip(least, weights, strict=True):
        extra = spare * weight // max(unmet, 1)
        shares.append(floor + extra)
        spare, unmet = spare - extra, unmet - weight
    return shares


def primer_table_path(out: PathLike) -> Path:
    path = Path(out)
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return path.with_name(f"{plain.stem}.primers.csv")


def write_primer_table(groups: Sequence[StoredGroup], path: Path) -> None:
    # With its byte order mark, a spreadsheet shows accented names rightly.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(["group", "pair", "forward", "reverse", "oligos"])
        for group in groups:
            # A spreadsheet would run a name that opens like a formula.
            name = f"'{group.name}" if group.name.lstrip()[:1] in "=+-@" else group.name
            primers = group.forward_primer, group.reverse_primer
            table.writerow([name, group.pair, *primers, group.oligos])
