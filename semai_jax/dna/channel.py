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


def sequence(
    key: Array,
    strand: Array,
    num_reads: int,
    error_rate: ArrayLike,
    mix: ErrorMix = PAPER_MIX,
    read_length: int | None = None,
) -> Read:
    """Makes independent noisy reads of one strand.

    A base is deleted, substituted by another, or copied, and random bases may come before it.

    Args:
      key: a random key.
      strand: [length] integer bases 1-4. Any padding at its end is left alone.
      num_reads: how many to make (v).
      error_rate: the mean number of errors a base (gamma). It may be traced, and so may `mix`.
      mix: how the errors divide.
      read_length: reads are cut or padded to this; by default, the strand's length.

    Returns:
      [num_reads, read_length] arrays.
    """
    (length,) = strand.shape
    substitution, insertion, deletion = (
        jnp.float32(error_rate) * share / sum(mix) for share in mix
    )
    # Each place in a read draws how many bases were lost before it, and then what fills it. That
    # takes a gather, where following the strand would take scatters, which are much slower.
    lose = deletion / (1 + insertion)
    insert = insertion / (1 + insertion - deletion)
    change = insert + substitution / (1 + insertion - deletion)
    gap_key, fill_key = jax.random.split(key)
    places = jnp.arange(read_length or length, dtype=jnp.uint32)
    counter = jnp.arange(num_reads, dtype=jnp.uint32)[:, None] * len(places) + places
    gap_bits, fill_bits = _random_bits(gap_key, counter), _random_bits(fill_key, counter)
    scale = jax.lax.optimization_barrier(1 / jnp.minimum(jnp.log(lose), -1e-9))
    lost = jnp.log(_uniform(gap_bits)) * scale  # Geometric.
    lost = jnp.minimum(lost, length).astype(jnp.int32)
    inserted = _uniform(fill_bits) <= insert
    substituted = _uniform(fill_bits) <= change
    copied_last = (places > 0) & (_uniform(_random_bits(fill_key, counter - 1)) > insert)
    source = jnp.cumsum(lost + copied_last, axis=1)

    true_base = jnp.append(strand, PAD).astype(jnp.uint32).take(source, mode="clip")
    choice = fill_bits % 12
    base = jnp.where(substituted, (true_base + choice % 3) % 4 + 1, true_base)
    base = jnp.where(inserted, choice % 4 + 1, base)
    ended = true_base == PAD
    return Read(
        jnp.where(ended, PAD, base).astype(jnp.uint8), jnp.where(ended | inserted, -1, source)
    )


def transmit(
    key: Array,
    strand: Array,
    error_rate: ArrayLike,
    mix: ErrorMix = PAPER_MIX,
    read_length: int | None = None,
) -> Read:
    """One read from `sequence`, as [read_length] arrays."""
    reads = sequence(key, strand, 1, error_rate, mix, read_length)
    return Read(reads.bases[0], reads.origin[0])


def _random_bits(key: Array, counter: Array) -> Array:
    """A counter under two keyed rounds of MurmurHash3's finaliser.

    Unlike `jax.random.bits`, this fuses into the loop that uses it on a CPU.
    """
    bits = counter
    for word in jax.random.key_data(key)[:2]:
        bits ^= word
        bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


def _uniform(bits: Array) -> Array:
    """In (0, 1]."""
    return ((bits >> 8).astype(jnp.int32) + 1) / 2**24
