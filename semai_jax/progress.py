"""Progress bars, which show on a terminal and are hidden along with the notices."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(
    items: Iterable[Any] | None = None, name: str | None = None, **options: Any
) -> "tqdm[Any]":
    """A bar that vanishes when it is done. The options are tqdm's."""
    options = {"leave": False, "disable": None, **options}
    if logging.getLogger("semai_jax").level > logging.INFO:
        options["disable"] = True
    return tqdm(items, name, **options)
