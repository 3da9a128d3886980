"""Training a config, and restoring what was trained."""

import copy
import os
from typing import Any

from semai_jax import buckets
from semai_jax.codecs.paper.parts import NO_PARTS, Parts
from semai_jax.errors import require
from semai_jax.experiments.profiles import with_profile
from semai_jax.experiments.registry import experiment
from semai_jax.files import PathLike
from semai_jax.training import checkpoints, hosts, loop
from semai_jax.training.config import Config, from_json
from semai_jax.training.task import Task
from semai_jax.training.workdir import begun_with

_TAKE_PARTS = ("semai", "djscc")


def train_and_evaluate(config: Config, workdir: PathLike, parts: Parts = NO_PARTS) -> Any | None:
    """Trains a model, or resumes it, then scores its test data.

    With several processes, each calls this after `jax.distributed.initialize`.

    Args:
      config: it is left as it is.
      workdir: for checkpoints and logs.
      parts: your own encoder, decoder, channel or loss, for `semai` or `djscc`.

    Returns:
      The evaluation, as in `evaluation.json`; None if SIGTERM stopped the run.
    """
    module, options = experiment(config.model), _options(config.model, parts)
    config.validate()
    config = hosts.all_or_none(lambda: _completed(config, parts))
    begun = hosts.gather(hosts.on_first(lambda: begun_with(workdir)))[0]
    if begun and begun["model"] == config.model:
        config = config.continuing(begun)

    def make_task() -> Task:
        local = copy.deepcopy(config)
        local.data.path = os.fspath(buckets.on_disk(config.data.path))
        local.data.test_path = os.fspath(buckets.on_disk(config.data.test_path))
        return module.Task(local, **options)

    return loop.run(make_task, config, workdir)


def restore(source: PathLike, parts: Parts = NO_PARTS) -> Any:
    """A ready model from a work directory, one checkpoint, or the name of shipped weights.

    A model that was trained with a custom encoder or decoder needs the same in `parts`.
    """
    checkpoint = checkpoints.load(source)
    model = checkpoint.config["model"]
    module, options = experiment(model), _options(model, parts)
    config = from_json(module.Config, checkpoint.config)
    return module.make_model(config, checkpoint.variables, **options)


def _options(model: str, parts: Parts) -> dict[str, Parts]:
    require(isinstance(parts, Parts), f"parts must be a semai_jax.Parts, not {parts!r}")
    if parts == NO_PARTS:
        return {}
    require(model in _TAKE_PARTS, f"only {' and '.join(_TAKE_PARTS)} take parts, and not {model}")
    return {"parts": parts}


def _completed(config: Config, parts: Parts) -> Config:
    """A copy with its profile as numbers, and with the names of its custom parts."""
    completed: Any = copy.deepcopy(config)
    if hasattr(completed, "channel"):
        completed.channel = with_profile(completed.channel)
    if parts != NO_PARTS:
        completed.parts = parts.names
    completed.validate()
    return completed
