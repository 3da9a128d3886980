"""A work directory, on a disk or in a bucket. It belongs to one config, and one run at a time."""

import contextlib
import itertools
import json
import logging
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from etils import epath

from semai_jax import buckets
from semai_jax.errors import InputError, UsageError, first_line
from semai_jax.files import PathLike, output_file
from semai_jax.training import checkpoints
from semai_jax.training.checkpoints import DamagedError
from semai_jax.training.config import Config, as_json, flatten, from_json
from semai_jax.training.task import State

logger = logging.getLogger(__name__)

_MAY_CHANGE = {"train.steps", "train.checkpoint_every", "train.keep_checkpoints", "train.log_every"}
_MAY_CHANGE |= {"train.score_every"}
_MAY_CHANGE |= {"data.path", "data.test_path"}  # The fingerprint decides.
_OWNER = ".semai-lock"


class Workdir:
    """Only a run's first process touches it, so the others need not be able to see it.

    Attributes:
      events: the local folder for TensorBoard's files, once the directory is held.
    """

    def __init__(self, path: PathLike, config: Config) -> None:
        self.path, self._config = buckets.open_path(path), config
        self._remote = buckets.is_remote(path)
        self._token = uuid.uuid4().hex if self._remote else ""  # On a disk, the lock tells.
        self._check()

    def _check(self, data: str | None = None) -> None:
        """Refuses a folder that holds anything but an earlier part of this same run.

        `data` is the fingerprint of the data, once that is known.
        """
        path, config = self.path, self._config
        if checkpoints.is_whole(path):
            raise UsageError(f"{path} is a checkpoint, not a work directory")
        if about := _latest_about(path):
            return _check_same_run(path, about, config, data)
        if path.exists() and not (path / _OWNER).exists():
            for name in ("checkpoints", "config.json", "evaluation.json"):
                if (path / name).exists():
                    raise UsageError(
                        f"{path} has another program's {name}; choose another --workdir"
                    )

    @contextlib.contextmanager
    def held(self, data: str | None = None) -> Iterator[None]:
        """Keeps a second run out. The system lets go of the lock however the process ends.

        A bucket has no locks. There a later run of the same config and data takes over, and the
        earlier one stops before it next writes.
        """
        with contextlib.ExitStack() as stack:
            if self._remote:
                self.events = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            else:
                self.events = Path(self.path)
                self.events.mkdir(parents=True, exist_ok=True)
                lock = filelock.FileLock(self.events / f"{_OWNER}.held")
                try:
                    stack.enter_context(lock.acquire(timeout=0))
                except filelock.Timeout:
                    raise InputError(f"another run is using {self.path}") from None
            self._check(data)  # Another run may have come and gone since the first check.
            (self.path / _OWNER).write_text(self._token)
            yield

    def resume(self, like: State) -> tuple[int, State]:
        """The latest step that can be read and its state, or else (0, `like`)."""
        step, state, damaged = 0, like, {}
        whole = checkpoints.saved_in(self.path)
        for checkpoint in whole:
            try:
                step = checkpoints.read_about(checkpoint)["step"]
                state = checkpoints.read_state(checkpoint, like)
                break
            except DamagedError as error:
                damaged[checkpoint] = error
        if damaged and len(damaged) == len(whole):
            raise InputError(f"{damaged[whole[0]]}, and no earlier one can be read")
        checkpoints.remove_unfinished(self.path)
        for folder in list(self.path.glob("checkpoints/*")):
            if folder in damaged:
                self._set_aside(folder, str(damaged[folder]))
            elif folder.name.isdecimal() and folder not in whole:
                self._set_aside(folder, f"the checkpoint {folder} is half written")
        return step, state

    def save(self, step: int, state: State, data: str) -> None:
        """Older checkpoints are pruned only once this one is whole."""
        self._still_ours()
        folder = self.path / "checkpoints" / str(step)
        try:
            checkpoints.write(folder, state, step=step, config=as_json(self._config), data=data)
        except Exception as error:  # TensorStore and each cloud have their own kinds.
            checkpoints.remove_unfinished(self.path)
            raise InputError(
                f"could not write the checkpoint {folder}, and the earlier ones are kept; "
                f"if the disk is full, make room and run again ({first_line(error)})"
            ) from error
        (self.path / "evaluation.json").unlink(missing_ok=True)  # It scores an earlier step.
        checkpoints.prune(self.path, self._config.train.keep_checkpoints)

    def publish_events(self) -> None:
        if self._remote:
            buckets.upload(self.events, self.path)

    def write_json(self, name: str, values: dict[str, Any]) -> None:
        text = json.dumps(values, indent=2) + "\n"
        if self._remote:
            self._still_ours()
            (self.path / name).write_text(text)
        else:
            with output_file(self.path / name, force=True) as scratch:
                scratch.write_text(text)

    def _still_ours(self) -> None:
        if self._remote and (self.path / _OWNER).read_text() != self._token:
            raise InputError(f"another run has taken over {self.path}, so this one stops")

    def _set_aside(self, folder: epath.Path, why: str) -> None:
        names = (f"damaged-{folder.name}-{number}" for number in itertools.count(1))
        aside = next(self.path / name for name in names if not (self.path / name).exists())
        logger.warning("%s; it is moved to %s", why, aside)
        folder.rename(aside)


def begun_with(path: PathLike) -> dict[str, Any] | None:
    """The config in a work directory's latest checkpoint, as JSON; None if it has none."""
    about = _latest_about(buckets.open_path(path))
    return about["config"] if about else None


def _latest_about(path: epath.Path) -> dict[str, Any] | None:
    for checkpoint in checkpoints.saved_in(path):
        with contextlib.suppress(DamagedError):  # `resume` deals with it.
            return checkpoints.read_about(checkpoint)
    return None


def _check_same_run(
    path: epath.Path, about: dict[str, Any], config: Config, data: str | None
) -> None:
    if (model := about["config"]["model"]) != config.model:
        raise UsageError(
            f"{path} holds a {model} model, not {config.model}; choose another --workdir"
        )
    saved = dict(flatten(as_json(from_json(type(config), about["config"]))))
    for key, value in flatten(as_json(config)):
        if key not in _MAY_CHANGE and value != saved[key]:
            raise UsageError(
                f"{path} was trained with {key}={saved[key]!r}, not {value!r}; "
                "set it back to resume, or choose another --workdir"
            )
    if data is not None and data != about.get("data"):
        raise UsageError(
            f"{path} was trained on other data, or pictures have been added or changed since; "
            "put them back to resume, or choose another --workdir"
        )
    if about["step"] > config.train.steps:
        raise UsageError(
            f"{path} is already at step {about['step']}, past train.steps={config.train.steps}"
        )
