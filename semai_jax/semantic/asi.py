"""Attention-based semantic integration (ASI; Jiang et al. 2023, arXiv 2307.03492).

SAM's segments are the channels. Channel attention weighs each one, and spatial attention turns
their weighted merge into the subject's mask. Both also see SAM's embedding, which tells what a
segment is and covers what no segment does.
"""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.errors import require
from semai_jax.layers.cells import from_cells, to_cells
from semai_jax.semantic.sam import cell_centres
from semai_jax.semantic.segments import LOGIT_STEPS, Segments
from semai_jax.training.config import Settings

_HEADS = 4


@dataclasses.dataclass
class AsiSettings(Settings):
    segments: int = 40  # The most that are weighed; those of lowest quality are left out.
    width: int = 64
    dropout: float = 0.2  # Of the embedding's channels.

    def validate(self) -> None:
        require(self.segments > 0, "asi.segments must be above 0")
        require(
            self.width > 0 and self.width % _HEADS == 0, f"asi.width must be a multiple of {_HEADS}"
        )
        require(self.dropout < 1, "asi.dropout must be below 1")


class Channels(NamedTuple):
    """A picture's `Segments`, padded to a fixed number. Padding covers no pixel."""

    embedding: Any  # [side, side, channels]
    logits: Any  # [segments, 4 * side, 4 * side]
    scores: Any  # [segments, 2]

    @classmethod
    def of(cls, segments: Segments, count: int) -> Channels:
        missing = (0, max(0, count - len(segments.logits)))
        logits = np.pad(segments.logits[:count], (missing, (0, 0), (0, 0)), constant_values=-127)
        return cls(segments.embedding, logits, np.pad(segments.scores[:count], (missing, (0, 0))))


class Attention(NamedTuple):
    """Logits of belonging to the subject, for a batch."""

    pixels: Array  # [batch, 4 * side, 4 * side]: the result.
    segments: Array  # [batch, segments]: the channel attention.
    cells: Array  # [batch, side, side]: a first guess, from the embedding alone.


def coverage(logits: Array) -> Array:
    """How much of each pixel a segment covers: 0 to 1, between logits -2 and 2."""
    return jnp.clip(logits.astype(jnp.float32) / (4 * LOGIT_STEPS) + 0.5, 0, 1)


class ChannelAttention(nn.Module):
    @nn.compact
    def __call__(self, cells: Array, guess: Array, cover: Array, scores: Array) -> Array:
        """Describes each segment in the light of the others.

        Args:
          cells: [batch, side, side, width] features.
          guess: [batch, side, side] chances of being subject.
          cover: [batch, segments, side, side] shares of each cell.
          scores: [batch, segments, 2].

        Returns:
          [batch, segments, width]
        """
        _, side, _, width = cells.shape
        area = cover.sum((2, 3)) + 1e-3
        pooled = jnp.einsum("bsyx,byxw->bsw", cover, cells) / area[..., None]
        agreed = jnp.einsum("bsyx,byx->bs", cover, guess)
        guessed = guess.sum((1, 2))[:, None] + 1e-3
        borders = cover[:, :, 0], cover[:, :, -1], cover[..., 0], cover[..., -1]
        shape = [jnp.log(area / side**2) / 4, agreed / area, agreed / guessed]
        shape += [border.mean(-1) for border in borders]
        segments = nn.Dense(width)(jnp.concatenate([pooled, jnp.stack(shape, -1), scores], -1))

        present = (area > 0.01)[:, None, None, :]
        segments += nn.MultiHeadAttention(_HEADS)(nn.LayerNorm()(segments), mask=present)
        segments += nn.Dense(width)(nn.relu(nn.Dense(2 * width)(nn.LayerNorm()(segments))))
        return nn.LayerNorm()(segments)


class SpatialAttention(nn.Module):
    @nn.compact
    def __call__(self, cells: Array, merged: Array) -> Array:
        """From [batch, side, side, width] cells and their [16, maps] merges, 16 logits each."""
        width, maps = cells.shape[-1], merged.shape[-1]
        cells += nn.Dense(width)(merged.reshape(*cells.shape[:3], -1))
        cells += nn.Dense(width)(nn.relu(nn.Conv(width, (3, 3))(nn.LayerNorm()(cells))))
        cells = nn.relu(nn.LayerNorm()(cells))
        # Each cell decides how far to trust each merge, so outlines keep SAM's sharpness.
        trust = nn.Dense(maps)(cells) + self.param("trust", lambda _: jnp.array([3.0, -3, 3]))
        return nn.Dense(16)(cells) + (merged * trust[..., None, :]).sum(-1)


class Asi(nn.Module):
    settings: AsiSettings

    @nn.compact
    def __call__(self, channels: Channels, key: Array | None = None) -> Attention:
        """Takes a batch of `Channels`. A key turns dropout on."""
        width = self.settings.width
        embedding = nn.LayerNorm(use_scale=False, use_bias=False)(
            channels.embedding.astype(jnp.float32)
        )
        drop = nn.Dropout(self.settings.dropout, broadcast_dims=(1, 2), deterministic=key is None)
        place = 2 * cell_centres(embedding.shape[1]) - 1
        cells = nn.Dense(width)(drop(embedding, rng=key))
        cells += nn.Dense(width)(jnp.concatenate([place, place**2], -1))
        local = nn.relu(nn.Conv(width, (3, 3))(nn.LayerNorm()(cells)))
        whole = jnp.concatenate([local.mean((1, 2)), local.max((1, 2))], -1)
        cells += nn.Dense(width)(local) + nn.Dense(width)(whole)[:, None, None]
        guess = nn.Dense(1)(nn.relu(cells))[..., 0]

        masks = coverage(to_cells(channels.logits))
        cover = masks.mean(-1)
        segments = ChannelAttention()(cells, nn.sigmoid(guess), cover, channels.scores)
        choice, say = jnp.unstack(nn.Dense(2)(segments), axis=-1)

        # Three merges: the chosen segments, the rejected ones, and a vote among those at a pixel.
        chosen, say = nn.sigmoid(choice), nn.softplus(say)
        weights = jnp.stack([chosen**2, (1 - chosen) ** 2, say * (2 * chosen - 1), say], -1)
        inside, outside, votes, voters = jnp.unstack(jnp.einsum("bsyxp,bsm->mbyxp", masks, weights))
        merged = jnp.stack([jnp.tanh(inside), jnp.tanh(outside), votes / (voters + 0.2)], -1)
        spread = jnp.einsum("bsyx,bsw->byxw", cover, nn.Dense(width)(segments))
        cells += spread / (cover.sum(1)[..., None] + 1)
        return Attention(from_cells(SpatialAttention()(cells, merged)), choice, guess)
