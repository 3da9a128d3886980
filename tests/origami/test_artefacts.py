import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from semai_jax import origami
from semai_jax.errors import InputError
from semai_jax.origami.artefacts import cleaned, read_micrograph
from semai_jax.origami.backgrounds import read_bases
from semai_jax.origami.folders import Label, labelled
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.scores import features_of


def painted(pixels, where, level):
    pixels = pixels.copy()
    pixels[where] = level
    return pixels


def lettered(pixels, top):
    ink = Image.new("1", pixels.shape[::-1])
    ImageDraw.Draw(ink).text((2, 72), "50 nm", fill=1)
    return painted(painted(pixels, np.asarray(ink), top), np.s_[84:87, 4:30], top)


FLAWS = {
    "hot-pixel": lambda p, top: painted(p, np.s_[3, 3], top),
    "dead-pixels": lambda p, _: painted(p, np.s_[::40, ::60], 0),
    "hot-cluster": lambda p, top: painted(p, np.s_[:2, :2], top),
    "hot-column": lambda p, top: painted(p, np.s_[:, 5], top),
    "black-bar": lambda p, _: painted(p, np.s_[82:87, 4:40], 0),
    "lettered-bar": lettered,
    "bar-and-hotter-pixel": lambda p, top: painted(lettered(p, top - top // 8), np.s_[3, 3], top),
    "border": lambda p, _: np.pad(p, 8),
    "bar-in-a-band": lambda p, top: painted(np.pad(p, [(0, 20), (0, 0)]), np.s_[98:102, 9:50], top),
    "turned": lambda p, _: painted(p, np.add(*np.indices(p.shape)) < 20, 0),
}


def deep(pixels):
    return 3000 + 4 * pixels.astype(np.uint16)


def test_flaws_hide_no_dot_and_add_none(procedural, save):
    files, expected = [], {}
    for pixels, count in zip(procedural.pixels[:7:3], procedural.counts[:7:3], strict=True):
        faint = 60 + pixels // 3
        for name, flaw in FLAWS.items():
            files.append(save(flaw(faint, 255), f"{name}-{count}.png"))
            files.append(save(flaw(deep(pixels), 65535), f"{name}-{count}.tif"))
        jpeg = io.BytesIO()
        Image.fromarray(painted(faint, np.s_[84:87, 4:30], 255)).save(jpeg, "JPEG", quality=90)
        files.append(save(np.asarray(Image.open(jpeg)), f"jpeg-{count}.png"))
        expected = dict.fromkeys(map(str, files), count) | expected
    assert {image.file: image.dots for image in origami.read(files).images} == expected


@pytest.mark.parametrize("flaw", ["hot-pixel", "dead-pixels", "black-bar", "lettered-bar"])
def test_bases_training_images_and_scores_keep_their_levels(procedural, save, flaw):
    plain = deep(procedural.pixels[4])
    files = [save(plain, "plain.tif"), save(FLAWS[flaw](plain, 65535), "flawed.tif")]

    class Pixels:
        fingerprint = "pixels"

        def __call__(self, pictures):
            return np.stack([picture.ravel() for picture in pictures])

    training = labelled([Label(file, 5, None) for file in files], DotSettings(), positions=False)
    bases = [base.levels for base in read_bases(files, boxes=False)]
    for first, second in bases, training.head(2).pixels / 255, features_of(files, Pixels()):
        assert np.abs(first - second).mean() < 0.02


def test_specimens_are_left_as_they_are(procedural, slab, save):
    y, x = np.indices((90, 135))
    distance, grain = np.hypot(x - 60, y - 40), np.random.default_rng(0).normal(0.2, 0.01, x.shape)
    lone_spot = np.exp(-(distance**2) / 8)
    pictures = [
        *procedural.pixels[:40] / 255,
        grain,
        grain + 0.7 * ((abs(x - 60) < 40) & (abs(y - 40) < 25)),  # A sharp, level structure.
        grain + 0.7 * lone_spot,
        lone_spot.round(2),  # On flat black.
        np.minimum(grain + np.clip(21 - distance, 0, 2), 1),  # Large and saturated.
        np.where(distance < 4, 1, grain),
        np.where(distance < 4, 0, (abs(x - 60) < 40) & (abs(y - 40) < 25)) + 0.0,  # A drawing.
    ]
    assert [n for n, picture in enumerate(pictures) if cleaned(picture) is not picture] == []
    np.testing.assert_array_equal(read_micrograph(save(slab, "slab.png")), slab / np.float32(255))


def test_a_float64_tiff_is_read_at_its_full_precision(procedural, tmp_path):
    pixels = procedural.pixels[4].astype(float)
    tifffile.imwrite(path := tmp_path / "a.tif", 1e9 + pixels / 1000)
    assert np.abs(read_micrograph(path) - (pixels - pixels.min()) / np.ptp(pixels)).max() < 1e-4
    for start in path.read_bytes()[:5000], path.read_bytes()[:8], b"text":
        path.write_bytes(start)
        with pytest.raises(InputError, match="picture"):
            read_micrograph(path)


def measured(pixels, kind, missing=None):
    values = (pixels * 1e-9).astype(kind)
    return values if missing is None else painted(values, np.s_[2, 2], missing)


TIFFS = {
    "signed bytes": lambda p: (p - 128.0).astype(np.int8),
    "deep colour": lambda p: np.dstack([p.astype(np.uint16)] * 3),
    "float colour": lambda p: np.dstack([measured(p, np.float32)] * 3),
    "no data": lambda p: measured(p, np.float32, np.finfo(np.float32).min),
    "no data, in float64": lambda p: measured(p, np.float64, np.finfo(np.float64).max),
    "a mark far below": lambda p: measured(p, np.float32, -9999),
    "NaN on a high floor": lambda p: painted(p + np.float32(1000), np.s_[:6, :6], np.nan),
}


@pytest.mark.parametrize("form", TIFFS)
def test_a_tiff_of_any_kind_keeps_its_levels(procedural, tmp_path, form):
    pixels = procedural.pixels[4]
    values = TIFFS[form](pixels)
    tifffile.imwrite(
        path := tmp_path / "a.tif", values, photometric="rgb" if values.ndim > 2 else 1
    )
    levels = read_micrograph(path)
    assert levels.dtype == np.float32
    assert np.median(np.abs(levels - (pixels - pixels.min()) / np.ptp(pixels))) < 0.01
