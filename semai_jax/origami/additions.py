"""What we add to the paper's generators. Each is a setting, which `:paper` leaves off."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.origami.fields import BANDS, bands, between, spots
from semai_jax.origami.micrographs import HEIGHT, WIDTH, DotSettings

_USUAL_GRAIN = 0.05  # Its deviation before training, where grey levels run from -1 to 1.
_PUSHES = 8
_FRAME = np.array([WIDTH, HEIGHT], np.float32)


class Grain(nn.Module):
    """Fresh noise for every pixel. The latent vector says how much of each wavelength.

    A few dozen latent numbers cannot carry a micrograph's grain, so without this a generator
    draws the same texture in every image.
    """

    @nn.compact
    def __call__(self, latents: Array, key: Array) -> Array:
        gains = jnp.exp(nn.Dense(BANDS, kernel_init=nn.initializers.zeros)(latents) / 4)
        noise = jnp.stack(bands(jax.random.normal(key, (len(latents), HEIGHT, WIDTH))), 1)
        return _USUAL_GRAIN * (noise * gains[..., None, None]).sum(1)


class Marks(nn.Module):
    """As many faint marks as the class has dots, which the generator may turn into dots.

    Batch norm tells every place the same thing, so it can set how likely a dot is, but cannot
    count. Marks do the counting. They fall at random in a parallelogram that the latent vector
    chooses. No true position is used: only the discriminator teaches what a mark means.
    """

    dots: DotSettings

    @nn.compact
    def __call__(self, latents: Array, counts: Array, key: Array) -> list[Array]:
        """Two [batch, HEIGHT, WIDTH] maps: the marks, and the same with a random sign."""
        batch, slots = len(latents), max(self.dots.most, 1)
        sigmas = tuple(0.7 * radius for radius in self.dots.radius)
        ranges = (-1, 1), (-1, 1), sigmas, (0.7, 1.3), (-1, 1)
        across, down, widths, heights, leans = between(key, *ranges, shape=(batch, slots))

        change = nn.Dense(6, kernel_init=nn.initializers.zeros)(latents).reshape(batch, 3, 2) / 16
        affine = change + np.eye(3, 2, dtype=np.float32) / 2
        places = jnp.stack([across, down, jnp.ones_like(down)], -1) @ affine
        present = jnp.arange(slots) < counts[:, None]
        centres = _apart((places.clip(-1, 1) + 1) * _FRAME / 2, present, self.dots.spacing)
        marks = spots(centres, widths, 4 * heights * present)
        return [marks, jnp.sign(leans[:, :1, None]) * marks]


def _apart(centres: Array, present: Array, spacing: float) -> Array:
    """Moves [batch, slots, 2] centres away from any that are closer than `spacing`."""
    moved = jax.lax.stop_gradient(centres)
    for _ in range(_PUSHES):
        offsets = moved[:, :, None] - moved[:, None]
        distances = jnp.sqrt((offsets**2).sum(-1) + 1e-6)
        overlaps = jax.nn.relu(1.05 * spacing - distances) * present[:, None]
        moved += 0.6 * (offsets * (overlaps / distances)[..., None]).sum(2)
    return moved + centres - jax.lax.stop_gradient(centres)
