"""The Segment Anything Model (Kirillov et al. 2023), for one picture."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.semantic.sam.decoder import MaskDecoder, PromptEncoder, encode_positions
from semai_jax.semantic.sam.encoder import ImageEncoder

SamConfig = Any  # transformers' class, which is slow to import.

# ImageNet's channel statistics, with which every SAM was trained.
_MEAN = (123.675, 116.28, 103.53)
_DEVIATION = (58.395, 57.12, 57.375)


def normalise(pixels: Array) -> Array:
    """Turns [..., 3] 8-bit RGB into SAM's input."""
    return (pixels - jnp.array(_MEAN)) / jnp.array(_DEVIATION)


def cell_centres(side: int) -> NDArray[np.float32]:
    """[side, side, 2] centres of a grid's cells, as (x, y) from 0 to 1."""
    steps = (np.arange(side, dtype=np.float32) + 0.5) / side
    return np.stack(np.meshgrid(steps, steps), axis=-1)


class Sam(nn.Module):
    """Call `embed` once for a picture, then `decode` for each prompt."""

    config: SamConfig

    def setup(self) -> None:
        self.vision_encoder = ImageEncoder(self.config.vision_config)
        self.prompt_encoder = PromptEncoder()
        self.mask_decoder = MaskDecoder(self.config.mask_decoder_config)
        self.frequencies = self.param(
            "shared_image_embedding_positional_embedding",
            nn.initializers.normal(1.0),
            (2, self.config.vision_config.num_pos_feats),
        )

    def embed(self, picture: Array) -> Array:
        """See `ImageEncoder`."""
        return self.vision_encoder(picture)

    def decode(self, embedding: Array, points: Array, labels: Array) -> tuple[Array, Array]:
        """See `MaskDecoder`. `points` is [n, 2], as (x, y) from 0 to 1, with a `Label` each."""
        prompt, no_mask = self.prompt_encoder(encode_positions(points, self.frequencies), labels)
        positions = encode_positions(jnp.asarray(cell_centres(len(embedding))), self.frequencies)
        return self.mask_decoder(embedding + no_mask, positions, prompt)

    def __call__(self, picture: Array, points: Array, labels: Array) -> tuple[Array, Array]:
        return self.decode(self.embed(picture), points, labels)
