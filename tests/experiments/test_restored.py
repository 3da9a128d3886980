"""What the restored models do with arrays that are not as they expect."""

import functools

import jax
import numpy as np
import pytest

import semai_jax
from semai_jax.images.quality import psnr

restore = functools.cache(semai_jax.restore)
PIXELS = np.zeros((64, 64, 3), np.uint8)
STRANDS = np.ones((1, 4, 256), np.uint8)


@pytest.mark.parametrize(
    "pixels", [PIXELS / 255, PIXELS.astype(np.uint16), PIXELS[..., 0], PIXELS[None], PIXELS[:0]]
)
def test_only_bytes_are_pixels(pixels):
    for call in restore("semai").compress, restore("asi"), lambda p: restore("restorer")(p, 30):
        with pytest.raises(semai_jax.UsageError, match=r"must be uint8 \[height, width, "):
            call(pixels)


@pytest.mark.parametrize(
    ("name", "call", "cause"),
    [
        ("semai", lambda codec: codec.read(STRANDS, 0), "jax.random.key"),
        ("semai", lambda codec: codec.read(STRANDS[0], jax.random.key(0)), "only strands"),
        ("semai", lambda codec: codec.read(STRANDS[:, :2], jax.random.key(0)), r"\[tiles, 4, 256"),
        ("semai", lambda codec: codec.decompress(STRANDS * ord("A"), 64, 64), "must be 1 to 4"),
        ("semai", lambda codec: codec.decompress(STRANDS, 64, 65), "1 tiles are not those"),
        ("semai", lambda codec: codec.decompress(np.ones((1, 4, 8, 256)), 64, 64), "at most 4"),
        ("restorer", lambda restorer: restorer(PIXELS, 64), "from 0 to 63"),
        ("origami_generator", lambda generator: generator.images(0), "count must be"),
        ("origami_generator", lambda generator: generator.images(1, -1), "seed must be"),
        ("origami_reader", lambda reader: list(reader(PIXELS[..., 0])), "give a list"),
        ("origami_reader", lambda reader: list(reader([PIXELS])), "give a list"),
        ("origami_reader", lambda reader: list(reader([np.full((9, 9), np.nan)])), "finite"),
    ],
)
def test_other_mistakes_are_named(name, call, cause):
    with pytest.raises(semai_jax.UsageError, match=cause):
        call(restore(name))


@pytest.mark.parametrize("count", [2, 3])
def test_fewer_reads_than_in_training_decode(photograph, count):
    codec, pixels = restore("semai"), photograph[100:164, 200:264]
    strands = codec.compress(pixels)
    reads = codec.read(strands, jax.random.key(0), error_rate=0)[:, :, :count]
    decoded = codec.decompress(reads, 64, 64)
    np.testing.assert_array_equal(decoded, codec.decompress(strands, 64, 64))
    assert psnr(pixels, decoded) > 20
