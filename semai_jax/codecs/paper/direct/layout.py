"""Which of a picture's symbols each strand holds. Pools depend on this: it can never change.

A picture becomes a grid of cells of 16x16 pixels, each with the same channels, of which the first
matter most. A symbol is one channel of one cell, has four levels, and takes one base.
"""

import functools
import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.drift import Floats
from semai_jax.dna.ragged import Indices

CELL = 16  # Pixels.
TILE_CELLS = 4
TILE = CELL * TILE_CELLS
LEVELS = np.array([-1.5, -0.5, 0.5, 1.5], np.float32)


class Tier(NamedTuple):
    """A range of channels, which is bought for one patch of cells at a time."""

    start: int
    stop: int
    rows: int
    columns: int

    @property
    def cells(self) -> int:
        return self.rows * self.columns


# The coarse tier is scattered over strands, so that a lost strand takes a little from many tiles.
COARSE = Tier(0, 14, TILE_CELLS, TILE_CELLS)
DETAIL = (Tier(14, 42, 4, 4), Tier(42, 70, 2, 4), Tier(70, 238, 2, 2))
CHANNELS = DETAIL[-1].stop
MARKER_EVERY = 7  # In a coarse strand, one base in so many is fixed, to find a read's drift by.
MIN_PAYLOAD = 64
USUAL_PAYLOAD = 224  # The bases after the address, in an oligo of the default length.


def nearest_level[Values: Any](values: Values) -> Values:
    return (values.__array_namespace__().floor(values) + 0.5).clip(LEVELS[0], LEVELS[-1])


def belief(chances: Floats) -> tuple[Floats, Floats]:
    """From [..., 4] chances of the levels: the expected level, and the trust in it from 0 to 1."""
    return chances @ LEVELS, (4 * np.einsum("...i,...i", chances, chances) - 1) / 3


def markers(payload: int) -> NDArray[np.bool_]:
    """Which places of a coarse strand's payload are markers."""
    return np.arange(payload) % MARKER_EVERY == MARKER_EVERY // 2


class Step(NamedTuple):
    """The strands that take each patch of a tier one step deeper."""

    tier: Tier
    number: int  # Within the tier.
    first_slot: int
    corners: Indices  # [patches, 2] the row and column of each patch's first cell.


class Slots:
    """Every strand that a picture could have, by number. Most are never written."""

    def __init__(self, kept: NDArray[np.bool_], payload: int) -> None:
        """
        Args:
          kept: [tile rows, tile columns] the tiles that are stored.
          payload: the bases of a strand after its address.
        """
        self.payload = payload
        self.shape = TILE_CELLS * kept.shape[0], TILE_CELLS * kept.shape[1], CHANNELS
        self._tiles = TILE_CELLS * np.argwhere(kept)
        self._unmarked = np.flatnonzero(~markers(payload))
        self.coarse = -(-len(self._tiles) * COARSE.cells * COARSE.stop // len(self._unmarked))
        self.steps: list[Step] = []
        self.count = self.coarse
        self.inside = kept.repeat(TILE_CELLS, 0).repeat(TILE_CELLS, 1)  # The kept cells.
        for tier in DETAIL:
            patches = np.argwhere(self.inside[:: tier.rows, :: tier.columns])
            corners = patches * (tier.rows, tier.columns)
            symbols = tier.cells * (tier.stop - tier.start)
            strands = max(1, (2 * symbols + payload) // (2 * payload))  # Rounded, with halves up.
            for number in range(strands):
                self.steps.append(Step(tier, number, self.count, corners))
                self.count += len(corners)

    def places(self, slots: Indices) -> Indices:
        """[slots, payload] where each base's symbol lies in the flat grid; -1 if it holds none."""
        places = np.full((len(slots), self.payload), -1)
        rows = np.flatnonzero(slots < self.coarse)
        in_line = slots[rows, None] * len(self._unmarked) + np.arange(len(self._unmarked))
        channel, rank = np.divmod(in_line // COARSE.cells, len(self._tiles))
        tile = self._tile_orders[np.minimum(channel, COARSE.stop - 1), rank]
        coarse = self._flat(COARSE, self._tiles[tile], in_line % COARSE.cells, channel)
        places[rows[:, None], self._unmarked] = coarse
        for tier, number, first, corners in self.steps:
            rows = np.flatnonzero((slots >= first) & (slots < first + len(corners)))
            channel, cell = np.divmod(number * self.payload + np.arange(self.payload), tier.cells)
            own = corners[slots[rows] - first, None]
            places[rows] = self._flat(tier, own, cell, tier.start + channel)
        return places

    def spread(self, slots: Indices, numbers: Floats | float) -> Floats:
        """From [slots, payload] to the grid of cells, with 0 where these strands do not reach."""
        places, grid = self.places(slots), np.zeros(self.shape, np.float32)
        grid.ravel()[places[places >= 0]] = np.broadcast_to(numbers, places.shape)[places >= 0]
        return grid

    def marked(self, slots: Indices) -> NDArray[np.bool_]:
        """[slots, payload] which bases are markers."""
        return (slots[:, None] < self.coarse) & markers(self.payload)

    @functools.cached_property
    def _tile_orders(self) -> Indices:
        """[coarse channels, tiles]: each channel visits the tiles in an order of its own."""
        keys = hashlib.shake_128(b"tiles").digest(4 * COARSE.stop * len(self._tiles))
        return np.frombuffer(keys, "<u4").reshape(COARSE.stop, -1).argsort(1, kind="stable")

    def _flat(self, tier: Tier, corners: Indices, cell: Indices, channel: Indices) -> Indices:
        row, column = corners[..., 0] + cell // tier.columns, corners[..., 1] + cell % tier.columns
        flat = (row * self.shape[1] + column) * CHANNELS + channel
        return np.where(channel < tier.stop, flat, -1)
