"""Small sRGB copies of a picture, which outlive a loss that the picture itself does not."""

import dataclasses
import math

from semai_jax.codecs.photo import av1, layered, outline
from semai_jax.codecs.photo.layered import Preview
from semai_jax.images.io import Picture
from semai_jax.images.painting import fill_hidden

_SMALLEST_SIDE = 8
_QUICK_SPEED = 7
_QUICK_LEVEL = 54
_QUICK_PIXELS_A_BYTE = 24  # About what a photo gives at that level.
_MOST_QUICK_PIXELS = 2**19
_QUICK_TRIES = 4


def shrunk(picture: Picture, scale: float) -> Picture:
    shape = [max(round(n * scale), min(n, _SMALLEST_SIDE)) for n in picture.colour.shape[:2]]
    alpha = None if picture.alpha is None else layered.rescale(picture.alpha, *shape)
    return dataclasses.replace(picture, colour=layered.rescale(picture.colour, *shape), alpha=alpha)


def encode(small: Picture, level: int, speed: int) -> Preview:
    stream = av1.encode(small.srgb(), level, speed)
    if small.alpha is None:
        return Preview(stream, level)
    return Preview(stream, level, outline.encode(small.alpha < 128) or b"\0")


def quick_pixels(size: int) -> int:
    """The most pixels that `quick` makes use of."""
    return min(_QUICK_PIXELS_A_BYTE * size, _MOST_QUICK_PIXELS)


def quick(picture: Picture, size: int) -> Preview | None:
    """A preview of at most `size` bytes, usually from one or two fast encodings."""
    if picture.alpha is not None:
        # The colours under clear pixels would bleed into the others as the picture shrinks.
        picture = dataclasses.replace(
            picture, colour=fill_hidden(picture.colour, picture.alpha > 0)
        )
    small = shrunk(picture, min(1, math.sqrt(quick_pixels(size) / picture.colour[..., 0].size)))
    scale = 1.0
    for _ in range(_QUICK_TRIES):
        preview = encode(shrunk(small, scale), _QUICK_LEVEL, _QUICK_SPEED)
        taken = len(layered.to_bytes(preview))
        if taken <= size:
            return preview
        scale *= 0.95 * (size / taken) ** 0.65  # Bytes fall more slowly than pixels do.
    return None
