import random

import numpy as np
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.format.blocks import blocks_of
from semai_jax.pool.format.oligo import locate
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part


def regular_losses(count):
    """Every n-th line, and the rows and columns of plates and chips: a tenth or less of each."""
    lines = np.arange(count)
    for period in [*range(10, 41), 48, 96, 384, 1536]:
        for phase in range(0, period, period // 4):
            if (lost := (lines + phase) % period < period // 10).sum() <= count / 10 + 1:
                yield lost
    yield from (lines * 10 // count == tenth for tenth in range(10))


@pytest.mark.parametrize(("size", "length"), [(3_000_000, 280), (600_000, 100), (20_000, 280)])
def test_a_regular_loss_within_the_promise_is_survived(size, length):
    data = random.Random(0).randbytes(size)
    pool = encode([Entry("a", "raw", b"", [Part(data), Part(data[:2000], 0.4)])], Layout(length))
    inserts = Reads.from_dense(pool.oligos[:, 20:-20])
    for blocks in blocks_of(pool.identity, pool.description):
        addresses = locate(inserts, blocks[0].seal.key, blocks[0].seal.tag_bits)
        for block in blocks:
            own = np.flatnonzero(addresses - np.uint64(block.first) < block.stream.span)
            worst = max(lost[own].sum() for lost in regular_losses(len(inserts)))
            assert len(own) - worst >= block.stream.needed

    kept = inserts.take(np.flatnonzero(np.arange(len(inserts)) % 20))
    assert decode([kept], noisy=False).pools[0].entries[0].parts[0].data == data
