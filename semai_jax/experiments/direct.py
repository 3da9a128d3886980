"""Training the direct codec, for every rate and every state of its strands at once."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.codecs.paper.direct import damage
from semai_jax.codecs.paper.direct.damage import Damage, DamageSettings
from semai_jax.codecs.paper.direct.layout import (
    CELL,
    CHANNELS,
    COARSE,
    DETAIL,
    TILE,
    USUAL_PAYLOAD,
    Slots,
    nearest_level,
)
from semai_jax.codecs.paper.direct.network import DirectNetwork, NetworkSettings
from semai_jax.codecs.paper.direct.trained import DirectCodec
from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.defaults import DEFAULT_RATE
from semai_jax.errors import require
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import fingerprint, split_pictures
from semai_jax.images.io import Pixels, read_rgb
from semai_jax.images.quality import psnr
from semai_jax.images.tiles import tile_grid
from semai_jax.pool.writing.plan import DEFAULT_LAYOUT
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.checkpoints import Checkpoint
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Tree, Variables

_DEPTHS = (14, 130)  # Channels a cell, in a crop of usual contrast: about 0.06 to 0.55 nt a pixel.
_USUAL_CONTRAST = 9.0  # The mean step between neighbouring pixels.
_TESTS = ((0, 0), (0.3, 0), (0.6, 0), (0, 0.01), (0, 0.04))  # The share lost, and the error rate.
_ERROR_FLOOR = 20.0  # A crop with less squared error than this hardly moves its picture's PSNR.


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    crop_size: int = 128
    memory_mb: int = 4000

    def validate(self) -> None:
        require(
            self.crop_size > 0 and self.crop_size % TILE == 0,
            f"data.crop_size must be a multiple of {TILE}",
        )


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    network: NetworkSettings = dataclasses.field(default_factory=NetworkSettings)
    damage: DamageSettings = dataclasses.field(default_factory=DamageSettings)
    channel: ChannelSettings = dataclasses.field(default_factory=ChannelSettings)

    def validate(self) -> None:
        super().validate()
        require(self.channel.error_rate <= 0.2, "channel.error_rate must be at most 0.2")
        for name in "num_reads", "keep_reads", "select", "kmer":
            require(
                getattr(self.channel, name) == getattr(ChannelSettings, name),
                f"the direct codec screens no reads, so it has no use for channel.{name}",
            )


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """PSNR in dB, with damage drawn on the symbols. `semai evaluate` goes through raw reads."""

    pictures: int
    rate: float  # Nucleotides per pixel, addresses included, but not a pool's description.
    psnr: float
    psnr_30_lost: float
    psnr_60_lost: float
    psnr_one_read_1: float  # At 1% errors.
    psnr_one_read_4: float

    def __str__(self) -> str:
        return (
            f"Test pictures  {self.pictures}, at {self.rate:g} nucleotides per pixel\n"
            f"PSNR           {self.psnr:.2f} dB\n"
            f"Strands lost   {self.psnr_30_lost:.2f} dB at 30%, {self.psnr_60_lost:.2f} dB at 60%\n"
            f"One read each  {self.psnr_one_read_1:.2f} dB at 1% errors, "
            f"{self.psnr_one_read_4:.2f} dB at 4%"
        )


def make_model(config: Config, variables: Variables) -> DirectCodec:
    return DirectCodec(Checkpoint(base.as_json(config), config.train.steps, variables))


class Task:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = DirectNetwork(config.network)
        self._codec = make_model(config, {})
        self._optimizer = Optimizer(config.train, adam_betas=(0.9, 0.99), muon_beta=0.9)
        split = split_pictures(config.data.path, config.data.test_path)
        self.fingerprint, self._test = fingerprint(*split), split.test
        self._stream = CropStream(
            split.train,
            read_rgb,
            size=config.data.crop_size,
            batch_size=config.train.batch_size,
            mean_bytes=float(np.mean([read_rgb(path).size for path in split.train[:8]])),
            memory=config.data.memory_mb * 10**6,
            seed=config.seed,
        )

    def init(self, key: Array) -> State:
        symbols = jnp.zeros((1, 1, 1, CHANNELS))
        pixels = jnp.zeros((1, CELL, CELL, 3))
        return self._optimizer.init(dict(self._network.init(key, pixels, *[symbols] * 3)))

    def batch(self, step: int, rows: slice) -> tuple[Pixels, Damage]:
        crops, drawn = self._stream.batch(step, rows), []
        for row, crop in zip(range(self._config.train.batch_size)[rows], crops, strict=True):
            random = np.random.default_rng([self._config.seed, step, row])
            written = _written(random, crop)
            harm = damage.draw_any(random, written.shape, self._config.damage, self._config.channel)
            drawn.append([part * written for part in harm])
        return crops, Damage(*map(np.stack, zip(*drawn, strict=True)))

    def step(self, state: State, batch: Tree, key: Array) -> tuple[State, Metrics]:
        crops, harm = batch

        def loss(variables: Variables) -> Loss:
            decoded = self._network.bind(variables)(crops, *harm)
            error = ((decoded - crops) ** 2).reshape(len(crops), -1).mean(1)
            # In decibels, a crop that is damaged or starved does not drown out the others.
            value = 10 * jnp.log10(error + _ERROR_FLOOR).mean()
            return Loss(value, {"psnr": 10 * jnp.log10(255**2 / error).mean()})

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        original = read_rgb(self._test[0])
        copies = self._copies(variables, original)
        return {"original_whole_lost_read_once": np.hstack([original, *copies])}

    def evaluate(self, variables: Variables) -> Evaluation:
        def measure(path: Path) -> list[float]:
            original = read_rgb(path)
            return [psnr(original, copy) for copy in self._copies(variables, original)]

        scores = hosts.spread(lambda share: list(map(measure, share)), self._test)
        return Evaluation(len(scores), DEFAULT_RATE, *np.mean(scores, 0).tolist())

    def _copies(self, variables: Variables, pixels: Pixels) -> list[Pixels]:
        """What each of `_TESTS` leaves of a picture."""
        codec, (height, width, _) = self._codec, pixels.shape
        codec.variables = variables
        slots = Slots(np.ones(tile_grid(height, width, TILE), bool), USUAL_PAYLOAD)
        strands = max(1, int(DEFAULT_RATE * height * width / DEFAULT_LAYOUT.insert_length))
        chosen, values = codec.compress(pixels, slots, strands, polish_steps=0)
        symbols, written = (slots.spread(chosen, part) for part in (nearest_level(values), 1))
        random = np.random.default_rng(0)
        copies = []
        for lost, error_rate in _TESTS:
            gain, noise, trust = damage.draw(random, slots.shape, lost, error_rate)
            decoded = codec.decode(gain * symbols + noise * written, trust * written, slots.inside)
            copies.append(decoded[:height, :width])
        return copies


def _written(random: np.random.Generator, crop: Pixels) -> np.ndarray:
    """Which [rows, columns, channels] symbols a crop gets at a random rate.

    Contrast stands in for the search that `store` makes, which would be too slow here.
    """
    side = len(crop) // CELL
    green = crop[..., 1].astype(np.float32)
    steps = np.abs(green[::2, ::2] - green[1::2, ::2]) + np.abs(green[::2, ::2] - green[::2, 1::2])
    contrast = 0.5 + steps.reshape(side, CELL // 2, side, -1).mean((1, 3)) / 2
    depth = np.exp(random.uniform(*np.log(_DEPTHS)))
    wanted = depth * contrast / (contrast.mean() ** 0.4 * _USUAL_CONTRAST**0.6)
    # At the lowest rates even the coarse tier is cut short.
    reached = np.full((side, side), random.integers(6, 11) if depth < 16 else COARSE.stop)
    if random.random() < 0.5:
        reached[:] = COARSE.stop
    # Oligos of other lengths end a patch's channels at other places.
    payload = USUAL_PAYLOAD if random.random() < 0.85 else random.integers(64, USUAL_PAYLOAD)
    for tier in DETAIL:
        patches = wanted.reshape(side // tier.rows, tier.rows, -1, tier.columns).mean((1, 3))
        patches *= random.lognormal(0, 0.2, patches.shape)
        step = payload / tier.cells
        bought = np.round(np.round((patches - tier.start) / step) * step)
        bought = bought.clip(0, tier.stop - tier.start).astype(int)
        reached += (reached == tier.start) * bought.repeat(tier.rows, 0).repeat(tier.columns, 1)
    return np.arange(CHANNELS) < reached[..., None]
