"""The chance that a pool returns whole, at each coverage.

A trial gives the chance that an oligo is recovered at each depth. The profile says how many oligos
reach that depth, and each block of the pool then needs its count of them.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from semai_jax.pool.format.description import Description
from semai_jax.pool.planning.trial import Outcome, measure
from semai_jax.pool.simulation.profiles import Profile

Reals = NDArray[np.float64]

CERTAINTY = 0.99
# Every coverage of two significant digits, from 0.1 to 10,000.
COVERAGES: Reals = np.concatenate(
    [np.arange(1, 100) / 10, *(np.arange(10, 100) * scale for scale in (1, 10, 100)), [10_000]]
)

_LOG_RATES = np.arange(-14, 8, 0.02)  # Of an oligo's expected reads.


@dataclasses.dataclass(frozen=True, eq=False)
class Losses:
    """The share of the oligos that are not recovered, at each of COVERAGES."""

    share: Reals
    deviation: Reals  # How far the share may be off, as the trial was small.

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[Outcome], profile: Profile) -> Losses:
        depths, tried, recovered = np.array([Outcome(0, 1, 0), *outcomes]).T
        failed = 1 - recovered / tried
        if profile.decay:
            weights = _shared_out(COVERAGES, depths)
            # No coverage makes up for an oligo's few molecules, so a clean sweep is only luck.
            failed = np.maximum(failed, 0.5 / tried)
        else:
            weights = _depth_shares(depths, profile.spread)
        weights *= 1 - profile.dropout
        return cls(
            share=profile.dropout + weights @ failed,
            deviation=np.sqrt(weights**2 @ (failed * (1 - failed) / tried)),
        )


@dataclasses.dataclass
class Forecast:
    """Answers for any pools under one profile. Each length of insert takes one trial."""

    profile: Profile

    def __post_init__(self) -> None:
        self.losses = functools.cache(self._losses)

    def chances(self, descriptions: Iterable[Description]) -> Reals:
        """The chance that every block of these pools is solved, at each of COVERAGES."""
        blocks: collections.Counter[tuple[int, int, int]] = collections.Counter()
        opened = np.ones(len(COVERAGES))
        for description in descriptions:
            # A pool's first oligo must be found with no knowledge of its length or its name, which
            # takes about one read more. That matters only where a pool has a few dozen reads.
            unaided = self.losses(description.length, unaided=True).share
            opened *= 1 - unaided ** description.streams[0].written
            for stream in description.streams:
                blocks[description.length, stream.needed, stream.written] += stream.blocks
        # The trial's error is common to all the blocks, so it is averaged over last.
        errors, weights = _normal_nodes(reach=4, step=0.5)
        chances = np.ones((len(COVERAGES), len(errors)))
        for (length, needed, written), count in blocks.items():
            losses = self.losses(length)
            lost = np.clip(losses.share[:, None] + losses.deviation[:, None] * errors, 0, 1)
            chances *= special.bdtr(written - needed, written, lost) ** count
        return opened * (chances @ weights)

    def least_coverage(self, descriptions: Iterable[Description]) -> float | None:
        """The least at which all these pools return 99 times in 100, or None if none would do."""
        enough = COVERAGES[self.chances(descriptions) >= CERTAINTY]
        return float(enough[0]) if len(enough) else None

    def reads(self, coverage: float | None, oligos: int) -> int | None:
        """How many reads give that coverage, those that will be of no use included."""
        if coverage is None:
            return None
        return round(coverage * oligos * (1 - self.profile.dropout) / self.profile.usable_share)

    def _losses(self, length: int, unaided: bool = False) -> Losses:
        outcomes = measure(length, self.profile)
        if unaided:
            later = (outcome._replace(depth=outcome.depth + 1) for outcome in outcomes)
            outcomes = [Outcome(depth=1, tried=1, recovered=0), *later]
        return Losses.from_outcomes(outcomes, self.profile)


def _depth_shares(depths: Reals, spread: float) -> Reals:
    """[coverages, depths] the oligos at each depth, if reads are Poisson and means lognormal."""
    counts, logs = np.arange(depths[-1]), _LOG_RATES[:, None]
    poisson = np.exp(counts * logs - np.exp(logs) - special.gammaln(counts + 1))
    by_rate = poisson @ _shared_out(counts, depths)
    by_rate[:, -1] += special.pdtrc(depths[-1] - 1, np.exp(_LOG_RATES))
    deviations, weights = _normal_nodes(reach=7, step=0.05)
    logs = np.log(COVERAGES)[:, None] + spread * deviations - spread**2 / 2
    return np.stack([np.interp(logs, _LOG_RATES, shares) @ weights for shares in by_rate.T], axis=1)


def _shared_out(values: NDArray, depths: Reals) -> Reals:
    """[values, depths] shares each value between the two depths that it lies between."""
    return np.stack([np.interp(values, depths, unit) for unit in np.eye(len(depths))], axis=1)


def _normal_nodes(reach: float, step: float) -> tuple[Reals, Reals]:
    """Points and weights that stand for a standard normal distribution."""
    points = np.arange(-reach, reach + step / 2, step)
    weights = np.exp(-(points**2) / 2)
    return points, weights / weights.sum()
