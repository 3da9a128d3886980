"""SAM's image encoder: a vision transformer with windowed and global attention.

It takes any square input that is a whole number of patches, by resampling its position tables.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.layers.products import convolve
from semai_jax.semantic.sam.layers import LayerNorm, Linear, Mlp, product, random_weights

SamVisionConfig = Any  # transformers' class, which is slow to import.

# Attention runs in batches of about this many scores. On a CPU they then stay in the cache, and on
# an accelerator even the largest SAM takes a 1024-pixel picture in one.
_SCORES_ON_A_CPU, _SCORES_ON_AN_ACCELERATOR = 1 << 21, 1 << 28


def _offset_table(table: Array, side: int) -> Array:
    """Spreads [offsets, depth] relative positions into [query, key, depth] along one axis."""
    table = jax.image.resize(table, (2 * side - 1, table.shape[1]), "linear", antialias=False)
    return table[np.subtract.outer(np.arange(side), np.arange(side)) + side - 1]


def _map(function: Callable[[Any], Array], inputs: tuple[Array, ...], at_once: int) -> Array:
    """`vmap`, as a loop over equal batches if there are more than `at_once` inputs."""
    count = len(inputs[0])
    if count <= at_once:
        return jax.vmap(function)(inputs)
    size = max(size for size in range(1, max(1, at_once) + 1) if count % size == 0)
    return jax.lax.map(function, inputs, batch_size=size)


@functools.partial(jax.jit, static_argnames="budget")  # So that it is traced once for all layers.
def _attend(qkv: Array, row_table: Array, column_table: Array, budget: int) -> Array:
    """Attention within squares of tokens, with a bias for row offset and one for column offset.

    Args:
      qkv: [3, squares, side, side, depth] queries, keys and values, a square per window and head.
      row_table, column_table: [side, side, depth], from `_offset_table`.
      budget: the number of scores to compute at once.

    Returns:
      [squares, side, side, depth]
    """
    side, depth, dtype = qkv.shape[2], qkv.shape[4], qkv.dtype

    def attend_square(square: tuple[Array, ...]) -> Array:
        queries, keys, values = square
        keys, values = keys.reshape(-1, depth), values.reshape(-1, depth)
        by_row = product("yxd,ykd->yxk", queries, row_table, dtype)
        by_column = product("yxd,xkd->yxk", queries, column_table, dtype)

        def attend_row(row: tuple[Array, ...]) -> Array:
            queries, by_row, by_column = row
            scores = product("qd,kd->qk", queries, keys, dtype) * depth**-0.5
            scores += (by_row[:, :, None] + by_column[:, None, :]).reshape(scores.shape)
            return product("qk,kd->qd", jax.nn.softmax(scores), values, dtype)

        return _map(attend_row, (queries, by_row, by_column), at_once=budget // side**3)

    return _map(attend_square, tuple(qkv), at_once=budget // side**4)


class Attention(nn.Module):
    config: SamVisionConfig
    windowed: bool

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        """Maps [side, side, width] tokens to the same shape."""
        config = self.config
        side, _, width = tokens.shape
        heads = config.num_attention_heads
        depth = width // heads
        window = config.window_size if self.windowed else side
        trained = config.window_size if self.windowed else config.image_size // config.patch_size
        tables = [
            self.param(name, random_weights, (2 * trained - 1, depth))
            if config.use_rel_pos
            else jnp.zeros((1, depth))
            for name in ("rel_pos_h", "rel_pos_w")
        ]

        # SAM fills its last windows with zero tokens, whose projection is just the bias. Padding
        # after the product saves projecting them.
        project = Linear(width, 3 * width, config.qkv_bias, name="qkv")
        dtype = project.weight.dtype
        across = -(-side // window)
        margin = (0, across * window - side)
        qkv = jnp.pad(
            product("yxi,oi->yxo", tokens, project.weight, dtype), (margin, margin, (0, 0))
        )
        qkv = (qkv + project.bias).astype(dtype)

        qkv = qkv.reshape(across, window, across, window, 3, heads, depth)
        qkv = qkv.transpose(4, 0, 2, 5, 1, 3, 6).reshape(3, -1, window, window, depth)
        attended = jax.lax.platform_dependent(
            qkv,
            *(_offset_table(table, window) for table in tables),
            cpu=functools.partial(_attend, budget=_SCORES_ON_A_CPU),
            default=functools.partial(_attend, budget=_SCORES_ON_AN_ACCELERATOR),
        )
        attended = attended.reshape(across, across, heads, window, window, depth)
        attended = attended.transpose(0, 3, 1, 4, 2, 5).reshape(across * window, -1, width)
        return Linear(width, width, name="proj")(attended[:side, :side])


class Block(nn.Module):
    config: SamVisionConfig
    windowed: bool

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        config = self.config
        normed = LayerNorm(config.layer_norm_eps, name="layer_norm1")(tokens)
        tokens += Attention(config, self.windowed, name="attn")(normed)
        normed = LayerNorm(config.layer_norm_eps, name="layer_norm2")(tokens)
        return tokens + Mlp(config.mlp_dim, config.hidden_act, name="mlp")(normed)


class ImageEncoder(nn.Module):
    config: SamVisionConfig

    @nn.compact
    def __call__(self, picture: Array) -> Array:
        """Maps a normalised [size, size, 3] picture to [side, side, channels], a cell a patch."""
        config = self.config
        patch, width, channels = config.patch_size, config.hidden_size, config.output_channels
        side = picture.shape[0] // patch

        patches = picture.reshape(side, patch, side, patch, 3).transpose(0, 2, 4, 1, 3)
        kernel = self.param(
            "patch_embed_projection_weight", random_weights, (width, 3, patch, patch)
        )
        tokens = product(
            "yxi,oi->yxo", patches.reshape(side, side, -1), kernel.reshape(width, -1), kernel.dtype
        )
        tokens += self.param("patch_embed_projection_bias", nn.initializers.zeros, (width,))
        if config.use_abs_pos:
            trained = config.image_size // patch
            positions = self.param("pos_embed", random_weights, (1, trained, trained, width))
            tokens += jax.image.resize(positions[0], tokens.shape, "linear", antialias=False)

        for index in range(config.num_hidden_layers):
            windowed = config.window_size > 0 and index not in config.global_attn_indexes
            tokens = Block(config, windowed, name=f"layers_{index}")(tokens)

        kernel = self.param("neck_conv1_weight", random_weights, (channels, width, 1, 1))
        tokens = product("yxi,oi->yxo", tokens, kernel[..., 0, 0], kernel.dtype)
        tokens = LayerNorm(name="neck_layer_norm1")(tokens)
        kernel = self.param("neck_conv2_weight", random_weights, (channels, channels, 3, 3))
        with jax.default_matmul_precision("highest"):  # As in `product`.
            tokens = convolve(tokens[None], kernel.transpose(2, 3, 1, 0), padding=(1, 1))[0]
        return LayerNorm(name="neck_layer_norm2")(tokens)
