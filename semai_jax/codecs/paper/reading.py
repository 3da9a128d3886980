"""What the decoder gets of one strand: its reads from the channel, screened and in order."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.dna.channel import Read, count_reads, first_reads, sequence, with_gradient
from semai_jax.dna.read_selection import screen

_COUNT_STREAM = 2**31  # Folded into a key, it gives none of those that `sequence` splits off.


def all_reads(
    key: Array,
    strand: Array,
    error_rate: ArrayLike,
    channel: ChannelSettings,
    most: int | None = None,
) -> tuple[Read, Array | None]:
    """Sequences one strand of [length] bases, `most` times at most, or else v.

    Returns:
      [most, length] reads, of which those that the strand did not get are blank; and how many it
      got, or None if the channel gives every strand all of them.
    """
    most = most or channel.num_reads
    bases = strand.astype(jnp.uint8)
    reads = sequence(key, bases, most, error_rate, channel.mix, bursts=channel.bursts)
    if not channel.dropout and not channel.mean_reads:
        return reads, None
    count_key = jax.random.fold_in(key, _COUNT_STREAM)
    count = count_reads(count_key, most, channel.mean_reads, channel.spread, channel.dropout)
    return first_reads(reads, count), count


def read_strand(
    key: Array, strand: Array, error_rate: ArrayLike, channel: ChannelSettings
) -> Array:
    """Sequences one strand and chooses the reads to decode.

    Each base of a read passes its gradient to the position that it came from. If the strand has
    too few reads they take turns, and if it has none the result is all 0.

    Args:
      key: a random key.
      strand: [length] bases 1-4, as floats.
      error_rate: may be traced; `channel.error_rate` is not used.
      channel: the rest of the settings.

    Returns:
      [keep_reads, length] floats, with 0 past a read's end.
    """
    screened = channel.select == "mrs"
    # Reads are independent, so the first few are a random choice.
    most = channel.num_reads if screened else channel.keep_reads
    reads, count = all_reads(key, strand, error_rate, channel, most)
    chosen = jnp.arange(channel.keep_reads)
    if screened:  # Blank reads come last.
        chosen = screen(reads.bases, channel.keep_reads, channel.kmer)
    if count is not None:
        chosen = chosen[jnp.arange(channel.keep_reads) % jnp.maximum(count, 1)]
    return with_gradient(strand, Read(reads.bases[chosen], reads.origin[chosen]))
