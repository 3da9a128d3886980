"""Colour tags and pixel shapes, against the standards' own formulas and published matrices."""

import io
import struct
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from semai_jax.archive.photos import as_photo
from semai_jax.archive.sources import Source
from semai_jax.errors import InputError
from semai_jax.images.io import (
    Picture,
    read_draft,
    read_grey,
    read_header,
    read_picture,
    read_rgb,
    to_png,
)
from semai_jax.images.quality import View

RGB = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
# From linear light to linear sRGB, as in CSS Color 4 and ITU-R BT.2407.
P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
P3_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
SAME = np.eye(3)


def shown(pixels, matrix=SAME, gamma=None):
    x = pixels / 255
    light = x**gamma if gamma else np.where(x < 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    light = (light @ np.transpose(matrix)).clip(0, 1)
    return 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def write_png(path, pixels=RGB, options=None, **chunks):
    info = PngImagePlugin.PngInfo()
    for kind, content in chunks.items():
        info.add(kind.encode(), content)
    Image.fromarray(pixels).save(path, pnginfo=info, **options or {})
    return path


def write_coded(path, primaries, curve):
    """An AVIF or HEIC file, and the samples in it."""
    file = io.BytesIO()
    if path.suffix == ".avif":
        Image.fromarray(RGB).save(file, "AVIF", speed=10)
        samples = np.asarray(Image.open(file))
    else:
        pillow_heif = pytest.importorskip("pillow_heif")  # It needs a newer Pillow than we do.
        pillow_heif.from_pillow(Image.fromarray(RGB)).save(file)
        samples = np.array(pillow_heif.open_heif(file))
    before, mark, after = file.getvalue().partition(b"nclx")
    path.write_bytes(before + mark + struct.pack(">2H", primaries, curve) + after[4:])
    return samples


def gamma(value):
    return struct.pack(">I", round(1e5 / value))


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ({"gAMA": gamma(1)}, shown(RGB, gamma=1)),
        ({"gAMA": gamma(2.2)}, RGB),
        ({"gAMA": gamma(1.8), "cHRM": P3_CHROMATICITIES}, shown(RGB, P3, 1.8)),
        ({"gAMA": gamma(1), "sRGB": b"\0"}, RGB),
        ({"gAMA": gamma(1), "cICP": bytes([12, 13, 0, 1])}, shown(RGB, P3)),
        ({"gAMA": gamma(1), "cICP": bytes([2, 2, 0, 1])}, shown(RGB, gamma=1)),
        ({"cICP": bytes([9, 1, 0, 1])}, shown(RGB, BT2020, 2.4)),
        ({"gAMA": bytes(4)}, RGB),
        ({"gAMA": gamma(1), "cHRM": bytes(32)}, RGB),
    ],
)
def test_a_pngs_colour_tags_are_honoured_and_written_again(tmp_path, chunks, expected):
    path = write_png(tmp_path / "a.png", **chunks)
    np.testing.assert_allclose(read_rgb(path), expected, atol=2)
    path.write_bytes(to_png(read_picture(path)))
    np.testing.assert_allclose(read_rgb(path), expected, atol=2)
    np.testing.assert_array_equal(Image.open(path), RGB)


def test_grey_has_a_gamma_too(tmp_path, wide_profile):
    ramp = np.arange(256, dtype=np.uint8)[None]
    path = write_png(tmp_path / "a.png", ramp, gAMA=gamma(1))
    assert read_picture(path).colour.shape == (1, 256, 1)
    np.testing.assert_allclose(read_rgb(path), shown(np.dstack([ramp] * 3), gamma=1), atol=1)
    linear_rgb = read_picture(write_png(tmp_path / "b.png", gAMA=gamma(1))).profile
    other = write_png(tmp_path / "c.png", ramp, {"icc_profile": linear_rgb})
    np.testing.assert_allclose(read_rgb(other), read_rgb(path), atol=1)


@pytest.mark.parametrize("name", ["a.avif", "a.heic"])
def test_nclx_is_honoured_and_hdr_is_left_exact(tmp_path, name):
    samples = write_coded(path := tmp_path / name, 12, 13)
    np.testing.assert_allclose(read_rgb(path), shown(samples, P3), atol=2)
    assert as_photo(Source(path, name)).facts[:2] == (16, 24)
    write_coded(path, 9, 16)
    with pytest.raises(InputError, match="has HDR"):
        as_photo(Source(path, name))


@pytest.mark.parametrize(
    ("codes", "cause"),
    [([9, 18, 0, 1], "HDR"), ([1, 13, 0, 0], "space"), ([10, 17, 0, 1], "space")],
)
def test_colours_that_no_profile_expresses_are_named(tmp_path, codes, cause):
    assert cause in read_header(write_png(tmp_path / "a.png", cICP=bytes(codes))).unshowable


def test_a_bitmaps_own_profile_is_honoured(tmp_path, wide_profile):
    rows = RGB[::-1, :, ::-1].tobytes()
    header = struct.pack("<3I2H", 124, 24, 16, 1, 24).ljust(56, b"\0") + b"DEBM"
    header = header.ljust(112, b"\0") + struct.pack("<3I", 124 + len(rows), len(wide_profile), 0)
    (tmp_path / "a.bmp").write_bytes(
        b"BM" + struct.pack("<3I", 0, 0, 138) + header + rows + wide_profile
    )
    np.testing.assert_allclose(read_rgb(tmp_path / "a.bmp"), RGB[..., [1, 0, 2]], atol=1)


def test_heic_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    write_coded(tmp_path / "a.heic", 1, 13)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"a\.heic is HEIC.*semai_jax\[heic\]"):
        read_header(tmp_path / "a.heic")


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize(("orientation", "shape"), [(1, (32, 24)), (6, (24, 32))])
def test_tall_pixels_become_square(tmp_path, suffix, orientation, shape):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(RGB).save(path := tmp_path / f"a.{suffix}", dpi=(200, 100), exif=exif)
    assert read_rgb(path).shape[:2] == read_draft(path, 4)[1] == shape
    assert sorted(read_grey(path).shape) == [16, 24]


@pytest.mark.parametrize("dpi", [(300, 299), (1, 72), (0, 72)])
def test_a_resolution_that_means_nothing_stretches_nothing(tmp_path, dpi):
    Image.fromarray(RGB).save(tmp_path / "a.png", dpi=dpi)
    np.testing.assert_array_equal(read_rgb(tmp_path / "a.png"), RGB)


def test_scores_count_what_a_viewer_sees(tmp_path):
    linear = read_picture(write_png(tmp_path / "a.png", gAMA=gamma(1))).profile
    black, white = np.zeros((4, 4, 3), np.uint8), np.full((4, 4, 3), 255, np.uint8)
    # In linear light, a level of 1 shows as 13.
    score = View(Picture(black, profile=linear)).psnr(View(Picture(black + 1, profile=linear)))
    assert score == pytest.approx(20 * np.log10(255 / 13))
    for ink in (black, white):
        views = [View(Picture(ink, np.full((4, 4), alpha, np.uint8))) for alpha in (100, 110)]
        assert views[0].psnr(views[1]) == pytest.approx(20 * np.log10(255 / 10))
