"""What a file's tags say about how to show its pixels: their colours, and their shape."""

import contextlib
import struct
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, TiffImagePlugin

from semai_jax.files import PathLike
from semai_jax.images import colour, containers

_MOST_STRETCH = 5  # A fax needs up to 4.2. Anything more is a writer's mistake.
_LEAST_STRETCH = 1.01
_SRGB_GAMMA, _GAMMA_TOLERANCE = 1 / 2.2, 0.05
_TELEVISION = colour.Curve(2.4)  # BT.1886. Browsers show video's curve so in PNG, but not in AVIF.
_UNKNOWN = 2
_HDR = "HDR colours, which a lossy copy would not keep"


class Appearance(NamedTuple):
    profile: bytes | None = None  # ICC, however the file named its colours.
    aspect: float = 1.0  # A pixel's width over its height, before the picture is turned upright.
    unshowable: str = ""  # What the file has that no profile of ours expresses.


def read_appearance(image: Image.Image, path: PathLike) -> Appearance:
    """Of a file that is open and not yet decoded."""
    profile, codes, aspect = image.info.get("icc_profile"), b"", _declared_aspect(image)
    profile = profile if isinstance(profile, bytes) else None
    grey = Image.getmodebase(image.mode) == "L"
    if image.format == "PNG":
        codes = _png_codes(path)
        if not (profile or "srgb" in image.info):
            profile = _png_profile(image, grey)
    elif image.format in ("AVIF", "HEIF"):
        for kind, content in containers.primary_properties(Path(path).read_bytes()):
            if kind == b"colr" and content.startswith(b"nclx") and len(content) >= 8:
                # Here a profile comes first, unless the codes say HDR.
                if not profile or content[7] in colour.HDR_CURVES:
                    codes = content[5:8:2]
            elif kind == b"pasp":
                aspect = _ratio(int.from_bytes(content[:4]), int.from_bytes(content[4:8]))
    elif image.format == "BMP":
        profile = _bmp_profile(path)

    if not codes:
        return Appearance(profile, aspect, _HDR if profile and colour.is_hdr(profile) else "")
    primaries, curve = codes
    if curve in colour.HDR_CURVES:
        return Appearance(profile, aspect, _HDR)
    if primaries not in colour.PRIMARIES or curve not in colour.CURVES:
        return Appearance(profile, aspect, "a colour space that a lossy copy would not keep")
    as_on_television = image.format == "PNG" and curve in colour.VIDEO_CURVES
    tone = _TELEVISION if as_on_television else colour.CURVES[curve]
    return Appearance(colour.make_profile(colour.PRIMARIES[primaries], tone, grey), aspect)


def _png_codes(path: PathLike) -> bytes:
    """The primaries and curve of a cICP chunk, which overrides every other tag."""
    with Path(path).open("rb") as file:
        for kind, size in containers.png_chunks(file):
            if kind == b"cICP" and size == 4:
                primaries, curve, _, full_range = file.read(4).ljust(4, b"\0")
                if _UNKNOWN in (primaries, curve) and curve not in colour.HDR_CURVES:
                    break
                return bytes([primaries if full_range else 0, curve])  # 0 names no primaries.
            if kind == b"IDAT":
                break
    return b""


def _png_profile(image: Image.Image, grey: bool) -> bytes | None:
    """From gAMA and cHRM. A lone gamma of about 1/2.2 is how old programs say sRGB."""
    gamma, primaries = image.info.get("gamma"), image.info.get("chromaticity", ())
    has_primaries = len(primaries) == 8
    if not gamma or (abs(gamma / _SRGB_GAMMA - 1) < _GAMMA_TOLERANCE and not has_primaries):
        return None
    primaries = primaries if has_primaries else colour.SRGB_PRIMARIES
    return colour.make_profile(primaries, colour.Curve(1 / gamma), grey)


def _bmp_profile(path: PathLike) -> bytes | None:
    data = Path(path).read_bytes()[14:]
    if len(data) < 124 or data[0] < 124 or data[56:60] != b"DEBM":  # A version 5 header's mark.
        return None
    start, size = struct.unpack_from("<2I", data, 112)
    return data[start : start + size]


def _declared_aspect(image: Image.Image) -> float:
    """From the pixels to a unit of length, across and down."""
    with contextlib.suppress(Exception):  # Pillow's EXIF parser raises many kinds.
        info = image.info
        if isinstance(image, TiffImagePlugin.TiffImageFile) or (
            image.format in ("JPEG", "MPO") and "jfif_density" not in info
        ):
            tags = image.getexif()
            across, down = tags[ExifTags.Base.XResolution], tags[ExifTags.Base.YResolution]
        else:
            across, down = info.get("jfif_density") or info.get("aspect") or info["dpi"]
        return _ratio(float(down), float(across))
    return 1.0


def _ratio(width: float, height: float) -> float:
    if not (width > 0 and height > 0):
        return 1.0
    stretch = max(width / height, height / width)
    return width / height if _LEAST_STRETCH < stretch <= _MOST_STRETCH else 1.0
