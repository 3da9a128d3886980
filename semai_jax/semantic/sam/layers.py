"""The layers that SAM's encoder and decoder share.

Parameters keep the names and layouts of the transformers checkpoints, so loading one moves no data.
A product runs in the type of its weights and accumulates in float32; everything else is float32.
"""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

random_weights = nn.initializers.normal(0.02)


def product(subscripts: str, left: Array, right: Array, dtype: DTypeLike) -> Array:
    """`einsum` with operands of `dtype` and a float32 result."""
    # Left to themselves, GPUs and TPUs round the operands of a float32 product.
    precision = "highest" if dtype == jnp.float32 else "default"
    return jnp.einsum(
        subscripts,
        left.astype(dtype),
        right.astype(dtype),
        precision=precision,
        preferred_element_type=jnp.float32,
    )


def gelu(x: Array) -> Array:
    """The exact GELU. On a CPU this is faster than `jax.nn.gelu`, which goes through `erfc`."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"gelu": gelu, "relu": jax.nn.relu}


class Linear(nn.Module):
    """An affine map whose `weight` is [outputs, inputs]."""

    inputs: int
    outputs: int
    use_bias: bool = True

    def setup(self) -> None:
        self.weight = self.param("weight", random_weights, (self.outputs, self.inputs))
        self.bias = (
            self.param("bias", nn.initializers.zeros, (self.outputs,))
            if self.use_bias
            else jnp.zeros(self.outputs)
        )

    def __call__(self, x: Array) -> Array:
        return product("...i,oi->...o", x, self.weight, self.weight.dtype) + self.bias


class LayerNorm(nn.Module):
    epsilon: float = 1e-6

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        centred = x - x.mean(-1, keepdims=True)
        variance = jnp.square(centred).mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + self.epsilon) * weight + bias


class Mlp(nn.Module):
    hidden: int
    activation: str

    @nn.compact
    def __call__(self, x: Array) -> Array:
        width = x.shape[-1]
        x = ACTIVATIONS[self.activation](Linear(width, self.hidden, name="lin1")(x))
        return Linear(self.hidden, width, name="lin2")(x)
