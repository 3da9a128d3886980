"""The restorer's layers as they train. `restorer` applies their weights without JAX."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from semai_jax.codecs.photo.cells import BRANCH_SHARE, CELL, COEFFICIENTS, GRID, change_by
from semai_jax.codecs.photo.restorer import RestorerSettings
from semai_jax.layers.winograd import Conv3x3


class RestoringNetwork(nn.Module):
    settings: RestorerSettings

    @nn.compact
    def __call__(self, decoded: Array, level: Array) -> Array:
        """What to add to [batch, height, width, 3] pixels that AV1 gave at [batch] levels."""
        return change_by(self._layers, jnp.asarray(decoded), level)

    def _layers(self, evidence: Array, condition: Array) -> Array:
        _, rows, columns, _ = evidence.shape
        size, period = self.settings.features, GRID // CELL
        features = Conv3x3(size)(jnp.moveaxis(evidence, 0, 2))
        places = self.param("places", nn.initializers.normal(0.1), (period, period, 1, size))
        features += jnp.tile(places, (rows // period, columns // period, 1, 1))
        for _ in range(self.settings.blocks):
            bias = nn.Dense(size, kernel_init=nn.initializers.zeros)(condition)
            hidden = nn.relu(Conv3x3(size, use_bias=False)(features) + bias)
            features += Conv3x3(size, use_bias=False)(hidden) * BRANCH_SHARE
        change = Conv3x3(COEFFICIENTS, kernel_init=nn.initializers.zeros)(features)
        return jnp.moveaxis(change, 2, 0)
