"""PSNR and SSIM of 8-bit pictures."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from semai_jax.images.io import Mask, Picture, Pixels, on_background

MAX_PSNR = 100.0  # Stands for "identical", so that means and JSON stay finite.
_WINDOW = 11
_EDGE = _WINDOW // 2
_SIGMA = 1.5
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_TILE = 32  # SSIM is taken a row of such tiles at a time, which bounds the memory.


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
    if mask is None and min(original.shape[:2]) >= _WINDOW:
        mask = np.ones(original[_EDGE:-_EDGE, _EDGE:-_EDGE].shape[:2], bool)
    else:
        mask = np.ones(original.shape[:2], bool) if mask is None else mask
        padding = [(_EDGE, _EDGE), (_EDGE, _EDGE), (0, 0)]
        original, copy = (np.pad(pixels, padding, mode="symmetric") for pixels in (original, copy))
    if not mask.any():
        return 1.0
    spare = [(0, -side % _TILE) for side in mask.shape]
    counted = sliding_window_view(np.pad(mask, spare), (_TILE, _TILE))[::_TILE, ::_TILE]
    tiles = [
        sliding_window_view(np.pad(pixels, [*spare, (0, 0)]), (_TILE + 2 * _EDGE,) * 2, (0, 1))
        for pixels in (original, copy)
    ]
    total = 0.0
    for row, wanted in enumerate(counted):
        scores = _similarity(*(each[row * _TILE, ::_TILE] for each in tiles))
        total += (scores * wanted[:, None]).sum(dtype=np.float64)
    return float(total / original.shape[2] / mask.sum())


def _similarity(original: Pixels, copy: Pixels) -> NDArray[np.floating]:
    """The SSIM of each window that lies within a tile. The last two axes are the tile's sides.

    The blur is a product with a banded matrix, which is several times as fast as SciPy's filter.
    """
    taps = np.exp(-((np.arange(_WINDOW) - _EDGE) ** 2) / (2 * _SIGMA**2))
    band = np.zeros((_TILE, _TILE + 2 * _EDGE), np.float32)
    for row in range(_TILE):
        band[row, row : row + _WINDOW] = taps / taps.sum()
    # Sums and differences need four blurs, where the two pictures themselves need five.
    first, second = (np.ascontiguousarray(each, np.float32) for each in (original, copy))
    both, apart = first + second, first - second
    centred = both - 255  # Smaller squares round less.
    mean_centred, mean_apart, square_centred, square_apart = (
        band @ each @ band.T for each in (centred, apart, centred**2, apart**2)
    )
    level_both, level_apart = (mean_centred + 255) ** 2 + 2 * _C1, mean_apart**2
    spread_both = square_centred - mean_centred**2 + 2 * _C2
    spread_apart = square_apart - level_apart
    luminance = (level_both - level_apart) / (level_both + level_apart)
    return luminance * (spread_both - spread_apart) / (spread_both + spread_apart)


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

    def psnr(self, copy: View, mask: Mask | None = None) -> float:
        return min(psnr(*pair, mask) for pair in zip(self.shown, copy.shown, strict=False))

    def ssim(self, copy: View, mask: Mask | None = None) -> float:
        return min(ssim(*pair, mask) for pair in zip(self.shown, copy.shown, strict=False))
