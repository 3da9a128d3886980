"""The restorer's layers as they train. `restorer` applies their weights without JAX."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from semai_jax.codecs.photo.cells import BRANCH_SHARE, CELL, COEFFICIENTS, GRID, change_by
from semai_jax.codecs.photo.restorer import RestorerSettings
from semai_jax.layers.convs import Conv3x3


class RestoringNetwork(nn.Module):
    settings: RestorerSettings

    @nn.compact
    def __call__(self, decoded: Array, level: Array) -> Array:
        """What to add to [batch, height, width, 3] pixels that AV1 gave at [batch] levels."""
        return change_by(self._layers, jnp.asarray(decoded), level)

    def _layers(self, evidence: Array, condition: Array) -> Array:
        _, rows, columns, _ = evidence.shape
        size, period = self.settings.features, GRID // CELL
        features = Conv3x3(size)(evidence)
        places = self.param("places", nn.initializers.normal(0.1), (period, period, 1, size))
        features += jnp.tile(places[:, :, 0], (rows // period, columns // period, 1))
        for _ in range(self.settings.blocks):
            bias = nn.Dense(size, kernel_init=nn.initializers.zeros)(condition)[:, None, None]
            hidden = nn.relu(Conv3x3(size, use_bias=False)(features) + bias)
            features += Conv3x3(size, use_bias=False)(hidden) * BRANCH_SHARE
        return Conv3x3(COEFFICIENTS, kernel_init=nn.initializers.zeros)(features)
