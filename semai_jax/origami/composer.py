"""The paper's data set: dots pasted on base micrographs."""

import functools
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, Paths
from semai_jax.images.datasets import expand_pictures
from semai_jax.images.tiles import in_batches
from semai_jax.origami import folders
from semai_jax.origami.fields import between, to_pixels
from semai_jax.origami.masks import find_masks, without_masks
from semai_jax.origami.micrographs import (
    CHUNK,
    MAX_IMAGES,
    DotSettings,
    ImageSet,
    Micrographs,
    by_class,
    dot_range,
    quick_jit,
    require_count_and_seed,
)
from semai_jax.origami.patterns import Patterns, dots_in, of_chunk, read_patterns, settings_for
from semai_jax.origami.placement import half_sides, is_narrow, place
from semai_jax.origami.procedural import draw_base
lazy from semai_jax.origami.backgrounds import read_bases
lazy from semai_jax.origami.mosaics import mosaics

logger = logging.getLogger(__name__)

_TRIALS, _SPARE_DOTS = 8, 2  # A base is used if it takes so many more dots, so many times over.
_FEWEST_ROOMY = 0.1  # Of the bases. With fewer, the images would have too little variety.
MAX_FIELD = 1000


class _Stock(NamedTuple):
    """Bases, with those that hold the most dots first."""

    levels: np.ndarray
    footprints: np.ndarray
    capacities: np.ndarray  # The dots that each has room for.
    narrow: bool  # Whether any of them is.


def compose(
    bases: Paths = (),
    *,
    count: int,
    out: PathLike,
    dots: int | tuple[int, int] | None = None,
    polarity: str = "either",
    grid: tuple[int, int] | None = None,
    patterns: PathLike | None = None,
    field: int | None = None,
    boxes: bool = True,
    mask: PathLike | None = None,
    with_stain: bool = False,
    seed: int = 0,
    force: bool = False,
) -> folders.Written:
    """Writes 135x90 PNGs of dots pasted on bases, and labels.csv.

    Args:
      bases: micrographs, or folders of them. With none, every image gets a new procedural base.
      count: how many images. The classes take turns.
      out: the folder to write in.
      dots: the number of dots, or its least and greatest; by default, 1 to 10.
      polarity: "dark", "bright", or "either" for some images of each.
      grid: the rows and columns of bit sites; by default, positions are free.
      patterns: a table whose `bits` column has the patterns to draw. They take turns.
      field: make each image a whole micrograph, with this many structures at random angles.
      boxes: crop each base by the YOLO boxes in the NAME.txt beside it, where there is one.
      mask: a picture that is white where dots may go on the one base, or a folder with such a
        picture under each base's name. By default, NAME.mask.png beside a base is its mask.
      with_stain: let dots lie on the stain around a structure too.
      seed: the same one gives the same images.
      force: overwrite an earlier set in `out`.
    """
    drawn = read_patterns(patterns, grid, dots, count * (field or 1))
    settings = DotSettings(
        *dot_range((1, 10) if dots is None else dots), polarity, tuple(grid or ())
    )
    if drawn is not None:
        settings = settings_for(drawn, settings)
    settings.validate()
    require_count_and_seed(count, seed)
    if field is not None:
        require(0 < field <= MAX_FIELD, f"a field has 1 to {MAX_FIELD:,} structures, not {field}")
        require(
            field * count <= MAX_IMAGES, f"the fields may hold {MAX_IMAGES:,} structures in all"
        )
        if polarity == "either":  # One specimen has one kind of dot.
            settings.polarity = ("dark", "bright")[seed % 2]
    pictures = expand_pictures(bases, out)
    masks = find_masks(pictures, mask)
    paths = without_masks(pictures, masks)
    images = composed(
        paths,
        settings,
        count * (field or 1),
        seed,
        boxes,
        patterns=drawn,
        masks=masks,
        with_stain=with_stain,
    )
    inputs = [*paths, *masks.values(), *([patterns] if patterns else [])]
    if field is None:
        return folders.write(images, out, force=force, inputs=inputs)
    return folders.write_fields(
        mosaics(images, field, seed), count, out, force=force, inputs=inputs
    )


def composed(
    paths: Sequence[Path],
    settings: DotSettings,
    count: int,
    seed: int,
    boxes: bool = True,
    *,
    patterns: Patterns | None = None,
    masks: Mapping[Path, Path] | None = None,
    with_stain: bool = False,
) -> ImageSet:
    """Images on the bases in `paths`, or on procedural ones if there are none."""
    stock = _roomy_bases(paths, settings, boxes, masks or {}, with_stain) if paths else None
    narrow = stock is not None and stock.narrow

    @quick_jit
    def make(seed: Array, *each: Any) -> Micrographs:
        def one(count: Array, index: Array, base: tuple | None, pattern: Any) -> Micrographs:
            key, other = jax.random.split(jax.random.fold_in(jax.random.key(seed), index))
            levels, footprint = base or draw_base(other, half_sides(settings))
            return paste(key, levels, footprint, count, settings, pattern=pattern, narrow=narrow)

        return jax.vmap(one)(*each)

    def attempt(counts: np.ndarray, number: int, turn: int) -> Micrographs:
        indices = turn * MAX_IMAGES + number * CHUNK + np.arange(CHUNK)
        bases = None if stock is None else _mirrored(stock, counts, [seed, number, turn])
        return make(np.uint32(seed), counts, indices, bases, of_chunk(patterns, number))

    classes = settings.classes if patterns is None else dots_in(patterns)
    return by_class(attempt, classes, count, settings)


def paste(
    key: Array, levels: Array, footprint: Array, count: Array, settings: DotSettings, **placing: Any
) -> Micrographs:
    """One image: `count` dots on a base's [HEIGHT, WIDTH] grey levels, put there by `place`."""
    for_places, for_looks, for_noise = jax.random.split(key, 3)
    slots = max(settings.most, 1)
    placed = place(for_places, footprint, count, slots, settings, **placing)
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

    # Each dot is drawn on a patch, so that the time does not grow with the frame.
    reach = math.ceil(settings.radius[1] + 5 * settings.blur[1])
    dot_x, dot_y, radius, contrast = dots.T[..., None, None]
    steps = jnp.arange(-reach, reach + 1)
    x, y = jnp.round(dot_x).astype(int) + steps, jnp.round(dot_y).astype(int) + steps[:, None]
    depth = radius - jnp.sqrt((x - dot_x) ** 2 + (y - dot_y) ** 2)
    discs = contrast * (1 + jnp.tanh(0.85 * depth / blur)) / 2  # Close to a Gaussian blur.
    levels = levels.at[y, x].add(discs, mode="drop", wrap_negative_indices=False)
    levels += noise * jax.random.normal(for_noise, levels.shape)
    return Micrographs(to_pixels(2 * levels - 1), placed.filled.sum(), dots, footprint, placed.bits)


def _mirrored(stock: _Stock, counts: np.ndarray, seed: list[int]) -> tuple[np.ndarray, ...]:
    """The grey levels and footprint of a base with room for each count, mirrored at random."""
    random = np.random.default_rng(seed)
    chosen = random.integers((stock.capacities >= counts[:, None]).sum(1))
    down, across = random.choice([1, -1], (2, CHUNK))
    views = [np.s_[chosen[n], :: down[n], :: across[n]] for n in range(CHUNK)]
    return tuple(np.stack([each[v] for v in views]) for each in (stock.levels, stock.footprints))


def _roomy_bases(
    paths: Sequence[Path],
    settings: DotSettings,
    boxes: bool,
    masks: Mapping[Path, Path],
    with_stain: bool,
) -> _Stock:
    """The bases whose structure has room for the dots."""
    bases = read_bases(paths, boxes, masks)
    outlines = np.stack([base.outline for base in bases])
    footprints = outlines if with_stain else np.stack([base.footprint for base in bases])
    capacities, narrow = _capacities(footprints, settings)
    too_few = (capacities >= settings.most).mean() < _FEWEST_ROOMY
    spills = too_few and (footprints != outlines).any()
    if spills:
        footprints = np.stack([base.pool if settings.grid else base.outline for base in bases])
        capacities, narrow = _capacities(footprints, settings)
    what = settings.no_room
    if capacities.max() < settings.most:
        raise InputError(f"the structure in {bases[0].file} is {what}")
    if spills:
        logger.warning("the structures are %s, so dots also go on the stain around them", what)
    if (cramped := capacities < settings.fewest).any():
        logger.warning(
            "%d of %d bases are left out, the first from %s: their structure is %s",
            *(cramped.sum(), len(bases), bases[cramped.argmax()].file, what),
        )
    order = np.argsort(-capacities, kind="stable")[: (~cramped).sum()]
    levels = np.stack([bases[index].levels for index in order])
    return _Stock(levels, footprints[order], capacities[order], narrow)


def _capacities(footprints: np.ndarray, settings: DotSettings) -> tuple[np.ndarray, bool]:
    """How many dots each footprint is used for, or -1; and whether any is narrow.

    A wide structure serves every class or none. Narrow ones hold few dots, so the longest of them
    serve the highest classes.
    """
    narrow = np.zeros(len(footprints), bool)
    if not settings.grid:
        measure = quick_jit(jax.vmap(lambda footprint: is_narrow(footprint, settings)))
        narrow = in_batches(measure, CHUNK, footprints)
    wanted = max(settings.most + (0 if settings.grid else _SPARE_DOTS), 1)
    attempt = functools.partial(
        place, count=jnp.int32(wanted), slots=wanted, settings=settings, narrow=bool(narrow.any())
    )

    def trials(footprint: Array) -> Array:
        keys = jax.random.split(jax.random.key(0), _TRIALS)
        return jax.vmap(attempt, (0, None))(keys, footprint).filled.sum(1)

    held = in_batches(quick_jit(jax.vmap(trials)), CHUNK, footprints)
    wide = np.where((held == wanted).all(1) | (settings.most == 0), settings.most, -1)
    usual = np.minimum(np.median(held, 1).astype(int), settings.most)
    return np.where(narrow, usual, wide), bool(narrow.any())
