import dataclasses
import os
import shutil

import numpy as np
import pytest

from semai_jax.semantic import knowledge
from semai_jax.semantic.knowledge import KnowledgeBase
from semai_jax.semantic.segments import Segments

PIXELS = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """Stands in for SAM, with an empty cache, and lists the pictures that it was run on."""
    monkeypatch.setenv("SEMAI_CACHE", str(tmp_path / "cache"))
    seen = []

    def segment(pixels):
        seen.append(pixels)
        return Segments(pixels.astype("f2"), pixels.view("i1"), np.ones((3, 2)), np.ones(4))

    monkeypatch.setattr(knowledge, "Segmenter", lambda _: segment)
    return seen


def test_a_picture_is_segmented_once(tiny_settings, runs):
    first = KnowledgeBase(tiny_settings)(PIXELS)
    later = KnowledgeBase(tiny_settings)
    np.testing.assert_equal(later(PIXELS.copy()), first)
    assert len(runs) == 1
    assert "segmenter" not in vars(later)
    assert [entry.stat().st_mode & 0o077 for entry in later.cache.folder.iterdir()] == [0]


def test_other_content_settings_or_weights_are_segmented_anew(tiny_settings, tmp_path, runs):
    model = shutil.copytree(tiny_settings.model, tmp_path / "sam")
    settings = dataclasses.replace(tiny_settings, model=str(model))
    KnowledgeBase(settings)(PIXELS)
    KnowledgeBase(settings)(PIXELS[::-1])
    KnowledgeBase(dataclasses.replace(settings, grid=3))(PIXELS)
    os.utime(model / "model.safetensors", (1, 1))
    KnowledgeBase(settings)(PIXELS)
    assert len(runs) == 4


@pytest.mark.parametrize("kept", [0, 3, 500, -1])
def test_a_damaged_entry_is_computed_again(tiny_settings, runs, kept):
    base = KnowledgeBase(tiny_settings)
    expected = base(PIXELS)
    (entry,) = base.cache.folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:kept])
    np.testing.assert_equal(base(PIXELS), expected)
    base(PIXELS)
    assert len(runs) == 2
