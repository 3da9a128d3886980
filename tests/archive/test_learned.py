"""A trained codec's pool pays only for the tiles that hold some of the subject."""

import numpy as np
from PIL import Image

import semai_jax
from semai_jax.images.io import read_rgb


def test_background_tiles_cost_nothing_and_come_back_black(photograph, tmp_path):
    pixels, mask = photograph[:250, :380], np.zeros((250, 380), bool)
    mask[70:120, 140:250] = True  # Within two tiles of the 24.
    Image.fromarray(pixels).save(tmp_path / "cat.png")
    Image.fromarray(mask).save(tmp_path / "mask.png")
    options = {"codec": "semai", "keep": "subject", "mask": tmp_path / "mask.png"}
    stored = semai_jax.store(tmp_path / "cat.png", tmp_path / "pool.fasta", **options)
    assert stored.files[0].bytes == 24 // 8 + 2 * 1024 // 4

    assert semai_jax.retrieve(tmp_path / "pool.fasta", tmp_path / "back").complete
    codec, expected = semai_jax.restore("semai"), np.zeros_like(pixels)
    tiles = (pixels * mask[..., None])[64:128, 128:256]
    expected[64:128, 128:256] = codec.decompress(codec.compress(tiles), 64, 128)
    np.testing.assert_array_equal(read_rgb(tmp_path / "back" / "cat.png"), expected)
