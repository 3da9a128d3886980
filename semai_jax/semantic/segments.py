"""A picture's segments, found by prompting SAM on a grid."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from PIL import Image

from semai_jax.errors import require, require_choice
from semai_jax.images.io import Pixels
from semai_jax.semantic.sam import Label, cell_centres, load_sam, normalise
from semai_jax.training.config import Settings

LOGIT_STEPS = 16  # Logits are kept as int8, in sixteenths.
MAX_SIZE, MAX_GRID = 2048, 64

_PROMPTS_A_CALL, _PROMPTS_ON_A_CPU = 64, 8


@dataclasses.dataclass
class SamSettings(Settings):
    model: str = "facebook/sam-vit-base"  # A hub name or a folder.
    size: int = 448  # Pictures are squeezed to this square, which is exactly four windows.
    grid: int = 8  # Prompts along each side.
    min_quality: float = 0.7  # Of the IoU that SAM expects of a segment.
    min_stability: float = 0.6  # Of the IoU between a segment cut at logit 1 and at logit -1.
    max_overlap: float = 0.85  # A segment with a higher IoU against a better one is a duplicate.
    dtype: str = "bfloat16"  # Of the matrix products.

    def validate(self) -> None:
        require(0 < self.size <= MAX_SIZE, f"SAM's size must be 1 to {MAX_SIZE}, not {self.size}")
        require(0 < self.grid <= MAX_GRID, f"SAM's grid must be 1 to {MAX_GRID}, not {self.grid}")
        for name in ("min_quality", "min_stability", "max_overlap"):
            require(0 <= getattr(self, name) <= 1, f"sam.{name} must be from 0 to 1")
        require_choice("sam.dtype", self.dtype, "bfloat16", "float32")


class Segments(NamedTuple):
    """What SAM knows of one picture. Segments are in order of quality, the best first."""

    embedding: NDArray[np.float16]  # [side, side, channels]
    logits: NDArray[np.int8]  # [segments, 4 * side, 4 * side]; positive inside the segment.
    scores: NDArray[np.float32]  # [segments, 2]: quality and stability.
    signature: NDArray[np.float32]  # [channels] weights that tell this SAM from any other.


def squeeze(pixels: Pixels, size: int) -> Pixels:
    """The [size, size, 3] picture that SAM sees. Unlike padding, this wastes no tokens."""
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=3))


def stability(logits: NDArray[np.int8]) -> NDArray[np.floating]:
    """How little each of [segments, height, width] changes with the threshold."""
    tight, loose = ((logits > cut).sum(axis=(1, 2)) for cut in (LOGIT_STEPS, -LOGIT_STEPS))
    return tight / np.maximum(loose, 1)


def distinct(masks: NDArray[np.bool_], max_overlap: float) -> list[int]:
    """Which of [segments, height, width] remain once each has suppressed its later duplicates."""
    bits = np.packbits(masks.reshape(len(masks), masks.shape[1] * masks.shape[2]), axis=1)
    areas = np.bitwise_count(bits).sum(axis=1)
    kept, left = [], np.flatnonzero(areas)
    while len(left):
        best, left = left[0], left[1:]
        shared = np.bitwise_count(bits[left] & bits[best]).sum(axis=1)
        left = left[shared <= max_overlap * (areas[left] + areas[best] - shared)]
        kept.append(int(best))
    return kept


class Segmenter:
    """SAM, loaded and compiled once for any picture and any grid."""

    def __init__(self, settings: SamSettings) -> None:
        settings.validate()
        self._settings = settings
        sam, self.variables = load_sam(settings.model, jnp.dtype(settings.dtype))
        patch = sam.config.vision_config.patch_size
        require(
            settings.size % patch == 0,
            f"SAM's size must be a multiple of {patch}, not {settings.size}",
        )
        prompt_encoder = self.variables["params"]["prompt_encoder"]
        self._signature = np.asarray(prompt_encoder["no_mask_embed_weight"])[0]

        def embed(variables: Any, pixels: Array) -> Array:
            return sam.bind(variables).embed(normalise(pixels))

        def decode(variables: Any, embedding: Array, points: Array) -> tuple[Array, Array]:
            @jax.jit  # So that it is traced once for both platforms.
            def answer(point: Array) -> tuple[Array, Array]:
                prompt = jnp.stack([point, point]), jnp.array([Label.INSIDE, Label.PADDING])
                logits, quality = sam.bind(variables).decode(embedding, *prompt)
                steps = jnp.round(logits[1:] * LOGIT_STEPS).clip(-127, 127)
                return steps.astype(jnp.int8), quality[1:]

            in_turns = functools.partial(jax.lax.map, answer, batch_size=_PROMPTS_ON_A_CPU)
            return jax.lax.platform_dependent(points, cpu=in_turns, default=jax.vmap(answer))

        self._embed, self._decode = jax.jit(embed), jax.jit(decode)

    def prompt(self, embedding: Any, points: NDArray[np.floating]) -> tuple[NDArray, NDArray]:
        """SAM's three readings of each of [n, 2] points, as (x, y) from 0 to 1.

        Returns:
          [3 * n, height, width] int8 logits, and their [3 * n] qualities.
        """
        padded = np.resize(points, (_PROMPTS_A_CALL, 2)).astype(np.float32)
        logits, quality = jax.device_get(self._decode(self.variables, embedding, padded))
        return np.concatenate(logits[: len(points)]), quality[: len(points)].ravel()

    def __call__(self, pixels: Pixels) -> Segments:
        """Segments [height, width, 3] pixels."""
        settings = self._settings
        embedding = self._embed(self.variables, squeeze(pixels, settings.size))
        points = cell_centres(settings.grid).reshape(-1, 2)
        passed = []
        for start in range(0, len(points), _PROMPTS_A_CALL):
            logits, quality = self.prompt(embedding, points[start : start + _PROMPTS_A_CALL])
            scores = np.stack([quality, stability(logits)], axis=1, dtype=np.float32)
            good = (scores >= (settings.min_quality, settings.min_stability)).all(axis=1)
            passed.append((logits[good], scores[good]))
        logits, scores = map(np.concatenate, zip(*passed, strict=True))
        order = np.argsort(-scores[:, 0], kind="stable")
        kept = order[distinct(logits[order] > 0, settings.max_overlap)]
        half = np.asarray(embedding).astype(np.float16)
        return Segments(half, logits[kept], scores[kept], self._signature)
