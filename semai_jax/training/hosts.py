"""Several processes, on one host or many, as one run.

Every process must call these functions in the same order. In a single process they simply do the
work.
"""

import pickle
import traceback
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils

from semai_jax.errors import InputError, describe, first_line, require


def connect(coordinator: str | None, count: int | None, index: int | None, detect: bool) -> None:
    """Joins the other processes, if any are named. Call it before JAX computes anything.

    Args:
      coordinator: the first process's ADDRESS:PORT. It listens on that address alone.
      count: the number of processes.
      index: this one's, from 0.
      detect: ask the cluster (a TPU pod, Slurm or MPI) for all three.
    """
    given = [value is not None for value in (coordinator, count, index)]
    if not detect and not any(given):
        return
    jax.config.update("jax_enable_preemption_service", False)  # The loop listens for SIGTERM.
    if detect:
        require(not any(given), "--detect_cluster finds the other processes; do not also name them")
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(f"--detect_cluster found no cluster ({first_line(error)})") from error
        return
    require(all(given), "give --coordinator, --num_processes and --process_id together")
    address, _, port = str(coordinator).rpartition(":")
    require(address and port.isdecimal(), f"--coordinator is ADDRESS:PORT, not {coordinator}")
    require(index in range(count or 0), f"--process_id {index} is not one of {count} processes")
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )


def is_first() -> bool:
    return jax.process_index() == 0


def gather[Result](value: Result) -> list[Result]:
    """Every process's value."""
    if jax.process_count() == 1:
        return [value]
    message = np.frombuffer(pickle.dumps(value), np.uint8)
    longest = int(multihost_utils.process_allgather(np.int32(len(message))).max())
    padding = (1 << longest.bit_length()) - len(message)  # Each new length would compile.
    return [
        pickle.loads(m) for m in multihost_utils.process_allgather(np.pad(message, (0, padding)))
    ]


def all_or_none[Result](work: Callable[[], Result]) -> Result:
    """This process's own result. If one fails then all do, so that none is left waiting for it."""
    if jax.process_count() == 1:
        return work()
    failure = None
    try:
        result = work()
    except _SharedError:  # From a call within `work`, so the others are leaving too.
        raise
    except InputError as error:
        failure = str(error), error.exit_code
    except OSError as error:
        failure = describe(error), InputError.exit_code
    except Exception as error:
        traceback.print_exc()
        failure = f"process {jax.process_index()} failed: {error!r}", InputError.exit_code
    for reported in gather(failure):
        if reported:
            raise _SharedError(*reported)
    return result


def on_first[Result](work: Callable[[], Result]) -> Result | None:
    """Only the first process does the work. The others wait for it, and get None."""
    return all_or_none(lambda: work() if is_first() else None)


def spread[Item, Result](
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
) -> list[Result]:
    """`work(items)`, a result for each, with each item handled by exactly one process."""
    count = jax.process_count()
    require_same(len(items), "numbers of pictures")
    share = items[jax.process_index() :: count]
    shares = gather(all_or_none(lambda: work(share) if share else []))
    return [shares[index % count][index // count] for index in range(len(items))]


def require_same(value: object, what: str) -> None:
    all_or_none(lambda: None)  # Meets any process that has failed on its way here.
    first, *others = gather(value)
    for index, other in enumerate(others, 1):
        if other != first:
            raise _SharedError(f"processes 0 and {index} have different {what}")


class _SharedError(InputError):
    """Every process is raising it."""

    def __init__(self, message: str, exit_code: int = InputError.exit_code) -> None:
        super().__init__(message)
        self.exit_code = exit_code
