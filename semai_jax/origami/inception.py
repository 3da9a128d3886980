"""Inception-v3's 2,048 pooled features (Szegedy et al. 2016), from torchvision's weights."""

import hashlib
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jax import Array
from numpy.typing import NDArray
from PIL import Image

from semai_jax import hub
from semai_jax.errors import InputError
from semai_jax.images.io import Grey, resize
from semai_jax.images.tiles import in_batches
from semai_jax.layers.products import convolve

WEIGHTS = "timm/inception_v3.tv_in1k"
SIDE = 299

_ADVICE = f"name an Inception-v3 saved by timm, such as {WEIGHTS}"
# These stay in float32. They are thin, so bfloat16 would be slower, and it would blur faint grain.
_EXACT = ("Conv2d_1", "Conv2d_2", "Conv2d_3")

Layers = dict[str, tuple[Array, Array]]  # Kernels and biases, with the batch norms folded in.


class Inception:
    def __init__(self, weights: str = WEIGHTS, dtype: str = "bfloat16") -> None:
        """`dtype` is that of the products' operands. Their sums are always float32."""
        file = hub.fetch(weights, "model.safetensors", _ADVICE)
        with file.open("rb") as opened:
            self.fingerprint = hashlib.file_digest(opened, "sha256").hexdigest()[:16] + dtype
        try:
            self._layers = _fold(safetensors.numpy.load_file(file), dtype)
            jax.eval_shape(_features, self._layers, np.zeros((1, SIDE, SIDE), np.float32))
        except (KeyError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(f"{weights} is damaged, or is another model; {_ADVICE}") from error

    def __call__(self, pictures: Iterable[Grey]) -> NDArray[np.float32]:
        """[pictures, 2048] for grey levels from 0 to 1, each stretched bilinearly to a square."""
        squares = np.stack([resize(p, SIDE, SIDE, Image.Resampling.BILINEAR) for p in pictures])
        size = 4 if jax.default_backend() == "cpu" else 50
        with jax.default_matmul_precision("highest"):
            return in_batches(lambda batch: _features(self._layers, batch), size, squares)


def _fold(tensors: dict[str, np.ndarray], dtype: str) -> Layers:
    layers = {}
    for name in (key.removesuffix(".conv.weight") for key in tensors if ".conv." in key):
        norm = {key: tensors[f"{name}.bn.{key}"] for key in ("weight", "bias", "running_mean")}
        scale = norm["weight"] / np.sqrt(tensors[f"{name}.bn.running_var"] + 1e-3)
        kernel = tensors[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * scale
        if kernel.shape[2] == 3:  # Grey has three equal colours.
            kernel = kernel.sum(2, keepdims=True)
        if not name.startswith(_EXACT):
            kernel = kernel.astype(jnp.dtype(dtype))
        layers[name] = kernel, norm["bias"] - norm["running_mean"] * scale
    return jax.device_put(layers)


@jax.jit
def _features(layers: Layers, squares: Array) -> Array:
    def layer(name: str, x: Array, valid: bool = False, stride: int = 1) -> Array:
        kernel, bias = layers[name]
        padding = (0, 0) if valid else (kernel.shape[0] // 2, kernel.shape[1] // 2)
        sums = convolve(x, kernel, padding, stride)
        if name.endswith("branch_pool"):  # Averaging commutes with a 1x1 layer, which narrows.
            sums = _average(sums)
        return jax.nn.relu(sums + bias).astype(kernel.dtype)

    x = layer("Conv2d_1a_3x3", 2 * squares[..., None] - 1, valid=True, stride=2)
    x = _largest(layer("Conv2d_2b_3x3", layer("Conv2d_2a_3x3", x, valid=True)))
    x = _largest(layer("Conv2d_4a_3x3", layer("Conv2d_3b_1x1", x), valid=True))
    for block in ("5b", "5c", "5d", "6a", "6b", "6c", "6d", "6e", "7a", "7b", "7c"):
        x = _mixed(block, x, layer)
    return x.astype(jnp.float32).mean((1, 2))


def _mixed(block: str, x: Array, layer: Callable[..., Array]) -> Array:
    def chain(branch: str, length: int = 0, halves: bool = False) -> Array:
        """A branch's numbered layers, or its only one."""
        *first, last = [f"_{n}" for n in range(1, length + 1)] or [""]
        features = x
        for suffix in first:
            features = layer(f"Mixed_{block}.branch{branch}{suffix}", features)
        return layer(f"Mixed_{block}.branch{branch}{last}", features, halves, 2 if halves else 1)

    def fork(branch: str, length: int) -> list[Array]:
        stem = chain(branch, length)
        return [layer(f"Mixed_{block}.branch{branch}_{length + 1}{arm}", stem) for arm in "ab"]

    if block == "6a":
        branches = [chain("3x3", 0, True), chain("3x3dbl", 3, True), _largest(x)]
    elif block == "7a":
        branches = [chain("3x3", 2, True), chain("7x7x3", 4, True), _largest(x)]
    elif block[0] == "5":
        branches = [chain("1x1"), chain("5x5", 2), chain("3x3dbl", 3), chain("_pool")]
    elif block[0] == "6":
        branches = [chain("1x1"), chain("7x7", 3), chain("7x7dbl", 5), chain("_pool")]
    else:
        branches = [chain("1x1"), *fork("3x3", 1), *fork("3x3dbl", 2), chain("_pool")]
    return jnp.concatenate(branches, -1)


def _largest(x: Array) -> Array:
    """The largest of each 3x3 window at a stride of 2. XLA's own pooling is slower on a CPU."""
    for axis in (1, 2):
        end = x.shape[axis] - 2
        first, second, third = (jax.lax.slice_in_dim(x, n, end + n, 2, axis) for n in range(3))
        x = jnp.maximum(jnp.maximum(first, second), third)
    return x


def _average(x: Array) -> Array:
    """Of each 3x3 window, with zeros past the edges."""
    x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    x = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    return (x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]) / 9
