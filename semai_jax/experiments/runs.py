"""Training a config, and restoring what was trained."""

from pathlib import Path
from typing import Any

from semai_jax.experiments.registry import experiment
from semai_jax.files import PathLike
from semai_jax.training import checkpoints, loop
from semai_jax.training import workdir as workdirs
from semai_jax.training.config import Config, from_json


def train_and_evaluate(config: Config, workdir: PathLike) -> Any | None:
    """Trains a model, or resumes it, then scores its test data.

    Returns:
      The evaluation, as in `evaluation.json`; None if SIGTERM stopped the run.
    """
    module = experiment(config.model)
    config.validate()
    workdirs.check(Path(workdir), config)  # Before the data, which may be slow to list.
    return loop.run(module.make_task(config), config, Path(workdir))


def restore(source: PathLike) -> Any:
    """A ready model from a work directory, one checkpoint, or the name of shipped weights."""
    checkpoint = checkpoints.load(checkpoints.locate(source))
    module = experiment(checkpoint.config["model"])
    return module.make_model(from_json(module.Config, checkpoint.config), checkpoint.variables)
