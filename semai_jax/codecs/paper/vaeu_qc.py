"""VAEU-QC: a variational autoencoder, quantised uniformly and written in a constrained code."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.codecs.paper.networks import SHRINK, Decoder, Encoder
from semai_jax.codecs.paper.semai import round_straight_through
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings
from semai_jax.dna.bases import N, from_text

# A level is two bases, one of them G or C. So GC content is exactly 50%, and no run passes 2.
CODEWORDS = np.stack([from_text(word) for word in ("AC", "AG", "TG", "TC", "CT", "CA", "GA", "GT")])
_TOP_LEVEL = len(CODEWORDS) - 1
_STEP = 0.586  # Of the best eight-level uniform quantiser for a unit Gaussian (Max, 1960).
_LEVEL_OF_WORD = np.full((N, N), _TOP_LEVEL / 2, np.float32)  # A non-word decodes as the mean.
_LEVEL_OF_WORD[tuple(CODEWORDS.T)] = range(len(CODEWORDS))


class VaeuQc(nn.Module):
    """It has `SemAI`'s methods and budget of bases, and is trained with no channel."""

    codec: CodecSettings
    channel: ChannelSettings
    loss: LossSettings

    def setup(self) -> None:
        # Half of the channels are means and half log variances, and each latent takes two bases.
        self.encoder = Encoder(self.codec.channels, *self.codec.sizes)
        self.decoder = Decoder(*self.codec.sizes)

    def encode(self, tiles: Array) -> Array:
        """[batch, size, size, 3] pixels to [batch, strands, strand_length] bases 1-4."""
        mean, _ = jnp.split(self.encoder(tiles, False), 2, -1)
        levels = _quantise(mean).transpose(0, 3, 1, 2).astype(int)
        return jnp.asarray(CODEWORDS)[levels].reshape(len(tiles), -1, self.codec.strand_length)

    def decode(self, reads: Array) -> Array:
        """The first of [batch, strands, reads, strand_length] bases to [batch, size, size, 3]."""
        side = self.codec.tile_size // SHRINK
        words = reads[:, :, 0].astype(int).reshape(len(reads), -1, side, side, 2)
        levels = jnp.asarray(_LEVEL_OF_WORD)[words[..., 0], words[..., 1]]
        return self._from_levels(levels.transpose(0, 2, 3, 1), False)

    def __call__(self, tiles: Array, key: Array, train: bool = True) -> tuple[Array, Array]:
        """The training pass: (decoded tiles, the weighted KL divergence from the prior)."""
        mean, log_variance = jnp.split(self.encoder(tiles, train), 2, -1)
        sample = mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)
        divergence = jnp.mean(mean**2 + jnp.exp(log_variance) - log_variance - 1) / 2
        return self._from_levels(_quantise(sample), train), self.loss.kl_weight * divergence

    def _from_levels(self, levels: Array, train: bool) -> Array:
        return self.decoder((levels - _TOP_LEVEL / 2) * _STEP, train)


def _quantise(latent: Array) -> Array:
    return round_straight_through(jnp.clip(latent / _STEP + _TOP_LEVEL / 2, 0, _TOP_LEVEL))
