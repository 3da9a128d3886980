"""Opening a picture's file within our limits, with one clear line for each way that it fails."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from PIL import (
    AvifImagePlugin,
    ExifTags,
    Image,
    ImageFile,
    JpegImagePlugin,
    TiffImagePlugin,
    features,
)
from PIL.ImageOps import exif_transpose

from semai_jax.errors import InputError, first_line
from semai_jax.files import PathLike
from semai_jax.runtime import cores

MAX_PIXELS = 160_000_000
_limit_lock = threading.Lock()
# One pair for each reader at work; the caller's is the first.
_earlier_limits: list[tuple[int | None, int]] = []
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_HEIC_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"
_SIDEWAYS = 5, 6, 7, 8  # EXIF's orientations that exchange the width and the height.


class NotAPictureError(InputError):
    """A file is in no picture format that we read."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(f"{path} is not a picture that can be read")


@contextlib.contextmanager
def our_limits() -> Iterator[None]:
    """Sets Pillow's global limits on pixels and AV1's threads while any thread reads."""
    with _limit_lock:
        _earlier_limits.append((Image.MAX_IMAGE_PIXELS, AvifImagePlugin.DEFAULT_MAX_THREADS))
        Image.MAX_IMAGE_PIXELS = 2 * MAX_PIXELS  # Pillow allows AV1 only half of it.
        AvifImagePlugin.DEFAULT_MAX_THREADS = cores()
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS, AvifImagePlugin.DEFAULT_MAX_THREADS = _earlier_limits.pop()


class JpegWithoutDpi(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Pillow refuses a whole JPEG for some damage to this tag, which we never use."""


def _open(file: IO[bytes], path: PathLike) -> ImageFile.ImageFile:
    try:
        return Image.open(file, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        file.seek(0)
        start = file.read(64)
        file.seek(0)
        if start[4:8] == b"ftyp" and any(brand in start for brand in _HEIC_BRANDS):
            return _open_heic(file, path)
        with contextlib.suppress(SyntaxError):
            return JpegWithoutDpi(file)
        raise


def _open_heic(file: IO[bytes], path: PathLike) -> ImageFile.ImageFile:
    try:
        import pillow_heif  # An extra, because its wheels are under the GPL.
    except ImportError:
        raise InputError(f"{path} is HEIC, which needs `pip install 'semai_jax[heic]'`") from None
    pillow_heif.options.DECODE_THREADS = min(pillow_heif.options.DECODE_THREADS, cores())
    return pillow_heif.HeifImageFile(file)


@contextlib.contextmanager
def opened(path: PathLike) -> Iterator[ImageFile.ImageFile]:
    warnings.filterwarnings("ignore", module="PIL")  # Of odd EXIF, and of sizes that we check.
    with Path(path).open("rb") as file, our_limits():
        if not file.seekable():
            raise InputError(f"{path} is a pipe; a picture must be in a file")
        try:
            with _open(file, path) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise too_large(path)
                yield image
        except Image.DecompressionBombError:
            raise too_large(path) from None
        except Image.UnidentifiedImageError:
            if Path(path).suffix.lower() == ".avif" and not features.check("avif"):
                raise InputError(f"{path} is AVIF, which this Pillow was built without") from None
            raise NotAPictureError(path) from None
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise InputError(f"{path} is a damaged picture: {first_line(error)}") from error


def too_large(path: PathLike) -> InputError:
    return InputError(f"{path} is over the limit of {MAX_PIXELS:,} pixels")


def upright(file: Image.Image, path: PathLike) -> tuple[Image.Image, bool]:
    """Decodes an opened file and turns it upright. Also says whether it lay on its side."""
    # Pillow turns a TIFF as it decodes it.
    sideways = isinstance(file, TiffImagePlugin.TiffImageFile) and _is_sideways(file)
    try:
        file.load()
    except OSError:
        if file.format != "JPEG":
            raise
        # The decoder reads a few bytes ahead, so it stalls on a JPEG that has lost only its end
        # marker. No pixel is missing if it makes no difference what those bytes are.
        data = Path(path).read_bytes()
        file, other = (_open(io.BytesIO(data + 16 * end), path) for end in (b"\0", b"\xfe"))
        if file.tobytes() != other.tobytes():
            raise
    sideways = sideways or _is_sideways(file)
    with contextlib.suppress(Exception):  # As in a viewer, junk EXIF counts as none.
        exif_transpose(file, in_place=True)
    return file, sideways


def _is_sideways(image: Image.Image) -> bool:
    with contextlib.suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    return False
