"""Training the paper's four GANs, and the layout generator."""

import collections
import copy
import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from semai_jax.experiments import origami_data
from semai_jax.experiments.origami_data import TEST_IMAGES, TEST_SEED, TRAIN_SEED, open_source
from semai_jax.images.io import Pixels
from semai_jax.origami.backgrounds import find_structure
from semai_jax.origami.blobs import detect_blobs
from semai_jax.origami.fields import to_signed
from semai_jax.origami.gans import (
    GAIN,
    DcDiscriminator,
    GanSettings,
    ResidualDiscriminator,
    spectrally_normalised,
)
from semai_jax.origami.generation import Generator, describe_data, make_network
from semai_jax.origami.micrographs import (
    HEIGHT,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
    sheet,
)
from semai_jax.origami.painter import layout_maps
from semai_jax.origami.peaks import same_dots
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables

logger = logging.getLogger(__name__)

_LAYOUT_ADVERSARY = 0.05  # Its weight beside the losses that compare pixels.


@dataclasses.dataclass
class Config(base.Config):
    data: origami_data.DataSettings = dataclasses.field(default_factory=origami_data.DataSettings)
    dots: DotSettings = dataclasses.field(default_factory=DotSettings)
    gan: GanSettings = dataclasses.field(default_factory=GanSettings)

    def continuing(self, begun: Mapping[str, Any]) -> Self:
        """A run from before there were grain and marks goes on without them."""
        if "grain" in begun["gan"] or not (self.gan.grain or self.gan.marks):
            return self
        logger.warning("this run began without grain and marks, which need a new workdir")
        config = copy.deepcopy(self)
        config.gan.grain = config.gan.marks = False
        return config


@dataclasses.dataclass(frozen=True)
class Audit:
    """What the classical blob detector finds in some images."""

    images: int
    counts: dict[int, int]  # How many images show each number of dots.
    labels_right: float | None  # The share whose count, and any positions, are as labelled.

    @classmethod
    def of(cls, findings: Sequence[tuple[int, bool | None]]) -> Audit:
        verdicts = [right for _, right in findings if right is not None]
        counts = collections.Counter(count for count, _ in findings)
        return cls(
            len(findings), dict(sorted(counts.items())), fmean(verdicts) if verdicts else None
        )


@dataclasses.dataclass(frozen=True)
class Evaluation(Audit):
    detector_accuracy: float | None  # `labels_right` for the data, whose labels are true.

    def __str__(self) -> str:
        counts = ", ".join(f"{dots}: {n / self.images:.0%}" for dots, n in self.counts.items())
        right = "it has none" if self.labels_right is None else f"{self.labels_right:.1%} right"
        return (
            f"Images         {self.images:,} generated, as a blob detector sees them\n"
            f"Dots           {counts}\n"
            f"Labels         {right} (the detector gets {self.detector_accuracy:.1%} on the data)"
        )


def inspect(images: Micrographs, settings: DotSettings) -> list[tuple[int, bool | None]]:
    """For each image, the number of blobs, and whether they are as labelled."""
    findings = []
    for index, (pixels, count) in enumerate(zip(images.pixels, images.counts, strict=True)):
        found = detect_blobs(pixels, settings)
        right = len(found) == count if images.dots is None else same_dots(found, images.dots[index])
        findings.append((len(found), None if count < 0 else bool(right)))
    return findings


def make_model(config: Config, variables: Variables) -> Generator:
    return Generator(config.gan, config.dots, variables)


class Task:
    """The state's "variables" are the generator's average, and the two players have their own."""

    def __init__(self, config: Config) -> None:
        self._config, gan, dots, data = config, config.gan, config.dots, config.data
        self._kind, self._layout = gan.kind, gan.kind == "layout"
        self._generator, self._model = make_network(gan, dots), make_model(config, {})
        classes = len(dots.classes) if gan.kind == "projgan" else 0
        self._judge = ResidualDiscriminator(gan, classes) if gan.hinge else DcDiscriminator(gan)
        self._drawing, self._judging = _optimizers(config)

        source = open_source(data.path, dots, data.count, TRAIN_SEED, self._layout)
        self.fingerprint = source.fingerprint
        self._data: Variables = {"classes": np.isin(dots.classes, source.classes).astype(np.uint8)}
        if self._layout:
            self._train = _with_footprints(source.images).kept(bits=None)
            self._data |= describe_data(origami_data.typical(self._train))
        else:
            self._train = source.images.kept(dots=None, footprints=None, bits=None)
        self._real = self._train
        if data.test_path:
            self._real = open_source(data.test_path, dots, TEST_IMAGES, TEST_SEED, False).images

    def init(self, key: Array) -> State:
        keys = jax.random.split(key, 3)
        blank, labels = jnp.zeros((1, HEIGHT, WIDTH)), jnp.zeros(1, int)
        if self._layout:
            generator = self._generator.init(keys[0], blank, [blank] * 3, key)
        else:
            latents = jnp.zeros((1, self._config.gan.latent))
            generator = self._generator.init(keys[0], latents, labels, key, train=False)
        judge = dict(self._judge.init(keys[1], [blank] * (3 if self._layout else 1), labels))
        if self._config.gan.hinge and self._config.gan.spectral_norm:
            judge["spectral"] = jax.tree.map(
                lambda weights: jax.random.normal(keys[2], weights.shape[-1:]), judge["params"]
            )
        return {
            "variables": {**generator, "data": self._data},
            "generator": self._drawing.init(dict(generator)) | {"steps": jnp.float32(0)},
            "discriminator": self._judging.init(judge),
        }

    def batch(self, step: int, rows: slice) -> Micrographs:
        """[rows, discriminator steps] real images."""
        shape = self._config.train.batch_size, self._config.gan.discriminator_steps
        return origami_data.draw(self._train, self._config.seed, step, shape, rows)

    def step(self, state: State, batch: Micrographs, key: Array) -> tuple[State, Metrics]:
        generator, judge = state["generator"], state["discriminator"]
        keys = jax.random.split(key, batch.counts.shape[1])
        turns = jax.tree.map(lambda array: array.swapaxes(0, 1), batch), keys

        def discriminate(judge: State, turn: tuple[Micrographs, Array]) -> tuple[State, Metrics]:
            return self._train_judge(judge, self._fake(generator["variables"], *turn)[0], turn[0])

        def earlier_turns(judge: State, unroll: bool = False) -> State:
            earlier = jax.tree.map(lambda array: array[:-1], turns)
            return jax.lax.scan(discriminate, judge, earlier, unroll=unroll)[0]

        if len(keys) > 1:  # Inside a loop, XLA's CPU convolutions take seven times as long.
            unrolled = functools.partial(earlier_turns, unroll=True)
            judge = jax.lax.platform_dependent(judge, cpu=unrolled, default=earlier_turns)
        # The last turn's fakes also train the generator, so XLA draws them only once.
        real, key = jax.tree.map(lambda array: array[-1], turns)
        judge, judged = discriminate(judge, (real, key))

        def loss(variables: Variables) -> Loss:
            fake, losses, updated = self._fake(variables, real, key)
            scores = self._scores(self._normalise(judge["variables"]), fake, real)
            fooling = (jax.nn.softplus(-scores) if self._kind == "dcgan" else -scores).mean()
            total = sum(losses.values(), fooling * (_LAYOUT_ADVERSARY if self._layout else 1))
            return Loss(total, losses | {"discriminator": judged["loss"]}, updated)

        generator, metrics = self._drawing.descend(generator, loss)
        steps = generator["steps"] + 1
        decay = jnp.minimum(self._config.gan.average, steps / (steps + 10))
        average = {name: state["variables"][name] for name in generator["variables"]}
        average = optax.incremental_update(generator["variables"], average, 1 - decay)
        return {
            "variables": state["variables"] | average,
            "generator": generator | {"steps": steps},
            "discriminator": judge,
        }, metrics

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._model.variables = variables
        generated = self._model.images(30).head(30).pixels
        return {"generated": sheet(generated, 10), "data": sheet(self._real.head(10).pixels, 10)}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._model.variables = variables
        generated, real = (
            self._audit(images) for images in (self._model.images(TEST_IMAGES), self._real)
        )
        return Evaluation(**dataclasses.asdict(generated), detector_accuracy=real.labels_right)

    def _audit(self, images: ImageSet) -> Audit:
        def look(share: Sequence[int]) -> list[tuple[int, bool | None]]:
            return inspect(images.kept().take(np.array(share)), self._config.dots)

        return Audit.of(hosts.spread(look, images.sample(TEST_IMAGES).tolist()))

    def _fake(
        self, variables: Variables, real: Micrographs, key: Array
    ) -> tuple[Array, Metrics, Variables]:
        """Images with the real ones' labels, any further losses, and new batch statistics."""
        if self._layout:
            painter = self._generator.bind(variables)
            images, losses = painter(to_signed(real.pixels), layout_maps(real), key)
            return images, losses, {}
        latents = jax.random.normal(key, (len(real.counts), self._config.gan.latent))
        labels = real.counts - self._config.dots.fewest
        images, updated = self._generator.apply(
            variables,
            latents,
            labels,
            jax.random.fold_in(key, 1),
            train=True,
            mutable="batch_stats",
        )
        return images, {}, dict(updated)

    def _normalise(self, variables: Variables) -> Variables:
        """The discriminator's variables as it uses them, with any spectral norm a step further."""
        if "spectral" not in variables:
            return variables
        params, vectors = spectrally_normalised(variables["params"], variables["spectral"])
        return {"params": params, "spectral": vectors}

    def _scores(self, variables: Variables, images: Array, real: Micrographs) -> Array:
        """The discriminator's scores for images that have `real`'s labels."""
        given = layout_maps(real)[:2] if self._layout else []
        labels = real.counts - self._config.dots.fewest
        return self._judge.apply(variables, [GAIN * images, *given], labels, mutable=True)[0]

    def _train_judge(self, judge: State, fake: Array, real: Micrographs) -> tuple[State, Metrics]:
        def penalty(errors: Array) -> Array:
            if self._config.gan.hinge:
                return jax.nn.relu(1 + errors)
            return jax.nn.softplus(errors) if self._kind == "dcgan" else errors

        def loss(variables: Variables) -> Loss:
            used = self._normalise(variables)
            on_real = self._scores(used, to_signed(real.pixels), real)
            on_fake = self._scores(used, fake, real)
            return Loss(penalty(-on_real).mean() + penalty(on_fake).mean(), updated=used)

        judge, metrics = self._judging.descend(judge, loss)
        if self._kind == "wgan":
            clip = self._config.gan.clip
            params = jax.tree.map(lambda w: w.clip(-clip, clip), judge["variables"]["params"])
            judge["variables"]["params"] = params
        return judge, metrics


def _optimizers(config: Config) -> tuple[Optimizer, Optimizer]:
    """The generator's and the discriminator's. In a game, much momentum overshoots."""
    train, kind = config.train, config.gan.kind
    first, last = train.learning_rate / 4, train.final_learning_rate / 4
    slower = dataclasses.replace(train, learning_rate=first, final_learning_rate=last)
    drawing = judging = slower if kind == "wgan" else train  # As in WGAN's own paper.
    if kind == "layout":  # It learns mostly from pixels, and a stronger judge makes it worse.
        judging = dataclasses.replace(slower, optimizer="adam")
    judging = dataclasses.replace(judging, steps=train.steps * config.gan.discriminator_steps)
    betas = (0.5, 0.999) if kind == "dcgan" else (0.0, 0.9)
    player = functools.partial(Optimizer, adam_betas=betas, muon_beta=0.5, epsilon=1e-6)
    return Optimizer(drawing) if kind == "layout" else player(drawing), player(judging)


def _with_footprints(images: ImageSet) -> ImageSet:
    """A folder's labels say nothing of the structure, so it is found as in a base."""

    def make(number: int) -> Micrographs:
        chunk = images.make(number)
        if chunk.footprints is not None:
            return chunk
        return chunk._replace(footprints=np.stack([find_structure(p / 255) for p in chunk.pixels]))

    return dataclasses.replace(images, make=make)
