"""Progress bars, which show on a terminal and are hidden along with the notices."""

import logging
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

# tqdm's own lock is shared among processes. Python starts a process to watch such a lock, which
# complains of a leak if a signal ends ours.
tqdm.set_lock(threading.RLock())


def progress_bar(
    items: Iterable[Any] | None = None, name: str | None = None, **options: Any
) -> tqdm[Any]:
    """A bar that vanishes when it is done. The options are tqdm's."""
    options = {"leave": False, "disable": None, **options}
    if logging.getLogger("semai_jax").level > logging.INFO:
        options["disable"] = True
    return tqdm(items, name, **options)
