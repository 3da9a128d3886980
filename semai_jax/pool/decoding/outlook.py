"""Whether more sequencing would complete a pool.

An oligo with no read may be rare or absent. The counts of those that were read show how uneven the
pool is, and so how many of the unread are merely rare. Abundances are taken to be lognormal and
reads Poisson, and every spread, depth and dropout is weighed by how well it explains the counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from semai_jax.dna.ragged import Indices

MORE = 20  # Times the reads.

_HELPS, _HOPELESS = 0.5, 0.03  # Chances of success. Between them, the reads cannot tell.
_MOSTLY_SINGLE = 0.75
_SPREADS = np.arange(0.1, 2.01, 0.05)
_DROPOUTS = np.concatenate([np.arange(0, 0.4, 0.005), np.arange(0.4, 1, 0.02)])
# Before the counts are seen, all spreads up to 1.5 and dropouts up to 30% are as likely as each
# other. Beyond those, the odds fall by e for each 0.1 and each 10%.
_PRIOR = np.exp(-10 * (np.maximum(_SPREADS - 1.5, 0)[:, None] + np.maximum(_DROPOUTS - 0.3, 0)))
_MOST_EVIDENCE = 4000  # Oligos. No real pool is so nearly lognormal that more would add anything.

Reals = NDArray[np.float64]


class Shortfall(NamedTuple):
    """One block's."""

    needed: int
    missing: int  # Its oligos that have not been decoded.


def would_more_help(
    decoded: Indices,
    undecoded: Indices,
    written: int,
    enough: int,
    streams: Sequence[list[Shortfall]],
) -> bool | None:
    """Whether MORE times the reads would complete any of the streams; None if that is unclear.

    Args:
      decoded: the reads of each oligo that was decoded.
      undecoded: those of each oligo that was seen, but not decoded.
      written: how many oligos there are.
      enough: the reads that an oligo usually takes.
      streams: the unsolved blocks of each.
    """
    counts = np.concatenate([decoded, np.sort(undecoded)[::-1]])[:written]
    weights, found = _weigh(counts, written, enough)
    unseen, seen = written - len(counts), len(counts) - len(decoded)
    in_reach = (seen + unseen * found) / max(seen + unseen, 1)

    def completed(blocks: list[Shortfall]) -> Reals:
        chances = np.ones_like(in_reach)
        for needed, missing in blocks:
            # Twice the binomial variance, since another run may start from another aliquot.
            deviation = np.sqrt(2 * missing * in_reach * (1 - in_reach) + 0.25)
            chances *= special.ndtr((missing * in_reach - needed + 0.5) / deviation)
        return chances

    chance = max(float(weights @ completed(blocks)) for blocks in streams)
    if chance >= _HELPS:
        return True
    is_thin = np.mean(counts == 1) > _MOSTLY_SINGLE  # Then nothing shows that any oligo is absent.
    return False if chance < _HOPELESS and not is_thin else None


def _weigh(counts: Indices, written: int, enough: int) -> tuple[Reals, Reals]:
    """Each likely explanation's probability, and the share of unread oligos in its reach."""
    # Reads per oligo are binned, finely where they are few.
    tops = np.unique(np.rint(np.geomspace(1, counts.max(initial=2), 24)))
    observed = np.bincount(np.searchsorted(tops, counts), minlength=len(tops))
    logs = np.log(counts.mean()) + np.arange(-14, 7, 0.04)
    rates = np.exp(logs)[:, None]
    below = special.pdtr(np.concatenate([[0], tops[:-1]]), rates)
    binned = np.diff(below, axis=1, prepend=0, append=1)  # [rates, bins], the first for no read.
    reached = binned[:, 0] * special.pdtrc(enough - 1, (MORE - 1) * rates[:, 0])

    medians = np.log(np.median(counts)) + np.arange(-4, 0.6, 0.02)
    distances = (logs - medians[:, None, None]) / _SPREADS[:, None]
    mixtures = np.exp(-0.5 * distances**2).reshape(-1, len(logs))
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    shares, reached = mixtures @ binned, mixtures @ reached

    unread = _DROPOUTS + (1 - _DROPOUTS) * shares[:, :1]  # [spreads and medians, dropouts]
    fit = (np.log(shares[:, 1:] + 1e-5) @ observed)[:, None] + len(counts) * np.log1p(-_DROPOUTS)
    fit += (written - len(counts)) * np.log(unread + 1e-12)
    fit *= min(1, _MOST_EVIDENCE / written)
    weights = np.exp(fit - fit.max()) * np.tile(_PRIOR * np.gradient(_DROPOUTS), (len(medians), 1))
    likely = weights > 1e-6 * weights.max()
    found = (1 - _DROPOUTS) * reached[:, None] / (unread + 1e-12)
    return weights[likely] / weights[likely].sum(), np.minimum(found[likely], 1)
