"""Training the network that finds dots."""

import dataclasses
from collections.abc import Mapping, Sequence
from statistics import fmean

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
from semai_jax.origami.micrographs import HEIGHT, WIDTH, DotSettings, Micrographs, sheet
from semai_jax.origami.peaks import same_dots
from semai_jax.origami.reader import Reader, ReaderSettings, ReadingNetwork
from semai_jax.training import checkpoints, hosts
from semai_jax.training import config as base
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables

_TARGET_SIGMA = 1.6


@dataclasses.dataclass
class DataSettings(origami_data.DataSettings):
    generator: str = generation.SHIPPED.name  # A layout generator, for when `path` is empty.
    clutter: bool = True  # Add rods, specks, stain and grain, to teach what is not a dot.


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    dots: DotSettings = dataclasses.field(default_factory=lambda: DotSettings(fewest=0))
    reader: ReaderSettings = dataclasses.field(default_factory=ReaderSettings)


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
        self._train = train.images.kept(footprints=None, bits=None)
        radius = origami_data.typical(self._train).dots[..., 2].mean()  # Empty slots have one too.
        self._known = {"radius": np.float32(radius), "zoom": np.array(train.zoom, np.float32)}
        self._test = test.images.kept(footprints=None, bits=None)

    def init(self, key: Array) -> State:
        variables = self._network.init(key, jnp.zeros((1, HEIGHT, WIDTH)))
        return self._optimizer.init({**variables, "data": self._known})

    def batch(self, step: int, rows: slice) -> Micrographs:
        shape = (self._config.train.batch_size,)
        return origami_data.draw(self._train, self._config.seed, step, shape, rows)

    def step(self, state: State, batch: Micrographs, key: Array) -> tuple[State, Metrics]:
        images, dots = batch.pixels / jnp.float32(255), batch.dots
        if self._config.data.clutter:
            images, dots = jax.vmap(cluttered)(jax.random.split(key, len(dots)), images, dots)
        # The top is flat, so that a peak's height can be a chance wherever the centre falls.
        target = jnp.minimum(spots(dots, _TARGET_SIGMA, 1.5 * (dots[..., 3] != 0)), 1)

        def loss(variables: Variables) -> Loss:
            logits = self._network.bind(variables)(images)
            return Loss(optax.sigmoid_binary_cross_entropy(logits, target).sum((1, 2)).mean())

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
    return Source(images, checkpoint.digest().hex()[:16], generator.dots.classes.tolist()), test
