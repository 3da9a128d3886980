"""Training the layered codec's restoring network on the real encoder's output."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import jax.numpy as jnp
import numpy as np
import tqdm
from jax import Array

from semai_jax.cache import Cache
from semai_jax.codecs.photo import av1
from semai_jax.codecs.photo.restorer import GRID, Restorer, RestorerSettings, RestoringNetwork
from semai_jax.errors import require
from semai_jax.images.crops import CropStream
from semai_jax.images.datasets import fingerprint, split_pictures
from semai_jax.images.io import Pixels, read_rgb
from semai_jax.images.quality import psnr
from semai_jax.runtime import cores
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.task import (
    Metrics,
    State,
    Variables,
    descend,
    initial_state,
    make_optimizer,
)

_MAX_SIDE = 512  # Of a picture's middle, since encoding is slow.


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    crop_size: int = 64
    finest_level: int = 16  # Each picture is encoded at a level drawn from this range.
    coarsest_level: int = 58
    encoder_speed: int = 3
    versions: int = 1  # Encodings of each picture, each turned or mirrored another way.
    memory_mb: int = 4000


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    network: RestorerSettings = dataclasses.field(default_factory=RestorerSettings)

    def validate(self) -> None:
        super().validate()
        data = self.data
        require(
            data.crop_size > 0 and data.crop_size % GRID == 0,
            f"data.crop_size must be a multiple of {GRID}",
        )
        require(
            data.finest_level <= data.coarsest_level <= av1.LEVELS[-1],
            "data.finest_level and data.coarsest_level must be in order, from 0 to 63",
        )
        require(data.encoder_speed <= 9, "data.encoder_speed must be from 0 to 9")
        require(1 <= data.versions <= 8, "data.versions must be from 1 to 8")
        require(self.network.features > 0, "network.features must be above 0")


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


class RestorerTask:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = RestoringNetwork(config.network)
        self._optimizer = make_optimizer(config.train)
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
            self._layers,
            size=data.crop_size,
            batch_size=config.train.batch_size,
            mean_bytes=8 * self._encode_all(train + self._test),
            memory=data.memory_mb * 10**6,
            seed=config.seed,
            grid=GRID,
            mirror=False,  # AV1 predicts from above and the left, so its errors have a direction.
        )

    def init(self, key: Array) -> State:
        variables = self._network.init(key, jnp.zeros((1, GRID, GRID, 3)), jnp.zeros(1))
        return initial_state(dict(variables), self._optimizer)

    def batch(self, step: int, rows: slice) -> dict[str, np.ndarray]:
        crops = self._stream.batch(step, rows)
        return {
            "original": crops[..., :3],
            "decoded": crops[..., 3:6],
            "level": crops[:, 0, 0, 6],
            "psnr": crops[:, 0, 0, 7] / np.float32(4),
        }

    def step(self, state: State, batch: dict[str, Array], key: Array) -> tuple[State, Metrics]:
        error = batch["original"].astype(jnp.float32) - batch["decoded"]
        # As a share of its whole picture's error, a crop's error moves the mean PSNR in proportion.
        weight = 10 ** (batch["psnr"] / 10) / 255**2

        def relative(error: Array) -> Array:
            return jnp.mean(weight * (error**2).reshape(len(error), -1).mean(1))

        def loss(variables: Variables) -> tuple[Array, tuple[Metrics, Variables]]:
            change = jnp.asarray(self._network.apply(variables, batch["decoded"], batch["level"]))
            left = relative(error - change)
            return left, ({"gain_db": 10 * jnp.log10(relative(error) / left)}, {})

        return descend(state, self._optimizer, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        return {"original_av1_restored": np.hstack(self._restore(variables, self._test[0]))}

    def evaluate(self, variables: Variables) -> Evaluation:
        def measure(share: Sequence[tuple[Path, int]]) -> list[tuple[float, float]]:
            trios = (self._restore(variables, source) for source in share)
            return [
                (psnr(original, best), psnr(original, plain)) for original, plain, best in trios
            ]

        scores = hosts.spread(measure, self._test)
        return Evaluation(len(scores), *map(fmean, zip(*scores, strict=True)))

    def _restore(self, variables: Variables, source: tuple[Path, int]) -> list[Pixels]:
        self._restorer.variables = variables
        original, decoded, level = self._pair(source)
        return [original, decoded, self._restorer(decoded, level)]

    def _encode_all(self, sources: Sequence[tuple[Path, int]]) -> float:
        """Fills the cache, and returns a picture's mean number of pixels."""
        with ThreadPoolExecutor(cores()) as workers:
            areas = workers.map(lambda source: self._encoded(source)[0][..., 0].size, sources)
            return fmean(tqdm.tqdm(areas, "encoding", len(sources), leave=False, disable=None))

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

    def _pair(self, source: tuple[Path, int]) -> tuple[Pixels, Pixels, int]:
        original, stream, level = self._encoded(source)
        return original, av1.decode(stream), level

    def _layers(self, source: tuple[Path, int]) -> Pixels:
        """[height, width, 8]: the original, AV1's copy, the level, and the PSNR in quarter dB."""
        original, decoded, level = self._pair(source)
        facts = np.array([level, 4 * min(psnr(original, decoded), 45)], np.uint8)
        return np.dstack([original, decoded, np.broadcast_to(facts, (*decoded.shape[:2], 2))])


make_task = RestorerTask
