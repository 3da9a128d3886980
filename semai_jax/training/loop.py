"""The one training loop."""

import collections
import contextlib
import dataclasses
import logging
import signal
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from semai_jax.errors import InputError
from semai_jax.training import workdir as workdirs
from semai_jax.training.checkpoints import Checkpoints
from semai_jax.training.config import Config, as_json
from semai_jax.training.devices import Devices
from semai_jax.training.progress import Progress
from semai_jax.training.task import Metrics, State, Task, Tree

logger = logging.getLogger(__name__)

_PREFETCH = 8


def run(task: Task, config: Config, workdir: Path) -> Any | None:
    """Trains from the work directory's last checkpoint to `train.steps`, then evaluates.

    Returns:
      The task's evaluation, which is also written to `evaluation.json`; or None if SIGTERM ended
      the run early, after a checkpoint.
    """
    devices = Devices(config.train.batch_size)
    first_host = jax.process_index() == 0
    workdirs.check(workdir, config, task.fingerprint)
    with workdirs.locked(workdir) if first_host else contextlib.nullcontext():
        if first_host:
            workdirs.write_json(workdir / "config.json", as_json(config))
        with contextlib.closing(Checkpoints(workdir, config.train.keep_checkpoints)) as checkpoints:
            state = _train(task, config, workdir, devices, checkpoints)
        if state is None:
            return None
        evaluation = task.evaluate(jax.device_get(state["variables"]))
        if first_host:
            workdirs.write_json(workdir / "evaluation.json", dataclasses.asdict(evaluation))
        return evaluation


def _train(
    task: Task, config: Config, workdir: Path, devices: Devices, checkpoints: Checkpoints
) -> State | None:
    train = config.train
    start = checkpoints.latest_step()
    if start:
        logger.info("resuming %s from step %d", workdir, start)
        state = checkpoints.restore(_shapes(task, devices))
    else:
        state = devices.init(task, config.seed)
    if start == train.steps:
        return state

    update = devices.compile_step(task, config.seed)
    history: list[Metrics] = []
    waited = 0.0
    with (
        _sigterm() as terminated,
        contextlib.closing(Progress(workdir, start, train.steps)) as progress,
        contextlib.closing(_prefetch(task, devices, range(start, train.steps))) as batches,
    ):
        for step, (batch, wait) in enumerate(batches, start + 1):
            state, metrics = update(state, batch, step - 1)
            if history:  # One step in flight keeps the devices busy; more would only hold memory.
                jax.block_until_ready(history[-1])
            history.append(metrics)
            waited += wait
            due = step % train.checkpoint_every == 0 or step == train.steps
            # Hosts must agree on where to stop, and agreeing is too slow to do at every step.
            alone_and_told = terminated.is_set() and jax.process_count() == 1
            if not (due or step % train.log_every == 0 or alone_and_told):
                continue

            recent = jax.tree.map(lambda *values: np.array(values), *jax.device_get(history))
            finite = np.isfinite(recent["loss"])
            if not finite.all():
                raise _diverged("loss is", step - len(finite) + 1 + finite.argmin(), checkpoints)
            progress.scalars(step, {name: float(v.mean()) for name, v in recent.items()}, waited)
            history, waited = [], 0.0

            stop = _on_any_host(terminated.is_set())
            if due or stop:
                values = jax.device_get(state)
                if not all(np.isfinite(array).all() for array in jax.tree.leaves(values)):
                    raise _diverged("weights are", step, checkpoints)
                checkpoints.save(step, state, as_json(config), task.fingerprint)
                if stop:
                    logger.info("stopped and saved at step %d; the same command goes on", step)
                    return None
                progress.pictures(step, task.pictures(values["variables"]))
    return state


def _shapes(task: Task, devices: Devices) -> State:
    return jax.tree.map(
        lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=devices.replicated),
        jax.eval_shape(task.init, jax.random.key(0)),
    )


def _prefetch(task: Task, devices: Devices, steps: range) -> Generator[tuple[Tree, float]]:
    """Yields each step's batch, loaded ahead on another thread, and the seconds it kept us."""
    loader = ThreadPoolExecutor(1)
    ahead: collections.deque[Future[Tree]] = collections.deque()
    try:
        for step in steps:
            for later in range(step + len(ahead), min(step + _PREFETCH, steps.stop)):
                ahead.append(loader.submit(task.batch, later, devices.rows))
            began = time.perf_counter()
            rows = ahead.popleft().result()
            waited = time.perf_counter() - began
            yield devices.put(rows), waited
    finally:
        loader.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _sigterm() -> Iterator[threading.Event]:
    """An event that SIGTERM sets. Only the main thread can listen for signals."""
    received = threading.Event()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, lambda *_: received.set())
            stack.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
        yield received


def _on_any_host(flag: bool) -> bool:
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def _diverged(what: str, step: int | np.integer, checkpoints: Checkpoints) -> InputError:
    saved = checkpoints.latest_step()
    kept = f"the checkpoint of step {saved} is kept" if saved else "no checkpoint was written"
    return InputError(
        f"the {what} not finite at step {step}, and {kept}; try a lower train.learning_rate"
    )
