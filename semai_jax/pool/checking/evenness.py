"""How unevenly a pool's oligos are present, apart from the luck of sampling.

Some oligos are absent. The others have lognormal abundances, and Poisson numbers of reads. That is
what the simulator draws, so the fitted values can be given to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from semai_jax.dna.ragged import Indices

Reals = NDArray[np.float64]

MAX_SPREAD = 3.0

_FEWEST_OLIGOS, _FEWEST_REPEATS = 10, 10  # With a read, and with more than one.
_STEP = 0.02  # Between the logs of the abundances that are summed over.
_SIGNIFICANT = 1.35  # In log likelihood. A pool with no dropout gains this one time in twenty.
_NUDGE = 0.05


class Evenness(NamedTuple):
    log_median: float  # Of the reads that are due to an oligo that is present.
    spread: float
    dropout: float
    spread_error: float = 0  # One standard error.

    def shares(self, tops: Indices, times: float = 1) -> Reals:
        """The share of the oligos with up to each number of reads, in `times` as large a run."""
        normal = np.linspace(-5, 5, 501)
        rates = times * np.exp(self.log_median + self.spread * normal)
        below = special.pdtr(tops, rates[:, None])
        present = np.average(below, axis=0, weights=np.exp(-0.5 * normal**2))
        return self.dropout + (1 - self.dropout) * present


def fit_evenness(counts: Indices) -> Evenness | None:
    """The likeliest values for these reads of each oligo, or None if they are too few to tell.

    Oligos are taken to be absent only if sampling clearly fails to explain the unread ones.
    """
    seen = counts[counts > 0]
    if len(seen) < _FEWEST_OLIGOS or np.count_nonzero(seen > 1) < _FEWEST_REPEATS:
        return None
    tops = np.concatenate([[0], np.unique(np.rint(np.geomspace(seen.min(), seen.max(), 80)))])
    observed = np.bincount(np.searchsorted(tops, counts), minlength=len(tops) + 1)
    logs = np.log(np.median(seen)) + np.arange(-18, 12, _STEP)
    binned = np.diff(special.pdtr(tops, np.exp(logs)[:, None]), axis=1, prepend=0, append=1)

    def misfit(log_median: float, spread: float, drops: bool) -> tuple[float, float]:
        """Minus the log likelihood, at the best dropout, and that dropout."""
        exponents = -0.5 * (logs - log_median) ** 2 / (spread**2 + (_STEP / 2) ** 2)
        shares = special.softmax(exponents) @ binned
        excess = (observed[0] / len(counts) - shares[0]) / max(1 - shares[0], 1e-12)
        dropout = max(excess, 0.0) if drops else 0.0
        shares *= 1 - dropout
        shares[0] += dropout
        # The floor keeps a few stray oligos from deciding the fit.
        return -float(observed @ np.log(shares + 1e-9)), dropout

    def fitted(drops: bool) -> tuple[float, Evenness]:
        start = np.array([np.log(np.median(seen)), 0.5])
        found = optimize.minimize(
            lambda x: misfit(x[0], min(abs(x[1]), MAX_SPREAD), drops)[0],
            start,
            method="Nelder-Mead",
            options={"initial_simplex": start + np.array([[0, 0], [-0.3, 0], [0, 0.3]])},
        )
        log_median, spread = float(found.x[0]), min(abs(float(found.x[1])), MAX_SPREAD)
        return found.fun, Evenness(log_median, spread, float(misfit(log_median, spread, drops)[1]))

    (plain_misfit, plain), (least_misfit, lossy) = fitted(False), fitted(True)
    best = lossy if plain_misfit - least_misfit > _SIGNIFICANT else plain
    nudged = optimize.minimize_scalar(
        lambda log_median: misfit(log_median, lossy.spread + _NUDGE, True)[0],
        bounds=(lossy.log_median - 1, lossy.log_median + 1),
    )
    error = _NUDGE / np.sqrt(2 * max(nudged.fun - least_misfit, 1e-3))
    return best._replace(spread_error=float(error))
