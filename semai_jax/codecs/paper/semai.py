"""SemAI-DNA's autoencoder. With no branches and unscreened reads, it is DJSCC-DNA."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.codecs.paper.multi_stride import MultiStrideConv
from semai_jax.codecs.paper.networks import SHRINK, Decoder, Encoder, PReLU
from semai_jax.codecs.paper.reading import read_strand
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings
from semai_jax.dna.bases import A, T
from semai_jax.dna.constraints import constraint_loss


def round_straight_through(values: Array) -> Array:
    return jnp.round(jax.lax.stop_gradient(values)) + (values - jax.lax.stop_gradient(values))


class SemAI(nn.Module):
    codec: CodecSettings
    channel: ChannelSettings
    loss: LossSettings

    def setup(self) -> None:
        self.encoder = Encoder(self.codec.channels)
        self.branches = MultiStrideConv(self.codec.strides, self.codec.kernels, self.codec.widths)
        self.merge = MultiStrideConv((1,), (3,), (self.codec.merged,))
        self.activations = PReLU(), PReLU()
        self.decoder = Decoder()

    def encode(self, tiles: Array, train: bool = False) -> Array:
        """[batch, size, size, 3] pixels to [batch, strands, strand_length] bases 1-4, as floats."""
        bases = A + round_straight_through((T - A) * nn.sigmoid(self.encoder(tiles, train)))
        return bases.transpose(0, 3, 1, 2).reshape(len(tiles), -1, self.codec.strand_length)

    def decode(self, reads: Array, train: bool = False) -> Array:
        """[batch, strands, keep_reads, strand_length] bases to [batch, size, size, 3] pixels."""
        batch, side = len(reads), self.codec.tile_size // SHRINK
        features = reads.reshape(-1, *reads.shape[2:]).swapaxes(1, 2) - (A + T) / 2
        if self.codec.strides:
            features = self.activations[0](self.branches(features))
        features = self.activations[1](self.merge(features))
        grid = features.reshape(batch, self.codec.channels, side, side, -1).transpose(0, 2, 3, 1, 4)
        return self.decoder(grid.reshape(batch, side, side, -1), train)

    def __call__(self, tiles: Array, key: Array, train: bool = True) -> tuple[Array, Array]:
        """The training pass: (decoded tiles, what equation 6 adds to their squared error)."""
        strands = self.encode(tiles, train)
        reads = jax.vmap(
            jax.vmap(
                lambda key, bases: read_strand(key, bases, self.channel.error_rate, self.channel)
            )
        )(jax.random.split(key, strands.shape[:2]), strands)
        constraint = constraint_loss(strands, self.loss.window, self.loss.variance_weight)
        return self.decode(reads, train), self.loss.alpha * constraint
