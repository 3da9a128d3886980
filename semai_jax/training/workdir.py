"""A work directory belongs to one config, and to one run at a time."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from semai_jax.errors import InputError, UsageError
from semai_jax.files import output_file
from semai_jax.training import checkpoints
from semai_jax.training.config import Config, as_json, flatten, from_json

_MAY_CHANGE = {"train.steps", "train.checkpoint_every", "train.keep_checkpoints", "train.log_every"}
_MAY_CHANGE |= {"data.path", "data.test_path"}  # The fingerprint decides.
_LOCK = ".semai-lock"


def check(workdir: Path, config: Config, data: str | None = None) -> None:
    """Refuses a folder that holds anything but an earlier part of this same run.

    `data` is the fingerprint of the data, once that is known.
    """
    checkpoint = checkpoints.latest(workdir)
    if checkpoint == workdir:
        raise UsageError(f"{workdir} is a checkpoint, not a work directory")
    if checkpoint is None:
        if workdir.exists() and not (workdir / _LOCK).exists():
            taken = {"config.json", "evaluation.json", "checkpoints"}
            if clash := sorted(taken & {path.name for path in workdir.iterdir()}):
                raise UsageError(
                    f"{workdir} has another program's {clash[0]}; choose another --workdir"
                )
        return
    about = checkpoints.read_about(checkpoint)
    if (model := about["config"]["model"]) != config.model:
        raise UsageError(
            f"{workdir} holds a {model} model, not {config.model}; choose another --workdir"
        )
    saved = dict(flatten(as_json(from_json(type(config), about["config"]))))
    for key, value in flatten(as_json(config)):
        if key not in _MAY_CHANGE and value != saved[key]:
            raise UsageError(
                f"{workdir} was trained with {key}={saved[key]!r}, not {value!r}; "
                "set it back to resume, or choose another --workdir"
            )
    if data is not None and data != about.get("data"):
        raise UsageError(
            f"{workdir} was trained on other data, or pictures have been added or changed since; "
            "put them back to resume, or choose another --workdir"
        )
    if about["step"] > config.train.steps:
        raise UsageError(
            f"{workdir} is already at step {about['step']}, past train.steps={config.train.steps}"
        )


@contextlib.contextmanager
def locked(workdir: Path) -> Iterator[None]:
    """Keeps a second run out. The system lets go of the lock however the process ends."""
    workdir.mkdir(parents=True, exist_ok=True)
    (workdir / _LOCK).touch()
    try:
        lock = filelock.FileLock(workdir / f"{_LOCK}.held").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another run is using {workdir}") from None
    with lock:
        yield


def write_json(path: Path, values: dict[str, Any]) -> None:
    with output_file(path, force=True) as scratch:
        scratch.write_text(json.dumps(values, indent=2) + "\n")
