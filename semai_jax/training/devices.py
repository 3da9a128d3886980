"""Data parallelism: the state on every device, and each batch divided among them."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from semai_jax.errors import require
from semai_jax.training.config import PRECISIONS, Config
from semai_jax.training.task import Metrics, State, Task, Tree

Update = Callable[[State, Tree, int, bool], tuple[State, Metrics, Array]]


class Devices:
    """Every device of every host, as one axis."""

    def __init__(self, config: Config) -> None:
        self._config = config
        batch_size, count = config.train.batch_size, jax.device_count()
        require(
            batch_size % count == 0,
            f"train.batch_size is {batch_size}, which {count} devices cannot share equally",
        )
        # Ordered by host, so that a host's rows of the batch are one slice.
        devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
        mesh = jax.sharding.Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
        self._replicated = NamedSharding(mesh, PartitionSpec())
        self._divided = NamedSharding(mesh, PartitionSpec("batch"))
        first = devices.index(min(jax.local_devices(), key=lambda device: device.id))
        share = batch_size // count
        self.rows = slice(first * share, (first + jax.local_device_count()) * share)

    def put(self, rows: Tree) -> Tree:
        """Joins this host's rows to the other hosts', as one batch on the devices."""
        return jax.tree.map(
            lambda array: jax.make_array_from_process_local_data(self._divided, array), rows
        )

    def broadcast(self, state: State) -> State:
        """Puts the first host's NumPy arrays on every device. The others' give only the shapes."""

        def put(array: np.ndarray) -> Array:
            if jax.process_count() > 1:
                array = np.asarray(multihost_utils.broadcast_one_to_all(array), array.dtype)
            return jax.make_array_from_process_local_data(self._replicated, array)

        return jax.tree.map(put, state)

    def init(self, task: Task) -> State:
        once = {"xla_backend_optimization_level": 0}  # Optimising would take seconds, for one run.
        return jax.jit(
            lambda: task.init(self._key(0)), out_shardings=self._replicated, compiler_options=once
        )()

    def compile_step(self, task: Task) -> Update:
        """The task's step, which donates the state.

        It maps (state, batch, step number, whether this host wants to stop) to (state, metrics,
        whether any host does). Hosts thus agree on where to stop at no further cost.
        """

        def step(state: State, batch: Tree, number: Array, stop: Array) -> Tree:
            with jax.default_matmul_precision(PRECISIONS[self._config.train.precision]):
                return *task.step(state, batch, self._key(number + 1)), stop.max()

        options: dict[str, int] = {}
        if jax.default_backend() == "cpu":
            options["xla_cpu_prefer_vector_width"] = 512  # XLA would use half of AVX-512.
            # Small kernels cannot fill a CPU's cores, so independent ones run side by side.
            options["xla_cpu_enable_concurrency_optimized_scheduler"] = jax.device_count() == 1
        compiled = jax.jit(
            step, donate_argnums=0, out_shardings=self._replicated, compiler_options=options
        )
        wishes = [self.put(np.full(jax.local_device_count(), stop, np.int32)) for stop in (0, 1)]
        return lambda state, batch, number, stop: compiled(state, batch, number, wishes[stop])

    def _key(self, number: int | Array) -> Array:
        return jax.random.fold_in(jax.random.key(self._config.seed), number)
