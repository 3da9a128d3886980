"""A simulated sequencing run: uneven copies of a pool's oligos, through the one DNA channel."""

import functools
import math
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array

from semai_jax.dna.bases import PAD
from semai_jax.dna.channel import ErrorMix, transmit
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import UsageError
from semai_jax.pool.simulation.profiles import Profile

MAX_READS = 200_000_000
_BATCH = 4096
_WIDTH_STEP = 96  # Strands are padded to a multiple of this, so that few shapes are compiled.


def draw_copies(oligos: int, profile: Profile, rng: np.random.Generator) -> Indices:
    """How many reads each oligo gets."""
    if oligos * profile.coverage > MAX_READS:
        raise UsageError(f"that would be over {MAX_READS:,} reads; lower the coverage")
    abundance = rng.lognormal(-(profile.spread**2) / 2, profile.spread, oligos)
    return rng.poisson(profile.coverage * abundance) * (rng.random(oligos) >= profile.dropout)


def sequence(
    oligos: Reads, copies: Indices, profile: Profile, rng: np.random.Generator
) -> Iterator[Reads]:
    """Yields noisy reads of either strand, in random order."""
    sources = np.repeat(np.arange(len(oligos), dtype=np.int32), copies)
    rng.shuffle(sources)
    width = -(-int(oligos.lengths.max()) // _WIDTH_STEP) * _WIDTH_STEP
    # Eight standard deviations more than the insertions to expect, so that no read is cut.
    insertions = width * profile.error_rate
    read_length = width + 32 * math.ceil((insertions + 8 * math.sqrt(insertions) + 1) / 32)
    for start in range(0, len(sources), _BATCH):
        chosen = sources[start : start + _BATCH]
        flipped = rng.random(len(chosen)) < 0.5
        batch = oligos.cut(oligos.offsets[chosen], oligos.offsets[chosen + 1], flipped)
        strands = np.full((_BATCH, width), PAD, np.uint8)
        strands[: len(batch)][np.arange(width) < batch.lengths[:, None]] = batch.bases
        seed = int(rng.integers(2**31))
        reads = _transmit(seed, strands, profile.error_rate, ErrorMix(*profile.mix), read_length)
        yield Reads.from_dense(np.asarray(reads)[: len(batch)])


@functools.partial(jax.jit, static_argnames="read_length")
def _transmit(
    seed: int, strands: Array, error_rate: float, mix: ErrorMix, read_length: int
) -> Array:
    keys = jax.random.split(jax.random.key(seed), len(strands))
    read = functools.partial(transmit, error_rate=error_rate, mix=mix, read_length=read_length)
    return jax.vmap(read)(keys, strands).bases
