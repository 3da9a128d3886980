"""Batch normalisation, in as few passes over memory as XLA allows."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

MOMENTUM = 0.97


class BatchNorm(nn.Module):
    """`nn.BatchNorm(momentum=MOMENTUM)`, folded into one product and one sum.

    With `classes`, it is conditional: each class has its own scale and bias (Dumoulin et al. 2017).
    """

    classes: int = 0

    @nn.compact
    def __call__(self, features: Array, train: bool, labels: Array | None = None) -> Array:
        shape = features.shape[-1:]
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "var", jnp.ones, shape)
        mean, variance = running_mean.value, running_variance.value
        if train and not self.is_initializing():
            rows = features.reshape(-1, *shape)
            mean = rows.mean(0)
            variance = jnp.maximum((rows * rows).mean(0) - mean**2, 0)
            running_mean.value = mean + MOMENTUM * (running_mean.value - mean)
            running_variance.value = variance + MOMENTUM * (running_variance.value - variance)
        table = (self.classes, 1, 1, *shape) if self.classes else shape
        scale = self.param("scale", nn.initializers.ones, table)
        bias = self.param("bias", nn.initializers.zeros, table)
        if self.classes:
            scale, bias = scale[labels], bias[labels]
        scale *= jax.lax.rsqrt(variance + 1e-5)
        return features * scale + (bias - mean * scale)
