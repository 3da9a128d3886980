"""A stand-in for a real micrograph: a rectangular origami tile in negative stain."""

import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.origami.fields import between, coordinates, random_field
from semai_jax.origami.micrographs import HEIGHT, WIDTH

_RANGES = {
    "x": (WIDTH / 2 - 9, WIDTH / 2 + 9),
    "y": (HEIGHT / 2 - 5, HEIGHT / 2 + 5),
    "angle": (-0.3, 0.3),
    "half_length": (36, 48),
    "half_width": (23, 30),
    "corner": (4, 9),
    "film": (0.45, 0.62),  # The background's grey.
    "tile": (-0.06, 0.08),  # The structure's, beside that.
    "stain": (0.08, 0.2),  # How dark it pools at the edge,
    "reach": (4, 11),  # and how far out.
    "grain": (0.012, 0.032),
    "grain_size": (0.7, 1.3),
}
_HELIX_PITCH = 5


def draw_base(key: Array, least: tuple[float, float] = (0, 0)) -> tuple[Array, Array]:
    """A new base: its [HEIGHT, WIDTH] grey levels from 0 to 1, and its footprint.

    The tile's half length and half width are at `least` these.
    """
    choices, *keys = jax.random.split(key, 4)
    the = dict(zip(_RANGES, between(choices, *_ranges(least).values()), strict=True))
    x, y = coordinates()
    x, y, cos, sin = x - the["x"], y - the["y"], jnp.cos(the["angle"]), jnp.sin(the["angle"])
    along, across = x * cos + y * sin, y * cos - x * sin
    past_end = jnp.abs(along) - the["half_length"] + the["corner"]
    past_side = jnp.abs(across) - the["half_width"] + the["corner"]
    outside = jnp.sqrt(jnp.maximum(past_end, 0) ** 2 + jnp.maximum(past_side, 0) ** 2)
    outside += 0.8 * random_field(keys[0], 5, step=6) - the["corner"]
    outside += jnp.minimum(jnp.maximum(past_end, past_side), 0)

    uneven = random_field(keys[1], 9, step=10)
    halo = the["stain"] * (1 + 0.25 * uneven) * jnp.exp(-jnp.maximum(outside, 0) / the["reach"])
    helices = 0.008 * jnp.cos(2 * jnp.pi * across / _HELIX_PITCH)
    seam = 0.025 / (1 + along**2 / 2)
    covered = jax.nn.sigmoid(-outside / 1.2)
    levels = the["film"] + covered * (the["tile"] + helices - seam) - (1 - covered) * halo
    grain = the["grain"] * random_field(keys[2], the["grain_size"], step=1)
    return levels - 0.012 * uneven + grain, outside < 0


def _ranges(least: tuple[float, float]) -> dict[str, tuple[float, float]]:
    """A larger tile is moved and turned less, so that it stays in the frame."""
    ranges: dict[str, tuple[float, float]] = dict(_RANGES)
    play = 1.0
    for name, half, side in zip(("half_length", "half_width"), least, (WIDTH, HEIGHT), strict=True):
        low, high = ranges[name]
        if half > low:
            ranges[name] = half, max(high, half + 2)
            play = min(play, max(0, (side / 2 - 8 - half) / (side / 2 - 8 - low)))
    if play < 1:
        for name in "x", "y", "angle":
            low, high = ranges[name]
            trim = (1 - play) * (high - low) / 2
            ranges[name] = low + trim, high - trim
    return ranges
