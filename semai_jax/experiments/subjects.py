"""The subjects of a data set's pictures, for training and scoring on semantic pictures."""

import logging
from collections.abc import Sequence
from pathlib import Path

from semai_jax import semantic
from semai_jax.cache import Cache, digest
from semai_jax.errors import InputError, UnavailableError
from semai_jax.images.io import Mask, Pixels, read_rgb
from semai_jax.progress import progress_bar
from semai_jax.semantic.masks import semantic_picture
from semai_jax.training import hosts
lazy from semai_jax.codecs.photo import outline

logger = logging.getLogger(__name__)

_CLEAR, _UNCLEAR = b"+", b"-"


class Subjects:
    """Finds each picture's subject once, and caches its outline, which is a few hundred bytes."""

    def __init__(self, off_switch: str) -> None:
        """`off_switch` is the option that does without SAM, for the message if it is missing."""
        self._off_switch = off_switch
        self._finder = semantic.SubjectFinder.load()
        self._cache, self._fingerprint = Cache("outlines"), self._finder.fingerprint.encode()
        self._outlines: dict[Path, bytes] = {}

    def find_all(self, paths: Sequence[Path]) -> None:
        """Each host finds a share of the subjects, and all of them learn every outline."""

        def find(share: Sequence[Path]) -> list[bytes]:
            bar = progress_bar(share, "finding subjects", unit="picture")
            return [self._outline(path) for path in bar]

        outlines = hosts.spread(find, paths)
        self._outlines.update(zip(paths, outlines, strict=True))
        if whole := outlines.count(_UNCLEAR):
            logger.info(
                "%d of %d pictures have no clear subject, and stay whole", whole, len(paths)
            )

    def mask(self, path: Path, pixels: Pixels) -> Mask | None:
        """None if the picture has no clear subject."""
        stored = self._outlines.get(path) or self._outline(path)
        return None if stored == _UNCLEAR else outline.decode(stored[1:], *pixels.shape[:2])

    def semantic_picture(self, path: Path) -> Pixels:
        pixels = read_rgb(path)
        return semantic_picture(pixels, self.mask(path, pixels))

    def _outline(self, path: Path) -> bytes:
        name = digest(self._fingerprint, path.read_bytes())
        return self._cache.fetch(name, lambda: self._find(path))

    def _find(self, path: Path) -> bytes:
        try:
            mask = self._finder(read_rgb(path))
        except UnavailableError as error:
            way_out = f", or do without it: {self._off_switch}" if self._off_switch else ""
            raise InputError(f"{error}{way_out}") from error
        return _UNCLEAR if mask is None else _CLEAR + outline.encode(mask)
