import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from semai_jax.codecs.photo import av1, outline
from semai_jax.errors import InputError
from semai_jax.images.io import MAX_PIXELS, read_picture


@pytest.mark.parametrize("shape", [(1, 1, 3), (37, 130, 3), (64, 3, 1)])
def test_a_bare_stream_decodes_as_pillows_own_file_does(photograph, shape, monkeypatch):
    pixels = photograph[: shape[0], : shape[1], : shape[2]]
    files = []
    boxes = av1.boxes
    monkeypatch.setattr(av1, "boxes", lambda file: files.append(file) or boxes(file))
    stream = av1.encode(pixels, 20, 8)
    theirs = Image.open(io.BytesIO(files[0])).convert("RGB")
    np.testing.assert_array_equal(av1.decode(stream), np.asarray(theirs)[..., : shape[2]])
    assert av1.read_header(stream)[:3] == shape
    assert len(stream) < len(files[0]) - 250


def test_every_level_is_a_different_quantiser(photograph):
    assert len({av1.encode(photograph[:48, :48], level, 9) for level in av1.LEVELS}) == 64


def test_a_declared_size_is_held_to_the_limit_before_decoding(photograph):
    bits = "001" + "11" + "00000" + "1111" * 2 + format(30_000, "016b") * 2
    header = int(bits.ljust(64, "0"), 2).to_bytes(8)
    with pytest.raises(InputError, match="30001x30001 pixels"):
        av1.decode(b"\x0a\x08" + header + b"\x32\x01\x00")


@pytest.mark.parametrize("shape", [(av1.MAX_SIDE, 2), (2, av1.MAX_SIDE), (5000, 32_000)])
def test_pictures_at_the_stated_limits_decode(shape):
    assert max(shape) == av1.MAX_SIDE or shape[0] * shape[1] == MAX_PIXELS
    limit = Image.MAX_IMAGE_PIXELS
    stream = av1.encode(np.full((*shape, 1), 90, np.uint8), 30, 9, threads=2)
    decoded = av1.decode(stream)
    assert decoded.shape == (*shape, 1) and 88 <= decoded.min() <= decoded.max() <= 92
    assert limit == Image.MAX_IMAGE_PIXELS


def test_the_callers_pixel_limit_neither_binds_nor_changes(photograph, tmp_path, monkeypatch):
    stream = av1.encode(photograph, 30, 9)
    (tmp_path / "a.avif").write_bytes(av1.to_avif(stream))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with ThreadPoolExecutor(4) as threads:
        decoded = list(threads.map(av1.decode, [stream] * 20))
    np.testing.assert_array_equal(read_picture(tmp_path / "a.avif").colour, decoded[-1])
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_damaged_streams_give_a_picture_or_one_line(photograph):
    stream, rng = av1.encode(photograph[:32, :32], 30, 9), np.random.default_rng(0)
    refused = 0
    for _ in range(200):
        damaged = bytearray(stream[: rng.integers(1, 2 * len(stream))])
        damaged[rng.integers(min(len(damaged), 30))] = rng.integers(256)
        try:
            assert av1.decode(bytes(damaged)).ndim == 3
        except InputError:
            refused += 1
    assert refused > 50


def plain_outline_decoder(data, height, width):
    """From docs/photo-format.md."""
    stream = iter(data + bytes(height * width + 4))
    value = int.from_bytes(bytes(next(stream) for _ in range(4)))
    low, high, counts, mask = 0, 2**32 - 1, {}, {}
    around = [(-2, -1), (-2, 0), (-2, 1), *((-1, dx) for dx in range(-2, 3)), (0, -2), (0, -1)]
    for y, x in np.ndindex(height, width):
        count = counts.setdefault(tuple(mask.get((y + dy, x + dx), 0) for dy, dx in around), [0, 0])
        middle = low + (high - low) * (4 * count[1] + 1) // (4 * sum(count) + 2)
        mask[y, x] = bit = int(value <= middle)
        low, high = (low, middle) if bit else (middle + 1, high)
        count[bit] += 1
        while low >> 24 == high >> 24:
            low, high = low * 256 % 2**32, high * 256 % 2**32 + 255
            value = value * 256 % 2**32 + next(stream)
    return np.reshape(list(mask.values()), (height, width))


@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_outlines_are_exact(density):
    rng = np.random.default_rng(0)
    for _ in range(25):
        mask = rng.random(rng.integers(1, 30, 2)) < density
        data = outline.encode(mask)
        np.testing.assert_array_equal(outline.decode(data, *mask.shape), mask)
        np.testing.assert_array_equal(plain_outline_decoder(data, *mask.shape), mask)


def test_a_smooth_outline_takes_under_two_bits_a_pixel():
    rows, columns = np.indices((400, 600))
    assert 8 * len(outline.encode(np.hypot(rows - 200, columns - 300) < 150)) < 2 * 2 * np.pi * 150
