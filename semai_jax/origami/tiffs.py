"""TIFFs that Pillow cannot open or misreads, such as the float64 ones that NumPy's users save."""

import logging
from pathlib import Path

import numpy as np
from PIL import TiffImagePlugin
lazy import tifffile

from semai_jax.errors import InputError, first_line
from semai_jax.files import PathLike
from semai_jax.images.io import Grey, full_range
from semai_jax.images.opening import MAX_PIXELS, NotAPictureError, opened, too_large

logger = logging.getLogger(__name__)

_SIGNED = 2  # A sample format.
_PLAIN = ("raw", "packbits", "tiff_adobe_deflate", "tiff_deflate")  # tifffile needs no codecs.


def is_misread(path: PathLike) -> bool:
    """Pillow wraps signed bytes, and keeps only the high byte of a deep colour."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        return False
    with opened(path) as file:
        if not isinstance(file, TiffImagePlugin.TiffImageFile):
            return False
        bits = np.max(file.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1))
        signed = np.max(file.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, 1)) == _SIGNED
        misread = (file.mode == "L" and signed) or (file.mode in ("RGB", "RGBA") and bits > 8)
        return bool(misread and file.info["compression"] in _PLAIN)


def read_unusual_tiff(path: PathLike) -> Grey:
    """The first page, stretched to levels from 0 to 1. Its colours, if any, are averaged."""
    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            is_flat = page.axes.replace("S", "") == "YX"
            if not is_flat or page.dtype is None or page.dtype.kind not in "fiu":
                raise NotAPictureError(path)
            if page.imagelength * page.imagewidth > MAX_PIXELS:
                raise too_large(path)
            if len(file.pages) > 1:
                logger.warning("%s is a stack, and only its first page is used", path)
            values = page.asarray().astype(np.float64, copy=False)
    except tifffile.TiffFileError, IndexError:
        raise NotAPictureError(path) from None
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged picture: {first_line(error)}") from None
    if "S" in page.axes:
        samples = np.moveaxis(values, page.axes.index("S"), 0)
        values = samples[: len(samples) - len(page.extrasamples)].mean(0)
    if not np.isfinite(values).any():
        raise InputError(f"{path} has no finite grey level")
    return full_range(values)
