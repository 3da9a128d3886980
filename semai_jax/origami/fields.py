"""Smooth maps over the frame, and conversions between grey levels and what networks see."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from semai_jax.origami.micrographs import HEIGHT, WIDTH

_BAND_SIGMAS = (0.6, 1.2, 2.4, 5.0, 10.0)  # The blurs that part an image into bands.
BANDS = len(_BAND_SIGMAS) + 1


def between(key: Array, *ranges: tuple[float, ...], shape: tuple[int, ...] = ()) -> Array:
    """[ranges, *shape] even draws. One call for many compiles far faster than many calls."""
    low, high = np.array(ranges, np.float32).T.reshape(2, -1, *[1] * len(shape))
    return low + (high - low) * jax.random.uniform(key, (len(ranges), *shape))


def coordinates() -> tuple[Array, Array]:
    """Each pixel's x and y, which broadcast to the frame."""
    return jnp.arange(WIDTH, dtype=float), jnp.arange(HEIGHT, dtype=float)[:, None]


def bells(centres: ArrayLike, side: int, sigma: ArrayLike) -> Array:
    """[..., centres, side]: a Gaussian of height 1 at each centre."""
    offsets = (jnp.arange(side) - jnp.asarray(centres)[..., None]) / sigma
    return jnp.exp(-0.5 * jnp.minimum(offsets**2, 60))  # Smaller values would slow a CPU down.


def blur(pixels: Array, sigma: ArrayLike) -> Array:
    """A Gaussian blur of [..., HEIGHT, WIDTH], with weights that add up to 1 at the edges too."""
    down, across = (bells(jnp.arange(side), side, sigma) for side in (HEIGHT, WIDTH))
    return _filtered(pixels, down / down.sum(1)[:, None], across / across.sum(1)[:, None])


def bands(images: Array) -> list[Array]:
    """Parts of the images that add up to them, from the finest detail to the coarsest."""
    blurred = [images, *(blur(images, sigma) for sigma in _BAND_SIGMAS)]
    return [*map(jnp.subtract, blurred[:-1], blurred[1:], strict=True), blurred[-1]]


def random_field(key: Array, sigma: ArrayLike, step: int) -> Array:
    """Noise of variance 1 blurred by `sigma`, from a random value every `step` pixels."""
    down, across = (
        bells(jnp.arange(-step, side + step, step), side, sigma).T for side in (HEIGHT, WIDTH)
    )
    values = jax.random.normal(key, (down.shape[1], across.shape[1]))
    down, across = (m / jnp.linalg.norm(m, axis=1, keepdims=True) for m in (down, across))
    return _filtered(values, down, across)


def _filtered(values: Array, down: Array, across: Array) -> Array:
    return jnp.einsum("yi,...ij,xj->...yx", down, values, across, precision="highest")


def spots(dots: Array, sigmas: ArrayLike, heights: ArrayLike) -> Array:
    """[batch, HEIGHT, WIDTH]: a Gaussian at each of [batch, slots] dots."""
    sigmas = jnp.asarray(sigmas)[..., None]
    across, down = bells(dots[..., 0], WIDTH, sigmas), bells(dots[..., 1], HEIGHT, sigmas)
    return (down * jnp.asarray(heights)[..., None]).swapaxes(1, 2) @ across


def to_signed(pixels: ArrayLike) -> Array:
    """Grey levels to values from -1 to 1."""
    return jnp.asarray(pixels, jnp.float32) / 127.5 - 1


def to_pixels(signed: Array) -> Array:
    return jnp.round(127.5 * (jnp.clip(signed, -1, 1) + 1)).astype(jnp.uint8)


def padded(images: Array, multiple: int) -> Array:
    """Repeats the edges of [batch, HEIGHT, WIDTH] until both sides divide by `multiple`."""
    extra = [-side % multiple for side in (HEIGHT, WIDTH)]
    return jnp.pad(images, [(0, 0), *((n // 2, n - n // 2) for n in extra)], mode="edge")


def cropped(images: Array) -> Array:
    """The frame, from the middle of larger [batch, height, width] images."""
    top, left = (images.shape[1] - HEIGHT) // 2, (images.shape[2] - WIDTH) // 2
    return images[:, top : top + HEIGHT, left : left + WIDTH]
