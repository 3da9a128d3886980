"""What a run leaves as it goes: its progress bar, TensorBoard's events and checkpoints."""

import dataclasses
import sys
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from semai_jax.errors import InputError
from semai_jax.progress import progress_bar
from semai_jax.training import hosts
from semai_jax.training.events import Events
from semai_jax.training.task import LEARNING_RATE, Metrics, State, Task
from semai_jax.training.workdir import Workdir


class Records:
    """Every host checks the numbers, and the one with `workdir` shows and writes them."""

    def __init__(self, task: Task, workdir: Workdir | None, start: int, steps: int) -> None:
        self._task, self._workdir, self._saved = task, workdir, start
        if workdir:
            self._events = Events(workdir.events, start)
            pause = 0.5 if sys.stderr.isatty() else 20
            self._bar = progress_bar(
                name="training",
                initial=start,
                total=steps,
                unit="step",
                mininterval=pause,
                leave=True,
                disable=False,  # A batch job's log shows it too.
            )
        self._logged_at = time.perf_counter()

    def log(self, step: int, history: list[Metrics], waited: float) -> None:
        """Logs the steps since the last call, which spent `waited` seconds waiting for data."""
        recent = jax.tree.map(lambda *values: np.array(values), *jax.device_get(history))
        finite = np.isfinite(recent["loss"])
        if not finite.all():
            raise self._diverged("loss is", step - len(history) + 1 + int(finite.argmin()))
        if not self._workdir:
            return
        now = time.perf_counter()
        seconds, self._logged_at = now - self._logged_at, now
        if LEARNING_RATE in recent:
            self._events.scalar(step, f"train/{LEARNING_RATE}", recent.pop(LEARNING_RATE)[-1])
        means = {name: float(values.mean()) for name, values in recent.items()}
        for name, mean in means.items():
            self._events.scalar(step, f"train/{name}", mean)
        self._events.scalar(step, "speed/steps_per_second", len(history) / seconds)
        self._events.scalar(step, "speed/data_wait", waited / seconds)
        self._bar.set_postfix(means, refresh=False)
        self._bar.update(len(history))

    def save(self, step: int, state: State, pictures: bool) -> None:
        values = jax.device_get(state)
        if not all(np.isfinite(array).all() for array in jax.tree.leaves(values)):
            raise self._diverged("weights are", step)

        def write() -> None:
            if self._workdir:
                self._workdir.save(step, values, self._task.fingerprint)
                if pictures:
                    for name, pixels in self._task.pictures(values["variables"]).items():
                        self._events.picture(step, name, pixels)
                self._workdir.publish_events()

        hosts.all_or_none(write)
        self._saved = step

    def score(self, step: int, state: State) -> Any:
        """Scores the test data, logs the scores, and returns the task's evaluation."""
        began = time.perf_counter()
        evaluation = self._task.evaluate(jax.device_get(state["variables"]))

        def write() -> None:
            if self._workdir:
                for name, value in _scores(evaluation, "test"):
                    self._events.scalar(step, name, value)
                self._workdir.publish_events()

        hosts.all_or_none(write)
        self._logged_at += time.perf_counter() - began  # The speed that is logged is training's.
        return evaluation

    def close(self) -> None:
        if self._workdir:
            self._bar.close()
            self._events.close()

    def _diverged(self, what: str, step: int) -> InputError:
        saved = self._saved
        kept = f"the checkpoint of step {saved} is kept" if saved else "no checkpoint was written"
        return InputError(
            f"the {what} not finite at step {step}, and {kept}; try a lower train.learning_rate"
        )


def _scores(value: Any, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, float):
        yield name, value
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _scores(getattr(value, field.name), f"{name}/{field.name}")
