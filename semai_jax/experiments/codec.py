"""Training SemAI-DNA, DJSCC-DNA and VAEU-QC."""

import copy
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.codecs.paper.parts import NO_PARTS, Parts, require_parts
from semai_jax.codecs.paper.semai import SemAI
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings, PartNames
from semai_jax.codecs.paper.trained import NETWORKS, Codec
from semai_jax.codecs.paper.vaeu_qc import VaeuQc
from semai_jax.errors import require, require_choice
from semai_jax.experiments.routes import CodecRoute
from semai_jax.experiments.scoring import Evaluation, Scorer, round_trip
from semai_jax.experiments.subjects import Subjects
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import fingerprint, split_pictures
from semai_jax.images.io import Pixels, read_header, read_rgb, read_thumbnail, resize
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.config import from_json, require_variant
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables
from semai_jax.training.weights import require_fit

logger = logging.getLogger(__name__)

_DROPOUT_STREAM = 2**31  # Folded into a step's key, it gives none of the channel's keys.
_CHANGED_DEFAULTS = {"semai": {"batch_size": (32, 16), "weight_decay": (0.03, 0.06)}}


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
    parts: PartNames = dataclasses.field(default_factory=PartNames)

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
            require(
                self.codec.quantiser == "round",
                "vaeu_qc's own code meets the constraints, so codec.quantiser must be round",
            )

    def continuing(self, begun: Mapping[str, Any]) -> Self:
        """A run that began with the plain config's earlier defaults keeps them."""
        began = from_json(Config, begun)
        require_parts(began.parts, self.parts, "this run", *dataclasses.asdict(self.parts))
        config = copy.deepcopy(self)
        if (began.codec.quantiser, self.codec.quantiser) == ("round", "trellis"):
            logger.warning("this run keeps its rounding; the trellis needs a new workdir")
            config.codec.quantiser, config.loss.alpha = "round", self.loss.alpha or began.loss.alpha
        for name, (earlier, now) in _CHANGED_DEFAULTS.get(self.model, {}).items():
            if (getattr(began.train, name), getattr(self.train, name)) == (earlier, now):
                logger.warning("this run keeps its train.%s of %s", name, earlier)
                setattr(config.train, name, earlier)
        return config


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


def make_network(config: Config, parts: Parts = NO_PARTS) -> SemAI | VaeuQc:
    if parts == NO_PARTS:
        return NETWORKS[config.model](config.codec, config.channel, config.loss)
    return SemAI(config.codec, config.channel, config.loss, parts)


def make_model(config: Config, variables: Variables, parts: Parts = NO_PARTS) -> Codec:
    require_parts(config.parts, parts.names, "this codec", "encoder", "decoder")
    network = make_network(config, parts)
    if variables and (parts.encoder or parts.decoder):  # Their code may have changed since.
        like = jax.eval_shape(lambda key: _fresh(network, key), jax.random.key(0))
        require_fit("the checkpoint", variables, like)
    return Codec(network, variables, config.data.mode, config.data.extract, config.parts.channel)


def _fresh(network: SemAI | VaeuQc, key: Array) -> Variables:
    size = network.codec.tile_size
    return dict(network.init({"params": key, "dropout": key}, jnp.zeros((1, size, size, 3)), key))


class Task:
    def __init__(self, config: Config, parts: Parts = NO_PARTS) -> None:
        require_parts(config.parts, parts.names, "this config", *dataclasses.asdict(config.parts))
        self._config, self._own_loss = config, parts.loss
        self._network = make_network(config, parts)
        self._optimizer = Optimizer(config.train)
        self._codec = make_model(config, {}, parts)  # One for the run, so that it compiles once.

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
        return self._optimizer.init(_fresh(self._network, key))

    def batch(self, step: int, rows: slice) -> Pixels:
        return self._stream.batch(step, rows)

    def step(self, state: State, batch: Array, key: Array) -> tuple[State, Metrics]:
        tiles = batch.astype(jnp.float32)

        def run(variables: Variables, method: str) -> Any:
            rngs = {"dropout": jax.random.fold_in(key, _DROPOUT_STREAM)}
            kept = [name for name in variables if name != "params"]
            return self._network.apply(
                variables, tiles, key, method=method, rngs=rngs, mutable=kept
            )

        def loss(variables: Variables) -> Loss:
            if self._own_loss:
                (decoded, strands), updated = run(variables, "round_trip")
                value = self._own_loss(tiles, decoded, strands)
                require(jnp.shape(value) == (), "the loss must give one number for the batch")
                return Loss(value, {"squared_error": jnp.mean((decoded - tiles) ** 2)}, updated)
            (decoded, penalty), updated = run(variables, "__call__")
            error = jnp.mean((decoded - tiles) ** 2)
            return Loss(error + penalty, {"squared_error": error, "penalty": penalty}, updated)

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._codec.variables = variables
        originals = [self._load(path) for path in self._split.test[:4]]
        originals = [self._codec.prepare(resize(pixels, 256, 256)) for pixels in originals]
        decoded = [round_trip(self._codec, pixels, jax.random.key(0))[0] for pixels in originals]
        return {"originals_above_decoded": np.vstack([np.hstack(originals), np.hstack(decoded)])}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._codec.variables = variables
        scorer = Scorer(CodecRoute(self._codec), self._subjects)
        return scorer.summarise(hosts.spread(scorer.measure, list(enumerate(self._split.test))))

    def _load(self, path: Path) -> Pixels:
        if self._subjects:
            return self._codec.prepare(self._subjects.semantic_picture(path))
        if self._codec.mode == "resize":
            return read_thumbnail(path, self._config.codec.tile_size)
        return read_rgb(path)
