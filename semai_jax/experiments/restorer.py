"""Training the layered codec's restoring network on the real encoder's output."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from semai_jax.cache import Cache
from semai_jax.codecs.photo import av1
from semai_jax.codecs.photo.cells import GRID
from semai_jax.codecs.photo.restorer import Restorer, RestorerSettings
from semai_jax.codecs.photo.restoring_network import RestoringNetwork
from semai_jax.errors import require
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import fingerprint, split_pictures
from semai_jax.images.io import Pixels, read_rgb
from semai_jax.images.quality import psnr
from semai_jax.progress import progress_bar
from semai_jax.runtime import cores
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables

_MAX_SIDE = 512  # Of a picture's middle, since encoding is slow.
_MAX_PSNR = 45  # A picture that AV1 copies better weighs no more in the loss.


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    crop_size: int = 64
    finest_level: int = 16  # Each picture is encoded at a level drawn from this range.
    coarsest_level: int = 58
    encoder_speed: int = 3
    versions: int = 1  # Encodings of each picture, each turned or mirrored another way.
    memory_mb: int = 4000

    def validate(self) -> None:
        require(
            self.crop_size > 0 and self.crop_size % GRID == 0,
            f"data.crop_size must be a multiple of {GRID}",
        )
        require(
            self.finest_level <= self.coarsest_level <= av1.LEVELS[-1],
            "data.finest_level and data.coarsest_level must be in order, from 0 to 63",
        )
        require(self.encoder_speed <= 9, "data.encoder_speed must be from 0 to 9")
        require(1 <= self.versions <= 8, "data.versions must be from 1 to 8")


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    network: RestorerSettings = dataclasses.field(default_factory=RestorerSettings)


class Example(NamedTuple):
    original: Any  # [height, width, 3] pixels.
    decoded: Any  # AV1's copy.
    level: Any  # That AV1 encoded it at.
    psnr: Any  # Of the whole copy.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    pictures: int
    psnr: float
    av1_psnr: float

    def __str__(self) -> str:
        return (
            f"Test pictures  {self.pictures}\n"
            f"PSNR           {self.psnr:.2f} dB, {self.psnr - self.av1_psnr:+.3f} dB on plain AV1"
        )


def make_model(config: Config, variables: Variables) -> Restorer:
    return Restorer(config.network, variables)


class Task:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = RestoringNetwork(config.network)
        self._optimizer = Optimizer(config.train)
        self._restorer = make_model(config, {})
        self._cache = Cache("av1")
        self._cache.keep_used = True
        data = config.data
        split = split_pictures(data.path, data.test_path)
        self.fingerprint = fingerprint(*split)
        self._test = [(path, 0) for path in split.test]
        train = [(path, version) for version in range(data.versions) for path in split.train]
        self._stream = CropStream(
            train,
            self._example,
            size=data.crop_size,
            batch_size=config.train.batch_size,
            mean_bytes=6 * self._encode_all(train + self._test),
            memory=data.memory_mb * 10**6,
            seed=config.seed,
            grid=GRID,
            mirror=False,  # AV1 predicts from above and the left, so its errors have a direction.
        )

    def init(self, key: Array) -> State:
        variables = self._network.init(key, jnp.zeros((1, GRID, GRID, 3)), jnp.zeros(1))
        return self._optimizer.init(dict(variables))

    def batch(self, step: int, rows: slice) -> Example:
        return self._stream.batch(step, rows)

    def step(self, state: State, batch: Example, key: Array) -> tuple[State, Metrics]:
        error = batch.original.astype(jnp.float32) - batch.decoded
        # As a share of its whole picture's error, a crop's error moves the mean PSNR in proportion.
        weight = 10 ** (jnp.minimum(batch.psnr, _MAX_PSNR) / 10) / 255**2

        def relative(error: Array) -> Array:
            return jnp.mean(weight * (error**2).reshape(len(error), -1).mean(1))

        def loss(variables: Variables) -> Loss:
            change = self._network.bind(variables)(batch.decoded, batch.level)
            left = relative(error - change)
            return Loss(left, {"gain_db": 10 * jnp.log10(relative(error) / left)})

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._restorer.variables = variables
        original, decoded, level, _ = self._example(self._test[0])
        restored = self._restorer(decoded, level)
        return {"original_av1_restored": np.hstack([original, decoded, restored])}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._restorer.variables = variables

        def measure(source: tuple[Path, int]) -> tuple[float, float]:
            original, decoded, level, plain = self._example(source)
            return psnr(original, self._restorer(decoded, level)), plain

        scores = hosts.spread(lambda share: list(map(measure, share)), self._test)
        restored, plain = zip(*scores, strict=True)
        return Evaluation(pictures=len(scores), psnr=fmean(restored), av1_psnr=fmean(plain))

    def _encode_all(self, sources: Sequence[tuple[Path, int]]) -> float:
        """Fills the cache, and returns a picture's mean number of pixels."""
        with ThreadPoolExecutor(cores()) as workers:
            areas = workers.map(lambda source: self._encoded(source)[0][..., 0].size, sources)
            return fmean(progress_bar(areas, "encoding", total=len(sources)))

    def _encoded(self, source: tuple[Path, int]) -> tuple[Pixels, bytes, int]:
        """A picture, its AV1 stream and its level. Streams are cached by content."""
        (path, version), data = source, self._config.data
        pixels = read_rgb(path)
        top, left = (max(0, side - _MAX_SIDE) // 2 for side in pixels.shape[:2])
        pixels = np.rot90(pixels[top : top + _MAX_SIDE, left : left + _MAX_SIDE], version // 2)
        pixels = np.ascontiguousarray(pixels[:, ::-1] if version % 2 else pixels)
        digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        levels = range(data.finest_level, data.coarsest_level + 1)
        level = levels[int(digest, 16) % len(levels)]
        name = f"{digest}-{level}-{data.encoder_speed}"
        stream = self._cache.fetch(name, lambda: av1.encode(pixels, level, data.encoder_speed))
        return pixels, stream, level

    def _example(self, source: tuple[Path, int]) -> Example:
        original, stream, level = self._encoded(source)
        decoded = av1.decode(stream)
        return Example(original, decoded, level, psnr(original, decoded))
