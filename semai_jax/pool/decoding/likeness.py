"""What the format shows of a pool's reads, with no description to go by.

No oligo has a run of four equal bases, and errors seldom make one. Other DNA has one in every 85
bases, or more often.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.limits import MAX_RUN
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.format.runlimit import MAX_LENGTH, PLACE_VALUES, capacity, digits

SAMPLE = 4000

_RUNS_PER_BASE = 3 / 4 ** (MAX_RUN + 1)  # In random DNA.
_FLANK = 40  # Adapters and tails may have runs, so a read's ends are passed over.
_SHORTEST = 30
_PREFIX = 12


class Likeness(NamedTuple):
    """How many of some reads must be a pool's. Errors hide some, so there may be more."""

    reads: float
    deviation: float  # Of that figure, were all the reads foreign.

    @property
    def is_clear(self) -> bool:
        return self.reads > 4 * self.deviation


def long_runs(reads: Reads, margins: Indices | int = 0) -> Indices:
    """How many places of each read start a run over the limit, outside its margins."""
    bases = reads.bases
    starts_run = np.ones(max(len(bases) - MAX_RUN, 0), bool)
    for step in range(1, MAX_RUN + 1):
        starts_run &= bases[: len(starts_run)] == bases[step : step + len(starts_run)]
    first = reads.offsets[:-1] + margins
    last = np.maximum(reads.offsets[1:] - margins - MAX_RUN, first)
    places = np.flatnonzero(starts_run)
    return np.searchsorted(places, last) - np.searchsorted(places, first)


def could_be_oligos(sequences: Reads) -> NDArray[np.bool_]:
    """For consensus sequences, of which a pool's have hardly an error."""
    return long_runs(sequences, sequences.lengths // 8) == 0


def likeness(reads: Reads) -> Likeness:
    """From the reads with no long run, beyond those that random DNA would give."""
    reads = reads.where(reads.lengths >= _SHORTEST)
    margins = np.minimum(reads.lengths // 6, _FLANK)
    by_chance = np.exp(-_RUNS_PER_BASE * (reads.lengths - 2 * margins - MAX_RUN))
    excess = ((long_runs(reads, margins) == 0) - by_chance) / (1 - by_chance)
    return Likeness(float(excess.sum()), float(np.sqrt((by_chance / (1 - by_chance)).sum())))


def are_diverse_oligos(reads: Reads) -> bool:
    """Many copies of one foreign sequence, such as an adapter, may happen to have no long run."""
    distinct = np.unique(label_reads(reads, either_strand=True), return_index=True)[1]
    return likeness(reads.take(distinct)).is_clear


def length_odds(starts: Reads) -> NDArray[np.float64]:
    """The log odds of each length from 0 to MAX_LENGTH, given how some inserts start.

    An insert spells a number below 2**capacity, which is between a half and all of what its bases
    could spell. That share bounds the first bases, and depends on the length, with a period of 57.
    """
    starts = starts.where(starts.lengths >= _PREFIX).sample(5 * SAMPLE)
    prefixes = starts.spans(np.arange(len(starts)), 0, _PREFIX).bases.reshape(-1, _PREFIX)
    prefixes, copies = np.unique(prefixes, axis=0, return_counts=True)
    if (copies > 1).sum() > len(copies) / 4:  # Then those seen once are likely errors.
        prefixes = prefixes[copies > 1]
    weights = [PLACE_VALUES[-2 - place] / PLACE_VALUES[-1] for place in range(_PREFIX)]
    bounds = np.array([2 ** capacity(n) / PLACE_VALUES[n] for n in range(MAX_LENGTH + 1)])
    within = np.searchsorted(np.sort(digits(prefixes) @ weights), bounds)
    # One prefix in a hundred is allowed to be wrong.
    return within * np.log(0.99 / bounds + 0.01) + (len(prefixes) - within) * np.log(0.01)
