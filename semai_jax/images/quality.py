"""PSNR and SSIM of 8-bit pictures."""

import math

import numpy as np
from numpy.typing import NDArray

from semai_jax.images.io import Mask, Picture, Pixels, on_background

MAX_PSNR = 100.0  # Stands for "identical", so that means and JSON stay finite.
_WINDOW = 11
_EDGE = _WINDOW // 2
_BAND = 512  # Rows scored at a time, which bounds the memory.


def psnr(original: Pixels, copy: Pixels, mask: NDArray[np.bool_] | None = None) -> float:
    """In dB, over all channels of all pixels, or of those in the [height, width] mask."""
    error = original.astype(np.int16) - copy
    error = (error if mask is None else error[mask]).ravel()
    squares = np.einsum("i,i", error, error, dtype=np.int64)
    return min(MAX_PSNR, 10 * math.log10(255**2 * error.size / squares)) if squares else MAX_PSNR


def ssim(original: Pixels, copy: Pixels, mask: NDArray[np.bool_] | None = None) -> float:
    """Wang et al. (2004) with an 11-pixel Gaussian window, averaged over the channels.

    The mean is over the windows that lie within the picture, or over those centred in the mask.
    """
    from skimage.metrics import structural_similarity  # Slow to import, and seldom needed.

    if mask is None and min(original.shape[:2]) >= _WINDOW:
        mask = np.ones(original[_EDGE:-_EDGE, _EDGE:-_EDGE].shape[:2], bool)
    else:
        mask = np.ones(original.shape[:2], bool) if mask is None else mask
        padding = [(_EDGE, _EDGE), (_EDGE, _EDGE), (0, 0)]
        original, copy = (np.pad(pixels, padding, mode="symmetric") for pixels in (original, copy))
    total = 0.0
    for top in range(0, len(mask), _BAND):
        band = np.s_[top : top + _BAND + 2 * _EDGE]
        _, scores = structural_similarity(
            original[band].astype(np.float32),
            copy[band].astype(np.float32),
            channel_axis=2,
            data_range=255,
            gaussian_weights=True,
            use_sample_covariance=False,
            full=True,
        )
        total += scores[_EDGE:-_EDGE, _EDGE:-_EDGE][mask[top : top + _BAND]].sum(dtype=np.float64)
    return float(total / original.shape[2] / mask.sum()) if mask.any() else 1.0


class View:
    """A picture as a viewer shows it, to score a copy that has the same wholly clear pixels.

    Colours are in sRGB. A viewer's background is unknown, so a picture with transparency is scored
    on black and on white, and the worse counts.
    """

    def __init__(self, picture: Picture) -> None:
        colour, alpha = picture.srgb(), picture.alpha
        self.shown = [colour]
        if alpha is not None:
            soft = ((alpha > 0) & (alpha < 255)).any()  # Otherwise the background hides no error.
            self.shown = [on_background(colour, alpha, level) for level in (0, 255)[: 1 + soft]]

    def psnr(self, copy: "View", mask: Mask | None = None) -> float:
        return min(psnr(*pair, mask) for pair in zip(self.shown, copy.shown, strict=False))

    def ssim(self, copy: "View", mask: Mask | None = None) -> float:
        return min(ssim(*pair, mask) for pair in zip(self.shown, copy.shown, strict=False))
