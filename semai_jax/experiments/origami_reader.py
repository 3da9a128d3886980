"""Training the network that finds dots."""

import copy
import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from semai_jax.errors import require
from semai_jax.experiments import origami_data
from semai_jax.experiments.origami_data import TEST_IMAGES, TEST_SEED, TRAIN_SEED, Source
from semai_jax.images.datasets import hold_out, left_to_train
from semai_jax.images.io import Pixels
from semai_jax.origami import folders, generation
from semai_jax.origami.clutter import cluttered
from semai_jax.origami.fields import spots
from semai_jax.origami.judge import Verdicts
from semai_jax.origami.micrographs import (
    HEIGHT,
    MAX_DOTS,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
    sheet,
)
from semai_jax.origami.peaks import same_dots
from semai_jax.origami.reader import (
    DOUBTFUL,
    Reader,
    ReaderSettings,
    ReadingNetwork,
    in_cells,
)
from semai_jax.origami.scenes import draw_scene
from semai_jax.training import checkpoints, hosts
from semai_jax.training import config as base
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables

logger = logging.getLogger(__name__)

_TARGET_SIGMA = 1.6
_STRUCTURE_WEIGHT, _VERDICT_WEIGHT = 0.05, 8  # Of a cell's loss and a spot's, beside a pixel's.


@dataclasses.dataclass
class DataSettings(origami_data.DataSettings):
    generator: str = generation.SHIPPED.name  # A layout generator, for when `path` is empty.
    # If `path` is empty, this share of the images are made-up scenes, and not the generator's.
    scenes: float = 0.0
    clutter: bool = True  # Without scenes, add rods, specks, stain and grain to each image.

    @property
    def has_scenes(self) -> bool:
        return self.scenes > 0 and not self.path

    def validate(self) -> None:
        super().validate()
        require(self.scenes <= 1, f"data.scenes is a share from 0 to 1, not {self.scenes}")


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    dots: DotSettings = dataclasses.field(default_factory=lambda: DotSettings(fewest=0))
    reader: ReaderSettings = dataclasses.field(default_factory=ReaderSettings)

    def continuing(self, begun: Mapping[str, Any]) -> Self:
        """A run from before there were scenes and context goes on without them."""
        if "scenes" in begun["data"] or not (self.data.scenes or self.reader.context):
            return self
        logger.warning("this run began without scenes and context, which need a new workdir")
        config = copy.deepcopy(self)
        config.data.scenes, config.reader.context = 0.0, 0
        return config


@dataclasses.dataclass(frozen=True)
class Evaluation:
    images: int
    counts_right: float
    positions_right: float | None  # The share with every dot found within 2 pixels, and no other.

    def __str__(self) -> str:
        positions = self.positions_right
        placed = "" if positions is None else f", and {positions:.1%} with every position"
        return f"Test images    {self.images:,}\nCounted right  {self.counts_right:.1%}{placed}"


def make_model(config: Config, variables: Variables) -> Reader:
    return Reader(config.reader, variables)


def verdicts(reader: Reader, images: Micrographs) -> list[tuple[bool, bool | None]]:
    """For each image, whether the count is right, and whether the positions are."""
    return [
        (
            bool(len(found.dots) == images.counts[index]),
            None if images.dots is None else same_dots(found.dots, images.dots[index]),
        )
        for index, found in enumerate(reader(images.pixels / np.float32(255)))
    ]


class Task:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = ReadingNetwork(config.reader)
        self._optimizer = Optimizer(config.train)
        self._reader = make_model(config, {})
        train, test = _sources(config)
        self.fingerprint = train.fingerprint + test.fingerprint
        self._outlines = config.data.has_scenes and config.reader.context > 0
        unused = {} if self._outlines else {"footprints": None}
        self._train = train.images.kept(bits=None, **unused)
        radius = origami_data.typical(self._train).dots[..., 2].mean()  # Empty slots have one too.
        self._known: Variables = {
            "radius": np.float32(radius),
            "zoom": np.array(train.zoom, np.float32),
        }
        if self._outlines:
            self._known["outlines"] = np.float32(1)
        self._test = test.images.kept(footprints=None, bits=None)

    def init(self, key: Array) -> State:
        variables = self._network.init(key, jnp.zeros((1, HEIGHT, WIDTH)))
        return self._optimizer.init({**variables, "data": self._known})

    def batch(self, step: int, rows: slice) -> Micrographs:
        shape = (self._config.train.batch_size,)
        batch = origami_data.draw(self._train, self._config.seed, step, shape, rows)
        return _mirrored(batch, step) if self._config.data.has_scenes else batch

    def step(self, state: State, batch: Micrographs, key: Array) -> tuple[State, Metrics]:
        images, dots = batch.pixels / jnp.float32(255), batch.dots
        if self._config.data.clutter and not self._config.data.has_scenes:
            images, dots = jax.vmap(cluttered)(jax.random.split(key, len(dots)), images, dots)
        # The top is flat, so that a peak's height can be a chance wherever the centre falls.
        target = jnp.minimum(spots(dots, _TARGET_SIGMA, 1.5 * (dots[..., 3] != 0)), 1)

        def loss(variables: Variables) -> Loss:
            logits = self._network.bind(variables)(images)
            losses = {"centres": _cross_entropy(logits.centres, target)}
            if logits.verdicts is not None:
                losses["verdicts"] = _VERDICT_WEIGHT * _verdict_loss(logits.verdicts, target)
            if self._outlines and logits.structures is not None:
                covered = in_cells(batch.footprints.astype(jnp.float32)).mean(-1)
                losses["structures"] = _STRUCTURE_WEIGHT * _cross_entropy(
                    logits.structures, covered
                )
            return Loss(jnp.stack(list(losses.values())).sum(), losses)

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._reader.variables = variables
        pixels = self._test.head(10).pixels
        marked = pixels // 2
        for image, found in zip(marked, self._reader(pixels / np.float32(255)), strict=True):
            x, y = np.rint(found.dots[:, :2]).astype(int).T
            image[y, x] = 255
        return {"images_above_found": sheet(np.concatenate([pixels, marked]), len(pixels))}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._reader.variables = variables

        def judge(share: Sequence[int]) -> list[tuple[bool, bool | None]]:
            return verdicts(self._reader, self._test.take(np.array(share)))

        counted, placed = zip(*hosts.spread(judge, range(self._test.count)), strict=True)
        return Evaluation(len(counted), fmean(counted), None if None in placed else fmean(placed))


def _cross_entropy(logits: Array, target: Array, counted: Array | bool = True) -> Array:
    """Summed over each image."""
    return (optax.sigmoid_binary_cross_entropy(logits, target) * counted).sum() / len(logits)


def _verdict_loss(verdicts: Verdicts, target: Array) -> Array:
    """The cross-entropy of each spot's being a dot, which is what calibrates the confidence."""
    images = jnp.arange(len(target))[:, None]
    on_a_dot = target[images, verdicts.rows, verdicts.columns] > 0.3
    is_a_spot = jax.nn.sigmoid(verdicts.heights) > DOUBTFUL
    return _cross_entropy(verdicts.logits, on_a_dot.astype(jnp.float32), is_a_spot)


def _mirrored(batch: Micrographs, step: int) -> Micrographs:
    """Steps take turns at the four mirrorings, so that each image serves as four."""
    down, across = (-1 if bit else 1 for bit in divmod(step % 4, 2))
    middle = np.array([WIDTH - 1, HEIGHT - 1, 0, 0], np.float32) / 2
    dots = middle + (batch.dots - middle) * np.array([across, down, 1, 1], np.float32)
    maps = jax.tree.map(lambda each: each[:, ::down, ::across], (batch.pixels, batch.footprints))
    return batch._replace(pixels=maps[0], dots=dots, footprints=maps[1])


def _with_scenes(generated: ImageSet, share: float, settings: DotSettings) -> ImageSet:
    """Puts scenes in the place of that share of the chunks."""

    def make(number: int) -> Micrographs:
        if math.ceil((number + 1) * share) > math.ceil(number * share):
            random = np.random.default_rng([TRAIN_SEED, number])
            scenes = [draw_scene(random, settings) for _ in range(generated.chunk)]
            return jax.tree.map(lambda *arrays: np.stack(arrays), *scenes)
        chunk = generated.make(number)
        slots = chunk.dots.shape[1]
        dots = chunk.dots[:, np.arange(MAX_DOTS) % slots]
        dots[:, slots:, 3] = 0
        return chunk._replace(dots=dots, bits=None)

    return dataclasses.replace(generated, make=make)


def _sources(config: Config) -> tuple[Source, Source]:
    """The training and test images, which share no file and no procedural base."""
    data, dots = config.data, config.dots
    labels = folders.read_labels(data.path) if data.path else None
    tested = folders.read_labels(data.test_path) if data.test_path else None
    if labels and not data.test_path:
        held = set(hold_out([label.file for label in labels]))
        tested = [label for label in labels if label.file in held]
    if tested:
        positions = all(label.circles is not None for label in tested)
        test = origami_data.from_labels(tested, dots, positions)
    else:
        test = origami_data.open_source(data.test_path, dots, TEST_IMAGES, TEST_SEED, True)

    if labels:
        files, tested_files = [x.file for x in labels], [x.file for x in tested or []]
        left = set(left_to_train(files, tested_files, data.path))
        return origami_data.from_labels([x for x in labels if x.file in left], dots, True), test
    if data.path:
        return origami_data.open_source(data.path, dots, data.count, TRAIN_SEED, True), test
    checkpoint = checkpoints.load(data.generator, "origami_gan")
    generator = generation.Generator.of(checkpoint)
    require(generator.gan.kind == "layout", "data.generator must be a layout generator")
    images = origami_data.on_the_host(generator.images(data.count, TRAIN_SEED))
    if data.has_scenes:
        images = _with_scenes(images, data.scenes, dots)
    return Source(images, checkpoint.digest().hex()[:16], generator.dots.classes.tolist()), test
