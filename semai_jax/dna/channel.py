"""The DNA channel (equation 3): reads with substitutions, insertions and deletions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from semai_jax.dna.bases import PAD


class ErrorMix(NamedTuple):
    """Each kind's share of the errors. The shares are scaled to sum to one."""

    substitution: float = 0.17
    insertion: float = 0.40
    deletion: float = 0.43


PAPER_MIX = ErrorMix()


class Read(NamedTuple):
    bases: Array  # [read_length] bases 1-4, with 0 past the end.
    origin: Array  # [read_length] where in the strand each base came from; -1 if from nowhere.


def transmit(
    key: Array,
    strand: Array,
    error_rate: ArrayLike,
    mix: ErrorMix = PAPER_MIX,
    read_length: int | None = None,
) -> Read:
    """Makes one noisy read of one strand.

    Each base meets at most one error. A substitution always changes the base, and an insertion
    puts a random base before it.

    Args:
      key: a random key.
      strand: [length] integer bases 1-4. Any padding at its end is left alone.
      error_rate: the chance of an error at each base (gamma). It may be traced, and so may `mix`.
      mix: how the errors divide.
      read_length: the read is cut or padded to this; by default, the strand's length.
    """
    (length,) = strand.shape
    read_length = read_length or length
    bits = jax.random.bits(key, (length,), jnp.uint32)
    draw = (bits >> 8).astype(jnp.float32) * (sum(mix) / 2**24)
    substituted = draw < error_rate * mix.substitution
    inserted = ~substituted & (draw < error_rate * (mix.substitution + mix.insertion))
    deleted = ~substituted & ~inserted & (draw < error_rate * sum(mix))

    choice = (bits % 12).astype(jnp.int32)
    base = strand.astype(jnp.int32)
    base = jnp.where(substituted, (base + choice % 3) % 4 + 1, base)
    copies = jnp.where((strand == PAD) | deleted, 0, 1 + inserted)
    end = jnp.cumsum(copies)
    position = jnp.arange(length)
    read = jnp.zeros(read_length, jnp.int32)
    read = read.at[jnp.where(copies > 0, end - 1, read_length)].set(
        (position + 1) * 8 + base, mode="drop"
    )
    read = read.at[jnp.where(copies > 1, end - 2, read_length)].set(choice % 4 + 1, mode="drop")
    return Read((read % 8).astype(jnp.uint8), read // 8 - 1)
