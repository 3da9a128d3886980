"""PSNR and SSIM of 8-bit pictures."""

import math

import numpy as np
from numpy.typing import NDArray

from semai_jax.images.io import Pixels

MAX_PSNR = 100.0  # Stands for "identical", so that means and JSON stay finite.
_WINDOW = 11
_BAND = 512  # Rows scored at a time, which bounds the memory.


def psnr(original: Pixels, copy: Pixels, mask: NDArray[np.bool_] | None = None) -> float:
    """In dB, over all channels of all pixels, or of those in the [height, width] mask."""
    error = original.astype(np.int16) - copy
    error = (error if mask is None else error[mask]).ravel()
    squares = np.einsum("i,i", error, error, dtype=np.int64)
    return min(MAX_PSNR, 10 * math.log10(255**2 * error.size / squares)) if squares else MAX_PSNR


def ssim(original: Pixels, copy: Pixels) -> float:
    """Wang et al. (2004) with an 11-pixel Gaussian window, averaged over the channels."""
    from skimage.metrics import structural_similarity  # Slow to import, and seldom needed.

    padding = [(0, max(0, _WINDOW - side)) for side in original.shape[:2]] + [(0, 0)]
    original, copy = (np.pad(pixels, padding, mode="symmetric") for pixels in (original, copy))
    scores, weights = [], []
    for top in range(0, len(original) - _WINDOW + 1, _BAND):
        bands = [p[top : top + _BAND + _WINDOW - 1].astype(np.float32) for p in (original, copy)]
        weights.append(len(bands[0]) - _WINDOW + 1)
        scores.append(
            structural_similarity(
                *bands,
                channel_axis=2,
                data_range=255,
                gaussian_weights=True,
                use_sample_covariance=False,
            )
        )
    return float(np.average(scores, weights=weights))
