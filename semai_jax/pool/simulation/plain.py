"""Reads whose errors are independent of each other, drawn without JAX, which is slow to load."""

import numpy as np

from semai_jax.dna.ragged import Reads, offsets_of
from semai_jax.pool.simulation.profiles import Profile


def plain_reads(strands: Reads, profile: Profile, rng: np.random.Generator) -> Reads:
    """One read of each strand or of its complement, at the profile's rates of error."""
    substitution, insertion, deletion = profile.rates
    bases = strands.take(np.arange(len(strands)), rng.random(len(strands)) < 0.5).bases
    draws = rng.random(len(bases), np.float32)
    changed = draws < substitution
    bases[changed] = (bases[changed] - 1 + rng.integers(1, 4, changed.sum())) % 4 + 1

    kept = draws < 1 - deletion
    inserted = rng.geometric(1 / (1 + insertion), len(bases)) - 1
    places = offsets_of(kept + inserted)
    read = rng.integers(1, 5, places[-1], np.uint8)
    read[places[:-1][kept]] = bases[kept]
    return Reads(read, places[strands.offsets])
