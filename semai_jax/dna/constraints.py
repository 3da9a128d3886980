"""The biological constraints: the paper's soft loss, and what strands really hold."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases, C, G

PAPER_MAX_RUN = 4
PAPER_GC_RANGE = (0.4, 0.6)

_TARGET_MEAN = 1.5  # T* and H*, for bases counted from 0.
_TARGET_VARIANCE = 1.25


def constraint_loss(strands: Array, window: int, variance_weight: float) -> Array:
    """Equations 6 and 7: how far each window's mean and variance are from those of random DNA.

    Args:
      strands: [..., length] bases 1-4 as floats. `window // 2` must divide the length.
      window: the bases in a window (d), an even number. Windows overlap by half.
      variance_weight: the variance term's weight beside the mean's.
    """
    halves = (strands - A - _TARGET_MEAN).reshape(*strands.shape[:-1], -1, window // 2)
    total, squares = (s[..., :-1] + s[..., 1:] for s in (halves.sum(-1), (halves**2).sum(-1)))
    offset = total / window
    variance = (squares - total * offset) / (window - 1)
    return jnp.mean(offset**2 + variance_weight * (variance - _TARGET_VARIANCE) ** 2)


class BiologyTally(NamedTuple):
    """Counts that add up over any number of strands."""

    runs: NDArray[np.int64]  # By length.
    # Strands, GC shares, and strands with a long run, odd GC or either.
    totals: NDArray[np.float64]

    @classmethod
    def of(cls, strands: Bases) -> BiologyTally:
        """Counts [num_strands, length] bases."""
        count, length = strands.shape
        starts = np.flatnonzero(np.diff(strands, axis=1, prepend=0))
        runs = np.diff(starts, append=strands.size)
        long_run = np.zeros(count, bool)
        long_run[starts[runs > PAPER_MAX_RUN] // length] = True
        gc = np.isin(strands, (C, G)).mean(1)
        outside = (gc < PAPER_GC_RANGE[0]) | (gc > PAPER_GC_RANGE[1])
        totals = [count, *map(np.sum, (gc, long_run, outside, long_run | outside))]
        return cls(np.bincount(runs, minlength=length + 1), np.array(totals))


@dataclasses.dataclass(frozen=True)
class Biology:
    """Shares are fractions of 1."""

    strands: int
    homopolymers: dict[int, float]  # For each length, its share of all runs.
    long_runs: float  # The share of runs longer than PAPER_MAX_RUN.
    gc_content: float
    strands_with_long_run: float
    strands_outside_gc: float
    strands_breaking_a_constraint: float

    @classmethod
    def of(cls, tallies: Sequence[BiologyTally]) -> Biology:
        runs, totals = (np.sum(counts, 0) for counts in zip(*tallies, strict=True))
        shares = runs / runs.sum()
        return cls(
            int(totals[0]),
            {int(length): float(shares[length]) for length in np.flatnonzero(shares)},
            float(shares[PAPER_MAX_RUN + 1 :].sum()),
            *(totals[1:] / totals[0]).tolist(),
        )

    def __str__(self) -> str:
        short = ", ".join(
            f"{n}: {self.homopolymers.get(n, 0):.1%}" for n in range(1, PAPER_MAX_RUN + 1)
        )
        low, high = PAPER_GC_RANGE
        return (
            f"GC content     {self.gc_content:.1%}\n"
            f"Homopolymers   {short}, longer: {self.long_runs:.2%} "
            f"(longest {max(self.homopolymers)})\n"
            f"Constraints    broken by {self.strands_breaking_a_constraint:.1%} of "
            f"{self.strands:,} strands (a run over {PAPER_MAX_RUN}: "
            f"{self.strands_with_long_run:.1%}; GC outside {low:.0%}-{high:.0%}: "
            f"{self.strands_outside_gc:.1%})"
        )
