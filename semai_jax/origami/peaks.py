"""Finding dots as the peaks of a map."""

import numpy as np
from numpy.typing import NDArray

REACH = 3  # A peak is the highest value this far around.
_DOWN, _ACROSS = np.indices((2 * REACH + 1,) * 2).reshape(2, -1) - REACH


def peaks(
    values: NDArray[np.float32], least: float, worth: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    """[peaks, 3]: the x, y and height of each local maximum above `least`, from the top down.

    With a map of `worth`, its value at the peak takes the place of the height.
    """
    height, width = values.shape
    padded = np.zeros((height + 2 * REACH, width + 2 * REACH), values.dtype)
    padded[REACH:-REACH, REACH:-REACH] = values
    flat, stride = padded.ravel(), padded.shape[1]
    places = np.flatnonzero(flat > max(least, 0))
    # Of equal neighbours the first wins. Most pixels fail the quicker test, against two of them.
    places = places[(flat[places] > flat[places - 1]) & (flat[places] >= flat[places + 1])]
    around = flat[places[:, None] + (_DOWN * stride + _ACROSS)]
    highest = around.argmax(1) == len(_DOWN) // 2
    around = around[highest]
    rows, columns = np.divmod(places[highest] - REACH * (stride + 1), stride)
    heights = around.max(1)
    weights = np.maximum(around - heights[:, None] / 3, 0)
    x, y = (weights @ offsets / weights.sum(1) for offsets in (_ACROSS, _DOWN))
    heights = heights if worth is None else worth[rows, columns]
    return np.column_stack([columns + x, rows + y, heights]).astype(np.float32)


def same_dots(found: NDArray[np.floating], dots: NDArray[np.floating], within: float = 2) -> bool:
    """Whether `found` has one point `within` pixels of each of [slots, 4] dots, and no other."""
    dots = dots[dots[:, 3] != 0]
    near = np.linalg.norm(found[:, None, :2] - dots[:, :2], axis=-1) <= within
    return len(found) == len(dots) and bool(near.any(0).all())
