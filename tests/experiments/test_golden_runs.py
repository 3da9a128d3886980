"""Work directories that 0.2.0 wrote, after 100 steps of each model.

`golden_runs/expected.json` has what that release got from each: its hash, its outputs, and its
losses when it went on for two more steps.
"""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax.training import checkpoints
from semai_jax.training.config import from_json
from semai_jax.training.events import read_scalars

GOLDEN = Path(__file__).with_name("golden_runs")
RUNS = ["djscc", "vaeu_qc", "restorer", "asi", "dcgan", "projgan", "layout", "origami_reader"]


def picture(number, side=32):
    """A bright disc on ramps of colour."""
    y, x = np.indices((side, side))
    disc = np.hypot(y - 12 - 3 * number, x - 16) < 9
    ramps = np.dstack([3 * x, 3 * y, x * y % 64]) + 20 * number
    return (ramps + 90 * disc[..., None]).astype(np.uint8), disc


def write_inputs(sam):
    """What the runs trained on, in the current folder. No library can change these files' sizes."""
    shutil.copytree(sam, "sam")
    Path("data/images").mkdir(parents=True)
    Path("data/masks").mkdir()
    for number in range(3):
        pixels, disc = picture(number)
        Image.fromarray(pixels).save(f"data/images/{number}.ppm")
        Image.fromarray(disc * np.uint8(255)).save(f"data/masks/{number}.pgm")


def outputs(name, model):
    """The means of nine parts of what the model gives for a fixed input."""
    pixels, _ = picture(3)
    if name in ("djscc", "vaeu_qc"):
        values = model.decompress(model.compress(pixels), 32, 32)
    elif name == "restorer":
        values = model.change(pixels, 30)
    elif name == "asi":
        values = model.logits(model.knowledge(pixels))
    elif name == "origami_reader":
        (found,) = model([pixels[..., 2] / np.float32(255)])
        values = found.dots.T
    else:
        values = model.images(2, seed=5).head(2).pixels
    return [float(part.mean()) for part in np.array_split(values.ravel(), 9)]


def two_more_steps(workdir):
    saved = checkpoints.load(workdir).config
    module = "codec" if "codec" in saved else saved["model"]
    config = from_json(importlib.import_module(f"semai_jax.experiments.{module}").Config, saved)
    config.train.steps = 102
    semai_jax.train_and_evaluate(config, workdir)
    losses = read_scalars(Path(workdir), "train/loss")
    assert list(losses) == [101, 102]
    return list(losses.values())


@pytest.mark.parametrize(("name", "branch"), [*((name, "") for name in RUNS), ("dcgan", "default")])
def test_a_released_run_restores_and_resumes(
    name, branch, take_branch, tiny_sam, tmp_path, monkeypatch
):
    if branch:  # As on an accelerator, with its loop over the discriminator's steps.
        take_branch(branch)
    expected = json.loads((GOLDEN / "expected.json").read_text())[name]
    monkeypatch.chdir(tmp_path)
    for module in ("origami_gan", "origami_reader"):
        monkeypatch.setattr(f"semai_jax.experiments.{module}.TEST_IMAGES", 2)
    write_inputs(tiny_sam)
    assert checkpoints.load(GOLDEN / name).digest().hex() == expected["digest"]
    restored = outputs(name, semai_jax.restore(GOLDEN / name))
    np.testing.assert_allclose(restored, expected["outputs"], atol=0.01 * np.ptp(restored))

    shutil.copytree(GOLDEN / name, "run")
    losses = two_more_steps("run")
    assert np.isfinite(losses).all()
    tolerance = 0.1 if name == "restorer" else 2e-3  # Its data comes from Pillow's AV1 encoder.
    assert losses == pytest.approx(expected["losses"], rel=tolerance)
