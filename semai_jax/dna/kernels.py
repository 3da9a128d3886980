"""Compiling loops with numba, keeping them between runs, and running them on every core."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from semai_jax.dna.compiler import Dispatcher, Pipeline
from semai_jax.runtime import cores

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (semai_jax[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a function on its first call. With nowhere to keep it, every run compiles."""
    dispatcher = _dispatcher(function, **options)
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nopython": True, "nogil": True, "no_cfunc_wrapper": True}
    return Dispatcher(function, targetoptions=options, pipeline_class=Pipeline)


# These cannot allocate: counting references to arrays would take longer than their work does.
kernel = functools.partial(compiled, error_model="numpy", _nrt=False)
# And these can be called only from compiled code, as a part of which they are kept.
subroutine = functools.partial(
    _dispatcher, error_model="numpy", _nrt=False, no_cpython_wrapper=True
)
inlined = functools.partial(subroutine, forceinline=True)


def over_ranges[Result](work: Callable[[int, int], Result], count: int, step: int) -> list[Result]:
    """Calls `work(start, stop)` on each `step` items of `count`, on NUMBA_NUM_THREADS cores.

    Threads compile several times faster than numba's `parallel=True`, and are safe to enter from
    two threads at once.
    """
    starts = range(0, count, step)
    stops = [min(start + step, count) for start in starts]
    threads = min(len(starts), cores(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads <= 1:
        return list(map(work, starts, stops, strict=True))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, starts, stops))


class _Cache(FunctionCache):
    """numba watches a function's own file, but compiles in all that the file imports too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _digest_with_imports(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all of its compiler, which takes half of a short command."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), self._sources)


@functools.cache
def _digest_with_imports(file: Path) -> bytes:
    source = file.read_bytes()
    digest = hashlib.sha256(source)
    for package, names in _IMPORT.findall(source):
        folder = _ROOT.joinpath(*package.decode().split("."))
        modules = [folder / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
        homes = [folder.with_suffix(".py"), folder / "__init__.py"]
        for imported in list(filter(Path.is_file, modules)) or filter(Path.is_file, homes):
            digest.update(_digest_with_imports(imported))
    return digest.digest()
