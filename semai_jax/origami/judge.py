"""A second look at each peak of the reader's map, which says how likely it is to be a dot.

A peak's height also holds the doubt about just where its centre is, and a round speck peaks as a
dot does. But an image's dots are alike and keep together, so each peak is judged by its own
profile beside those of the others.
"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.layers.cells import to_cells
from semai_jax.origami.peaks import REACH

_JUDGED = 40  # Of a frame's peaks, the highest. Any others keep their height as their chance.
_RINGS = 9  # One pixel wide each.
_NEIGHBOURHOODS = (10, 20, 40)  # In pixels.


class Verdicts(NamedTuple):
    """Each is [batch, peaks]."""

    rows: Array
    columns: Array
    heights: Array  # Logits, as on the map. They are very low where there was no peak.
    logits: Array  # That the peak is a dot.


class Judge(nn.Module):
    features: int

    @nn.compact
    def __call__(self, images: Array, centres: Array, cells: Array) -> Verdicts:
        """Judges the peaks of `centres`, a map of logits over [batch, height, width] images.

        `cells` are the features from which it was drawn, [batch, rows, columns, features].
        """
        cell = images.shape[1] // cells.shape[1]
        rows, columns, heights = jax.vmap(functools.partial(_highest, cell=cell))(
            jax.lax.stop_gradient(centres)
        )
        local = cells[jnp.arange(len(cells))[:, None], rows // cell, columns // cell]
        profiles = jax.vmap(_profiles)(images, rows, columns)
        height = heights.clip(-4, 8)[..., None]
        own = jnp.concatenate([profiles, height / 3, nn.LayerNorm()(local) / 2], -1)
        own = nn.relu(nn.Dense(2 * self.features)(own))
        looks = jnp.concatenate([nn.Dense(self.features)(own), profiles[..., : _RINGS // 2]], -1)

        others = nn.sigmoid(heights)[:, None] * (1 - jnp.eye(_JUDGED))
        company = others.sum(-1, keepdims=True)
        usual = others @ looks / (company + 0.1)
        squares = sum((each[:, None] - each[..., None]) ** 2 for each in (rows, columns))
        nearby = [(others / (1 + (squares / far**2) ** 2)).sum(-1) for far in _NEIGHBOURHOODS]
        counts = jnp.log1p(jnp.concatenate([company, jnp.stack(nearby, -1)], -1))
        hidden = jnp.concatenate([own, usual, jnp.abs(looks - usual), counts], -1)
        for _ in range(2):
            hidden = nn.relu(nn.Dense(2 * self.features)(hidden))
        change = nn.Dense(1, kernel_init=nn.initializers.zeros)(hidden)
        return Verdicts(rows, columns, heights, (height + change)[..., 0])


def _highest(centres: Array, cell: int) -> tuple[Array, Array, Array]:
    """The rows, columns and heights of a map's highest peaks. A cell holds one at most."""
    cells = to_cells(centres, cell)
    heights = cells.max(-1)
    within = jnp.where(cells == heights[..., None], jnp.arange(cell**2), cell**2).min(-1)
    tops, lefts = cell * np.indices(heights.shape)
    summits = jnp.stack([heights, tops + within // cell, lefts + within % cell])
    # A cell's summit is a peak unless a higher one, in a cell beside it, is within reach.
    padded = jnp.pad(summits, [(0, 0), (1, 1), (1, 1)], constant_values=-jnp.inf)
    down, across = heights.shape
    rivals = jnp.stack([padded[:, y : y + down, x : x + across] for y, x in np.ndindex(3, 3)], 1)
    near = (jnp.abs(rivals[1:] - summits[1:, None]) <= REACH).all(0)
    beaten = (near & (rivals[0] > heights)).any(0)
    heights, chosen = jax.lax.top_k(jnp.where(beaten, -30, heights).ravel(), _JUDGED)
    rows, columns = summits[1:].reshape(2, -1)[:, chosen].astype(int)
    return rows, columns, heights


def _profiles(image: Array, rows: Array, columns: Array) -> Array:
    """[peaks, features]: the level and the unevenness of rings around each, and their steps."""
    side = 2 * _RINGS - 1
    padded = jnp.pad(image, _RINGS - 1, "edge")
    patches = jax.vmap(lambda *at: jax.lax.dynamic_slice(padded, at, (side, side)))(rows, columns)
    patches = patches.reshape(len(rows), -1)
    distances = np.hypot(*np.indices((side, side)) - (_RINGS - 1)).ravel()
    rings = np.maximum(1 - np.abs(distances[:, None] - np.arange(_RINGS) - 0.5), 0)
    rings /= rings.sum(0)
    means = patches @ rings
    spreads = jnp.sqrt(jnp.maximum(patches**2 @ rings - means**2, 0) + 1e-4)
    contrasts = means - means[:, -3:].mean(1, keepdims=True)
    parts = [contrasts[:, :-3], means[:, ::4], 3 * jnp.diff(means), 3 * spreads]
    return jnp.concatenate(parts, 1) / 2
