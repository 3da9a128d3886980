"""Reading pictures as a viewer shows them, and writing them."""

import contextlib
import dataclasses
import io
import logging
import re
import threading
import warnings
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import (
    ExifTags,
    Image,
    ImageCms,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    features,
)
from PIL.ImageOps import exif_transpose

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike

Pixels = NDArray[np.uint8]  # [height, width, channels]
Grey = NDArray[np.float32]  # [height, width], from 0 to 1.
Mask = NDArray[np.bool_]  # [height, width]; true on the subject.

MAX_PIXELS = 160_000_000
_limit_lock = threading.Lock()
_earlier_limits: list[int | None] = []  # One for each reader at work; the caller's is the first.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")


@dataclasses.dataclass(frozen=True)
class Picture:
    """An upright 8-bit picture, with what is needed to show it."""

    colour: Pixels  # One channel if grey, else three.
    alpha: NDArray[np.uint8] | None = None  # [height, width]; None if opaque.
    profile: bytes | None = None  # An ICC profile; None for sRGB.
    taken: datetime | None = None

    def rgb(self) -> Pixels:
        """What a viewer shows: sRGB, on white where transparent."""
        image = to_image(self.colour)
        image = _to_srgb(image, self.profile) if self.profile else image.convert("RGB")
        if self.alpha is not None:
            white = Image.new("RGB", image.size, "white")
            image = Image.composite(image, white, Image.fromarray(self.alpha))
        return np.asarray(image)

    def srgb(self) -> Pixels:
        """The colours as a viewer shows them, with no background. Grey stays one channel."""
        if not self.profile:
            return self.colour
        shown = _to_srgb(to_image(self.colour), self.profile)
        return np.atleast_3d(np.asarray(shown.convert("L") if self.colour.shape[2] == 1 else shown))

    def save_options(self) -> dict[str, bytes]:
        """The profile and date, as arguments for Pillow's `save`."""
        options = {"icc_profile": self.profile} if self.profile else {}
        if self.taken:
            exif = Image.Exif()
            details = exif.get_ifd(ExifTags.IFD.Exif)
            details[ExifTags.Base.DateTimeOriginal] = self.taken.isoformat(" ").replace("-", ":")
            options["exif"] = exif.tobytes()
        return options


@dataclasses.dataclass(frozen=True)
class Header:
    """What a picture file declares, read without decoding it."""

    pixels: int
    frames: int
    deep: bool  # More than 8 bits a sample.
    unshowable: str = ""  # What it has that we cannot show as a viewer would, such as HDR.


def read_header(path: PathLike) -> Header:
    suffix = Path(path).suffix.lower()
    with _opened(path) as image:
        # A camera's raw file is a TIFF whose first picture is only a thumbnail, and a stereo pair
        # with damaged EXIF opens as its first picture alone.
        camera_raw = image.format == "TIFF" and suffix not in (".tif", ".tiff")
        if camera_raw or (isinstance(image, _JpegWithoutDpi) and suffix == ".mpo"):
            raise InputError(f"{path} is not a picture that can be read")
        # A camera's JPEG may carry a thumbnail or a gain map as a second frame.
        extras = image.format == "MPO" and suffix != ".mpo"
        frames = 1 if extras else getattr(image, "n_frames", 1)
        return Header(image.width * image.height, frames, _is_deep(image) or _was_deep(image, path))


def read_picture(path: PathLike, *, at_least: int | None = None) -> Picture:
    """Reads a file's first frame.

    Args:
      path: a JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF or Netpbm file.
      at_least: lets a JPEG decode faster, at a reduced size with both sides this long or longer.
    """
    with _opened(path) as file:
        if at_least:
            file.draft(None, (at_least, at_least))
        image = _upright(file, path)
        profile, taken = image.info.get("icc_profile"), _date_taken(image)
        image = _to_8_bits(image) if _is_deep(image) else image
        alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
        if image.mode == "CMYK" and profile:
            image, profile = _to_srgb(image, profile), None
        image = image.convert("L" if Image.getmodebase(image.mode) == "L" else "RGB")
        return Picture(
            colour=np.atleast_3d(np.asarray(image)),
            alpha=None if alpha is None or alpha.min() == 255 else np.ascontiguousarray(alpha),
            profile=profile if profile and _changes_colours(profile, image.mode) else None,
            taken=taken,
        )


def read_draft(path: PathLike, pixels: int) -> tuple[Picture, tuple[int, int]]:
    """Quickly, a copy with no fewer than these pixels, and the full height and width."""
    with _opened(path) as file:
        longer, shorter = max(file.size), min(file.size)
    picture = read_picture(path, at_least=int((pixels * shorter / longer) ** 0.5) + 1)
    height, width, _ = picture.colour.shape
    return picture, (longer, shorter) if height > width else (shorter, longer)


def on_background(colour: Pixels, alpha: NDArray[np.uint8], level: int) -> Pixels:
    image = to_image(colour)
    behind = Image.new(image.mode, image.size, (level,) * colour.shape[2])
    return np.atleast_3d(np.asarray(Image.composite(image, behind, Image.fromarray(alpha))))


def read_rgb(path: PathLike) -> Pixels:
    """[height, width, 3] sRGB pixels, as a viewer shows them."""
    return read_picture(path).rgb()


def read_grey(path: PathLike) -> Grey:
    """A measurement, such as a micrograph. Deep values, whose range is arbitrary, are stretched."""
    with _opened(path) as file:
        if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
            logging.getLogger(__name__).warning(
                "%s is a stack, and only its first page is used", path
            )
        if _is_deep(file) or (file.mode == "L" and not file.info):
            values = np.asarray(_upright(file, path), np.float32)
            if file.mode == "L":
                return values / np.float32(255)
            values = np.nan_to_num(values, posinf=0, neginf=0)
            return (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(Image.fromarray(read_rgb(path)).convert("L"), np.float32) / np.float32(255)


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
    if comment:
        texts.add_text("Comment", comment)
    to_image(pixels).save(file, "PNG", compress_level=3, pnginfo=texts, **picture.save_options())
    return file.getvalue()


@contextlib.contextmanager
def our_pixel_limit() -> Iterator[None]:
    """Lifts Pillow's global limit while any thread reads. Pillow 13 allows AV1 only half of it."""
    with _limit_lock:
        _earlier_limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = 2 * MAX_PIXELS
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS = _earlier_limits.pop()


class _JpegWithoutDpi(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Pillow refuses a whole JPEG for some damage to this tag, which we never use."""


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        return Image.open(file, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        file.seek(0)
        with contextlib.suppress(SyntaxError):
            return _JpegWithoutDpi(file)
        raise


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[ImageFile.ImageFile]:
    too_large = InputError(f"{path} is over the limit of {MAX_PIXELS:,} pixels")
    warnings.filterwarnings("ignore", module="PIL")  # Of odd EXIF, and of sizes that we check.
    with Path(path).open("rb") as file, our_pixel_limit():
        if not file.seekable():
            raise InputError(f"{path} is a pipe; a picture must be in a file")
        try:
            with _open(file) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise too_large
                yield image
        except Image.DecompressionBombError:
            raise too_large from None
        except Image.UnidentifiedImageError:
            if Path(path).suffix.lower() == ".avif" and not features.check("avif"):
                raise InputError(f"{path} is AVIF, which this Pillow was built without") from None
            raise InputError(f"{path} is not a picture that can be read") from None
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise InputError(f"{path} is a damaged picture: {error}") from error


def _upright(file: Image.Image, path: PathLike) -> Image.Image:
    """Decodes an opened file and turns it upright."""
    try:
        file.load()
    except OSError:
        if file.format != "JPEG":
            raise
        # The decoder reads a few bytes ahead, so it stalls on a JPEG that has lost only its end
        # marker. No pixel is missing if it makes no difference what those bytes are.
        data = Path(path).read_bytes()
        file, other = (_open(io.BytesIO(data + 16 * filler)) for filler in (b"\0", b"\xfe"))
        if file.tobytes() != other.tobytes():
            raise
    with contextlib.suppress(Exception):  # As in a viewer, junk EXIF counts as none.
        exif_transpose(file, in_place=True)
    return file


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def _was_deep(image: ImageFile.ImageFile, path: PathLike) -> bool:
    """Whether Pillow narrows this file's colours to 8 bits as it reads them."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return bool(np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1)) > 8)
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
    low = min(values.min(), 0)
    high = max(values.max(), 1 if image.mode == "F" else 65535)
    grey = np.rint((values - low) * (255 / (high - low))).astype(np.uint8)
    if "transparency" in image.info:
        grey = np.dstack([grey, (values != image.info["transparency"]) * np.uint8(255)])
    return Image.fromarray(grey)


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB"
        )
    except ImageCms.PyCMSError:  # Viewers ignore a broken or mismatched profile.
        return image.convert("RGB")
    return transform.apply(image)


def _changes_colours(profile: bytes, mode: str) -> bool:
    """Most embedded profiles are sRGB under another name, and need not be carried."""
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    chart = Image.fromarray(np.stack(np.meshgrid(*[levels] * 3), -1).reshape(1, -1, 3))
    chart = chart.convert(mode)
    shown = np.asarray(_to_srgb(chart, profile), np.int16)
    return bool(np.abs(shown - np.asarray(chart.convert("RGB"))).max() > 2)


def _date_taken(image: Image.Image) -> datetime | None:
    with contextlib.suppress(Exception):  # Pillow's EXIF parser raises many kinds.
        exif = image.getexif()
        text = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}[ExifTags.Base.DateTimeOriginal]
        # Cameras vary the separators, add a time zone, and call midnight 24:00.
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
        return datetime(year, month, day, hour % 24, minute) + timedelta(seconds=second)
    return None
