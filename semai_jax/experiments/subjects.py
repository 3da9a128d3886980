"""The subjects of a data set's pictures, for training and scoring on semantic pictures."""

import logging
from collections.abc import Sequence
from pathlib import Path

import tqdm

from semai_jax import semantic
from semai_jax.codecs import outline
from semai_jax.errors import InputError
from semai_jax.images.io import Pixels, read_rgb
from semai_jax.semantic.masks import Mask, semantic_picture

logger = logging.getLogger(__name__)


class Subjects:
    """Finds each picture's subject once, and keeps its outline, which is a few hundred bytes."""

    def __init__(self, off_switch: str) -> None:
        """`off_switch` is the option that does without SAM, for the message if it is missing."""
        self._off_switch = off_switch
        self._finder = semantic.SubjectFinder.load()
        self._outlines: dict[Path, bytes | None] = {}

    def find_all(self, paths: Sequence[Path]) -> None:
        for path in tqdm.tqdm(paths, "finding subjects", unit="picture", leave=False, disable=None):
            self.mask(path, read_rgb(path))
        if whole := sum(self._outlines[path] is None for path in paths):
            logger.info(
                "%d of %d pictures have no clear subject, and stay whole", whole, len(paths)
            )

    def mask(self, path: Path, pixels: Pixels) -> Mask | None:
        """None if the picture has no clear subject."""
        if path not in self._outlines:
            try:
                mask = self._finder(pixels)
            except semantic.SamUnavailableError as error:
                way_out = f", or do without it: {self._off_switch}" if self._off_switch else ""
                raise InputError(f"{error}{way_out}") from error
            self._outlines[path] = None if mask is None else outline.encode(mask)
        stored = self._outlines[path]
        return None if stored is None else outline.decode(stored, *pixels.shape[:2])

    def semantic_picture(self, path: Path) -> Pixels:
        pixels = read_rgb(path)
        mask = self.mask(path, pixels)
        return pixels if mask is None else semantic_picture(pixels, mask)
