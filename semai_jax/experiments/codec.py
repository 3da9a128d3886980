"""Training SemAI-DNA, DJSCC-DNA and VAEU-QC."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.codecs.paper.semai import SemAI
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings
from semai_jax.codecs.paper.trained import NETWORKS, Codec
from semai_jax.codecs.paper.vaeu_qc import VaeuQc
from semai_jax.errors import require, require_choice
from semai_jax.experiments.scoring import Evaluation, Scorer, round_trip
from semai_jax.experiments.subjects import Subjects
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import fingerprint, split_pictures
from semai_jax.images.io import Pixels, read_header, read_rgb, read_thumbnail, resize
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.config import require_variant
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    mode: str = "tiles"  # Or "resize": each whole picture shrinks to one tile, as in the paper.
    extract: bool = False  # Use semantic pictures: each one's subject, on black.
    memory_mb: int = 2000  # For decoded pictures. Larger sets stream.


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    codec: CodecSettings = dataclasses.field(default_factory=CodecSettings)
    channel: ChannelSettings = dataclasses.field(default_factory=ChannelSettings)
    loss: LossSettings = dataclasses.field(default_factory=LossSettings)

    def validate(self) -> None:
        super().validate()
        require_choice("data.mode", self.data.mode, "tiles", "resize")
        length, window = self.codec.strand_length, self.loss.window
        require(
            self.channel.kmer <= length,
            f"channel.kmer {self.channel.kmer} is longer than the strand's {length} bases",
        )
        require(
            0 < window <= length and window % 2 == 0 and length % (window // 2) == 0,
            f"loss.window must be even, and half of it must divide the strand's {length} bases",
        )
        if self.model == "vaeu_qc":
            require(
                self.codec.channels % 2 == 0 and length % 2 == 0,
                "vaeu_qc writes two bases a value, so codec.rate must be a multiple of 0.125 "
                "and codec.strand_length even",
            )


def paper_or_plain(config: Config, variant: str) -> Config:
    """Sets the schedule: the paper's for "paper", or one sized for two cores for ""."""
    require_variant(variant, "paper")
    if variant:
        config.data.mode = "resize"
        config.train = base.TrainSettings(
            steps=100_000,
            learning_rate=5e-3,
            final_learning_rate=5e-4,
            schedule="step",
            checkpoint_every=5000,
        )
    else:
        config.train = base.TrainSettings(
            steps=6000, learning_rate=1e-2, optimizer="muon", weight_decay=0.03
        )
    return config


def make_network(config: Config) -> SemAI | VaeuQc:
    return NETWORKS[config.model](config.codec, config.channel, config.loss)


def make_model(config: Config, variables: Variables) -> Codec:
    return Codec(make_network(config), variables, config.data.mode, config.data.extract)


class Task:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = make_network(config)
        self._optimizer = Optimizer(config.train)
        self._codec = make_model(config, {})  # One for the whole run, so that it compiles once.

        size, resized = config.codec.tile_size, config.data.mode == "resize"
        self._split = split_pictures(config.data.path, config.data.test_path)
        self.fingerprint = fingerprint(*self._split)
        # Reading every header names most unreadable files now, and not hours into the run.
        areas = [read_header(path).pixels for path in self._split.train + self._split.test]
        self._subjects = Subjects("--config.data.extract=False") if config.data.extract else None
        if self._subjects:
            self._subjects.find_all(self._split.train + self._split.test)
        self._stream = CropStream(
            self._split.train,
            self._load,
            size=size,
            batch_size=config.train.batch_size,
            mean_bytes=3 * (size**2 if resized else float(np.mean(areas))),
            memory=config.data.memory_mb * 10**6,
            seed=config.seed,
        )

    def init(self, key: Array) -> State:
        size = self._config.codec.tile_size
        variables = self._network.init(key, jnp.zeros((1, size, size, 3)), key)
        return self._optimizer.init(dict(variables))

    def batch(self, step: int, rows: slice) -> Pixels:
        return self._stream.batch(step, rows)

    def step(self, state: State, batch: Array, key: Array) -> tuple[State, Metrics]:
        def loss(variables: Variables) -> Loss:
            (decoded, penalty), updated = self._network.apply(
                variables, batch, key, mutable="batch_stats"
            )
            error = jnp.mean((decoded - batch) ** 2)
            return Loss(
                error + penalty, {"squared_error": error, "penalty": penalty}, dict(updated)
            )

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._codec.variables = variables
        originals = [self._load(path) for path in self._split.test[:4]]
        originals = [self._codec.prepare(resize(pixels, 256, 256)) for pixels in originals]
        decoded = [round_trip(self._codec, pixels, jax.random.key(0))[0] for pixels in originals]
        return {"originals_above_decoded": np.vstack([np.hstack(originals), np.hstack(decoded)])}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._codec.variables = variables
        scorer = Scorer(self._codec, self._subjects)
        return scorer.summarise(hosts.spread(scorer.measure, list(enumerate(self._split.test))))

    def _load(self, path: Path) -> Pixels:
        if self._subjects:
            return self._codec.prepare(self._subjects.semantic_picture(path))
        if self._codec.mode == "resize":
            return read_thumbnail(path, self._config.codec.tile_size)
        return read_rgb(path)
