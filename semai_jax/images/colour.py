"""ICC profiles: making one from any other way of naming colours, and applying one."""

import io
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

Primaries = tuple[float, ...]  # The x and y of white, red, green and blue.


class Curve(NamedTuple):
    """From a sample x to light: (a * x + b) ** gamma from the knee up, and slope * x below."""

    gamma: float
    a: float = 1
    b: float = 0
    slope: float = 0
    knee: float = 0


_D65, _C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
SRGB_PRIMARIES = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
SRGB_CURVE = Curve(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)

# By their codes in ITU-T H.273, which PNG's cICP and the nclx of AVIF and HEIC use. 2 is "unknown".
PRIMARIES: dict[int, Primaries] = {
    **dict.fromkeys((1, 2), SRGB_PRIMARIES),
    4: (*_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    **dict.fromkeys((6, 7), (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)),
    8: (*_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
VIDEO_CURVES = (1, 6, 14, 15)  # One curve for cameras, which leaves open how to show it.
CURVES: dict[int, Curve] = {
    **dict.fromkeys((2, 13, *VIDEO_CURVES), SRGB_CURVE),
    4: Curve(2.2),
    5: Curve(2.8),
    8: Curve(1),
}
HDR_CURVES = (16, 18)  # PQ and HLG.

_D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def make_profile(primaries: Primaries, curve: Curve, grey: bool) -> bytes | None:
    """A version 4 display profile, or None if the numbers describe no colours."""
    try:
        with np.errstate(all="raise"):
            adaptation, colorants = _adapted(primaries)
        tone = b"para" + struct.pack(">I2H", 0, 3, 0) + _fixed(np.array(curve))
        tags = {b"desc": _text("As the original was tagged"), b"cprt": _text("CC0")}
        tags |= {b"wtpt": _xyz(_D50), b"chad": b"sf32" + bytes(4) + _fixed(adaptation)}
        if grey:
            tags[b"kTRC"] = tone
        else:
            for letter, colorant in zip((b"r", b"g", b"b"), colorants.T, strict=True):
                tags |= {letter + b"XYZ": _xyz(colorant), letter + b"TRC": tone}
    except FloatingPointError, np.linalg.LinAlgError, struct.error:
        return None
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4s2I", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    kind = b"mntr" + (b"GRAY" if grey else b"RGB ") + b"XYZ "
    header = struct.pack(">3I12s6H", start + len(body), 0, 0x04300000, kind, 2000, 1, 1, 0, 0, 0)
    return ((header + b"acsp").ljust(68, b"\0") + _fixed(_D50)).ljust(128, b"\0") + table + body


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    # Little CMS's shortcut for grey is coarse in the shadows, and 256 values need none.
    flags = ImageCms.Flags.NOOPTIMIZE if image.mode == "L" else ImageCms.Flags.NONE
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB", flags=flags
        )
    except ImageCms.PyCMSError:  # Viewers ignore a broken or mismatched profile.
        return image.convert("RGB")
    if image.mode != "L":
        return transform.apply(image)
    levels = transform.apply(Image.frombytes("L", (256, 1), bytes(range(256))))
    return image.point(list(levels.convert("L").tobytes())).convert("RGB")


def is_rgb(profile: bytes) -> bool:
    return profile[16:20] == b"RGB "


def changes_colours(profile: bytes, mode: str) -> bool:
    """Most embedded profiles are sRGB under another name, and need not be carried."""
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    chart = Image.fromarray(np.stack(np.meshgrid(*[levels] * 3), -1).reshape(1, -1, 3))
    chart = chart.convert(mode)
    shown = np.asarray(to_srgb(chart, profile), np.int16)
    return bool(np.abs(shown - np.asarray(chart.convert("RGB"))).max() > 2)


def is_hdr(profile: bytes) -> bool:
    """Whether a profile's own cicp tag names an HDR curve."""
    return any(curve in HDR_CURVES for curve in profile.partition(b"cicp\0\0\0\0")[2][1:2])


def _adapted(primaries: Primaries) -> tuple[NDArray, NDArray]:
    """The matrices from XYZ under this white, and from linear RGB, to XYZ under ICC's D50."""
    x, y = np.reshape(primaries, (4, 2)).T
    points = np.stack([x, y, 1 - x - y])
    white, colorants = points[:, 0] / y[0], points[:, 1:]
    gains = (_BRADFORD @ _D50) / (_BRADFORD @ white)
    adaptation = np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD)
    return adaptation, adaptation @ (colorants * np.linalg.solve(colorants, white))


def _fixed(numbers: NDArray) -> bytes:
    return b"".join(struct.pack(">i", round(65536 * number)) for number in numbers.ravel().tolist())


def _xyz(point: NDArray) -> bytes:
    return b"XYZ " + bytes(4) + _fixed(point)


def _text(text: str) -> bytes:
    data = text.encode("utf-16-be")
    return b"mluc" + struct.pack(">3I4s2I", 0, 1, 12, b"enUS", len(data), 28) + data
