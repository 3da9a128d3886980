"""The one training loop."""

import contextlib
import dataclasses
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from semai_jax.files import PathLike
from semai_jax.training import hosts
from semai_jax.training.config import Config, as_json
from semai_jax.training.devices import Devices
from semai_jax.training.fine_tuning import Origin
from semai_jax.training.loader import Loader
from semai_jax.training.records import Records
from semai_jax.training.task import Metrics, State, Task
from semai_jax.training.workdir import Workdir, begun_with

logger = logging.getLogger(__name__)


def run(make_task: Callable[[], Task], config: Config, path: PathLike) -> Any | None:
    """Trains from the work directory's last checkpoint to `train.steps`, then evaluates.

    Returns:
      The task's evaluation, which is also written to `evaluation.json`; or None if SIGTERM ended
      the run early, after a checkpoint.
    """
    devices = Devices(config)
    # These two come before the slow work on the data.
    workdir = hosts.on_first(lambda: Workdir(path, config))
    fine_tunes = config.train.init_from
    origin = hosts.on_first(lambda: Origin(config) if fine_tunes and not begun_with(path) else None)
    task = hosts.all_or_none(make_task)
    settings = as_json(config)
    hosts.require_same((task.fingerprint, settings | {"data": None}), "data or settings")
    state = devices.init(task)
    like = jax.device_get(state)

    with contextlib.ExitStack() as stack:

        def take_over() -> tuple[int, State]:
            if not workdir:
                return 0, like
            first = origin.fill(like) if origin else like
            stack.enter_context(workdir.held(task.fingerprint))
            resumed = workdir.resume(first)
            workdir.write_json("config.json", settings)
            return resumed

        start, saved = hosts.all_or_none(take_over)
        start = hosts.gather(start)[0]
        if start:
            logger.info("resuming %s from step %d", path, start)
        if start or fine_tunes:
            state = devices.broadcast(saved)
        if start < config.train.steps:
            with contextlib.closing(Records(task, workdir, start, config.train.steps)) as records:
                state, finished = _train(task, config, devices, state, start, records)
                if not finished:
                    return None
                evaluation = records.score(config.train.steps, state)
        else:
            evaluation = task.evaluate(jax.device_get(state["variables"]))

        def report() -> None:
            if workdir:
                workdir.write_json("evaluation.json", dataclasses.asdict(evaluation))

        hosts.all_or_none(report)
        return evaluation


def _train(
    task: Task, config: Config, devices: Devices, state: State, start: int, records: Records
) -> tuple[State, bool]:
    """The last state, and whether it is that of `train.steps` with nobody asking to stop."""
    train, update = config.train, devices.compile_step(task)
    history: list[Metrics] = []
    waited = 0.0
    asked: ArrayLike = False
    score_every = train.score_every or train.checkpoint_every
    loader = Loader(task, devices, range(start, train.steps))
    with contextlib.closing(loader), _sigterm() as terminated:
        for step in range(start + 1, train.steps + 1):
            batch, wait = loader.next()
            wish = terminated.is_set() or loader.failure is not None
            state, metrics, asking = update(state, batch, step - 1, wish)
            # This waits for the step before. One in flight keeps the devices busy, and more would
            # only hold memory.
            stop, asked = bool(np.asarray(asked)), asking
            history.append(metrics)
            waited += wait
            due = stop or step % train.checkpoint_every == 0 or step == train.steps
            scored = step % score_every == 0 and step < train.steps
            if due or scored or step % train.log_every == 0:
                records.log(step, history, waited)
                history, waited = [], 0.0
            if due:
                loader.raise_any_failure()
                records.save(step, state, pictures=not stop)
            if stop or (step == train.steps and any(hosts.gather(terminated.is_set()))):
                logger.info("stopped and saved at step %d; the same command goes on", step)
                return state, False
            if scored:
                records.score(step, state)
    return state, True


@contextlib.contextmanager
def _sigterm() -> Iterator[threading.Event]:
    """An event that SIGTERM sets. Only the main thread can listen for signals."""
    received = threading.Event()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, lambda *_: received.set())
            stack.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
        yield received
