"""Running a compiled loop on every core.

Threads over `nogil` functions compile several times faster than numba's `parallel=True`, and are
safe to enter from two threads at once.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Result = TypeVar("Result")


def over_ranges(work: Callable[[int, int], Result], count: int, step: int) -> list[Result]:
    """Calls `work(start, stop)` on each `step` items of `count`, on NUMBA_NUM_THREADS cores."""
    starts = range(0, count, step)
    stops = [min(start + step, count) for start in starts]
    threads = min(len(starts), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads <= 1:
        return list(map(work, starts, stops))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, starts, stops))
