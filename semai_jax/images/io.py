"""Reading pictures as a viewer shows them, and writing them."""

import dataclasses
import io
import logging
import math
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageFile, PngImagePlugin, TiffImagePlugin

from semai_jax.errors import require
from semai_jax.files import PathLike
from semai_jax.images.appearance import read_appearance
from semai_jax.images.colour import changes_colours, is_rgb, to_srgb
from semai_jax.images.extras import Extras, find_extras
from semai_jax.images.metadata import PNG_CREDITS, Credits, Metadata, to_exif
from semai_jax.images.opening import (
    MAX_PIXELS,
    JpegWithoutDpi,
    NotAPictureError,
    opened,
    too_large,
    upright,
)

Pixels = NDArray[np.uint8]  # [height, width, channels]
Grey = NDArray[np.float32]  # [height, width], from 0 to 1.
Mask = NDArray[np.bool_]  # [height, width]; true on the subject.

_NO_CREDITS = Credits()
_NO_DATA = 1e30  # Besides NaN, programs mark a missing measurement with the largest float.


@dataclasses.dataclass(frozen=True)
class Picture:
    """An upright 8-bit picture of square pixels, with what is needed to show it."""

    colour: Pixels  # One channel if grey, else three.
    alpha: NDArray[np.uint8] | None = None  # [height, width]; None if opaque.
    profile: bytes | None = None  # An ICC profile; None for sRGB.
    taken: datetime | None = None
    credits: Credits = _NO_CREDITS

    def rgb(self) -> Pixels:
        """What a viewer shows: sRGB, on white where transparent."""
        colour = self.srgb() if self.alpha is None else on_background(self.srgb(), self.alpha, 255)
        return np.asarray(to_image(colour).convert("RGB"))

    def srgb(self) -> Pixels:
        """The colours as a viewer shows them, with no background. Grey stays one channel."""
        if not self.profile:
            return self.colour
        shown = to_srgb(to_image(self.colour), self.profile)
        return np.atleast_3d(np.asarray(shown.convert("L") if self.colour.shape[2] == 1 else shown))

    def save_options(self) -> dict[str, bytes]:
        """The profile, date and credits, as arguments for Pillow's `save`."""
        options = {"icc_profile": self.profile, "exif": to_exif(self.taken, self.credits)}
        return {name: value for name, value in options.items() if value}


@dataclasses.dataclass(frozen=True)
class Header:
    """What a picture file declares, read without decoding it."""

    pixels: int
    frames: int
    deep: bool  # More than 8 bits a sample.
    unshowable: str = ""  # What it has that we cannot show as a viewer would, such as HDR.


class _Decoded(NamedTuple):
    picture: Picture  # With its pixels in the file's shape, and perhaps fewer of them.
    shape: tuple[int, int]  # The height and width of the whole picture in square pixels.
    stretch: tuple[float, float]  # What makes its pixels square, down and across.
    image: Image.Image
    tags: Metadata

    def squared(self) -> Picture:
        if self.stretch == (1, 1):
            return self.picture
        colour, alpha = self.picture.colour, self.picture.alpha
        shape = _stretched(colour.shape, self.stretch)
        alpha = None if alpha is None else resize(alpha, *shape, Image.Resampling.NEAREST)
        # Blending would show the colours that lie under clear pixels.
        kernel = Image.Resampling.BICUBIC if alpha is None else Image.Resampling.NEAREST
        return dataclasses.replace(self.picture, colour=resize(colour, *shape, kernel), alpha=alpha)


def read_header(path: PathLike) -> Header:
    suffix = Path(path).suffix.lower()
    with opened(path) as image:
        # A camera's raw file is a TIFF whose first picture is only a thumbnail, and a stereo pair
        # with damaged EXIF opens as its first picture alone.
        camera_raw = image.format == "TIFF" and suffix not in (".tif", ".tiff")
        if camera_raw or (isinstance(image, JpegWithoutDpi) and suffix == ".mpo"):
            raise NotAPictureError(path)
        # A camera's JPEG may carry a thumbnail or a gain map as a second frame.
        extras = image.format == "MPO" and suffix != ".mpo"
        return Header(
            pixels=image.width * image.height,
            frames=1 if extras else getattr(image, "n_frames", 1),
            deep=_is_deep(image) or _was_deep(image, path),
            unshowable=read_appearance(image, path).unshowable,
        )


def read_picture(path: PathLike, *, at_least: int | None = None) -> Picture:
    """Reads a file's first frame. Pixels that are not square are stretched until they are.

    Args:
      path: a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or Netpbm file.
      at_least: lets a JPEG decode faster, at a reduced size with both sides this long or longer.
    """
    with opened(path) as file:
        return _decode(file, path, at_least).squared()


def read_with_extras(path: PathLike) -> tuple[Picture, Extras]:
    """A picture, and what else its file holds."""
    with opened(path) as file:
        decoded = _decode(file, path)
        return decoded.squared(), find_extras(decoded.image, decoded.tags, path)


def read_draft(path: PathLike, pixels: int) -> tuple[Picture, tuple[int, int]]:
    """Quickly, a copy with no fewer than these pixels, and the full height and width."""
    with opened(path) as file:
        decoded = _decode(
            file, path, math.ceil(math.sqrt(pixels * min(file.size) / max(file.size)))
        )
        return decoded.squared(), decoded.shape


def _decode(file: Image.Image, path: PathLike, at_least: int | None = None) -> _Decoded:
    (profile, aspect, _), (width, height) = read_appearance(file, path), file.size
    if at_least:
        file.draft(None, (at_least, at_least))
    tagged, sideways = upright(file, path)
    if sideways:
        aspect = 1 / aspect
        if file.format != "TIFF":  # Pillow gives a TIFF's size as it will be once upright.
            width, height = height, width
    stretch = max(1 / aspect, 1), max(aspect, 1)
    shape = _stretched((height, width), stretch)
    if math.prod(shape) > MAX_PIXELS:
        raise too_large(path)

    tags = Metadata.of(tagged)
    image = _to_8_bits(tagged) if _is_deep(tagged) else tagged
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    if image.mode == "CMYK" and profile:
        image, profile = to_srgb(image, profile), None
    image = image.convert("L" if Image.getmodebase(image.mode) == "L" else "RGB")
    if image.mode == "L" and profile and is_rgb(profile) and changes_colours(profile, "RGB"):
        image, profile = to_srgb(image.convert("RGB"), profile).convert("L"), None
    picture = Picture(
        colour=np.atleast_3d(np.asarray(image)),
        alpha=None if alpha is None or alpha.min() == 255 else np.ascontiguousarray(alpha),
        profile=profile if profile and changes_colours(profile, image.mode) else None,
        taken=tags.taken(),
        credits=tags.credits(),
    )
    return _Decoded(picture, shape, stretch, tagged, tags)


def _stretched(shape: tuple[int, ...], stretch: tuple[float, float]) -> tuple[int, int]:
    return round(shape[0] * stretch[0]), round(shape[1] * stretch[1])


def on_background(colour: Pixels, alpha: NDArray[np.uint8], level: int) -> Pixels:
    image = to_image(colour)
    behind = Image.new(image.mode, image.size, (level,) * colour.shape[2])
    return np.atleast_3d(np.asarray(Image.composite(image, behind, Image.fromarray(alpha))))


def read_rgb(path: PathLike) -> Pixels:
    """[height, width, 3] sRGB pixels, as a viewer shows them."""
    return read_picture(path).rgb()


def read_grey(path: PathLike) -> Grey:
    """A measurement, such as a micrograph. Deep values, whose range is arbitrary, are stretched."""
    with opened(path) as file:
        if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
            logging.getLogger(__name__).warning(
                "%s is a stack, and only its first page is used", path
            )
        if _is_deep(file) or (file.mode == "L" and not file.info):
            # Beside a float that lies far out, single precision would lose all the others.
            values = np.asarray(upright(file, path)[0], float if file.mode == "F" else np.float32)
            return values / np.float32(255) if file.mode == "L" else full_range(values)
        # Its pixels are not made square, so that positions are the file's own.
        rgb = _decode(file, path).picture.rgb()
    return np.asarray(Image.fromarray(rgb).convert("L"), np.float32) / np.float32(255)


def full_range(values: NDArray[np.floating]) -> NDArray:
    """Stretches measurements from 0 to 1. Those that are marked as missing take the median."""
    known = np.abs(values) < _NO_DATA
    if not known.all():
        values = np.where(known, values, np.median(values[known]) if known.any() else 0)
    return (values - values.min()) / (np.ptp(values) or 1)


def read_thumbnail(path: PathLike, size: int) -> Pixels:
    """The whole picture squeezed to [size, size, 3]."""
    return resize(read_picture(path, at_least=4 * size).rgb(), size, size)


def as_pixels(picture: ArrayLike, channels: tuple[int, ...] = (3,)) -> Pixels:
    """Checks a caller's pixels. Types other than uint8 do not say whether white is 1 or 255."""
    pixels = np.asarray(picture)
    require(
        pixels.dtype == np.uint8
        and pixels.size
        and pixels.ndim == 3
        and pixels.shape[2] in channels,
        f"pixels must be uint8 [height, width, {' or '.join(map(str, channels))}], "
        f"not {pixels.dtype} {list(pixels.shape)}",
    )
    return pixels


def resize(
    pixels: NDArray, height: int, width: int, kernel: Image.Resampling = Image.Resampling.BICUBIC
) -> NDArray:
    image = to_image(pixels).resize((width, height), kernel)
    return np.asarray(image).reshape(height, width, *pixels.shape[2:])


def to_png(picture: Picture, *, comment: str = "") -> bytes:
    pixels = picture.colour if picture.alpha is None else np.dstack([picture.colour, picture.alpha])
    file = io.BytesIO()
    texts = PngImagePlugin.PngInfo()
    for key, text in zip((*PNG_CREDITS, "Comment"), (*picture.credits, comment), strict=True):
        if text:
            texts.add_text(key, text)
    to_image(pixels).save(file, "PNG", compress_level=3, pnginfo=texts, **picture.save_options())
    return file.getvalue()


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def _was_deep(image: ImageFile.ImageFile, path: PathLike) -> bool:
    """Whether Pillow narrows this file's colours to 8 bits as it reads them."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return bool(np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1)) > 8)
    if image.format == "HEIF":
        return bool(image.info.get("bit_depth", 8) > 8)
    if image.format == "AVIF":
        configuration = Path(path).read_bytes().partition(b"av1C")[2]
        return any(flags & 0x40 for flags in configuration[2:3])
    arguments = image.tile[0].args if image.tile else None
    if image.format == "PPM" and isinstance(arguments, tuple):
        return bool(arguments[-1] > 255)
    return image.format == "PNG" and ";16" in str(arguments)


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey values, which Pillow's own conversion would clip."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    low = min(float(values.min()), 0)
    high = max(float(values.max()), 1 if image.mode == "F" else 65535)
    grey = np.rint((values - low) * (255 / (high - low))).astype(np.uint8)
    if "transparency" in image.info:
        grey = np.dstack([grey, (values != image.info["transparency"]) * np.uint8(255)])
    return Image.fromarray(grey)
