import numpy as np
import pytest
import skimage.data

from semai_jax.codecs.photo import av1, layered_encoder
from semai_jax.codecs.photo.layered import to_bytes
from semai_jax.images.io import Picture


@pytest.mark.parametrize("size", [600, 9000, 20_000])
def test_a_photo_whose_size_is_foreseen_fits_and_wastes_little(size, monkeypatch):
    monkeypatch.setattr(layered_encoder, "_LARGE_PIXELS", 0)
    monkeypatch.setattr(layered_encoder, "_SPEEDS", {np.inf: 5})
    encoder = layered_encoder.Encoder(Picture(skimage.data.astronaut()), None, lambda _: None, {})
    detail = encoder.within(size).detail
    if size < len(to_bytes(encoder.smallest().detail)):
        assert detail.level == av1.LEVELS[-1]
    else:
        assert 0.95 * size < len(to_bytes(detail)) <= size
