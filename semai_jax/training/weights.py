"""Whether saved weights fit a model."""

import jax
import numpy as np

from semai_jax.errors import InputError
from semai_jax.training.task import Tree


def misfit(saved: Tree, wanted: Tree) -> str:
    """The first difference between two trees' names and shapes, in words; empty if none."""
    theirs, ours = _shapes(saved), _shapes(wanted)
    for name in sorted(theirs | ours):
        if name not in theirs:
            return f"it lacks {name}"
        if name not in ours:
            return f"it has {name}, which this model lacks"
        if theirs[name] != ours[name]:
            return f"its {name} is {theirs[name]}, not {ours[name]}"
    return ""


def require_fit(source: object, saved: Tree, wanted: Tree) -> None:
    if difference := misfit(saved, wanted):
        raise InputError(f"{source} does not fit this model: {difference}")


def _shapes(tree: Tree) -> dict[str, list[int]]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): list(np.shape(array))
        for path, array in jax.tree.leaves_with_path(tree)
    }
