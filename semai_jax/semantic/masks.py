"""Subject masks: reading them as people save them, scaling and scoring them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from semai_jax.errors import InputError
from semai_jax.files import PathLike
from semai_jax.images.io import Mask, Pixels, read_header, read_picture, resize

_MAX_LABEL = 63  # Grey values up to this are class numbers, if there are no others but 255.
_BLACK = 32  # Above JPEG's noise, and below VOC's darkest colour.


def read_mask(path: PathLike, shape: tuple[int, ...] | None = None) -> Mask:
    """Reads a mask that is white or coloured on black, numbered from 0, or a cut-out's alpha.

    Args:
      path: the mask's file.
      shape: that of its picture, (height, width, ...), which the mask must match.
    """
    picture = read_picture(path)
    height, width, _ = picture.colour.shape
    if shape is not None and (height, width) != shape[:2]:
        raise InputError(
            f"the mask {path} is {width}x{height} and its picture is {shape[1]}x{shape[0]}; "
            "save it at the picture's size"
        )
    if picture.alpha is not None and picture.alpha.min() < 128:
        return picture.alpha >= 128

    values: NDArray = picture.colour.max(axis=-1)
    if picture.colour.shape[-1] == 1 and read_header(path).deep:
        with Image.open(path) as image:  # At 8 bits, a 16-bit 1 would be 0.
            values = np.nan_to_num(np.asarray(ImageOps.exif_transpose(image)))
    elif (values - picture.colour.min(axis=-1)).max() >= _BLACK:
        if values.min() >= _BLACK:
            raise InputError(f"the mask {path} has no black background; save it as white on black")
        return values >= _BLACK

    top = values.max()
    numbered = values.dtype.kind != "f" and ((values <= _MAX_LABEL) | (values == 255)).all()
    return values > (values.min() if numbered and values.min() < top else top / 2)


def semantic_picture(pixels: Pixels, mask: Mask | None) -> Pixels:
    """The subject on black (x in the paper), or the whole picture if it has no clear subject."""
    return pixels if mask is None else pixels * mask[..., None]


def rescale(values: NDArray, height: int, width: int) -> NDArray[np.float32]:
    """Resamples a [height, width] map of logits or shares."""
    return resize(values.astype(np.float32), height, width, Image.Resampling.BILINEAR)


def iou(first: Mask, second: Mask) -> float:
    """Intersection over union; 1 if both masks are empty."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0
