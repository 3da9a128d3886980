import io
import struct
from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from semai_jax.errors import InputError
from semai_jax.images import io as pictures
from semai_jax.images.io import Picture, read_header, read_picture, read_rgb, to_png

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    {
        1: RGB,
        2: RGB[:, ::-1],
        3: RGB[::-1, ::-1],
        4: RGB[::-1],
        5: RGB.swapaxes(0, 1),
        6: np.rot90(RGB),
        7: np.rot90(RGB)[:, ::-1],
        8: np.rot90(RGB, -1),
    }.items(),
)
@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_pictures_come_upright(tmp_path, orientation, stored, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_array_equal(read_rgb(tmp_path / f"a.{suffix}"), RGB)


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_16_bit_grey_is_scaled_and_not_clipped(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.array([[0, 257, 32896, 65535]], np.uint16)).save(path)
    assert read_rgb(path)[0, :, 1].tolist() == [0, 1, 128, 255]
    assert read_header(path).deep


def test_16_bit_colour_is_known_to_be_deep(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 65535\n" + bytes([128, 128, 0, 0, 255, 255]))
    assert read_header(tmp_path / "a.ppm").deep
    assert read_rgb(tmp_path / "a.ppm").tolist() == [[[128, 0, 255]]]


def test_transparency_shows_as_white(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0, 0], [0, 0, 0, 128], [9, 8, 7, 255]]], np.uint8)).save(
        tmp_path / "a.png"
    )
    assert read_rgb(tmp_path / "a.png").tolist() == [[[255] * 3, [127] * 3, [9, 8, 7]]]


def test_a_written_picture_reads_back_whole(tmp_path, wide_profile):
    picture = Picture(RGB, RGB[..., 0], wide_profile, datetime(1999, 12, 31, 23, 59, 58))
    (tmp_path / "a.png").write_bytes(to_png(picture))
    back = read_picture(tmp_path / "a.png")
    assert (back.colour == RGB).all() and (back.alpha == picture.alpha).all()
    assert (back.profile, back.taken) == (wide_profile, picture.taken)


def test_profiles_are_applied_unless_srgb_or_broken(tmp_path, wide_profile):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    for profile in (srgb.tobytes(), b"not a profile"):
        Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=profile)
        assert read_picture(tmp_path / "a.png").profile is None
    Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=wide_profile)
    shown = ImageCms.profileToProfile(Image.fromarray(RGB), io.BytesIO(wide_profile), srgb)
    np.testing.assert_array_equal(read_rgb(tmp_path / "a.png"), shown)
    assert np.abs(np.asarray(shown, int) - RGB).max() > 20


@pytest.mark.parametrize("kept", [0, 20, -40])
def test_an_unreadable_picture_is_named(tmp_path, kept):
    Image.fromarray(RGB.repeat(9, 0)).save(path := tmp_path / "broken.jpg")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"broken\.jpg"):
        read_rgb(path)


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(tmp_path, options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for seed in range(5):
        pixels = np.random.default_rng(seed).integers(0, 256, (32, 48, 3), np.uint8)
        Image.fromarray(pixels).save(path := tmp_path / "a.jpg", exif=exif, **options)
        data, whole = path.read_bytes(), read_rgb(path)
        for lost in (1, 2):
            path.write_bytes(data[:-lost])
            np.testing.assert_array_equal(read_rgb(path), whole)
        for lost in range(5, 250):
            path.write_bytes(data[:-lost])
            with pytest.raises(InputError, match="damaged"):
                read_rgb(path)


def test_a_declared_size_over_the_limit_is_refused(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 13000 13000 255\n")
    with pytest.raises(InputError, match=f"{pictures.MAX_PIXELS:,} pixels"):
        read_rgb(tmp_path / "a.pgm")


def test_awkward_files_load_as_a_viewer_shows_them(shared):
    loaded = {path.name: read_rgb(path) for path in (shared / "awkward").iterdir()}
    assert all(p.dtype == np.uint8 and p.shape[2] == 3 for p in loaded.values())
    for number in (3, 6, 7):
        difference = loaded[f"Landscape_{number}.jpg"].astype(int) - loaded["Landscape_1.jpg"]
        assert np.abs(difference).mean() < 5
    with Image.open(shared / "awkward" / "basn0g16.png") as deep:
        samples = read_picture(deep.filename).colour[..., 0]
        np.testing.assert_allclose(samples, np.asarray(deep) / 257, atol=0.5)
    headers = {name: read_header(shared / "awkward" / name) for name in loaded}
    deep = {name for name, header in headers.items() if header.deep}
    assert deep == {"basn0g16.png", "basn2c16.png", "rgb-3c-16b.tiff"}
    assert headers["anim.webp"].frames > 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2020-01-02 03:04:05", datetime(2020, 1, 2, 3, 4, 5)),
        ("2020:01:02 24:04:05+02:00", datetime(2020, 1, 2, 0, 4, 5)),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_dates_as_cameras_write_them(tmp_path, text, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTimeOriginal] = text
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg").taken == expected


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_damaged_exif_does_not_keep_a_picture_from_loading(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.XResolution] = 6, 72
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:02 03:04:05"
    rng = np.random.default_rng(0)
    for _ in range(150):
        damaged = bytearray(exif.tobytes()[: rng.integers(7, 200)])
        damaged[rng.integers(6, len(damaged))] = rng.integers(8)
        Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", exif=bytes(damaged))
        assert read_rgb(tmp_path / f"a.{suffix}").shape in ((6, 9, 3), (9, 6, 3))


@pytest.mark.parametrize("lost", [0, 2])
def test_a_jpeg_with_an_empty_resolution_tag_is_still_turned_upright(tmp_path, lost):
    orientation, resolution, unit = (0x112, 3, 1, 6), (0x11A, 2, 1, 0), (0x128, 3, 1, 2)
    tags = b"".join(struct.pack("<HHII", *tag) for tag in (orientation, resolution, unit))
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 3) + tags + bytes(4)
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg", exif=exif)
    path.write_bytes(path.read_bytes()[: -lost or None])
    assert read_rgb(path).shape == (9, 6, 3)
