"""Orbax checkpoints that describe themselves.

A checkpoint is a folder with an item for each entry of the state (`variables`, `optimizer`), and
the JSON item `about`: the format version, the step, the config and the data's fingerprint.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from semai_jax.errors import InputError
from semai_jax.files import PathLike
from semai_jax.training.task import State, Variables

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "weights"


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A trained model without its optimiser."""

    config: dict[str, Any]
    step: int
    variables: Variables  # NumPy arrays.

    def digest(self) -> bytes:
        """SHA-256 of the model's settings and variables, however orbax lays them out on disk.

        Pools name their decoders by it, so it can never change.
        """
        settings = {
            key: value for key, value in self.config.items() if key not in ("data", "train")
        }
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        leaves = jax.tree.leaves_with_path(self.variables)
        named = {"/".join(entry.key for entry in path): array for path, array in leaves}
        for name in sorted(named):
            digest.update(name.encode() + b"\0" + np.asarray(named[name], "<f4").tobytes())
        return digest.digest()


class Checkpoints:
    """The `checkpoints` folder of a run."""

    def __init__(self, workdir: Path, keep: int) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._manager = ocp.CheckpointManager(workdir.resolve() / "checkpoints", options=options)

    def latest_step(self) -> int:
        """0 if there is no checkpoint."""
        return self._manager.latest_step() or 0

    def save(self, step: int, state: State, config: dict[str, Any], data: str) -> None:
        """Older checkpoints are pruned only once this one is whole."""
        try:
            self._manager.save(
                step, args=_save_args(state, step=step, config=config, data=data), force=True
            )
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise InputError(
                f"could not write the checkpoint of step {step} in {self._manager.directory}, "
                f"and the earlier ones are kept: {_first_line(error)}"
            ) from error

    def restore(self, like: State) -> State:
        """The latest state, placed as `like`'s ShapeDtypeStructs say, whatever wrote it."""
        items = {name: ocp.args.StandardRestore(tree) for name, tree in like.items()}
        step = self.latest_step()
        with _reading(Path(self._manager.directory, str(step))):
            return dict(self._manager.restore(step, args=ocp.args.Composite(**items)).items())

    def close(self) -> None:
        self._manager.close()


def locate(source: PathLike) -> Path:
    """`source` itself if it holds a checkpoint, or else the shipped weights of that name."""
    shipped = {path.name: path for path in SHIPPED.glob("*")}
    return Path(source) if latest(source) else shipped.get(os.fspath(source), Path(source))


def latest(folder: PathLike) -> Path | None:
    """A work directory's last whole checkpoint, or `folder` itself if it is a checkpoint."""
    folder = Path(folder)
    if (folder / "about").is_dir():
        return folder
    # Orbax writes under another name, and renames the folder once it is whole.
    steps = [path for path in folder.glob("checkpoints/*") if path.name.isdecimal()]
    return max(steps, key=lambda path: int(path.name), default=None)


def read_about(checkpoint: Path) -> dict[str, Any]:
    with _reading(checkpoint):
        about: dict[str, Any] = json.loads((checkpoint / "about" / "metadata").read_bytes())
        if about["format"] > FORMAT:
            raise InputError(f"{checkpoint} was written by a newer semai_jax; upgrade to open it")
    return about


def load(folder: PathLike) -> Checkpoint:
    """Reads a checkpoint, or a work directory's latest, into host memory."""
    checkpoint = latest(folder)
    if checkpoint is None:
        found = Path(folder).exists()
        raise InputError(f"{folder} holds no checkpoint" if found else f"no folder {folder}")
    about = read_about(checkpoint)
    path = checkpoint.resolve() / "variables"
    with _reading(checkpoint), _checkpointer(ocp.PyTreeCheckpointHandler()) as reader:
        layout = reader.handler.metadata(epath.Path(path)).tree
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), layout)
        variables = reader.restore(path, args=ocp.args.PyTreeRestore(restore_args=as_numpy))
    return Checkpoint(about["config"], about["step"], variables)


def export(checkpoint: Checkpoint, folder: PathLike) -> None:
    """Writes a new folder that `load` opens. It is for sharing, so the data paths are left out."""
    data = {**checkpoint.config["data"], "path": "", "test_path": ""}
    config = {**checkpoint.config, "data": data}
    state = {"variables": checkpoint.variables}
    with _checkpointer(ocp.CompositeCheckpointHandler()) as writer:
        writer.save(
            Path(folder).resolve(), args=_save_args(state, step=checkpoint.step, config=config)
        )
    for marker in Path(folder).rglob("commit_success.txt"):
        marker.write_bytes(b"")  # Some versions of orbax write the folder's full path in it.


def _checkpointer(handler: ocp.CheckpointHandler) -> ocp.Checkpointer:
    """One that works on this host alone, without waiting for the others."""
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _save_args(state: State, **facts: Any) -> ocp.args.Composite:
    about = ocp.args.JsonSave({"format": FORMAT, **facts})
    items = {name: ocp.args.StandardSave(tree) for name, tree in state.items()}
    return ocp.args.Composite(about=about, **items)


@contextlib.contextmanager
def _reading(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain Exception included.
        raise InputError(
            f"the checkpoint {os.fspath(checkpoint)} is damaged ({_first_line(error)}); "
            "move it away to use the one before it"
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
