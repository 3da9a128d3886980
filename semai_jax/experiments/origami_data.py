"""The images that the origami models train on."""

import dataclasses
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from semai_jax.errors import require
from semai_jax.images.datasets import fingerprint, list_pictures
from semai_jax.origami import folders
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.backgrounds import yolo_file
from semai_jax.origami.composer import composed
from semai_jax.origami.masks import find_masks, without_masks
from semai_jax.origami.micrographs import (
    HEIGHT,
    MAX_IMAGES,
    WIDTH,
    DotSettings,
    ImageSet,
    Micrographs,
)
from semai_jax.training import config as base

logger = logging.getLogger(__name__)

# The composer's and the generator's seeds. A user's own are far more likely to be small.
TRAIN_SEED, TEST_SEED = 4_000_000_001, 4_000_000_002
TEST_IMAGES = 1000


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    count: int = 20_000  # Images to compose or generate, if `path` has no labels.

    def validate(self) -> None:
        require(0 < self.count <= MAX_IMAGES, f"data.count must be from 1 to {MAX_IMAGES:,}")


@dataclasses.dataclass(frozen=True)
class Source:
    images: ImageSet
    fingerprint: str
    classes: Sequence[int]  # Those that occur.
    zoom: tuple[float, float] = (1, 1)  # Across and down, from a typical file to the frame.


def open_source(path: str, dots: DotSettings, count: int, seed: int, positions: bool) -> Source:
    """A folder's labelled images; or `count` composed on its bases, or on procedural ones."""
    labels = folders.read_labels(path) if path else None
    if labels:
        return from_labels(labels, dots, positions)
    pictures = list_pictures(path) if path else []
    masks = find_masks(pictures)
    bases = without_masks(pictures, masks)
    if bases:
        logger.info("%s has no labels, so its pictures are bases to paste dots on", path)
    images = on_the_host(composed(bases, dots, count, seed, masks=masks))
    files = [*bases, *filter(None, map(yolo_file, bases)), *masks.values()]
    digests = "".join(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return Source(images, _fingerprint(bases, f"composed{digests}"), dots.classes[:count].tolist())


def from_labels(labels: list[folders.Label], dots: DotSettings, positions: bool) -> Source:
    images = folders.labelled(labels, dots, positions)
    facts = [
        (label.dots, None if label.circles is None else label.circles.tolist()) for label in labels
    ]
    files = [label.file for label in labels]
    shapes = [read_micrograph(files[index]).shape for index in images.sample(9)]
    height, width = np.median(shapes, 0)
    classes = sorted({label.dots for label in labels})
    return Source(images, _fingerprint(files, facts), classes, (WIDTH / width, HEIGHT / height))


def on_the_host(images: ImageSet) -> ImageSet:
    """Makes the images on this host's CPU, so that loading never waits for an accelerator."""

    def make(number: int) -> Micrographs:
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            return images.make(number)

    return dataclasses.replace(images, make=make)


def typical(images: ImageSet) -> Micrographs:
    """Enough images to stand for a set, where a model keeps a description of its data."""
    return images.take(images.sample(256))


def draw(
    images: ImageSet, seed: int, step: int, shape: tuple[int, ...], rows: slice
) -> Micrographs:
    """The given rows of a step's random `shape` of images."""
    indices = np.random.default_rng([seed, step]).integers(images.count, size=shape)[rows]
    flat = images.take(indices.ravel())
    return jax.tree.map(lambda array: array.reshape(*indices.shape, *array.shape[1:]), flat)


def _fingerprint(files: Sequence[Path], facts: object) -> str:
    return fingerprint(files, []) + hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
