"""The layout generator, which paints a micrograph around dots whose positions are given.

A layout is the dots and the footprint of the structure that they sit on. A U-Net paints the smooth
picture from it, and says how much noise of each wavelength to add, and where. A small latent vector
sets the style: grey levels, stain, blur and grain. In training an encoder infers a real image's
style, as in a variational autoencoder, so that every pixel teaches, and not only the discriminator.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from semai_jax.layers.cells import from_cells, to_cells
from semai_jax.layers.convs import Conv, DoublingConv, HalvingConv
from semai_jax.origami.fields import BANDS, bands, cropped, padded, spots
from semai_jax.origami.gans import GanSettings, repeated
from semai_jax.origami.micrographs import HEIGHT, WIDTH, Micrographs

_CELL = 4
_WEIGHTS = {"pixels": 100.0, "texture": 2.0, "divergence": 0.02}


def layout_maps(layout: Micrographs) -> list[Array]:
    """The footprint, the dots at their contrasts, and their outlines."""
    sigmas, contrasts = 0.7 * layout.dots[..., 2], layout.dots[..., 3]
    return [
        2 * layout.footprints.astype(jnp.float32) - 1,
        spots(layout.dots, sigmas, 6 * contrasts),
        spots(layout.dots, sigmas, 2.0 * (contrasts != 0)),
    ]


def _cells(maps: list[Array]) -> Array:
    return jnp.concatenate([to_cells(padded(each, 4 * _CELL), _CELL) for each in maps], -1)


class StyleEncoder(nn.Module):
    settings: GanSettings

    @nn.compact
    def __call__(self, images: Array, maps: list[Array]) -> tuple[Array, Array]:
        """The mean and log variance of each image's style."""
        size = self.settings.generator_features
        features = nn.leaky_relu(nn.Dense(size)(_cells([4 * images, *maps[:2]])))
        summaries = [features.mean((1, 2))]
        for _ in range(2):
            features = nn.leaky_relu(HalvingConv(size, size=4)(features))
            summaries.append(features.mean((1, 2)))
        summaries.append(2 * (_log_energies(images) + 7) / (BANDS - 1))
        hidden = nn.leaky_relu(nn.Dense(4 * size)(jnp.concatenate(summaries, -1)))
        mean, log_variance = jnp.split(nn.Dense(2 * self.settings.latent)(hidden), 2, -1)
        return mean, log_variance - 3


class Brush(nn.Module):
    settings: GanSettings

    @nn.compact
    def __call__(self, maps: list[Array], latents: Array, key: Array) -> tuple[Array, Array]:
        """The smooth picture, and the grain to add to it."""
        size = self.settings.generator_features
        style = nn.leaky_relu(nn.Dense(4 * size)(latents))
        style = jnp.concatenate([latents, style], -1)[:, None, None]

        def of_style(features: int) -> Array:
            return nn.Dense(features, kernel_init=nn.initializers.zeros)(style) / 4

        def styled(features: Array) -> Array:
            scale, shift = jnp.split(of_style(2 * features.shape[-1]), 2, -1)
            return nn.leaky_relu(features * (1 + scale) + shift)

        fine = nn.Dense(size)(_cells(maps))
        fine += Conv(size)(styled(fine))
        middle = HalvingConv(3 * size // 2, size=4)(styled(fine))
        coarse = HalvingConv(3 * size // 2, size=4)(styled(middle))
        coarse += Conv(3 * size // 2)(styled(coarse))
        middle += DoublingConv(3 * size // 2)(styled(coarse))
        fine += DoublingConv(size)(styled(middle))
        fine += Conv(size)(styled(fine))

        both = jnp.concatenate([fine, styled(fine)], -1)
        outputs = nn.Dense(_CELL**2 + BANDS, kernel_init=nn.initializers.zeros)(both) / 8
        smooth = cropped(from_cells(outputs[..., : _CELL**2] + of_style(1)))
        gains = 0.1 * jnp.exp(outputs[..., _CELL**2 :] + of_style(BANDS))
        noise = bands(jax.random.normal(key, (len(latents), HEIGHT, WIDTH)))
        grain = [
            band * cropped(repeated(gain, _CELL))
            for band, gain in zip(noise, jnp.unstack(gains, axis=-1), strict=True)
        ]
        return smooth, sum(grain[1:], grain[0])


class Painter(nn.Module):
    settings: GanSettings

    def setup(self) -> None:
        self.encoder, self.brush = StyleEncoder(self.settings), Brush(self.settings)

    def paint(self, layout: Micrographs, latents: Array, key: Array) -> Array:
        """New [batch, HEIGHT, WIDTH] images from -1 to 1."""
        return jnp.add(*self.brush(layout_maps(layout), latents, key))

    def __call__(
        self, images: Array, maps: list[Array], key: Array
    ) -> tuple[Array, dict[str, Array]]:
        """The training pass: real images painted again, and the losses that compare the two."""
        for_style, for_grain = jax.random.split(key)
        mean, log_variance = self.encoder(images, maps)
        latents = mean + jnp.exp(log_variance / 2) * jax.random.normal(for_style, mean.shape)
        smooth, grain = self.brush(maps, latents, for_grain)
        left = jax.lax.stop_gradient(images - smooth)
        losses = {
            "pixels": jnp.mean((images - smooth) ** 2),
            "texture": jnp.mean((_log_energies(grain) - _log_energies(left)) ** 2),
            "divergence": (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum(1).mean() / 2,
        }
        return smooth + grain, {name: _WEIGHTS[name] * loss for name, loss in losses.items()}


def _log_energies(images: Array) -> Array:
    """[batch, bands]. The coarsest is left out: it has too few waves in a frame to measure."""
    energies = [(band**2).mean((1, 2)) for band in bands(images)[:-1]]
    return jnp.log(jnp.stack(energies, -1) + 1e-7)
