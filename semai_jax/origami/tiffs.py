"""Grey TIFFs that Pillow cannot open, such as the float64 ones that NumPy's users save."""

import logging

import numpy as np

from semai_jax.errors import InputError, first_line
from semai_jax.files import PathLike
from semai_jax.images.io import Grey
from semai_jax.images.opening import MAX_PIXELS, NotAPictureError, too_large

logger = logging.getLogger(__name__)


def read_unusual_tiff(path: PathLike) -> Grey:
    """The first page, stretched to levels from 0 to 1."""
    import tifffile  # Slow to import, and seldom needed.

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            if page.ndim != 2 or page.dtype is None or page.dtype.kind not in "fiu":
                raise NotAPictureError(path)
            if page.size > MAX_PIXELS:
                raise too_large(path)
            if len(file.pages) > 1:
                logger.warning("%s is a stack, and only its first page is used", path)
            values = page.asarray().astype(np.float64, copy=False)
    except (tifffile.TiffFileError, IndexError):
        raise NotAPictureError(path) from None
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged picture: {first_line(error)}") from None
    if not (finite := np.isfinite(values)).any():
        raise InputError(f"{path} has no finite grey level")
    values = np.where(finite, values, np.median(values[finite]))
    return ((values - values.min()) / (np.ptp(values) or 1)).astype(np.float32)
