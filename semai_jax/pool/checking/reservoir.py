"""A fair sample of a stream of reads, of bounded cost."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from semai_jax.dna.ragged import Indices, Reads

_DRAW = np.dtype([("key", np.float64), ("rarity", np.int64), ("cost", np.int64)])


class Reservoir:
    """Each read draws a random key, and those with the lowest keys are kept, with a label each."""

    def __init__(self, budget: int, label: DTypeLike) -> None:
        self._budget, self._bar, self._held = budget, np.inf, 0
        self._rng = np.random.default_rng(0)
        self._reads = [Reads.from_texts([])]
        self._labels, self._draws = [np.zeros(0, label)], [np.zeros(0, _DRAW)]

    def add(
        self, rarity: Indices, costs: Indices, take: Callable[[Indices], tuple[Reads, NDArray[Any]]]
    ) -> None:
        """Offers some reads. `take` copies out those that are wanted, and their labels.

        A read of `rarity` n is n times less likely to be kept, and then weighs n times as much.
        """
        keys = self._rng.random(len(costs)) * rarity
        rows = np.flatnonzero(keys < self._bar)
        draws = np.zeros(len(rows), _DRAW)
        draws["key"], draws["rarity"], draws["cost"] = keys[rows], rarity[rows], costs[rows]
        reads, labels = take(rows)
        self._reads.append(reads)
        self._labels.append(labels)
        self._draws.append(draws)
        self._held += int(draws["cost"].sum())
        if self._held > 1.5 * self._budget:
            self._thin()

    def drawn(self) -> tuple[Reads, NDArray[Any], NDArray[np.float64]]:
        """The sample in random order, its labels, and how many reads each one stands for."""
        self._thin()
        order = self._rng.permutation(len(self._draws[0]))
        weights = np.maximum(self._draws[0]["rarity"] / self._bar, 1)
        return self._reads[0].take(order), self._labels[0].take(order), weights[order]

    def _thin(self) -> None:
        draws = np.concatenate(self._draws)
        order = np.argsort(draws["key"])
        count = np.searchsorted(np.cumsum(draws["cost"][order]), self._budget, side="right")
        if count < len(order):
            self._bar = draws["key"][order[count]]
        kept = order[:count]
        self._reads = [Reads.concatenate(self._reads).take(kept)]
        self._labels, self._draws = [np.concatenate(self._labels).take(kept)], [draws.take(kept)]
        self._held = int(self._draws[0]["cost"].sum())
