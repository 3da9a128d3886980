"""Orbax checkpoints that describe themselves.

A checkpoint is a folder with an item for each entry of the state (`variables`, `optimizer`), and
the JSON item `about`: the format version, the step, the config and the data's fingerprint. One
host writes whole arrays, so nothing in it depends on the devices that trained it.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from semai_jax import buckets
from semai_jax.errors import InputError, first_line
from semai_jax.files import PathLike
from semai_jax.training.task import State, Tree, Variables
from semai_jax.training.weights import require_fit

logger = logging.getLogger(__name__)

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "weights"

# On a disk, orbax renames a checkpoint once it is whole. To a bucket, we upload this file last.
_ABOUT = "about/metadata"


class DamagedError(InputError):
    """A checkpoint cannot be read."""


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


def is_whole(folder: epath.Path) -> bool:
    return (folder / _ABOUT).exists()


def saved_in(workdir: epath.Path) -> list[epath.Path]:
    """A work directory's whole checkpoints, the latest first."""
    with _manager(workdir) as manager:
        folders = [manager.directory / str(step) for step in reversed(manager.all_steps())]
    return list(filter(is_whole, folders))


def prune(workdir: epath.Path, keep: int) -> None:
    with _manager(workdir) as manager:
        for step in manager.all_steps()[:-keep]:
            manager.delete(step)


def remove_unfinished(workdir: epath.Path) -> None:
    for folder in workdir.glob(f"checkpoints/*{ocp.utils.TMP_DIR_SUFFIX}*"):
        logger.warning("removing the half-written checkpoint %s", folder)
        folder.rmtree()


def load(source: PathLike, model: str = "") -> Checkpoint:
    """Reads a checkpoint, a work directory's latest, or else the shipped weights of that name.

    Args:
      source: where it is.
      model: if given, any other kind of model is refused.
    """
    folder = find(source, model)
    about = read_about(folder)
    with _on_disk(folder) as local, _reading(folder):
        return Checkpoint(about["config"], about["step"], _read_item(local / "variables"))


def find(source: PathLike, model: str = "") -> epath.Path:
    """The checkpoint that `load` reads."""
    folder = buckets.open_path(source)
    found = [folder] if is_whole(folder) else saved_in(folder)
    found += [epath.Path(path) for path in SHIPPED.iterdir() if path.name == os.fspath(source)]
    if not found:
        raise InputError(
            f"{source} holds no checkpoint" if folder.exists() else f"no folder {source}"
        )
    if model not in ("", held := read_about(found[0])["config"]["model"]):
        raise InputError(f"{source} holds a model of the kind {held}, not {model}")
    return found[0]


def read_about(checkpoint: epath.Path) -> dict[str, Any]:
    text = (checkpoint / _ABOUT).read_bytes()  # A fault on the way is not damage.
    with _reading(checkpoint):
        about: dict[str, Any] = json.loads(text)
        if about["format"] > FORMAT:
            raise InputError(f"{checkpoint} was written by a newer semai_jax; upgrade to open it")
    return about


def read_state(checkpoint: epath.Path, like: State) -> State:
    """The whole state as NumPy arrays, in the containers of `like`."""
    with _on_disk(checkpoint) as local, _reading(checkpoint):
        require_fit(checkpoint, _read_item(local / "variables"), like["variables"])
        return {name: _read_item(local / name, tree) for name, tree in like.items()}


def read_items(checkpoint: epath.Path) -> State:
    """Whatever state it holds but the optimiser's, as NumPy arrays in plain containers."""
    with _on_disk(checkpoint) as local, _reading(checkpoint):
        items = [item for item in local.iterdir() if (item / "_METADATA").exists()]
        others = {item.name for item in items} - {"optimizer"}
        return {name: _read_item(local / name) for name in {"variables", *others}}


def write(folder: epath.Path, state: State, **about: Any) -> None:
    """Writes NumPy arrays as a new checkpoint, which counts as whole only once it is."""
    if buckets.is_remote(folder):
        with tempfile.TemporaryDirectory() as scratch:
            write(epath.Path(scratch, "checkpoint"), state, **about)
            buckets.upload(Path(scratch, "checkpoint"), folder, last=_ABOUT)
        return
    alone = _this_host_alone()
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone),
        about=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        **{name: ocp.StandardCheckpointHandler(multiprocessing_options=alone) for name in state},
    )
    items = {name: ocp.args.StandardSave(tree) for name, tree in state.items()}
    arguments = ocp.args.Composite(about=ocp.args.JsonSave({"format": FORMAT, **about}), **items)
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as writer:
        writer.save(folder.resolve(), args=arguments)


def export(checkpoint: Checkpoint, folder: PathLike) -> None:
    """Writes a new folder that `load` opens. It is for sharing, so its paths are left out."""
    data = {**checkpoint.config["data"], "path": "", "test_path": ""}
    config = {**checkpoint.config, "data": data}
    if "init_from" in config["train"]:
        config["train"] = {**config["train"], "init_from": ""}
    state = {"variables": checkpoint.variables}
    write(epath.Path(folder), state, step=checkpoint.step, config=config)
    for marker in Path(folder).rglob(ocp.path.atomicity_types.COMMIT_SUCCESS_FILE):
        marker.write_bytes(b"")  # Some versions of orbax write the folder's full path in it.


def _manager(workdir: epath.Path) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(create=False, multiprocessing_options=_this_host_alone())
    return ocp.CheckpointManager(workdir / "checkpoints", options=options)


def _read_item(path: Path, like: Tree = None) -> Tree:
    alone = _this_host_alone()
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as reader:
        layout = handler.metadata(epath.Path(path)).tree if like is None else like
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), layout)
        return reader.restore(path, args=ocp.args.PyTreeRestore(like, restore_args=as_numpy))


def _this_host_alone() -> ocp.options.MultiprocessingOptions:
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})


@contextlib.contextmanager
def _on_disk(checkpoint: epath.Path) -> Iterator[Path]:
    if buckets.is_remote(checkpoint):
        with tempfile.TemporaryDirectory() as scratch:
            buckets.download(checkpoint, Path(scratch))
            yield Path(scratch)
    else:
        yield Path(checkpoint).resolve()


@contextlib.contextmanager
def _reading(checkpoint: epath.Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError, PermissionError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain Exception included.
        raise DamagedError(
            f"the checkpoint {checkpoint} is damaged ({first_line(error)})"
        ) from error
