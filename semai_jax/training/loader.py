"""Loading batches ahead of the steps that use them."""

import collections
import itertools
import time

from semai_jax.runtime import background
from semai_jax.training import hosts
from semai_jax.training.devices import Devices
from semai_jax.training.task import Task, Tree

_AHEAD = 8


class Loader:
    """Loads this host's rows on another thread.

    A host that meets a bad file cannot just leave, or the others would wait in the next step for
    ever. It repeats its last batch until they all stop, and what they learn from that is not saved.
    """

    def __init__(self, task: Task, devices: Devices, steps: range) -> None:
        self._devices, self._thread = devices, background(1)
        self._jobs = (self._thread.submit(task.batch, step, devices.rows) for step in steps)
        self._ahead = collections.deque(itertools.islice(self._jobs, _AHEAD))
        self._rows: Tree = None
        self.failure: Exception | None = None

    def next(self) -> tuple[Tree, float]:
        """The next step's batch on the devices, and the seconds that it kept us waiting."""
        began, first = time.perf_counter(), self._rows is None
        self._ahead.extend(itertools.islice(self._jobs, 1))
        try:
            self._rows = self._ahead.popleft().result()
        except Exception as error:
            self.failure = self.failure or error
        if first:
            self.raise_any_failure()
        return self._devices.put(self._rows), time.perf_counter() - began

    def raise_any_failure(self) -> None:
        """On every host, if loading has failed on any."""

        def own() -> None:
            if self.failure:
                raise self.failure

        hosts.all_or_none(own)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
