"""The convolutional encoder and decoder that the paper's three systems share (Table II)."""

import functools

import flax.linen as nn
from jax import Array

from semai_jax.layers.convs import Conv3x3, DoublingConv, HalvingConv
from semai_jax.layers.norms import BatchNorm

SHRINK = 4  # A tile's side over its latent grid's.

PReLU = functools.partial(nn.PReLU, negative_slope_init=0.25)


class Encoder(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, tiles: Array, train: bool) -> Array:
        """[batch, size, size, 3] on the 0-255 scale to [batch, size / 4, size / 4, channels]."""
        features = PReLU()(HalvingConv(16)(tiles / 127.5 - 1))
        features = PReLU()(BatchNorm()(HalvingConv(32, use_bias=False)(features), train))
        for _ in range(2):
            features = Conv3x3(32, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        return Conv3x3(self.channels)(features)


class Decoder(nn.Module):
    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        """[batch, size / 4, size / 4, channels] to [batch, size, size, 3] on the 0-255 scale."""
        # A transposed convolution of stride 1 is an ordinary one.
        features = PReLU()(Conv3x3(32)(features))
        for _ in range(2):
            features = Conv3x3(32, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        features = DoublingConv(16, use_bias=False)(features)
        features = PReLU()(BatchNorm()(features, train))
        return 255 * nn.sigmoid(DoublingConv(3)(features))
