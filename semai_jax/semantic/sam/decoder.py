"""SAM's prompt encoder and mask decoder, written for one prompt.

A prompt is a handful of tokens and a picture is thousands. So each cross-attention folds the
picture's projections into the prompt's side, which gives the same result in under half the work.
"""

import enum
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.semantic.sam.layers import LayerNorm, Linear, Mlp, gelu, product, random_weights

SamMaskDecoderConfig = Any  # transformers' class, which is slow to import.


class Label(enum.IntEnum):
    """What a prompt's point means. A prompt without a box ends with one PADDING point."""

    PADDING = -1
    OUTSIDE = 0
    INSIDE = 1
    BOX_TOP_LEFT = 2
    BOX_BOTTOM_RIGHT = 3


def encode_positions(points: Array, frequencies: Array) -> Array:
    """Fourier features [..., width] of [..., 2] points, as (x, y) from 0 to 1."""
    angles = 2 * jnp.pi * product("...i,if->...f", 2 * points - 1, frequencies, jnp.float32)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class PromptEncoder(nn.Module):
    @nn.compact
    def __call__(self, positions: Array, labels: Array) -> tuple[Array, Array]:
        """Turns [points, width] encoded positions and their labels into tokens of that shape.

        Also returns the [1, width] vector that tells the picture that no mask was given.
        """
        shape = (1, positions.shape[-1])
        meanings = jnp.concatenate(
            [self.param(f"point_embed_{label}_weight", random_weights, shape) for label in range(4)]
        )
        padding = self.param("not_a_point_embed_weight", random_weights, shape)
        tokens = jnp.where(labels[:, None] == Label.PADDING, padding, positions + meanings[labels])
        return tokens, self.param("no_mask_embed_weight", random_weights, shape)


class Attention(nn.Module):
    """Multi-head attention among [tokens, width] of a prompt and [cells, width] of a picture."""

    config: SamMaskDecoderConfig
    narrowing: int = 1

    def setup(self) -> None:
        width = self.config.hidden_size
        inner = width // self.narrowing
        self.q_proj, self.k_proj, self.v_proj = (Linear(width, inner) for _ in range(3))
        self.out_proj = Linear(inner, width)
        self.heads = self.config.num_attention_heads
        self.scale = (inner // self.heads) ** -0.5

    def _product(self, subscripts: str, left: Array, right: Array) -> Array:
        return product(subscripts, left, right, self.out_proj.weight.dtype)

    def _split(self, x: Array, axis: int = 1) -> Array:
        return x.reshape(*x.shape[:axis], self.heads, -1, *x.shape[axis + 1 :])

    def among_tokens(self, placed: Array, tokens: Array) -> Array:
        """`placed` is `tokens` with their positions added, here and below."""
        queries, keys = self._split(self.q_proj(placed)), self._split(self.k_proj(placed))
        shares = jax.nn.softmax(self._product("qhd,khd->hqk", queries, keys) * self.scale)
        attended = self._product("hqk,khd->qhd", shares, self._split(self.v_proj(tokens)))
        return self.out_proj(attended.reshape(len(tokens), -1))

    def read_picture(self, placed: Array, placed_cells: Array, cells: Array) -> Array:
        """Tokens attend to cells. The keys' bias is left out, since softmax cancels it."""
        queries = self._split(self.q_proj(placed)) * self.scale
        probes = self._product("thd,hdw->thw", queries, self._split(self.k_proj.weight, 0))
        shares = jax.nn.softmax(self._product("thw,cw->thc", probes, placed_cells))
        mixed = self._product("thc,cw->thw", shares, cells)
        values = self._product("thw,hdw->thd", mixed, self._split(self.v_proj.weight, 0))
        return self.out_proj(values.reshape(len(placed), -1) + self.v_proj.bias)

    def write_picture(self, placed_cells: Array, placed: Array, tokens: Array) -> Array:
        """Cells attend to tokens."""
        keys = self._split(self.k_proj(placed)) * self.scale
        probes = self._product("thd,hdw->thw", keys, self._split(self.q_proj.weight, 0))
        bias = (keys * self._split(self.q_proj.bias, 0)).sum(-1, keepdims=True)
        scores = self._product("thw,cw->thc", probes, placed_cells) + bias
        # A softmax over the few tokens, unrolled: reducing so short an axis is slow on a CPU.
        shares = jnp.exp(scores - functools.reduce(jnp.maximum, scores))
        shares /= functools.reduce(jnp.add, shares)
        values = self._split(self.v_proj(tokens))
        outputs = self._product("thd,whd->thw", values, self._split(self.out_proj.weight))
        return self._product("thc,thw->cw", shares, outputs) + self.out_proj.bias


class TwoWayBlock(nn.Module):
    config: SamMaskDecoderConfig
    first: bool

    @nn.compact
    def __call__(
        self, tokens: Array, cells: Array, prompt: Array, positions: Array
    ) -> tuple[Array, Array]:
        config = self.config
        norms = [LayerNorm(config.layer_norm_eps, name=f"layer_norm{n}") for n in (1, 2, 3, 4)]
        narrowing = config.attention_downsample_rate
        mix = Attention(config, name="self_attn").among_tokens
        read = Attention(config, narrowing, name="cross_attn_token_to_image").read_picture
        write = Attention(config, narrowing, name="cross_attn_image_to_token").write_picture

        tokens = norms[0](
            mix(tokens, tokens) if self.first else tokens + mix(tokens + prompt, tokens)
        )
        tokens = norms[1](tokens + read(tokens + prompt, cells + positions, cells))
        tokens = norms[2](tokens + Mlp(config.mlp_dim, config.hidden_act, name="mlp")(tokens))
        return tokens, norms[3](cells + write(cells + positions, tokens + prompt, tokens))


class Head(nn.Module):
    hidden: int
    outputs: int
    depth: int

    @nn.compact
    def __call__(self, token: Array) -> Array:
        token = nn.relu(Linear(token.shape[-1], self.hidden, name="proj_in")(token))
        for index in range(self.depth - 2):
            token = nn.relu(Linear(self.hidden, self.hidden, name=f"layers_{index}")(token))
        return Linear(self.hidden, self.outputs, name="proj_out")(token)


class Split(nn.Module):
    """A 2x2 transposed convolution of stride 2, from [cells, in] to [cells * 4, outputs]."""

    outputs: int

    @nn.compact
    def __call__(self, cells: Array) -> Array:
        weight = self.param("weight", random_weights, (cells.shape[-1], self.outputs, 2, 2))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        return product("ci,io->co", cells, weight, weight.dtype).reshape(-1, self.outputs) + bias


class MaskDecoder(nn.Module):
    config: SamMaskDecoderConfig

    @nn.compact
    def __call__(self, embedding: Array, positions: Array, prompt: Array) -> tuple[Array, Array]:
        """Answers one prompt.

        Args:
          embedding, positions: [side, side, width].
          prompt: [points, width] tokens.

        Returns:
          [masks, 4 * side, 4 * side] logits, and the [masks] IoU that SAM expects of each. Mask 0
          is the single best guess; the others are the readings of an ambiguous prompt.
        """
        config = self.config
        side, _, width = embedding.shape
        masks = config.num_multimask_outputs + 1
        quality_token = self.param("iou_token_weight", random_weights, (1, width))
        mask_tokens = self.param("mask_tokens_weight", random_weights, (masks, width))
        tokens = prompt = jnp.concatenate([quality_token, mask_tokens, prompt])
        cells, positions = embedding.reshape(-1, width), positions.reshape(-1, width)

        for index in range(config.num_hidden_layers):
            block = TwoWayBlock(config, index == 0, name=f"transformer_layers_{index}")
            tokens, cells = block(tokens, cells, prompt, positions)
        final = Attention(
            config, config.attention_downsample_rate, name="transformer_final_attn_token_to_image"
        )
        tokens += final.read_picture(tokens + prompt, cells + positions, cells)
        tokens = LayerNorm(1e-5, name="transformer_layer_norm_final_attn")(tokens)

        cells = Split(width // 4, name="upscale_conv1")(cells)
        cells = gelu(LayerNorm(name="upscale_layer_norm")(cells))
        cells = gelu(Split(width // 8, name="upscale_conv2")(cells))
        filters = jnp.stack(
            [
                Head(width, width // 8, 3, name=f"output_hypernetworks_mlps_{index}")(token)
                for index, token in enumerate(tokens[1 : 1 + masks])
            ]
        )
        logits = product("mw,cw->mc", filters, cells, jnp.float32)
        # The two splits left each cell's 16 pixels side by side; put them in picture order.
        logits = logits.reshape(masks, side, side, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4, 6)
        quality = Head(
            config.iou_head_hidden_dim, masks, config.iou_head_depth, name="iou_prediction_head"
        )(tokens[0])
        return logits.reshape(masks, 4 * side, 4 * side), quality
