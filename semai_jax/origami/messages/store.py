"""A small file to a table of patterns."""

import dataclasses
from pathlib import Path

from semai_jax.errors import InputError, require
from semai_jax.files import (
    PathLike,
    as_paths,
    create,
    format_suffix,
    output_file,
    refuse_overwrite,
)
from semai_jax.origami.messages.encoding import LOSS, encode
from semai_jax.origami.messages.format import capacity
from semai_jax.origami.messages.orientations import Grid, as_grid
from semai_jax.origami.messages.tables import COLUMN, spell

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}


@dataclasses.dataclass(frozen=True)
class Stored:
    out: str
    id: str
    bytes: int
    grid: Grid
    patterns: int
    needed: int  # Any this many patterns give the message.
    distance: int  # The fewest sites in which a pattern differs from another, or from its own flip.

    def __str__(self) -> str:
        return (
            f"{self.out}  message {self.id}: {self.bytes:,} bytes in {self.patterns} patterns of "
            f"{self.grid[0]}x{self.grid[1]} sites\n"
            f"Any {self.needed} of them give it back. However they lie, they differ in at least "
            f"{self.distance} of their sites."
        )


def store(
    file: PathLike, *, grid: Grid, out: PathLike, loss: float = LOSS, force: bool = False
) -> Stored:
    """Turns a small file into patterns of dots, one for each origami to fold.

    Args:
      file: the message, or "-" for standard input. Its name is not stored.
      grid: the rows and columns of sites on an origami.
      out: a CSV or TSV table, with the columns `pattern` and `bits`.
      loss: the share of the patterns that may go unread.
      force: overwrite `out`.
    """
    (path,) = as_paths(file)
    grid = as_grid(grid)
    separator = _SEPARATORS.get(format_suffix(Path(out)), "")
    require(separator, f"the patterns are a table of text, so name {out} .csv or .tsv")
    refuse_overwrite(out, force=force, inputs=path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; a message is one file")
    with path.open("rb") as source:
        content = source.read(capacity(grid) + 1)
    encoded = encode(content, grid, loss)
    rows = [("pattern", COLUMN), *zip(encoded.points, map(spell, encoded.patterns), strict=True)]
    with output_file(out, force=force) as staged, create(staged) as table:
        table.write("".join(f"{name}{separator}{bits}\n" for name, bits in rows).encode())
    return Stored(
        out=str(out),
        id=encoded.id,
        bytes=len(content),
        grid=grid,
        patterns=len(encoded.patterns),
        needed=encoded.needed,
        distance=encoded.distance,
    )
