"""The convolutional encoder and decoder that the paper's three systems share (Table II)."""

import functools

import flax.linen as nn
from jax import Array

from semai_jax.layers.convs import Conv3x3, DoublingConv, HalvingConv
from semai_jax.layers.norms import BatchNorm

SHRINK = 4  # A tile's side over its latent grid's.

PReLU = functools.partial(nn.PReLU, negative_slope_init=0.25)


def on_grid(values: Array, side: int) -> Array:
    """Puts what is known of each base where the encoder wrote it.

    Args:
      values: [batch, strands, strand_length, features].
      side: of the latent grid, which is a quarter of the tile's.

    Returns:
      [batch, side, side, channels * features].
    """
    batch, *_, features = values.shape
    grid = values.reshape(batch, -1, side, side, features).transpose(0, 2, 3, 1, 4)
    return grid.reshape(batch, side, side, -1)


class Encoder(nn.Module):
    channels: int
    features: int = 32
    outer_features: int = 16
    depth: int = 2

    @nn.compact
    def __call__(self, tiles: Array, train: bool) -> Array:
        """[batch, size, size, 3] on the 0-255 scale to [batch, size / 4, size / 4, channels]."""
        features = PReLU()(HalvingConv(self.outer_features)(tiles / 127.5 - 1))
        features = HalvingConv(self.features, use_bias=False)(features)
        features = PReLU()(BatchNorm()(features, train))
        for _ in range(self.depth):
            features = Conv3x3(self.features, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        return Conv3x3(self.channels)(features)


class Decoder(nn.Module):
    features: int = 32
    outer_features: int = 16
    depth: int = 2

    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        """[batch, size / 4, size / 4, channels] to [batch, size, size, 3] on the 0-255 scale."""
        # A transposed convolution of stride 1 is an ordinary one.
        features = PReLU()(Conv3x3(self.features)(features))
        for _ in range(self.depth):
            features = Conv3x3(self.features, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        features = DoublingConv(self.outer_features, use_bias=False)(features)
        features = PReLU()(BatchNorm()(features, train))
        return 255 * nn.sigmoid(DoublingConv(3)(features))
