"""The convolutional encoder and decoder that the paper's three systems share (Table II)."""

import flax.linen as nn
from jax import Array

from semai_jax.layers.convs import DoublingConv, HalvingConv
from semai_jax.layers.pointwise import BatchNorm, PReLU
from semai_jax.layers.winograd import Conv3x3, batch_inward, batch_outward

SHRINK = 4  # A tile's side over its latent grid's.


class Encoder(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, tiles: Array, train: bool) -> Array:
        """[batch, size, size, 3] on the 0-255 scale to [batch, size / 4, size / 4, channels]."""
        features = PReLU()(HalvingConv(16)(tiles / 127.5 - 1))
        features = PReLU()(BatchNorm()(HalvingConv(32, use_bias=False)(features), train))
        features = batch_inward(features)
        for _ in range(2):
            features = Conv3x3(32, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        return batch_outward(Conv3x3(self.channels)(features))


class Decoder(nn.Module):
    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        """[batch, size / 4, size / 4, channels] to [batch, size, size, 3] on the 0-255 scale."""
        # A transposed convolution of stride 1 is an ordinary one.
        features = PReLU()(Conv3x3(32)(batch_inward(features)))
        for _ in range(2):
            features = Conv3x3(32, use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        features = DoublingConv(16, use_bias=False)(batch_outward(features))
        features = PReLU()(BatchNorm()(features, train))
        return 255 * nn.sigmoid(DoublingConv(3)(features))
