"""Any config's training step, ready to be timed, on data that needs no files."""

import importlib
import itertools
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from PIL import Image

from semai_jax.experiments.registry import experiment
from semai_jax.semantic.segments import Segments
from semai_jax.training.devices import Devices


def get_config(name):
    """From NAME or NAME:VARIANT."""
    file, *variant = name.split(":")
    return importlib.import_module(f"semai_jax.configs.{file}").get_config(*variant)


def small_task(config):
    """The config's task, with little data. A step's time does not depend on what is in it."""
    module = experiment(config.model)
    make_task = getattr(module, "make_task", None) or module.Task  # 0.2.0 has the first name.
    if config.model == "asi":
        return _with_random_segments(make_task, config)
    if config.model == "restorer":
        config.data.encoder_speed = 9
    elif config.model.startswith("origami"):
        config.data.count = 32
    else:
        config.data.extract = False
    return make_task(config)


def _with_random_segments(make_task, config):
    """ASI's task, on one picture, with noise in the shapes of SAM's segments."""
    random, side, count = np.random.default_rng(0), config.sam.size // 16, config.asi.segments
    segments = Segments(
        embedding=random.normal(size=(side, side, 256)).astype(np.float16),
        logits=random.integers(-127, 128, (count, 4 * side, 4 * side), np.int8),
        scores=random.random((count, 2), np.float32),
        signature=np.zeros(256, np.float32),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict("os.environ", SEMAI_CACHE=folder),
        mock.patch("semai_jax.semantic.knowledge.Segmenter", lambda _: lambda pixels: segments),
    ):
        for kind, number in itertools.product(("images", "masks"), range(2)):
            Path(folder, kind).mkdir(exist_ok=True)
            pixels = 255 * np.tri(64, k=number, dtype=np.uint8)
            Image.fromarray(pixels).save(Path(folder, kind, f"{number}.png"))
        config.data.path = folder
        task = make_task(config)
        task.batch(0, slice(None))  # It keeps what it has read.
    return task


def jax_step(task, config):
    """A function that takes one step as the training loop does, and waits for it."""
    devices = Devices(config)
    state, update = devices.init(task), devices.compile_step(task)
    batch, numbers = task.batch(0, devices.rows), itertools.count()

    def step():
        nonlocal state
        state, *_ = jax.block_until_ready(update(state, devices.put(batch), next(numbers), False))

    return step
