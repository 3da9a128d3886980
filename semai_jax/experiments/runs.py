"""Training a config, and restoring what was trained."""

import copy
import os
from typing import Any

from semai_jax import buckets
from semai_jax.experiments.registry import experiment
from semai_jax.files import PathLike
from semai_jax.training import checkpoints, loop
from semai_jax.training.config import Config, from_json
from semai_jax.training.task import Task


def train_and_evaluate(config: Config, workdir: PathLike) -> Any | None:
    """Trains a model, or resumes it, then scores its test data.

    With several processes, each calls this after `jax.distributed.initialize`.

    Returns:
      The evaluation, as in `evaluation.json`; None if SIGTERM stopped the run.
    """
    module = experiment(config.model)
    config.validate()

    def make_task() -> Task:
        local = copy.deepcopy(config)
        local.data.path = os.fspath(buckets.on_disk(config.data.path))
        local.data.test_path = os.fspath(buckets.on_disk(config.data.test_path))
        return module.Task(local)

    return loop.run(make_task, config, workdir)


def restore(source: PathLike) -> Any:
    """A ready model from a work directory, one checkpoint, or the name of shipped weights."""
    checkpoint = checkpoints.load(source)
    module = experiment(checkpoint.config["model"])
    return module.make_model(from_json(module.Config, checkpoint.config), checkpoint.variables)
