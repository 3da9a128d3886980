"""Data parallelism: the state on every device, and each batch divided among them."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from semai_jax.training.config import require
from semai_jax.training.task import Metrics, State, Task, Tree


class Devices:
    """Every device of every host, as one axis."""

    def __init__(self, batch_size: int) -> None:
        count = jax.device_count()
        require(
            batch_size % count == 0,
            f"train.batch_size is {batch_size}, which {count} devices cannot share equally",
        )
        # Ordered by host, so that a host's rows of the batch are one slice.
        devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
        mesh = jax.sharding.Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self._divided = NamedSharding(mesh, PartitionSpec("batch"))
        first = devices.index(min(jax.local_devices(), key=lambda device: device.id))
        share = batch_size // count
        self.rows = slice(first * share, (first + jax.local_device_count()) * share)

    def put(self, rows: Tree) -> Tree:
        """Joins this host's rows to the other hosts', as one batch on the devices."""
        return jax.tree.map(
            lambda array: jax.make_array_from_process_local_data(self._divided, array), rows
        )

    def compile_step(
        self, task: Task, seed: int
    ) -> Callable[[State, Tree, int], tuple[State, Metrics]]:
        """The task's step as (state, batch, step number) -> (state, metrics), donating `state`."""

        def step(state: State, batch: Tree, number: Array) -> tuple[State, Metrics]:
            return task.step(state, batch, jax.random.fold_in(jax.random.key(seed), number + 1))

        return jax.jit(step, donate_argnums=0, out_shardings=self.replicated)

    def init(self, task: Task, seed: int) -> State:
        def init() -> State:
            return task.init(jax.random.fold_in(jax.random.key(seed), 0))

        return jax.jit(init, out_shardings=self.replicated)()
