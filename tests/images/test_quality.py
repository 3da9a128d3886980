import dm_pix
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from semai_jax.images.quality import MAX_PSNR, psnr, ssim
from semai_jax.images.tiles import from_tiles, in_batches, to_tiles


def test_scores_agree_with_reference_libraries(photograph):
    original = np.vstack([photograph[:, :60]] * 2)  # Tall enough for two bands.
    noise = np.random.default_rng(0).normal(
        0, np.linspace(1, 30, 600)[:, None, None], original.shape
    )
    copy = (original + noise).clip(0, 255).astype(np.uint8)
    assert psnr(original, copy) == pytest.approx(peak_signal_noise_ratio(original, copy))
    assert ssim(original, copy) == pytest.approx(
        float(dm_pix.ssim(original / 255, copy / 255)), abs=1e-4
    )
    mask = np.zeros(original.shape[:2], bool)
    mask[:100] = True
    assert psnr(original, copy, mask) == psnr(original[:100], copy[:100])
    assert ssim(original, copy, mask) == pytest.approx(ssim(original[:100], copy[:100]), abs=0.02)


def test_identical_and_tiny_pictures(photograph):
    pixel = photograph[:1, :1]
    assert (psnr(pixel, pixel), ssim(pixel, pixel)) == (MAX_PSNR, pytest.approx(1))


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (17, 40), (48, 31)])
def test_tiles_stitch_back(photograph, shape):
    pixels = photograph[: shape[0], : shape[1]]
    sizes = []
    tiles = in_batches(lambda batch: sizes.append(len(batch)) or batch, 4, to_tiles(pixels, 16))
    assert set(sizes) == {4}
    np.testing.assert_array_equal(from_tiles(tiles, *shape), pixels)
