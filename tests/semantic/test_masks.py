import numpy as np
import pytest
from PIL import ExifTags, Image

from semai_jax.errors import InputError
from semai_jax.semantic.masks import iou, read_mask

MASK = np.zeros((40, 60), bool)
MASK[5:27, 11:50] = True
BYTES = MASK.astype(np.uint8)
CLASSES = BYTES * np.arange(1, 61, dtype=np.uint8)
NOISE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


def turned():
    image = Image.fromarray(np.rot90(BYTES * 255))
    image.getexif()[ExifTags.Base.Orientation] = 6
    return image


FORMS = {
    "bits.png": Image.fromarray(MASK),
    "ones.png": Image.fromarray(BYTES),
    "white.PNG": Image.fromarray(BYTES * 255),
    "greys.png": Image.fromarray(BYTES * 230 + 10),
    "classes.png": Image.fromarray(CLASSES),
    "lossy.jpg": Image.fromarray(BYTES * 255).convert("RGB"),
    "red.png": Image.fromarray(BYTES[..., None] * np.uint8([200, 0, 0])),
    "rgb-ones.png": Image.fromarray(BYTES).convert("RGB"),
    "opaque.png": Image.fromarray(BYTES * 255).convert("RGBA"),
    "cut-out.png": Image.fromarray(np.dstack([NOISE, BYTES * 255])),
    "voc.png": paletted(BYTES + (CLASSES > 30), [(0, 0, 0), (64, 0, 0), (192, 128, 128)]),
    "white-first.gif": paletted(1 - BYTES, [(255, 255, 255), (0, 0, 0)]),
    "deep-ones.png": Image.fromarray(MASK.astype(np.uint16)),
    "deep-white.png": Image.fromarray(MASK * np.uint16(65535)),
    "chances.tif": Image.fromarray(MASK * np.float32(0.8) + NOISE[..., 0] / np.float32(2000)),
    "turned.png": turned(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_mask_reads_the_same(tmp_path, name):
    image = FORMS[name]
    image.save(tmp_path / name, **({"exif": image.getexif()} if name == "turned.png" else {}))
    np.testing.assert_array_equal(read_mask(tmp_path / name, (40, 60, 3)), MASK)


@pytest.mark.parametrize("value", [0, 1, 255])
def test_a_flat_mask_is_empty_or_full(tmp_path, value):
    Image.new("L", (4, 4), value).save(tmp_path / "flat.png")
    assert (read_mask(tmp_path / "flat.png") == bool(value)).all()


def test_a_mask_of_the_wrong_size_names_both_sizes(tmp_path):
    Image.fromarray(MASK).save(tmp_path / "mask.png")
    with pytest.raises(InputError, match="is 60x40 and its picture is 40x60; save it"):
        read_mask(tmp_path / "mask.png", (60, 40, 3))


def test_a_coloured_mask_with_no_black_is_refused(tmp_path):
    paletted(BYTES, [(68, 1, 84), (253, 231, 37)]).save(tmp_path / "plot.png")
    with pytest.raises(InputError, match="no black background"):
        read_mask(tmp_path / "plot.png")


def test_iou():
    assert iou(np.array([1, 1, 0, 0], bool), np.array([0, 1, 1, 0], bool)) == 1 / 3
    assert iou(~MASK & MASK, ~MASK & MASK) == 1
