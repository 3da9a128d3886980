import dataclasses

import numpy as np
import pytest
import safetensors.numpy

from semai_jax.errors import UsageError
from semai_jax.semantic.masks import iou
from semai_jax.semantic.segments import SamSettings, Segmenter, distinct, stability


@pytest.mark.parametrize("seed", range(10))
def test_duplicates_are_removed_as_a_plain_search_would(seed):
    random = np.random.default_rng(seed)
    shapes = random.random((4, 9, 7)) < 0.5
    masks = shapes[random.integers(4, size=20)] ^ (random.random((20, 9, 7)) < 0.05)
    masks[seed] = False
    expected = []
    for index, mask in enumerate(masks):
        if mask.any() and all(iou(mask, masks[kept]) <= 0.8 for kept in expected):
            expected.append(index)
    assert distinct(masks, 0.8) == expected


def test_stability_compares_a_tight_cut_with_a_loose_one():
    logits = np.array([[[100, 100, 0, -100]], [[-100] * 4]], np.int8)
    np.testing.assert_allclose(stability(logits), [2 / 3, 0])


def test_one_compilation_serves_every_picture_grid_and_filter(tiny_settings):
    settings = dataclasses.replace(tiny_settings, grid=9, max_overlap=1.0)
    segmenter = Segmenter(settings)
    pixels = np.random.default_rng(0).integers(0, 256, (50, 90, 3), np.uint8)
    every = segmenter(pixels)
    quality = every.scores[:, 0]
    assert every.logits.shape[1:] == (32, 32)
    assert 64 < len(quality) <= 3 * 81
    assert (np.diff(quality) <= 0).all()
    tensors = safetensors.numpy.load_file(f"{settings.model}/model.safetensors")
    assert (every.signature == tensors["prompt_encoder.no_mask_embed_weight"]).all()

    settings.min_quality = float(quality[20])
    np.testing.assert_array_equal(segmenter(pixels).logits, every.logits[quality >= quality[20]])
    settings.min_quality, settings.grid = 1.0, 1
    assert segmenter(pixels[:20]).logits.shape == (0, 32, 32)
    assert segmenter._embed._cache_size() == segmenter._decode._cache_size() == 1


@pytest.mark.parametrize(
    "change", [{"size": 0}, {"size": 4096}, {"grid": 65}, {"max_overlap": 2}, {"dtype": "int8"}]
)
def test_impossible_settings_are_refused_before_loading(change):
    with pytest.raises(UsageError):
        Segmenter(SamSettings(model="/no/such/folder", **change))


def test_the_size_is_a_whole_number_of_patches(tiny_settings):
    with pytest.raises(UsageError, match="multiple of 8"):
        Segmenter(dataclasses.replace(tiny_settings, size=60))
