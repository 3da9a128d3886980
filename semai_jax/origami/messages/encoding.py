"""Choosing a message's patterns. Nothing here binds a reader."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import InputError, UsageError, require
from semai_jax.origami.messages import format
from semai_jax.origami.messages.format import Bits, Frame, Layout, Seal
from semai_jax.origami.messages.orientations import Grid, lengthwise, orientations
from semai_jax.pool.format.erasure import Words

LOSS = 0.2
MAX_LOSS = 0.5
_MIN_SPARE = 2
_SALTS_COMPARED = 8


class Encoded(NamedTuple):
    patterns: NDArray[np.bool_]  # [count, rows, columns]
    points: list[int]  # Each pattern's place in the code, which is also its name.
    needed: int  # Any this many of them give the message.
    id: str
    distance: int  # The fewest sites in which a pattern differs from another, or from its own flip.


class _Choice(NamedTuple):
    patterns: Bits
    points: list[int]
    distance: int


def encode(content: bytes, grid: Grid, loss: float = LOSS) -> Encoded:
    """The patterns of a message, of which the share `loss` may go unread.

    Raises:
      InputError: the message is too long for the grid, or for that much loss on it.
    """
    require(0 <= loss <= MAX_LOSS, f"the loss must be from 0 to {MAX_LOSS}, not {loss}")
    layout = next((one for one in format.layouts(grid) if one.room >= len(content)), None)
    if layout is None:
        raise InputError(
            f"a message on {grid[0]}x{grid[1]} sites holds at most {format.capacity(grid):,} "
            "bytes; use a larger grid, or a pool"
        )
    count = max(math.ceil(round(layout.needed / (1 - loss), 6)), layout.needed + _MIN_SPARE)
    frame = Frame.around(content, layout)
    symbols = format.extend(frame, layout)
    # Starting from the check keeps two messages in one tube apart.
    salts = ((frame.framed[-1] + step) % format.SALTS for step in range(format.SALTS))
    choices = filter(None, (_choose(symbols, Seal(layout, salt), count) for salt in salts))
    best = max(itertools.islice(choices, _SALTS_COMPARED), key=lambda c: c.distance, default=None)
    if best is None:
        raise UsageError(
            f"{grid[0]}x{grid[1]} sites have too few good patterns for {len(content):,} bytes at "
            f"a loss of {loss}; allow less loss, or use a larger grid"
        )
    patterns = lengthwise(best.patterns.astype(bool).reshape(count, *layout.grid), grid)
    return Encoded(patterns, best.points, layout.needed, frame.id, best.distance)


def _choose(symbols: Words, seal: Seal, count: int) -> _Choice | None:
    """Picks good patterns greedily, at the largest distance that leaves enough."""
    layout = seal.layout
    patterns = format.write(symbols, seal)
    good = _is_legible(patterns, layout) & _has_one_reading(patterns, seal)
    if good.sum() < count:
        return None
    signs = 2 * patterns.astype(np.float32) - 1
    agreement = np.stack([signs[:, order] @ signs.T for order in orientations(layout.grid)])
    distances = (layout.sites - agreement) / 2
    from_own_flips, from_others = distances[1:].min(0).diagonal(), distances.min(0)
    for distance in range(layout.sites // 2, 0, -1):
        free, points = good & (from_own_flips >= distance), list[int]()
        while free.any() and len(points) < count:
            points.append(int(free.argmax()))
            free &= from_others[points[-1]] >= distance
        if len(points) == count:
            return _Choice(patterns[points], points, distance)
    return None


def _is_legible(patterns: Bits, layout: Layout) -> NDArray[np.bool_]:
    """About half lit, and with dots along all four edges, by which a grid can be fitted."""
    legible = np.abs(patterns.sum(1) - layout.sites / 2) <= 0.75 * math.sqrt(layout.sites)
    grids = patterns.reshape(-1, *layout.grid)
    for edge in grids[:, 0], grids[:, -1], grids[:, :, 0], grids[:, :, -1]:
        legible &= edge.sum(1) >= max(1, edge.shape[1] // 4)
    return legible


def _has_one_reading(patterns: Bits, seal: Seal) -> NDArray[np.bool_]:
    """Whether no other orientation claims a point."""
    flipped = patterns[:, orientations(seal.layout.grid)[1:]]
    points = format.locate(flipped.reshape(-1, seal.layout.sites), seal)
    return points.reshape(len(patterns), -1).min(1) >= seal.layout.span
