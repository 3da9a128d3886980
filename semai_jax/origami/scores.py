"""How far one set of images is from another: FID and KID."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semai_jax.cache import Cache, digest
from semai_jax.errors import InputError, require_choice
from semai_jax.files import PathLike
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_header
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.inception import WEIGHTS, Inception
from semai_jax.progress import progress_bar

logger = logging.getLogger(__name__)

MIN_IMAGES = 16
_BLOCK = 1000  # Images in each of KID's estimates.
_TOGETHER = 200  # Images in each entry of the cache.

Features = NDArray[np.floating]  # [images, features]


@dataclasses.dataclass(frozen=True)
class Distance:
    fid: float
    kid: float
    kid_error: float  # One standard error.
    images: int
    against: int

    @classmethod
    def between(cls, first: Features, second: Features) -> Distance:
        return cls(frechet(first, second), *kernel_distance(first, second), len(first), len(second))

    def __str__(self) -> str:
        return (
            f"FID {self.fid:7.2f}   KID {self.kid:7.4f} ± {self.kid_error:.4f}   "
            f"{self.images:,} images against {self.against:,}"
        )


@dataclasses.dataclass(frozen=True)
class Score(Distance):
    floor: Distance  # Between two halves of the real images.
    at_floor_size: Distance  # The score with as few images, since FID grows as they get fewer.
    weights: str  # Scores from different weights do not compare.

    def __str__(self) -> str:
        return (
            f"Score                {super().__str__()}\n"
            f"At the floor's size  {self.at_floor_size}\n"
            f"Floor                {self.floor}\n"
            f"Features             {self.weights}"
        )


def score(
    images: PathLike, against: PathLike, *, weights: str = WEIGHTS, dtype: str = "bfloat16"
) -> Score:
    """FID and KID between two folders of pictures, which are taken as grey.

    Args:
      images: the generated pictures.
      against: the real ones. Their two halves give the floor.
      weights: Inception-v3's hub name, or a folder with its model.safetensors.
      dtype: "bfloat16" or "float32", for the operands of Inception's products.
    """
    require_choice("the dtype", dtype, "bfloat16", "float32")
    listed = list_pictures(images), list_pictures(against)
    for folder, paths in zip((images, against), listed, strict=True):
        if len(paths) < MIN_IMAGES:
            raise InputError(
                f"{folder} has too few images for a score: {len(paths)}, of at least {MIN_IMAGES}"
            )
        for path in paths:
            read_header(path)
    inception = Inception(weights, dtype)
    generated, real = (features_of(paths, inception) for paths in listed)
    if min(len(generated), len(real)) < real.shape[1]:
        logger.warning("with under %d images FID is mostly bias; compare KID", real.shape[1])
    shuffled = np.random.default_rng(0).permutation
    half, other = np.array_split(shuffled(real), 2)
    size = min(len(generated), len(other))
    floor, matched = (Distance.between(some[:size], half) for some in (other, shuffled(generated)))
    distance = dataclasses.asdict(Distance.between(generated, real))
    return Score(**distance, floor=floor, at_floor_size=matched, weights=weights)


def features_of(paths: Sequence[Path], inception: Inception) -> Features:
    """Cached by content, so a set of real images is worked through only once."""
    cache = Cache("inception")

    def of_group(group: Sequence[Path]) -> Features:
        contents = (digest(path.read_bytes()).encode() for path in group)
        name = digest(inception.fingerprint.encode(), *contents)
        stored = cache.fetch(name, lambda: inception(map(read_micrograph, group)).tobytes())
        return np.frombuffer(stored, np.float32).reshape(len(group), -1)

    starts = progress_bar(range(0, len(paths), _TOGETHER), unit_scale=_TOGETHER)
    return np.concatenate([of_group(paths[start : start + _TOGETHER]) for start in starts])


def frechet(first: Features, second: Features) -> float:
    """The Fréchet distance between Gaussians fitted to two sets (Heusel et al. 2017).

    With covariances A'A and B'B, the trace of their product's root is the sum of the singular
    values of AB'. That needs no matrix root, and stays exact when there are few images.
    """
    means = [features.mean(0, np.float64) for features in (first, second)]
    a, b = (
        np.linalg.qr(features - mean, mode="r") / np.sqrt(len(features) - 1)
        for features, mean in zip((first, second), means, strict=True)
    )
    spread = (a**2).sum() + (b**2).sum() - 2 * np.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float(((means[0] - means[1]) ** 2).sum() + spread))


def kernel_distance(first: Features, second: Features) -> tuple[float, float]:
    """KID (Bińkowski et al. 2018) and its standard error, from disjoint blocks of both sets."""

    def kernel(a: Features, b: Features) -> Features:
        return (a @ b.T / a.shape[1] + 1) ** 3

    def within(a: Features) -> float:
        values = kernel(a, a)
        return (values.sum() - values.trace()) / (len(a) * (len(a) - 1))

    fewest, most = sorted((len(first), len(second)))
    count = min(max(4, -(-most // _BLOCK)), fewest // 2)
    random = np.random.default_rng(0)
    blocks = (np.array_split(random.permutation(f), count) for f in (first, second))
    estimates = []
    for pair in zip(*blocks, strict=True):
        a, b = (block[: 4 * _BLOCK].astype(np.float64) for block in pair)
        estimates.append(within(a) + within(b) - 2 * kernel(a, b).mean())
    return float(np.mean(estimates)), float(np.std(estimates, ddof=1) / np.sqrt(count))
