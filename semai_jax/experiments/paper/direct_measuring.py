"""Measuring the direct codec on the paper's thumbnails, through real pools.

A pool's description would outweigh one thumbnail, so the thumbnails are stored side by side in
sheets. One model serves every rate, and it is not trained here.
"""

from collections.abc import Sequence

import numpy as np

from semai_jax.experiments.paper import plan
from semai_jax.experiments.paper.measuring import Example, Given, quality_of, scored_example
from semai_jax.experiments.paper.plan import DirectMeasurements, Quality
from semai_jax.experiments.pool_route import PoolRoute
from semai_jax.experiments.routes import Conditions
from semai_jax.experiments.scoring import shown
from semai_jax.images.io import Pixels
from semai_jax.images.tiles import from_tiles, to_tiles
from semai_jax.training.checkpoints import Checkpoint

_SHEET_WIDTH, _LEAST_HEIGHT, _MOST_HEIGHT = 1024, 64, 1024


def measure(codec: Checkpoint, given: Given, rates: Sequence[float]) -> DirectMeasurements:
    by_error_rate = _qualities(PoolRoute(codec, plan.SEMAI.rate), given, plan.ERROR_RATES)
    by_rate = [
        by_error_rate[plan.ERROR_RATES.index(plan.TRAINING_ERRORS)]
        if rate == plan.SEMAI.rate
        else _qualities(PoolRoute(codec, rate), given, [plan.TRAINING_ERRORS])[0]
        for rate in rates
    ]
    return DirectMeasurements(by_rate, by_error_rate)


def examples(codec: Checkpoint, originals: Sequence[Example], rate: float) -> list[Example]:
    route, row = PoolRoute(codec, rate), []
    for number, (pixels, _) in enumerate(originals):
        (decoded,) = route.send(pixels, number, [Conditions()]).decoded
        row.append(scored_example(pixels, shown(decoded, pixels)))
    return row


def _qualities(route: PoolRoute, given: Given, error_rates: Sequence[float]) -> list[Quality]:
    thumbnails = np.stack([pixels for pixels, _ in given])
    size = thumbnails.shape[1]
    at_once = (_SHEET_WIDTH // size) * (_MOST_HEIGHT // size)
    conditions = [Conditions(error_rate=rate) for rate in error_rates]
    decoded: list[list[Pixels]] = [[] for _ in conditions]
    for number, start in enumerate(range(0, len(given), at_once)):
        share = thumbnails[start : start + at_once]
        sheet = _sheet(share)
        for each, back in zip(decoded, route.send(sheet, number, conditions).decoded, strict=True):
            each.extend(to_tiles(shown(back, sheet), size)[: len(share)])
    return [quality_of(given, each) for each in decoded]


def _sheet(thumbnails: Pixels) -> Pixels:
    """Any places that are left over repeat the first thumbnails, and are not scored."""
    count, size = thumbnails.shape[:2]
    columns = _SHEET_WIDTH // size
    rows = max(-(-count // columns), _LEAST_HEIGHT // size)
    tiles = thumbnails.take(range(rows * columns), axis=0, mode="wrap")
    return from_tiles(tiles, rows * size, columns * size)
