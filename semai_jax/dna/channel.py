"""The DNA channel (equation 3): how many reads a strand gets, and the errors in each.

Every function here is pure, so it runs under the caller's own `jit`, `vmap` and `grad`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import poisson
from jax.typing import ArrayLike

from semai_jax.dna.bases import PAD


class ErrorMix(NamedTuple):
    """Each kind's share of the errors. The shares are scaled to sum to one."""

    substitution: float = 0.17
    insertion: float = 0.40
    deletion: float = 0.43


PAPER_MIX = ErrorMix()

# The chance that a burst spans at least 2, 3 and 4 bases.
_BURST_REACH = (1.0, 0.3, 0.1)


class Read(NamedTuple):
    bases: Array  # [read_length] bases 1-4, with 0 past the end.
    origin: Array  # [read_length] where in the strand each base came from; -1 if from nowhere.


def count_reads(
    key: Array,
    most: int,
    coverage: ArrayLike | None = None,
    spread: ArrayLike = 0.0,
    dropout: ArrayLike = 0.0,
    shape: tuple[int, ...] = (),
) -> Array:
    """Draws how many reads each strand gets, as `semai simulate` does: a Poisson lognormal.

    Args:
      key: a random key.
      most: a strand with more reads than this counts as having this many (v).
      coverage: the mean reads of a strand that was not lost. With None, each gets `most`.
      spread: the sigma of the strands' lognormal abundance, if there is a coverage.
      dropout: the chance that a strand is lost outright. All three may be traced.
      shape: of the result.

    Returns:
      Integers from 0 to `most`.
    """
    loss_key, abundance_key, count_key = jax.random.split(key, 3)
    counts = jnp.full(shape, most)
    if coverage is not None:
        deviation = jax.random.normal(abundance_key, (*shape, 1))
        sigma = jnp.asarray(spread)[..., None]
        mean = jnp.asarray(coverage)[..., None] * jnp.exp(sigma * deviation - sigma**2 / 2)
        # Inverting the first few terms needs no loop, unlike `jax.random.poisson`.
        at_most = jnp.cumsum(poisson.pmf(jnp.arange(most), mean), axis=-1)
        counts = (jax.random.uniform(count_key, (*shape, 1)) >= at_most).sum(-1)
    return jnp.where(jax.random.uniform(loss_key, shape) < dropout, 0, counts)


def first_reads(reads: Read, count: ArrayLike) -> Read:
    """Blanks all but the first `count` of one strand's [num_reads, read_length] reads."""
    present = (jnp.arange(len(reads.bases)) < count)[:, None]
    return Read(jnp.where(present, reads.bases, PAD), jnp.where(present, reads.origin, -1))


@jax.custom_jvp
def with_gradient(strand: Array, reads: Read) -> Array:
    """The reads' bases as floats, each of which passes its gradient to where it came from.

    Inserted bases and padding pass none.

    Args:
      strand: [length] the bases that were sequenced, as floats.
      reads: any number of its reads.
    """
    return reads.bases.astype(strand.dtype)


@with_gradient.defjvp
def _follow_origins(
    primals: tuple[Array, Read], tangents: tuple[Array, Read]
) -> tuple[Array, Array]:
    origin = primals[1].origin
    return with_gradient(*primals), jnp.where(origin >= 0, tangents[0][origin], 0)


def sequence(
    key: Array,
    strand: Array,
    num_reads: int,
    error_rate: ArrayLike,
    mix: ErrorMix = PAPER_MIX,
    read_length: int | None = None,
    bursts: float = 0,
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
      bursts: the share of errors that span 2 to 4 bases. `error_rate` counts each of those bases.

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
    if bursts:
        lost, inserted, substituted = _in_bursts(
            key, counter, bursts, mean_lost=lose / (1 - lose), insert=insert, change=change
        )
        copied_last = jnp.pad(~inserted[:, :-1], ((0, 0), (1, 0)))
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
    bursts: float = 0,
) -> Read:
    """One read from `sequence`, as [read_length] arrays."""
    reads = sequence(key, strand, 1, error_rate, mix, read_length, bursts)
    return Read(reads.bases[0], reads.origin[0])


def _in_bursts(
    key: Array, counter: Array, bursts: float, *, mean_lost: Array, insert: Array, change: Array
) -> tuple[Array, Array, Array]:
    """Draws fewer errors, of which some run on, so that each place keeps its chance of each kind.

    Returns:
      For each place, the bases lost before it, whether it is inserted, and whether it is either
      inserted or substituted.
    """
    gap, gap_span, fill, fill_span = (
        _uniform(_random_bits(part, counter)) for part in jax.random.split(key, 6)[2:]
    )
    reaches = [bursts * reach for reach in _BURST_REACH]
    mean_span = 1 + sum(reaches)
    span = 1 + sum((gap_span <= reach).astype(jnp.int32) for reach in reaches)
    lost = jnp.where(gap <= mean_lost / mean_span, span, 0)
    # A place takes the lowest draw among the errors that reach it, its own included.
    lowest = fill
    for back, reach in enumerate(reaches, 1):
        running = jnp.where(fill_span <= reach, fill, 1)
        shifted = jnp.pad(running[:, :-back], ((0, 0), (back, 0)), constant_values=1)
        lowest = jnp.minimum(lowest, shifted)
    inserted, changed = (lowest <= 1 - (1 - p) ** (1 / mean_span) for p in (insert, change))
    return lost, inserted, changed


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
