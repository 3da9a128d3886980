"""The convolutional encoder and decoder that the paper's three systems share (Table II)."""

import flax.linen as nn
from jax import Array

from semai_jax.codecs.layers import BatchNorm, DoublingConv, HalvingConv, PReLU

SHRINK = 4  # A tile's side over its latent grid's.


class Encoder(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, tiles: Array, train: bool) -> Array:
        """[batch, size, size, 3] on the 0-255 scale to [batch, size / 4, size / 4, channels]."""
        features = PReLU()(HalvingConv(16)(tiles / 127.5 - 1))
        features = PReLU()(BatchNorm()(HalvingConv(32, use_bias=False)(features), train))
        for _ in range(2):
            features = nn.Conv(32, (3, 3), use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        return nn.Conv(self.channels, (3, 3))(features)


class Decoder(nn.Module):
    @nn.compact
    def __call__(self, features: Array, train: bool) -> Array:
        """[batch, size / 4, size / 4, channels] to [batch, size, size, 3] on the 0-255 scale."""
        # A transposed convolution of stride 1 is an ordinary one.
        features = PReLU()(nn.Conv(32, (3, 3))(features))
        for _ in range(2):
            features = nn.Conv(32, (3, 3), use_bias=False)(features)
            features = PReLU()(BatchNorm()(features, train))
        features = PReLU()(BatchNorm()(DoublingConv(16, use_bias=False)(features), train))
        return 255 * nn.sigmoid(DoublingConv(3)(features))
