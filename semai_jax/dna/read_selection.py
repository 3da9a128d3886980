"""Multi-reads screening (MRS, Algorithm 1): choosing the reads that the others agree with."""

import functools
import operator

import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.dna.bases import PAD

_WORD_BASES = 10  # In an int32, at three bits each.


def screen(reads: Array, keep: int, kmer: int) -> Array:
    """Ranks one strand's reads, and keeps the best.

    Reads tied at the last kept place are told apart by their K-mers, and any that still tie go in
    the order given.

    Args:
      reads: [num_reads, length] bases 1-4, with 0 past a read's end.
      keep: how many to keep (w).
      kmer: the length of a K-mer (K).

    Returns:
      [keep] indices of the kept reads, best first (b).
    """
    num_reads, length = reads.shape
    # Without the barriers, XLA would simulate the reads again for each use of them.
    reads = jax.lax.optimization_barrier(reads).astype(jnp.int32)
    score = _agreement([reads], reads != PAD)

    # The algorithm stops at column length - K, so the last K-mer does not count.
    bases = [reads[:, start : start + length - kmer] for start in range(kmer)]
    words = [
        functools.reduce(lambda word, base: word << 3 | base, bases[start : start + _WORD_BASES])
        for start in range(0, kmer, _WORD_BASES)
    ]
    kmer_score = _agreement(jax.lax.optimization_barrier(words), bases[-1] != PAD)
    above = (score[None] > score[:, None]).sum(1)
    level = (score[None] == score[:, None]).sum(1)
    straddles = (above < keep) & (keep < above + level)
    kmer_score = jnp.where(straddles, kmer_score, 0)

    index = jnp.arange(num_reads)
    ahead = index[None] < index[:, None]
    for key in (kmer_score, score):
        ahead = (key[None] > key[:, None]) | ((key[None] == key[:, None]) & ahead)
    return jnp.argmax(ahead.sum(1) == jnp.arange(keep)[:, None], axis=1)


def _agreement(symbols: list[Array], present: Array) -> Array:
    """The row sums of Q: how many reads share each symbol, or -num_reads where it is missing.

    Sums rank as the paper's means do, and being whole numbers they tie exactly.

    Args:
      symbols: [num_reads, columns] integers; several such arrays if a symbol needs several words.
      present: [num_reads, columns] where a read holds a symbol.
    """
    num_reads = len(present)
    sharing = sum(
        functools.reduce(operator.and_, (word == word[other] for word in symbols)).astype(jnp.int32)
        for other in range(num_reads)
    )
    return jnp.where(present, sharing, -num_reads).astype(jnp.float32).sum(1)
