"""A user's own masks, which say where on a base the dots may go."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import Mask, read_grey

_ENDING = ".mask"  # Of the stem.


def find_masks(pictures: Sequence[Path], given: PathLike | None = None) -> dict[Path, Path]:
    """Each base's mask: the `given` file, its namesake in that folder, or else NAME.mask.png."""
    if given is None:
        beside = {path: path.with_name(f"{path.stem}{_ENDING}.png") for path in pictures}
        return {path: mask for path, mask in beside.items() if mask.is_file()}
    require(pictures, "a mask needs a base to lie on")
    if not Path(given).is_dir():
        bases = without_masks(pictures, {Path(): Path(given)})
        require(len(bases) == 1, f"{given} is one mask for {len(bases)} bases; give a folder")
        return {bases[0]: Path(given)}
    listed = {mask.stem.removesuffix(_ENDING): mask for mask in list_pictures(given)}
    masks = {}
    for path in without_masks(pictures, {mask: mask for mask in listed.values()}):
        if path.stem not in listed:
            raise InputError(f"{given} has no mask named {path.stem}, for {path}")
        masks[path] = listed[path.stem]
    return masks


def without_masks(pictures: Sequence[Path], masks: Mapping[Path, Path]) -> list[Path]:
    """The pictures that are bases."""
    taken = {mask.resolve() for mask in masks.values()}
    bases = [p for p in pictures if p.resolve() not in taken and not p.stem.endswith(_ENDING)]
    require(bases or not pictures, "every picture given is a mask; name the bases too")
    return bases


def read_mask(path: Path, shape: tuple[int, ...]) -> Mask:
    """True where it is nearer its highest level than black, so 0s and 1s serve too."""
    levels = read_grey(path)
    if levels.shape != shape:
        raise InputError(
            f"the mask {path} is {levels.shape[1]}x{levels.shape[0]}, "
            f"and its base is {shape[1]}x{shape[0]}"
        )
    if not levels.any():
        raise InputError(f"the mask {path} is all black; paint the structure white")
    return np.asarray(levels > levels.max() / 2)
