"""The paper's data set: dots pasted on base micrographs."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.errors import InputError
from semai_jax.files import PathLike, Paths
from semai_jax.images.datasets import expand_pictures
from semai_jax.images.tiles import in_batches
from semai_jax.origami import folders
from semai_jax.origami.fields import between, coordinates, to_pixels
from semai_jax.origami.micrographs import (
    CHUNK,
    MAX_IMAGES,
    DotSettings,
    ImageSet,
    Micrographs,
    by_class,
    dot_range,
    require_count_and_seed,
)
from semai_jax.origami.placement import place
from semai_jax.origami.procedural import draw_base

logger = logging.getLogger(__name__)

_TRIALS, _SPARE_DOTS = 8, 2  # A base is used if it takes so many more dots, so many times over.


def compose(
    bases: Paths = (),
    *,
    count: int,
    out: PathLike,
    dots: int | tuple[int, int] = (1, 10),
    polarity: str = "either",
    grid: tuple[int, int] | None = None,
    boxes: bool = True,
    seed: int = 0,
    force: bool = False,
) -> folders.Written:
    """Writes 135x90 PNGs of dots pasted on bases, and labels.csv.

    Args:
      bases: micrographs, or folders of them. With none, every image gets a new procedural base.
      count: how many images. The classes take turns.
      out: the folder to write in.
      dots: the number of dots, or its least and greatest.
      polarity: "dark", "bright", or "either" for some images of each.
      grid: the rows and columns of bit sites; by default, positions are free.
      boxes: crop each base by the YOLO boxes in the NAME.txt beside it, where there is one.
      seed: the same one gives the same images.
      force: overwrite an earlier set in `out`.
    """
    settings = DotSettings(*dot_range(dots), polarity, tuple(grid or ()))
    settings.validate()
    require_count_and_seed(count, seed)
    paths = expand_pictures(bases, out)
    images = composed(paths, settings, count, seed, boxes)
    return folders.write(images, out, force=force, inputs=paths)


def composed(
    paths: Sequence[Path], settings: DotSettings, count: int, seed: int, boxes: bool = True
) -> ImageSet:
    """Images on the bases in `paths`, or on procedural ones if there are none."""
    maps = _roomy_bases(paths, settings, boxes) if paths else None

    @jax.jit
    def make(seed: Array, counts: Array, indices: Array, bases: tuple | None) -> Micrographs:
        def one(count: Array, index: Array, base: tuple[Array, Array] | None) -> Micrographs:
            key, other = jax.random.split(jax.random.fold_in(jax.random.key(seed), index))
            return paste(key, *(base or draw_base(other)), count, settings)

        return jax.vmap(one)(counts, indices, bases)

    def attempt(counts: np.ndarray, number: int, turn: int) -> Micrographs:
        indices = turn * MAX_IMAGES + number * CHUNK + np.arange(CHUNK)
        bases = None if maps is None else _mirrored(maps, [seed, number, turn])
        return make(np.uint32(seed), counts, indices, bases)

    return by_class(attempt, settings.classes, count, settings)


def paste(
    key: Array, levels: Array, footprint: Array, count: Array, settings: DotSettings
) -> Micrographs:
    """One image: `count` dots on a base's [HEIGHT, WIDTH] grey levels."""
    for_places, for_looks, for_noise = jax.random.split(key, 3)
    slots = max(settings.most, 1)
    placed = place(for_places, footprint, count, slots, settings)
    looks = between(
        for_looks,
        *(settings.radius, settings.contrast, settings.blur, settings.noise),
        {"dark": (-1, -1), "bright": (1, 1), "either": (-1, 1)}[settings.polarity],
        shape=(slots,),
    )
    radii, contrasts = looks[:2]
    blur, noise, lean = looks[2:, 0]
    contrasts *= jnp.where(lean < 0, -1, 1) * placed.filled
    dots = jnp.column_stack([placed.centres, radii, contrasts])

    x, y = coordinates()
    for dot_x, dot_y, radius, contrast in dots:
        depth = radius - jnp.sqrt((x - dot_x) ** 2 + (y - dot_y) ** 2)
        levels += contrast * (1 + jnp.tanh(0.85 * depth / blur)) / 2  # Close to a Gaussian blur.
    levels += noise * jax.random.normal(for_noise, levels.shape)
    return Micrographs(to_pixels(2 * levels - 1), placed.filled.sum(), dots, footprint, placed.bits)


def _mirrored(maps: tuple[np.ndarray, np.ndarray], seed: list[int]) -> tuple[np.ndarray, ...]:
    """The grey levels and footprints of a chunk's worth of bases, each mirrored at random."""
    random = np.random.default_rng(seed)
    chosen = random.integers(len(maps[0]), size=CHUNK)
    down, across = random.choice([1, -1], (2, CHUNK))
    views = [np.s_[chosen[n], :: down[n], :: across[n]] for n in range(CHUNK)]
    return tuple(np.stack([each[view] for view in views]) for each in maps)


def _roomy_bases(
    paths: Sequence[Path], settings: DotSettings, boxes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The grey levels and footprints of the bases whose structure has room for every class."""
    from semai_jax.origami.backgrounds import read_bases  # Procedural bases do without SciPy.

    bases = read_bases(paths, boxes)
    wanted = settings.most + (0 if settings.grid or not settings.most else _SPARE_DOTS)

    def has_room(footprint: Array) -> Array:
        attempt = functools.partial(
            place, footprint=footprint, count=jnp.int32(wanted), slots=wanted, settings=settings
        )
        return jax.vmap(attempt)(jax.random.split(jax.random.key(0), _TRIALS)).filled.all()

    footprints = np.stack([base.footprint for base in bases])
    roomy = in_batches(jax.jit(jax.vmap(has_room)), CHUNK, footprints)
    if not roomy.all():
        cramped = bases[roomy.argmin()].file
        what = settings.no_room
        if not roomy.any():
            raise InputError(f"the structure in {cramped} is {what}")
        logger.warning(
            "%d of %d bases are left out, the first from %s: their structure is %s",
            *((~roomy).sum(), len(bases), cramped, what),
        )
    return np.stack([base.levels for base in bases])[roomy], footprints[roomy]
