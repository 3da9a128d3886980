"""Reads are traced to the oligos that are known now, and to no others."""

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.atlas import Atlas


def test_rows_are_found_once_added_and_forgotten_once_overwritten():
    rng = np.random.default_rng(0)
    inserts, others = rng.integers(1, 5, (2, 500, 200), np.uint8)
    reads, rows = Reads.from_dense(inserts[:, 7:]), np.arange(500)
    atlas = Atlas(inserts)
    atlas.add(rows[:300])
    assert (atlas.find(reads, anywhere=False).rows == np.where(rows < 300, rows, -1)).all()
    atlas.add(rows[300:])
    inserts[:100] = others[:100]
    assert atlas.room >= 100
    atlas.add(rows[:100])
    traced = atlas.find(reads, anywhere=False)
    assert (traced.rows == np.where(rows < 100, -1, rows)).all()
    assert (traced.shifts[100:] == 7).all() and not traced.exact.any()
    assert atlas.find(Reads.from_dense(inserts), anywhere=False).exact.all()


def test_an_oligo_is_found_deep_in_a_long_read():
    rng = np.random.default_rng(1)
    inserts = rng.integers(1, 5, (50, 200), np.uint8)
    reads = Reads.from_dense(np.hstack([rng.integers(1, 5, (50, 1500), np.uint8), inserts]))
    atlas = Atlas(inserts, dense=True)
    atlas.add(np.arange(50))
    traced = atlas.find(reads, anywhere=True)
    assert (traced.rows == np.arange(50)).all() and (traced.shifts == -1500).all()
    assert (atlas.find(reads, anywhere=False).rows == -1).all()
