"""The shipped generators and reader."""

import csv
import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from semai_jax import origami
from semai_jax.cli import main
from semai_jax.origami.blobs import detect_blobs
from semai_jax.origami.generation import Generator
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.peaks import same_dots
from semai_jax.origami.reader import Reader
from semai_jax.origami.scenes import draw_scene
from semai_jax.training.checkpoints import SHIPPED


def test_the_generators_labels_are_right_and_its_images_differ():
    assert sum(f.stat().st_size for f in (SHIPPED / "origami_generator").rglob("*")) < 5e6
    images = Generator.load().images(320, seed=1).head(320)
    assert images.counts.tolist() == list(range(1, 11)) * 32
    found = [detect_blobs(pixels, DotSettings()) for pixels in images.pixels]
    assert np.mean(list(map(same_dots, found, images.dots, strict=True))) >= 0.98
    assert len({footprint.tobytes() for footprint in images.footprints}) == 320
    assert images.pixels.mean((1, 2)).std() > 5


def test_projgan_is_small_and_mostly_shows_the_dots_that_it_is_asked_for():
    assert sum(f.stat().st_size for f in (SHIPPED / "origami_projgan").rglob("*")) < 3e6
    images = Generator.load("origami_projgan").images(160, seed=1).head(160)
    found = [len(detect_blobs(pixels, DotSettings())) for pixels in images.pixels]
    assert images.counts.tolist() == list(range(1, 11)) * 16
    assert np.mean(found == images.counts) >= 0.6
    assert images.pixels.mean((1, 2)).std() > 5


def test_the_reader_counts_composed_images(procedural):
    found = list(Reader.load()(procedural.pixels / np.float32(255)))
    assert (
        np.mean([same_dots(f.dots, d) for f, d in zip(found, procedural.dots, strict=True)]) > 0.97
    )
    assert np.median([f.confidence for f in found]) > 0.9


def test_generate_then_read(tmp_path, capsys):
    out, overlay = tmp_path / "set", tmp_path / "ringed"
    assert main(["origami", "generate", "--count=8", "--dots=3-4", f"--out={out}"]) == 0
    capsys.readouterr()
    assert main(["origami", "read", str(out), f"--overlay={overlay}"]) == 0
    images = json.loads(capsys.readouterr().out)["images"]
    with (out / "labels.csv").open() as file:
        labels = [(row["file"], int(row["dots"])) for row in csv.DictReader(file)]
    assert [(image["file"], image["dots"]) for image in images] == labels
    assert [dots for _, dots in labels] == [3, 4] * 4
    assert (np.asarray(Image.open(overlay / "000007.dots.png")) == [0, 255, 0]).all(-1).any()

    assert main(["origami", "generate", "--count=8", "--dots=11", f"--out={tmp_path / 'no'}"]) == 2
    assert "no class of 11 dots" in capsys.readouterr().err and not (tmp_path / "no").exists()


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_large_deep_micrograph_is_read_across_its_windows(save, zoom):
    random = np.random.default_rng(0)
    centres = np.mgrid[15:400:23, 15:250:21].reshape(2, -1).T[::2] + random.random(2)
    y, x = (np.indices((250 * zoom, 400 * zoom)) + 0.5) / zoom - 0.5
    levels = random.normal(3000, 20, x.shape)
    for across, down in centres:
        levels -= 200 * np.clip(3.8 - np.hypot(x - across, y - down), 0, 1)
    (image,) = origami.read(save(levels.astype(np.uint16), "a.tif"), radius=3.25 * zoom).images
    found = (np.array([(dot.x, dot.y) for dot in image.positions]) + 0.5) / zoom - 0.5
    assert same_dots(found, np.c_[centres, np.ones((len(centres), 2))], within=1)


def test_pictures_without_dots_have_none(save, tmp_path, slab):
    save(slab, "slab.png"), save(slab * 0, "blank.png"), save(slab[:1, :1], "pixel.png")
    assert [image.dots for image in origami.read(tmp_path).images] == [0, 0, 0]


def test_the_readers_confidence_is_calibrated_on_new_scenes():
    random = np.random.default_rng(0)
    scenes = [draw_scene(random, DotSettings()) for _ in range(320)]
    found = list(Reader.load()(scene.pixels / np.float32(255) for scene in scenes))
    right = np.array([len(f.dots) == scene.counts for f, scene in zip(found, scenes, strict=True)])
    confidence = np.array([each.confidence for each in found])
    assert abs(confidence.mean() - right.mean()) < 0.07
    assert (confidence > 0.9).mean() > 0.4 and right[confidence > 0.9].mean() > 0.95


def test_structures_without_dots_are_found_too(save):
    tiles = np.zeros((200, 300), bool)
    tiles[30:85, 30:120] = tiles[90:175, 190:245] = True
    beyond = ndimage.distance_transform_edt(~tiles)
    levels = np.where(tiles, 145, 140 - 40 * np.exp(-beyond / 7))
    levels = ndimage.gaussian_filter(levels, 1) + np.random.default_rng(0).normal(0, 6, tiles.shape)
    (image,) = origami.read(save(levels.astype(np.uint8), "a.png"), grid=(3, 4)).images
    boxes = [(each.left, each.top, each.right, each.bottom) for each in image.structures]
    np.testing.assert_allclose(boxes, [(30, 30, 119, 84), (190, 90, 244, 174)], atol=5)
    assert [(each.dots, each.sites) for each in image.structures] == [(0, None)] * 2
