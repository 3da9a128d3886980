"""The ways in which a grid can lie on a surface."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import require

Grid = tuple[int, int]  # Rows and columns.


def as_grid(given: Any) -> Grid:
    """Checks a caller's rows and columns."""
    sides = np.asarray(given)
    require(
        sides.shape == (2,) and sides.dtype.kind in "iu",
        f"a grid is its rows and columns, such as (6, 8), not {given!r}",
    )
    return int(sides[0]), int(sides[1])


def orientations(grid: Grid) -> NDArray[np.intp]:
    """[4, sites] orders of the sites, one for each flip, or [8, sites] with a square's turns.

    The first leaves a pattern as it is.
    """
    sites = np.arange(grid[0] * grid[1]).reshape(grid)
    turns = [sites, sites.T] if grid[0] == grid[1] else [sites]
    flips = [turn[::down, ::across] for turn in turns for down in (1, -1) for across in (1, -1)]
    return np.array(flips).reshape(len(flips), -1)


def lengthwise(patterns: NDArray, grid: Grid) -> NDArray:
    """Transposes [count, rows, columns] patterns if `grid` has more rows than columns."""
    return patterns.swapaxes(1, 2) if grid[0] > grid[1] else patterns
