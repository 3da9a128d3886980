"""Scoring a codec as it is really used: through `store`, simulated raw reads and `retrieve`."""

import bisect
import contextlib
import dataclasses
import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from semai_jax.archive.retrieve import retrieve
from semai_jax.archive.simulate import simulate
from semai_jax.archive.store import StoreReport, store
from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.dna.bases import from_text
from semai_jax.errors import InputError, UsageError
from semai_jax.experiments.routes import Conditions, NoPoolError, Trip
from semai_jax.images.io import Picture, Pixels, read_rgb, resize, to_png
from semai_jax.pool.simulation.profiles import load_profile
from semai_jax.training import checkpoints
from semai_jax.training.checkpoints import Checkpoint

DEFAULT_PROFILE = "paper"

_JPEG_QUALITIES = range(1, 96)


@dataclasses.dataclass
class PoolRoute:
    """Each picture is a pool of its own, and everything between the primers counts.

    Attributes:
      codec: "layered"; "jpeg", for the best JPEG file that fits; or a trained direct codec.
      rate: the most nucleotides per pixel.
    """

    codec: str | Checkpoint
    rate: float
    extract: bool = False
    mode: str = "tiles"

    def prepare(self, pixels: Pixels) -> Pixels:
        return pixels

    def channel(self, conditions: Conditions) -> ChannelSettings:
        run = load_profile(conditions.profile or DEFAULT_PROFILE)
        run = dataclasses.replace(run, **conditions.overrides)
        return ChannelSettings(
            error_rate=run.error_rate, dropout=run.dropout, coverage=run.coverage, spread=run.spread
        )

    def reads(self, conditions: Conditions) -> str:
        return "raw"

    def send(self, pixels: Pixels, number: int, conditions: Sequence[Conditions]) -> Trip:
        for each in conditions:
            self.channel(each)  # Refuses what cannot be simulated before the slow work.
        with tempfile.TemporaryDirectory() as scratch, _without_notices():
            folder = Path(scratch)
            stored = self._store(pixels, folder)
            lines = stored.out.read_text().splitlines()
            oligos = np.stack([from_text(line) for line in lines if not line.startswith(">")])
            decoded = [_read(stored, each, number, pixels.shape) for each in conditions]
        return Trip(oligos[None], stored.nucleotides, decoded)

    def _store(self, pixels: Pixels, folder: Path) -> StoreReport:
        if self.codec == "jpeg":
            return _store_jpeg(pixels, folder, self.rate)
        codec = self.codec
        if isinstance(codec, Checkpoint):
            checkpoints.export(codec, folder / "codec")
            codec = str(folder / "codec")
        (picture := folder / "picture.png").write_bytes(to_png(Picture(pixels)))
        try:
            return store(picture, folder / "pool.fasta", codec=codec, rate=self.rate)
        except InputError as error:
            raise NoPoolError(str(error)) from error


def _store_jpeg(pixels: Pixels, folder: Path, rate: float) -> StoreReport:
    height, width, _ = pixels.shape

    def stored(quality: int) -> StoreReport:
        data = io.BytesIO()
        Image.fromarray(pixels).save(data, "JPEG", quality=quality, optimize=True)
        (picture := folder / "picture.jpg").write_bytes(data.getvalue())
        return store(picture, folder / "pool.fasta", codec="raw", force=True)

    budget = rate * height * width
    fitting = bisect.bisect(_JPEG_QUALITIES, budget, key=lambda each: stored(each).nucleotides)
    if not fitting:
        raise NoPoolError(f"no JPEG of {width}x{height} fits {rate:g} nucleotides per pixel")
    return stored(_JPEG_QUALITIES[fitting - 1])


def _read(
    stored: StoreReport, conditions: Conditions, number: int, shape: tuple[int, ...]
) -> Pixels | None:
    with tempfile.TemporaryDirectory() as scratch:
        reads, back = Path(scratch, "reads.fastq"), Path(scratch, "back")
        profile, seed = conditions.profile or DEFAULT_PROFILE, conditions.seed << 32 | number
        simulate(stored.out, reads, profile=profile, seed=seed, **conditions.overrides)
        try:
            retrieve(reads, back, codec=stored.decoder)
        except UsageError:
            raise
        except InputError:  # Not even the pool's description is among the reads.
            return None
        files = sorted(back.glob("picture*"))
        if not files:
            return None
        pixels = read_rgb(files[0])
        return pixels if pixels.shape == shape else resize(pixels, shape[0], shape[1])


@contextlib.contextmanager
def _without_notices() -> Iterator[None]:
    """They would name scratch files, once for every picture."""
    loggers = [logging.getLogger(f"semai_jax.{name}") for name in ("archive", "pool")]
    with contextlib.ExitStack() as stack:
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
