"""SemAI-DNA's autoencoder. With no branches and unscreened reads, it is DJSCC-DNA."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.codecs.paper.multi_stride import MultiStrideConv
from semai_jax.codecs.paper.networks import SHRINK, Decoder, Encoder, PReLU, on_grid
from semai_jax.codecs.paper.parts import NO_PARTS, Parts
from semai_jax.codecs.paper.reading import read_strand
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings
from semai_jax.dna.bases import A, T
from semai_jax.dna.constraints import constraint_loss
from semai_jax.dna.trellis import nearest_bases
from semai_jax.errors import require


def round_straight_through(values: Array) -> Array:
    return jnp.round(jax.lax.stop_gradient(values)) + (values - jax.lax.stop_gradient(values))


class SemAI(nn.Module):
    codec: CodecSettings
    channel: ChannelSettings
    loss: LossSettings
    parts: Parts = NO_PARTS

    def setup(self) -> None:
        self.encoder = self.parts.encoder or Encoder(self.codec.channels, *self.codec.sizes)
        self.branches = MultiStrideConv(self.codec.strides, self.codec.kernels, self.codec.widths)
        self.merge = MultiStrideConv((1,), (3,), (self.codec.merged,))
        self.activations = PReLU(), PReLU()
        self.decoder = self.parts.decoder or Decoder(*self.codec.sizes)

    def encode(self, tiles: Array, train: bool = False) -> Array:
        """[batch, size, size, 3] pixels to [batch, strands, strand_length] bases 1-4, as floats."""
        logits = self.encoder(jnp.asarray(tiles, jnp.float32), train)
        batch, height, width, _ = tiles.shape
        grid = batch, height // SHRINK, width // SHRINK, self.codec.channels
        _require_shape("encoder", logits, grid)
        levels = (T - A) * nn.sigmoid(logits)
        levels = levels.transpose(0, 3, 1, 2).reshape(batch, -1, self.codec.strand_length)
        if self.codec.quantiser == "trellis":
            return nearest_bases(A + levels)
        return A + round_straight_through(levels)

    def decode(self, reads: Array, train: bool = False) -> Array:
        """[batch, strands, keep_reads, strand_length] bases to [batch, size, size, 3] pixels."""
        batch, size = len(reads), self.codec.tile_size
        if self.parts.decoder:
            return _require_shape("decoder", self.decoder(reads, train), (batch, size, size, 3))
        features = reads.reshape(-1, *reads.shape[2:]).swapaxes(1, 2) - (A + T) / 2
        if self.codec.strides:
            features = self.activations[0](self.branches(features))
        features = self.activations[1](self.merge(features))
        features = features.reshape(batch, -1, *features.shape[1:])
        return self.decoder(on_grid(features, size // SHRINK), train)

    def round_trip(self, tiles: Array, key: Array, train: bool = True) -> tuple[Array, Array]:
        """Sends tiles through the channel: (decoded tiles, the strands that held them)."""
        strands, channel = self.encode(tiles, train), self.channel

        def read(key: Array, strand: Array) -> Array:
            reads = (self.parts.channel or read_strand)(key, strand, channel.error_rate, channel)
            return _require_shape("channel", reads, (channel.keep_reads, len(strand)))

        reads = jax.vmap(jax.vmap(read))(jax.random.split(key, strands.shape[:2]), strands)
        return self.decode(reads, train), strands

    def __call__(self, tiles: Array, key: Array, train: bool = True) -> tuple[Array, Array]:
        """The training pass: (decoded tiles, what equation 6 adds to their squared error)."""
        decoded, strands = self.round_trip(tiles, key, train)
        if not self.loss.alpha:
            return decoded, jnp.zeros(())
        constraint = constraint_loss(strands, self.loss.window, self.loss.variance_weight)
        return decoded, self.loss.alpha * constraint


def _require_shape(part: str, result: Array, shape: tuple[int, ...]) -> Array:
    given = list(result.shape) if hasattr(result, "shape") else f"a {type(result).__name__}"
    require(given == list(shape), f"the {part} must give an array of {list(shape)}, not {given}")
    return result
