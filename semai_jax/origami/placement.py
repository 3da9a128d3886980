"""Choosing where dots go: on the structure and apart, freely or at the sites of a grid."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.origami.fields import blur, coordinates
from semai_jax.origami.micrographs import HEIGHT, WIDTH, DotSettings

_CANDIDATES = 1536
_GRID_SCALES = np.linspace(1, 0.3, 15)  # Of the structure's extent. The largest that fits is used.


class Placed(NamedTuple):
    centres: Array  # [slots, 2]: x and y.
    filled: Array  # [slots]. Fewer than were asked for only if the structure has no more room.
    bits: Array | None  # [rows, columns], on a grid.


def place(
    key: Array,
    footprint: Array,
    count: Array,
    slots: int,
    settings: DotSettings,
    *,
    pattern: Array | None = None,
    narrow: bool = False,
) -> Placed:
    """Places `count` dots, each wholly on a [HEIGHT, WIDTH] footprint.

    Args:
      key: for the places.
      footprint: true on the structure.
      count: how many dots.
      slots: the most that there may be.
      settings: their size and grid.
      pattern: [rows, columns], true at the `count` sites to fill; by default, random ones.
      narrow: whether to look out for a structure that `is_narrow`, and centre dots on that.
    """
    room = _room(footprint, settings.radius[1])
    if settings.grid:
        sites, fits = _sites(room, settings)
        order = jax.random.permutation(key, len(sites))
        if pattern is not None:
            order = jnp.argsort(~pattern.ravel())
        filled = (jnp.arange(slots) < count) & fits
        bits = (jnp.argsort(order) < count) & fits
        return Placed(jnp.resize(sites[order], (slots, 2)), filled, bits.reshape(settings.grid))
    placed = _scattered(key, room, count, slots, settings)
    if not narrow:
        return placed
    lined = _lined_up(key, footprint & _in_frame(settings.radius[1]), count, slots, settings)
    choose = functools.partial(jnp.where, is_narrow(footprint, settings))
    return jax.tree.map(choose, lined, placed)


def is_narrow(footprint: Array, settings: DotSettings) -> Array:
    """Whether a structure is mostly narrower than a dot, as a rod or a wireframe is."""
    return _room(footprint, settings.radius[1]).sum() < 0.15 * footprint.sum()


def half_sides(settings: DotSettings) -> tuple[float, float]:
    """Half the length and half the width of a tile that has room for the grid; 0 without one."""
    if not settings.grid:
        return 0, 0
    rows, columns = ((sites + 1) * settings.spacing / 2 for sites in settings.laid_grid)
    return columns, rows


def _lined_up(key: Array, room: Array, count: Array, slots: int, settings: DotSettings) -> Placed:
    """At random if they all fit that way, or else side by side from one end."""
    for_order, for_end, for_shift = jax.random.split(key, 3)
    x, y = coordinates()
    spacing = settings.spacing - 1  # Room is scarce, and the largest dots still do not touch.

    def fill(first: Array, follow: bool) -> tuple[Array, Array]:
        def take(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple]:
            free, order = state
            row, column = jnp.divmod(jnp.where(free, order, jnp.inf).argmin(), WIDTH)
            squares = (x - column) ** 2 + (y - row) ** 2
            state = free & (squares >= spacing**2), squares if follow else order
            return state, (jnp.stack([column, row]), free.any())

        return jax.lax.scan(take, (room, first), length=slots)[1]

    wanted = jnp.arange(slots) < count
    loose, all_fit = fill(jax.random.uniform(for_order, room.shape), follow=False)
    right, down = jax.random.normal(for_end, (2,))
    tight, found = fill(right * x + down * y, follow=True)
    is_loose = (all_fit | ~wanted).all()
    shift = jax.random.uniform(for_shift, (2,), minval=-0.4, maxval=0.4)
    return Placed(jnp.where(is_loose, loose, tight) + shift, (is_loose | found) & wanted, None)


def _scattered(key: Array, room: Array, count: Array, slots: int, settings: DotSettings) -> Placed:
    candidates = jax.random.uniform(key, (_CANDIDATES, 2)) * jnp.array([WIDTH - 1, HEIGHT - 1])

    def take_first(free: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        first = candidates[free.argmax()]
        apart = ((candidates - first) ** 2).sum(1) >= settings.spacing**2
        return free & apart, (first, free.any())

    _, (centres, found) = jax.lax.scan(take_first, _at(room, candidates), length=slots)
    return Placed(centres, found & (jnp.arange(slots) < count), None)


def _room(footprint: Array, radius: float) -> Array:
    """Where a centre may be: at least a radius from the structure's edge, and the frame's."""
    # Two deviations in from a straight edge, a blur has risen to this.
    return (blur(footprint.astype(float), (radius + 0.5) / 2) > 0.977) & _in_frame(radius)


def _in_frame(radius: float) -> Array:
    x, y = coordinates()
    return jnp.minimum(jnp.minimum(x, WIDTH - 1 - x), jnp.minimum(y, HEIGHT - 1 - y)) > radius + 1


def _at(room: Array, points: Array) -> Array:
    x, y = jnp.unstack(jnp.round(points).astype(int), axis=-1)
    return room[y.clip(0, HEIGHT - 1), x.clip(0, WIDTH - 1)]


def _sites(room: Array, settings: DotSettings) -> tuple[Array, Array]:
    """The [rows * columns, 2] sites, row by row, and whether they fit."""
    x, y = coordinates()

    def mean(values: Array) -> Array:
        return (values * room).sum() / jnp.maximum(room.sum(), 1)

    centre = jnp.stack([mean(x), mean(y)])
    x, y = x - centre[0], y - centre[1]
    angle = jnp.arctan2(2 * mean(x * y), mean(x * x) - mean(y * y)) / 2
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    # The half-sides of a rectangle with the same moments.
    length, width = (jnp.sqrt(3 * mean(v**2)) for v in (x * cos + y * sin, y * cos - x * sin))
    rows, columns = settings.laid_grid
    across, along = (np.linspace(-1, 1, n) if n > 1 else np.zeros(1) for n in (rows, columns))
    offsets = along[:, None] * length * jnp.stack([cos, sin])
    offsets += across[:, None, None] * width * jnp.stack([-sin, cos])
    if settings.laid_grid != settings.grid:
        offsets = offsets.swapaxes(0, 1)
    choices = centre + _GRID_SCALES[:, None, None] * offsets.reshape(-1, 2)
    pitches = [2 * half / (n - 1) for half, n in ((length, columns), (width, rows)) if n > 1]
    apart = _GRID_SCALES * jnp.array([*pitches, jnp.inf]).min() >= settings.spacing
    fits = _at(room, choices).all(1) & apart
    return choices[fits.argmax()], fits.any()
