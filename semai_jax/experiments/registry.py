"""Every trainable model, by the name in its config's `model` field.

Each names a module here that has:
  Config: its config's dataclass.
  Task(config): a `training.task.Task`. Making it checks the data, and compiles nothing.
  make_model(config, variables): the trained model, ready to use.
For a model that takes custom parts, those two also have the keyword `parts`.
"""

import importlib
from types import ModuleType

from semai_jax.errors import require_choice

EXPERIMENTS = {
    "semai": "codec",
    "djscc": "codec",
    "vaeu_qc": "codec",
    "direct": "direct",
    "restorer": "restorer",
    "asi": "asi",
    "origami_gan": "origami_gan",
    "origami_reader": "origami_reader",
}


def experiment(model: str) -> ModuleType:
    require_choice("model", model, *EXPERIMENTS)
    return importlib.import_module(f"semai_jax.experiments.{EXPERIMENTS[model]}")
