"""Settings of the whole process. The commands apply them; importing the library does not."""

import atexit
import contextlib
import ctypes
import functools
import importlib.util
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import platformdirs

from semai_jax.errors import require

_CACHE_MB = 2000
# What XLA, OpenMP, the BLAS libraries and numba read, once, to size their pools of threads.
_POOL_SIZES = (
    "PJRT_NPROC",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def cores() -> int:
    """The cores that this process may use, under `$SEMAI_THREADS`, Slurm and `taskset`."""
    # Not every cluster binds a task to the cores that it allots.
    allotted = _count("SLURM_CPUS_PER_TASK") or _count("SLURM_CPUS_ON_NODE")
    return min(filter(None, (_bound_cores(), allotted, _count("SEMAI_THREADS"))))


def _bound_cores() -> int:
    return os.process_cpu_count() or 1


def _count(variable: str) -> int:
    """0 where the variable sets no limit."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def limit_threads(threads: int | None) -> None:
    """Holds the libraries' threads to `cores`. Call it before importing NumPy or JAX.

    It does not pin the process, since jobs that were pinned to the same cores would wait for each
    other while others stood idle.
    """
    if threads:
        os.environ["SEMAI_THREADS"] = str(threads)
    if (most := cores()) < _bound_cores():
        for variable in _POOL_SIZES:
            os.environ[variable] = str(min(_count(variable) or most, most))
        if most == 1:
            os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "false"


def background(threads: int) -> Executor:
    """Runs jobs while the caller does something else, unless there is only one core for both."""
    return ThreadPoolExecutor(threads) if cores() > 1 else _AtOnce()


class _AtOnce(Executor):
    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        outcome: Future[Any] = Future()
        try:
            outcome.set_result(job(*args, **kwargs))
        except Exception as error:
            outcome.set_exception(error)
        return outcome


@contextlib.contextmanager
def hidden(package: str) -> Iterator[None]:
    """Makes a package that has not been imported yet seem absent, for a while."""
    sys.modules.setdefault(package, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[package] is None:
            del sys.modules[package]


def cache_limit() -> int:
    """The most bytes that each kind of result may take in the cache."""
    megabytes = os.environ.get("SEMAI_CACHE_MB") or str(_CACHE_MB)
    require(megabytes.isdecimal(), f"SEMAI_CACHE_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) * 10**6


def cache_folder() -> Path:
    """Where things that can be computed again are kept: `$SEMAI_CACHE`, or the user's cache."""
    try:
        return writable(os.environ.get("SEMAI_CACHE") or platformdirs.user_cache_dir("semai_jax"))
    except RuntimeError:  # The user has no home.
        return _temporary_folder()


def writable(folder: str) -> Path:
    """A cache's folder or, where that cannot be written, one that lasts as long as the process."""
    with contextlib.suppress(OSError):
        if not folder.startswith("~"):  # Which some libraries leave for a user with no home.
            Path(folder).mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return Path(folder)
    return _temporary_folder()


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="semai-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def cache_compilations() -> None:
    """Keeps XLA's programs between runs, dropping the least used. Call it before importing JAX."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (limit := cache_limit()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache_folder() / "xla")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(limit))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def return_freed_memory() -> None:
    """Makes glibc give back the gaps in its heap, which it would keep for reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_freed_memory() -> None:
    """Stops glibc from returning a step's scratch memory, only to fault it in on the next step.

    Those page faults take a third of a small training step on a CPU. With an accelerator that
    memory is not the host's, and one arena would only make the loading threads wait for each other.
    """
    # JAX cannot be asked: it would start its threads, and they would take their arenas.
    accelerated = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    on_cpu = not accelerated or os.environ.get("JAX_PLATFORMS") == "cpu"
    if on_cpu and platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max, arena_max = -1, -2, -4, -8
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(top_pad, 2**26)
        mallopt(mmap_max, 0)
        mallopt(arena_max, 1)  # Other arenas map every block over 64 MB afresh.
