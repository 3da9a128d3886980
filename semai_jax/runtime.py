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
from pathlib import Path

import platformdirs


def cores() -> int:
    """The cores that this process may use, which under Slurm or `taskset` are not all there are."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Not every cluster binds a task to the cores that it allots.
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(allowed, int(allotted or allowed))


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
    """Keeps XLA's programs between runs. Call it before importing JAX."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "xla"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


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
