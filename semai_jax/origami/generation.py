"""A trained generator, and writing what it draws."""

import dataclasses
import functools
import logging

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike
from semai_jax.images.io import resize
from semai_jax.origami import folders
from semai_jax.origami.artefacts import cleaned
from semai_jax.origami.fields import between, coordinates, to_pixels
from semai_jax.origami.gans import DcGenerator, GanSettings, ResidualGenerator
from semai_jax.origami.micrographs import (
    CHUNK,
    HEIGHT,
    UNKNOWN,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
    by_class,
    dot_range,
    quick_jit,
    require_count_and_seed,
)
from semai_jax.origami.painter import Painter
from semai_jax.origami.patterns import Patterns, dots_in, of_chunk, read_patterns
from semai_jax.origami.placement import half_sides, is_narrow, place
from semai_jax.origami.reader import Reader
from semai_jax.training import checkpoints
from semai_jax.training.config import from_json
from semai_jax.training.task import Variables

logger = logging.getLogger(__name__)

SHIPPED = checkpoints.SHIPPED / "origami_generator"


def generate(
    workdir: PathLike = SHIPPED,
    *,
    count: int,
    out: PathLike,
    dots: int | tuple[int, int] | None = None,
    grid: tuple[int, int] | None = None,
    patterns: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> folders.Written:
    """Writes 135x90 PNGs from a trained generator, and labels.csv.

    Args:
      workdir: a work directory or a checkpoint; by default, the shipped layout generator.
      count: how many images. The classes take turns.
      out: the folder to write in.
      dots: the number of dots, or its least and greatest; by default, every class of training.
      grid: the rows and columns of bit sites, for a layout generator; by default, as in training.
      patterns: for a layout generator, a table whose `bits` column has the patterns to draw.
      seed: the same one gives the same images.
      force: overwrite an earlier set in `out`.
    """
    require_count_and_seed(count, seed)
    drawn = read_patterns(patterns, grid, dots, count)
    generator = Generator.load(workdir)
    images = generator.images(count, seed, dots, grid, drawn)
    if not generator.conditional:
        logger.warning("%s takes no class, so the dots column is empty", generator.gan.kind)
    elif generator.gan.kind == "projgan":
        images = _counted(images, generator.dots)
    return folders.write(images, out, force=force, inputs=[patterns] if patterns else [])


def _counted(images: ImageSet, dots: DotSettings) -> ImageSet:
    """An image may not show the class that was asked for, so the reader counts its dots."""
    reader = Reader.load()
    zoom = float(np.mean(DotSettings().radius) / np.mean(dots.radius))
    height, width = round(zoom * HEIGHT), round(zoom * WIDTH)

    def make(number: int) -> Micrographs:
        chunk = images.make(number)
        pictures = (resize(cleaned(each / np.float32(255)), height, width) for each in chunk.pixels)
        counts = np.array([len(found.dots) for found in reader(pictures)], np.int32)
        return chunk._replace(counts=counts, classes=chunk.counts)

    return dataclasses.replace(images, make=make)


def make_network(gan: GanSettings, dots: DotSettings) -> nn.Module:
    if gan.kind == "layout":
        return Painter(gan)
    if gan.hinge:
        return ResidualGenerator(gan, dots)
    return DcGenerator(gan)


class Generator:
    """Any of the five generators.

    Attributes:
      variables: its average weights, and under "data" what it knows of the training images: which
        classes they had and, for a layout generator, a sample of their footprints and dots.
    """

    def __init__(self, gan: GanSettings, dots: DotSettings, variables: Variables) -> None:
        self.gan, self.dots, self.variables = gan, dots, variables
        self.conditional = gan.kind in ("projgan", "layout")
        self._network = make_network(gan, dots)
        self._draw = quick_jit(self._draw_chunk, static_argnames=("grid", "slots", "narrow"))

    @classmethod
    def load(cls, source: PathLike = SHIPPED) -> Generator:
        return cls.of(checkpoints.load(source, "origami_gan"))

    @classmethod
    def of(cls, checkpoint: checkpoints.Checkpoint) -> Generator:
        gan, dots = checkpoint.config["gan"], checkpoint.config["dots"]
        return cls(from_json(GanSettings, gan), from_json(DotSettings, dots), checkpoint.variables)

    def images(
        self,
        count: int,
        seed: int = 0,
        dots: int | tuple[int, int] | None = None,
        grid: tuple[int, ...] | None = None,
        patterns: Patterns | None = None,
    ) -> ImageSet:
        """`count` images, drawn as they are asked for. The arguments are those of `generate`."""
        require_count_and_seed(count, seed)
        if patterns is None:
            classes = self._classes(dots)
        else:
            require(self.gan.kind == "layout", f"{self.gan.kind} takes no patterns")
            classes, grid = dots_in(patterns), patterns.shape[1:]
        require(not grid or self.gan.kind == "layout", f"{self.gan.kind} takes no grid")
        grid = tuple(grid or self.dots.grid)
        asked = dataclasses.replace(self.dots, fewest=0, most=int(classes.max()), grid=grid)
        asked.validate()
        variables = self.variables
        placing = {}
        if self.gan.kind == "layout":
            footprints = variables["data"]["footprints"]
            narrow = not grid and bool(_any_narrow(footprints, tuple(asked.radius)))
            placing = {"slots": asked.most, "narrow": narrow}

        def attempt(counts: NDArray[np.int32], number: int, turn: int) -> Micrographs:
            seeds = np.array([seed, number, turn], np.uint32)
            return self._draw(variables, seeds, counts, grid, of_chunk(patterns, number), **placing)

        return by_class(attempt, classes, count, asked)

    def _classes(self, dots: int | tuple[int, int] | None) -> NDArray[np.int32]:
        known = self.dots.classes[np.asarray(self.variables["data"]["classes"]) > 0]
        if dots is None:
            return known
        require(self.conditional, f"{self.gan.kind} takes no class, so the dots cannot be chosen")
        fewest, most = dot_range(dots)
        require(fewest <= most, f"there is no class of {fewest} to {most} dots")
        listed = ", ".join(map(str, known))
        for count in (fewest, most):
            require(count in known, f"there is no class of {count} dots; the classes are {listed}")
        return known[(fewest <= known) & (known <= most)]

    def _draw_chunk(
        self,
        variables: Variables,
        seeds: Array,
        counts: Array,
        grid: tuple[int, ...],
        patterns: Array | None = None,
        slots: int = 0,
        narrow: bool = False,
    ) -> Micrographs:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seeds[0]), seeds[1]), seeds[2])
        for_latents, for_layouts, for_grain = jax.random.split(key, 3)
        latents = jax.random.normal(for_latents, (CHUNK, self.gan.latent))
        network = self._network.bind(variables)
        if self.gan.kind != "layout":
            pixels = to_pixels(network(latents, counts - self.dots.fewest, for_grain, train=False))
            return Micrographs(pixels, counts if self.conditional else jnp.full(CHUNK, UNKNOWN))
        settings = dataclasses.replace(self.dots, grid=grid)
        layout = functools.partial(_layout, variables["data"], settings, slots, narrow)
        layouts = jax.vmap(layout)(jax.random.split(for_layouts, CHUNK), counts, patterns)
        return layouts._replace(pixels=to_pixels(network.paint(layouts, latents, for_grain)))


@functools.partial(jax.jit, static_argnames="radius")
def _any_narrow(footprints: NDArray[np.uint8], radius: tuple[float, float]) -> Array:
    settings = DotSettings(radius=radius)
    return jax.vmap(lambda each: is_narrow(each, settings))(footprints).any()


def _layout(
    data: Variables,
    settings: DotSettings,
    slots: int,
    narrow: bool,
    key: Array,
    count: Array,
    pattern: Array | None,
) -> Micrographs:
    """New dots, on a training footprint that is mirrored, turned, stretched and moved."""
    for_choices, for_places = jax.random.split(key)
    footprints, looks = data["footprints"], data["looks"]
    ranges = (0, len(footprints)), (0, len(looks)), (-4, 4), (-3, 3), (-0.08, 0.08), *[(-1, 1)] * 2
    shape, look, shift_x, shift_y, angle, *leans = between(for_choices, *ranges)
    scale_x, scale_y = (jnp.where(lean < 0, -0.95, 0.95) + lean / 10 for lean in leans)
    chosen = footprints[shape.astype(int)].astype(jnp.float32)
    x, y = coordinates()
    if settings.grid:  # A footprint grows until it has room for the grid.
        length, width = half_sides(settings)
        scale_x *= jnp.minimum(_half_side(chosen, x) / length / jnp.abs(scale_x), 1)
        scale_y *= jnp.minimum(_half_side(chosen, y) / width / jnp.abs(scale_y), 1)
    x, y = (x - WIDTH / 2 + shift_x) * scale_x, (y - HEIGHT / 2 + shift_y) * scale_y
    source = [y - angle * x + HEIGHT / 2, x + angle * y + WIDTH / 2]
    footprint = jax.scipy.ndimage.map_coordinates(chosen, source, 1, mode="nearest") > 0.5

    slots = max(slots, looks.shape[1])
    placed = place(for_places, footprint, count, slots, settings, pattern=pattern, narrow=narrow)
    radii, contrasts = jnp.resize(looks[look.astype(int)], (slots, 2)).T
    dots = jnp.column_stack([placed.centres, radii, contrasts * placed.filled])
    return Micrographs(None, placed.filled.sum(), dots, footprint, placed.bits)


def _half_side(footprint: Array, places: Array) -> Array:
    """That of a rectangle with the same spread along an axis."""
    weights = footprint / jnp.maximum(footprint.sum(), 1)
    return jnp.sqrt(3 * (weights * (places - (weights * places).sum()) ** 2).sum())


def describe_data(sample: Micrographs) -> Variables:
    """What a layout generator keeps of a sample of its training images, to draw layouts from."""
    present = sample.dots[..., 3] != 0
    if not present.any():
        raise InputError("the layout generator needs training images that have dots")
    random = np.random.default_rng(0)
    looks = []
    for dots, used in zip(sample.dots[present.any(1)], present[present.any(1)], strict=True):
        alike = present & (np.sign(sample.dots[..., 3]) == np.sign(dots[used][0, 3]))
        looks.append(random.choice(sample.dots[alike][:, 2:], len(dots)))
    return {"footprints": sample.footprints.astype(np.uint8), "looks": np.stack(looks)}
