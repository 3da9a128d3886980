"""Tables of patterns or read-outs, as we, other software and spreadsheets save them."""

import bisect
import collections
import contextlib
import csv
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import InputError
from semai_jax.files import PathLike, as_paths
from semai_jax.origami.messages.orientations import Grid
lazy from semai_jax.pool.reads.sources import name_of, text_lines

_log = logging.getLogger(__name__)

Sites = NDArray[np.float32]  # For each site, the probability that it shows a dot.

COLUMN = "bits"
MAX_ROWS = 100_000
_MAX_BYTES = 1 << 28
_SAMPLED_ROWS, _SAMPLED_CHARACTERS = 200, 1 << 18
_SEPARATORS = "\t;,|\x1f"  # No table has the last, so it leaves each line whole.
_COMMENT = re.compile(r"#+(\s|$)")
_SPELT = re.compile(r"[01?]+")
_SITE_VALUES = {"0": 0.0, "1": 1.0, "?": 0.5}
_NOT_SEEN = {"", "?", "nan", "na", "n/a", "#n/a", "null"}  # In a site's own column.
_BETWEEN_SITES = re.compile(r"""[\s,;/|'"=\[\]()]+""")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])([01]),(\d+(?:[eE]-\d+)?)(?![\d,.])")


class _Columns(NamedTuple):
    separator: str
    indices: list[int]  # One column with all the sites, or a column for each.
    first_row: int


class _Option(NamedTuple):
    """One way to take a table that has no heading of ours."""

    fits: bool  # Whether it has `width` columns.
    rows: int
    width: int  # 1, or one for each site.
    columns: _Columns


def spell(bits: NDArray) -> str:
    """A [rows, columns] pattern as text, such as "0100 1001 0000"."""
    return " ".join(map("".join, np.where(bits, "1", "0").tolist()))


def read_table(path: PathLike, grid: Grid | None = None, *, skip_bad: bool = False) -> Sites:
    """The [count, rows, columns] sites in a table, or in the JSON of `origami read --grid`.

    Args:
      path: text, gzip or a workbook, or "-" for standard input.
      grid: by default, as the first row of the `bits` column is spelt.
      skip_bad: pass over misspelt rows with a notice.
    """
    # Those modules load numba, which a command that reads no table should not wait for.
    (file,) = as_paths(path)
    name = name_of(file)
    lines = _decoded(name, itertools.chain.from_iterable(text_lines(file)))
    opening = list(itertools.islice(lines, _SAMPLED_ROWS))
    lines = itertools.chain(opening, lines)
    if "".join(opening).lstrip().startswith("{"):
        return _from_report(name, "".join(lines), grid)
    columns = _headed(opening) or (grid and _unheaded(name, opening, grid))
    if not columns:
        shape = f", nor one of {grid[0]}x{grid[1]} sites" if grid else ""
        raise InputError(f"{name} has no column named {COLUMN}{shape}")
    return _from_cells(name, _cells(name, lines, columns), grid, skip_bad)


def _decoded(name: str, lines: Iterable[bytes]) -> Iterator[str]:
    size = 0
    for line in lines:
        size += len(line) + 16  # A file of empty lines must reach the limit soon, too.
        if size > _MAX_BYTES:
            raise InputError(f"{name} is too large; a table may have {MAX_ROWS:,} rows")
        yield line.decode(errors="replace") + "\n"


def _sample(lines: list[str], separator: str) -> list[list[str]]:
    fitting = bisect.bisect(list(itertools.accumulate(map(len, lines))), _SAMPLED_CHARACTERS)
    with contextlib.suppress(csv.Error):
        return list(csv.reader(lines[:fitting], delimiter=separator, skipinitialspace=True))
    return []


def _headed(lines: list[str]) -> _Columns | None:
    """The column that is named `bits`, under whatever titles."""
    options = []
    for separator in _SEPARATORS:
        rows = _sample(lines, separator)
        for number, row in enumerate(rows):
            names = [cell.strip().strip("#'").strip().lower() for cell in row]
            if COLUMN in names:
                options.append((len(row), _Columns(separator, [names.index(COLUMN)], number + 1)))
                break
    # A lone column matches any separator. The last one cannot cut its cells.
    return max(reversed(options), key=lambda option: option[0])[1] if options else None


def _unheaded(name: str, lines: list[str], grid: Grid) -> _Columns | None:
    """The one column that holds grids, or else a column of probabilities for each site."""
    sites = grid[0] * grid[1]
    options = []
    for separator in _SEPARATORS:
        rows = _sample(lines, separator)
        for shape, width in (grid, 1), ((1, 1), sites):
            fitting = [[i for i, cell in enumerate(row) if _parse(cell, shape)] for row in rows]
            numbers = [number for number, found in enumerate(fitting) if 2 * len(found) > width]
            tally = collections.Counter(index for number in numbers for index in fitting[number])
            indices = sorted(index for index, count in tally.items() if count > len(numbers) / 2)
            if indices:
                columns = _Columns(separator, indices, numbers[0])
                options.append(_Option(len(indices) == width, len(numbers), width, columns))
    if not options:
        return None
    # A row's number can stand in for a missing site, but only in a row or two.
    enough = max(option.rows for option in options) / 2
    best = max(options, key=lambda option: (option.fits and option.rows > enough, option.rows))
    if best.fits:
        return best.columns
    if best.width == 1:
        raise InputError(f"{name} has several columns of sites; name one of them {COLUMN}")
    raise InputError(
        f"{name} has {len(best.columns.indices)} columns of values from 0 to 1, and "
        f"{grid[0]}x{grid[1]} sites need {sites}; keep one column for each site"
    )


def _cells(name: str, lines: Iterable[str], columns: _Columns) -> Iterator[tuple[int, str]]:
    """Each row's line and sites. Comments, repeated headings and empty cells are passed over."""
    rows = csv.reader(lines, delimiter=columns.separator, skipinitialspace=True)
    try:
        for row in itertools.islice(rows, columns.first_row, None):
            cells = [row[index] for index in columns.indices if index < len(row)]
            if len(columns.indices) > 1 and any(map(str.strip, cells)):
                cells = ["0.5" if cell.strip().lower() in _NOT_SEEN else cell for cell in cells]
            text = " ".join(cells)
            if text.strip().lower() not in ("", COLUMN) and not _COMMENT.match(row[0]):
                yield rows.line_num, text
    except csv.Error as error:
        raise InputError(f"{name}, line {rows.line_num}: {error}") from None


def _from_cells(
    name: str, cells: Iterable[tuple[int, str]], grid: Grid | None, skip_bad: bool
) -> Sites:
    good, bad, complaint = [], 0, ""
    for line, text in cells:
        grid = grid or _spelt_grid(f"{name}, line {line}", text)
        if (values := _parse(text, grid)) is None:
            bad += 1
            complaint = complaint or f"line {line}: {_fault(text, grid)}"
        else:
            good.append(np.array(values, np.float32))
        refuse_too_many(name, len(good) + bad)
    if bad and not (skip_bad and good):
        raise InputError(f"{name}, {complaint}")
    if not (good and grid):
        raise InputError(f"{name} has no rows of sites")
    if bad:
        _log.warning("%s: bad rows that were skipped: %d (the first is %s)", name, bad, complaint)
    return np.array(good).reshape(-1, *grid)


def refuse_too_many(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has over {MAX_ROWS:,} read-outs; give a part of them")


def _groups(text: str) -> list[str]:
    return _BETWEEN_SITES.sub(" ", text).split()


def _spelt_grid(place: str, text: str) -> Grid:
    groups = _groups(text)
    if len(groups) < 2 or len(groups[0]) < 2 or not all(map(_SPELT.fullmatch, groups)):
        raise InputError(f"{place}: the sites are not spelt in rows, so give --grid")
    return len(groups), len(groups[0])


def _parse(text: str, grid: Grid) -> list[float] | None:
    """The sites in reading order, or None if the text is not a grid of that shape."""
    rows, columns = grid
    groups = _groups(text)
    if _SPELT.fullmatch(spelt := "".join(groups)) and len(spelt) == rows * columns:
        widths = set(map(len, groups))
        if widths == {rows} and rows != columns and columns > 1:  # It is spelt upright.
            spelt = "".join(spelt[row::rows] for row in range(rows))
        elif widths not in ({1}, {columns}, {rows * columns}):
            return None
        return [_SITE_VALUES[site] for site in spelt]
    try:
        values = [float(group) for group in _groups(_DECIMAL_COMMA.sub(r"\1.\2", text))]
    except ValueError:
        return None
    fits = len(values) == rows * columns and all(0 <= value <= 1 for value in values)
    return values if fits else None


def _fault(text: str, grid: Grid) -> str:
    text = text.strip()
    shown = repr(text if len(text) <= 60 else f"{text[:60]}...")
    if re.fullmatch(r"[\d.,]+[eE]\+?\d+", text):
        return f"a spreadsheet has rounded the sites to {shown}; import that column as text"
    return f"{shown} is not {grid[0]}x{grid[1]} sites, each 0, 1, ? or a probability"


def _from_report(name: str, text: str, grid: Grid | None) -> Sites:
    found = []

    def collect(record: dict[str, Any]) -> None:
        if record.get("sites"):
            found.append(record["sites"])
            refuse_too_many(name, len(found))

    try:
        json.loads(text, object_hook=collect)
        sites = np.array(found, np.float32)
    except ValueError, TypeError, RecursionError:
        sites = np.zeros(0, np.float32)
    if sites.ndim != 3 or not ((sites >= 0) & (sites <= 1)).all():
        raise InputError(f"{name} has no sites; it should be the JSON of `origami read --grid`")
    if grid and sites.shape[1:] not in (grid, grid[::-1]):
        rows, columns = sites.shape[1:]
        raise InputError(f"{name} was read on {rows}x{columns} sites, not {grid[0]}x{grid[1]}")
    return sites.swapaxes(1, 2) if grid and sites.shape[1:] != grid else sites
