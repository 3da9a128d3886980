"""The patterns that a user asks `compose` and `generate` to draw."""

import dataclasses
import logging

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike
from semai_jax.origami.messages.orientations import as_grid
from semai_jax.origami.messages.tables import read_table
from semai_jax.origami.micrographs import CHUNK, MAX_DOTS, DotSettings

logger = logging.getLogger(__name__)

Patterns = NDArray[np.bool_]  # [patterns, rows, columns], true where a site has a dot.


def read_patterns(
    path: PathLike | None, grid: tuple[int, int] | None, dots: object, count: int
) -> Patterns | None:
    """The `bits` column of a table, if one is given, to draw on `count` structures.

    `grid` and `dots` are the other options.
    """
    if path is None:
        return None
    require(dots is None, "the patterns say how many dots there are, so leave out --dots")
    sites = read_table(path, as_grid(grid) if grid else None)
    if not np.isin(sites, (0, 1)).all():
        raise InputError(f"{path} has probabilities, and a pattern to draw needs 0s and 1s")
    if (most := int(sites.sum((1, 2)).max())) > MAX_DOTS:
        raise InputError(f"a pattern of {path} has {most} dots, and an image holds {MAX_DOTS}")
    if 0 < count < len(sites):
        logger.warning(
            "%s has %d patterns, and only the first %d are drawn", path, len(sites), count
        )
    return sites > 0


def settings_for(patterns: Patterns, settings: DotSettings) -> DotSettings:
    counts = dots_in(patterns).tolist()
    return dataclasses.replace(
        settings, fewest=min(counts), most=max(counts), grid=patterns.shape[1:]
    )


def dots_in(patterns: Patterns) -> NDArray[np.int32]:
    return patterns.sum((1, 2), dtype=np.int32)


def of_chunk(patterns: Patterns | None, number: int) -> Patterns | None:
    """Those of a chunk's images. They take turns, as classes do."""
    if patterns is None:
        return None
    return patterns[(number * CHUNK + np.arange(CHUNK)) % len(patterns)]
