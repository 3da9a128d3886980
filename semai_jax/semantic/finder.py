"""From a picture to its subject's mask."""

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from semai_jax.errors import InputError
from semai_jax.files import PathLike
from semai_jax.images.io import Mask, Pixels, as_pixels
from semai_jax.semantic.asi import Asi, AsiSettings, Channels
from semai_jax.semantic.knowledge import KnowledgeBase
from semai_jax.semantic.masks import rescale
from semai_jax.semantic.segments import SamSettings, Segments
from semai_jax.training import checkpoints
from semai_jax.training.config import from_json
from semai_jax.training.task import Variables

SHIPPED = checkpoints.SHIPPED / "asi"
MIN_SIDE = 16
MIN_AREA, MAX_AREA = 0.02, 0.95  # Smaller finds are mostly stray objects in a scene.
MIN_CLARITY = 0.4

_VERSION = 1  # Raise it whenever the same weights would give other masks.


def clarity(logits: NDArray[np.floating]) -> float:
    """The pixels that are surely subject, as a share of those that may be."""
    return int((logits > 2).sum()) / max(1, int((logits > -2).sum()))


def settle(logits: NDArray[np.floating]) -> NDArray[np.floating]:
    """Averages doubtful regions over a cell, since ASI leaves a lattice of specks in them."""

    def over_a_cell(values: NDArray[np.floating]) -> NDArray[np.floating]:
        taps = np.array([1, 2, 2, 2, 1]) / 8
        return sliding_window_view(np.pad(values, 2, "symmetric"), (5, 5)) @ taps @ taps

    doubt = np.clip(2 - over_a_cell(np.abs(logits)) / 1.5, 0, 1)
    return logits + doubt * (over_a_cell(logits) - logits)


class SubjectFinder:
    """SAM and ASI together. SAM's work is cached by content, and it is loaded only when needed."""

    def __init__(self, sam: SamSettings, asi: AsiSettings, variables: Variables) -> None:
        self.knowledge = KnowledgeBase(sam)
        self.variables = variables
        self._segments = asi.segments
        self._attend = jax.jit(Asi(asi).apply)

    @classmethod
    def load(
        cls,
        weights: PathLike = SHIPPED,
        *,
        sam: PathLike | None = None,
        size: int | None = None,
        grid: int | None = None,
    ) -> SubjectFinder:
        """Opens a trained ASI. The SAM settings not given are those that it was trained with.

        Args:
          weights: a work directory or a checkpoint; by default, the shipped one.
          sam: a hub name or a folder, with the SAM that ASI was trained on.
          size: the side of the square that SAM sees.
          grid: prompts along each side.
        """
        checkpoint = checkpoints.load(weights, "asi")
        config = checkpoint.config
        given = {"model": None if sam is None else str(sam), "size": size, "grid": grid}
        changed = {name: value for name, value in given.items() if value is not None}
        sam_settings = from_json(SamSettings, config["sam"] | changed)
        return cls(sam_settings, from_json(AsiSettings, config["asi"]), checkpoint.variables)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that would change a mask."""
        facts = [self.knowledge.fingerprint, self._segments, _VERSION]
        return checkpoints.Checkpoint({"finder": facts}, 0, self.variables).digest().hex()[:32]

    def logits(self, segments: Segments) -> NDArray[np.float32]:
        """ASI's [4 * side, 4 * side] logits of being subject."""
        signature = self.variables["sam"]["signature"]
        if signature.shape != segments.signature.shape or not np.allclose(
            signature, segments.signature, rtol=0.01, atol=1e-4
        ):
            raise InputError(
                f"this ASI was trained on another SAM than {self.knowledge.settings.model}; "
                "use that one, or train configs/asi.py with --config.sam.model"
            )
        batch = jax.tree.map(lambda array: array[None], Channels.of(segments, self._segments))
        return np.asarray(self._attend(self.variables, batch).pixels)[0]

    def __call__(self, pixels: Pixels) -> Mask | None:
        """The [height, width] mask of [height, width, 3] pixels, or None if no subject is clear."""
        pixels = as_pixels(pixels)
        height, width, _ = pixels.shape
        if min(height, width) < MIN_SIDE:
            return None
        logits = self.logits(self.knowledge(pixels))
        if clarity(logits) < MIN_CLARITY:
            return None
        mask = rescale(settle(logits), height, width) > 0
        return mask if MIN_AREA <= np.count_nonzero(mask) / mask.size <= MAX_AREA else None
