"""A whole micrograph, made of many composed images that are turned and laid on one film."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from semai_jax.origami.micrographs import HEIGHT, WIDTH, ImageSet, Micrographs, Mosaic
from semai_jax.origami.stain import film_level

_FILM, _GRAIN = 0.54, 0.022  # Grey levels.
_FADE = 16  # Pixels from a structure, over which its own image gives way to the film.
_GAP = 14  # The least between two structures.
_FILLED = 0.85  # Of the places. Each holds one structure, anywhere in it.


def mosaics(images: ImageSet, each: int, seed: int) -> Iterator[Mosaic]:
    """Fields of `each` images, taken in their order."""
    singles = (chunk.take(np.s_[n : n + 1]) for chunk in images for n in range(len(chunk.counts)))
    for number in range(images.count // each):
        parts = Micrographs.join(list(itertools.islice(singles, each)))
        yield _mosaic(parts, np.random.default_rng([seed, number]))


def _mosaic(parts: Micrographs, random: np.random.Generator) -> Mosaic:
    pixels = [np.argwhere(footprint) @ [1j, 1] for footprint in parts.footprints]
    middles = np.array([points.mean() if len(points) else 0 for points in pixels])
    radii = np.array([np.abs(p - m).max(initial=0) for p, m in zip(pixels, middles, strict=True)])
    pitch = 2 * radii.max() + _GAP
    across = math.ceil(math.sqrt(len(radii) / _FILLED))
    rows, columns = np.divmod(random.permutation(across**2)[: len(radii)], across)
    play = (radii.max() - radii) * (random.uniform(-1, 1, (len(radii), 2)) @ [1, 1j])
    centres = _FADE * (1 + 1j) + pitch * (columns + 0.5 + 1j * (rows + 0.5)) + play
    turns = np.exp(2j * np.pi * random.random(len(radii)))

    side = math.ceil(across * pitch) + 2 * _FADE
    film = ndimage.gaussian_filter(random.standard_normal((side, side), np.float32), 0.6)
    film = _FILM + _GRAIN / film.std() * film
    for index, (middle, centre, turn) in enumerate(zip(middles, centres, turns, strict=True)):
        _lay(film, parts.take(index), middle, centre, turn, radii[index] + _FADE)

    places = (parts.dots[..., :2] @ [1, 1j] - middles[:, None]) * turns[:, None] + centres[:, None]
    dots = np.dstack([places.real, places.imag, parts.dots[..., 2:]])
    levels = np.rint(255 * film.clip(0, 1)).astype(np.uint8)
    structures = Micrographs(None, parts.counts, dots, None, parts.bits)
    return Mosaic(levels, structures, np.column_stack([centres.real, centres.imag]))


def _lay(
    film: np.ndarray,
    part: Micrographs,
    middle: complex,
    centre: complex,
    turn: complex,
    reach: float,
) -> None:
    """Blends an image into the film, turned about its `middle`, which lands on `centre`."""
    levels = part.pixels / np.float32(255)
    levels += _FILM - film_level(levels)
    beyond = ndimage.distance_transform_edt(~part.footprints)
    in_frame = ndimage.distance_transform_cdt(np.pad(np.ones((HEIGHT - 2, WIDTH - 2)), 1))
    weights = (2 - 2 * beyond / _FADE).clip(0, 1) * (in_frame / 5).clip(0, 1)

    patch = tuple(np.s_[int(at - reach) : int(at + reach) + 1] for at in (centre.imag, centre.real))
    y, x = np.ogrid[patch]
    source = (x + 1j * y - centre) / turn + middle
    turned = ndimage.map_coordinates(levels, [source.imag, source.real], order=2, mode="nearest")
    weight = ndimage.map_coordinates(weights, [source.imag, source.real], order=1)
    film[patch] += weight * (turned - film[patch])
