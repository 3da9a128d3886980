"""Training ASI on people's subject masks, with SAM frozen."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from semai_jax.errors import require
from semai_jax.images.datasets import fingerprint
from semai_jax.images.io import Pixels, read_header, resize
from semai_jax.layers.cells import to_cells
from semai_jax.progress import progress_bar
from semai_jax.semantic.asi import Asi, AsiSettings, Attention, Channels, coverage
from semai_jax.semantic.datasets import Labelled, Pair, background, split_pairs
from semai_jax.semantic.finder import SubjectFinder
from semai_jax.semantic.masks import iou, rescale, semantic_picture
from semai_jax.semantic.segments import SamSettings, Segments
from semai_jax.training import config as base
from semai_jax.training import hosts
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.task import Metrics, State, Variables

Source = tuple[Pair, bool]  # True for the crop of its background.


@dataclasses.dataclass
class DataSettings(base.DataSettings):
    backgrounds: float = 0.15  # Crops without a subject to add, as a share of the pictures.
    memory_mb: int = 2000  # For examples. Larger sets are read again from the knowledge base.


@dataclasses.dataclass
class Config(base.Config):
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    sam: SamSettings = dataclasses.field(default_factory=SamSettings)
    asi: AsiSettings = dataclasses.field(default_factory=AsiSettings)

    def validate(self) -> None:
        super().validate()
        require(
            self.data.path, "set --config.data.path to VOC2012, or a folder with images/ and masks/"
        )


class Example(NamedTuple):
    channels: Channels
    subject: NDArray[np.float16]  # [4 * side, 4 * side] shares of each pixel.
    known: NDArray[np.float16]  # Likewise.


@dataclasses.dataclass(frozen=True)
class PictureScore:
    file: str
    iou: float
    clear: bool


@dataclasses.dataclass(frozen=True)
class Evaluation:
    iou: float  # Per picture at full size, then averaged. A picture kept whole is scored so.
    pictures: list[PictureScore]

    def __str__(self) -> str:
        unclear = sum(not picture.clear for picture in self.pictures)
        return (
            f"Test pictures  {len(self.pictures)}, of which {unclear} had no clear subject\n"
            f"Mean IoU       {self.iou:.3f}"
        )


def make_model(config: Config, variables: Variables) -> SubjectFinder:
    return SubjectFinder(config.sam, config.asi, variables)


def score(finder: SubjectFinder, pairs: Sequence[Pair]) -> list[PictureScore]:
    scores = []
    for pair in progress_bar(pairs, "scoring"):
        pixels, subject, known = pair.read()
        mask = finder(pixels)
        overlap = iou(known if mask is None else mask & known, subject)
        scores.append(PictureScore(pair.picture.name, overlap, mask is not None))
    return scores


def _losses(attention: Attention, batch: Example) -> Metrics:
    subject, known = (jnp.asarray(shares, jnp.float32) for shares in (batch.subject, batch.known))

    def cross_entropy(logits: Array, inside: Array, total: Array, weight: Array) -> Array:
        losses = optax.sigmoid_binary_cross_entropy(logits, inside / (total + 1e-6))
        return (losses * weight).sum() / (weight.sum() + 1e-6)

    chances = jax.nn.sigmoid(attention.pixels)
    shared = (chances * subject).sum((1, 2))
    union = (chances * known + subject).sum((1, 2)) - shared
    cover = coverage(batch.channels.logits)
    inside, area = (jnp.einsum("bsyx,byx->bs", cover, shares) for shares in (subject, known))
    cell_inside, cell_area = (to_cells(shares).sum(-1) for shares in (subject, known))
    return {
        "pixels": cross_entropy(attention.pixels, subject, known, known),
        "overlap": jnp.mean(subject.any((1, 2)) * (1 - shared / (union + 1))),
        "segments": cross_entropy(attention.segments, inside, area, jnp.sqrt(area)),
        "cells": cross_entropy(attention.cells, cell_inside, cell_area, cell_area),
    }


def _read(source: Source) -> Labelled:
    pair, cropped = source
    labelled = pair.read()
    return (cropped and background(labelled)) or labelled


class Task:
    def __init__(self, config: Config) -> None:
        """Also fills the knowledge base, which is most of a first run's time."""
        self._config = config
        self._network = Asi(config.asi)
        self._optimizer = Optimizer(config.train)
        self._finder = make_model(config, {})
        train, self._test = split_pairs(config.data.path, config.data.test_path)
        self.fingerprint = fingerprint([p.mask for p in train], [p.mask for p in self._test])
        for pair in train + self._test:  # Names most unreadable files before any slow work.
            read_header(pair.picture)
            read_header(pair.mask)

        self._sources: list[Source] = []
        backgrounds = 0
        for number, pair in enumerate(train, 1):
            self._sources.append((pair, False))
            if backgrounds + 1 <= config.data.backgrounds * number and background(pair.read()):
                self._sources.append((pair, True))
                backgrounds += 1
        self._segment_all(self._sources)
        self._signature = self._finder.knowledge(_read(self._sources[0]).pixels).signature
        self._first = self._load(0)
        size = sum(array.nbytes for array in jax.tree.leaves(self._first))
        self._example = functools.lru_cache(config.data.memory_mb * 10**6 // size)(self._load)

    def _segment_all(self, sources: Sequence[Source]) -> None:
        """Each host runs SAM on a share of the pictures, and keeps the others' results too."""
        knowledge = self._finder.knowledge
        knowledge.cache.keep_used = True

        def segment(share: Sequence[Source]) -> list[tuple[str, Segments]]:
            pictures = [_read(source).pixels for source in share]
            return [(knowledge.entry(pixels), knowledge(pixels)) for pixels in pictures]

        at_once = 4 * jax.process_count()
        for start in progress_bar(range(0, len(sources), at_once), "segmenting"):
            for entry, segments in hosts.spread(segment, sources[start : start + at_once]):
                knowledge.keep(entry, segments)

    def _load(self, index: int) -> Example:
        pixels, *masks = _read(self._sources[index])
        channels = Channels.of(self._finder.knowledge(pixels), self._config.asi.segments)
        shares = (rescale(mask, *channels.logits.shape[1:]).astype(np.float16) for mask in masks)
        return Example(channels, *shares)

    def init(self, key: Array) -> State:
        blank = jax.tree.map(
            lambda array: jnp.zeros((1, *array.shape), array.dtype), self._first.channels
        )
        variables = {**self._network.init(key, blank), "sam": {"signature": self._signature}}
        return self._optimizer.init(variables)

    def batch(self, step: int, rows: slice) -> Example:
        random = np.random.default_rng([self._config.seed, step])
        chosen = random.integers(len(self._sources), size=self._config.train.batch_size)[rows]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *map(self._example, chosen.tolist()))

    def step(self, state: State, batch: Example, key: Array) -> tuple[State, Metrics]:
        def loss(variables: Variables) -> Loss:
            parts = _losses(self._network.bind(variables)(batch.channels, key), batch)
            total = parts["pixels"] + parts["overlap"] + 0.3 * (parts["segments"] + parts["cells"])
            return Loss(total, parts)

        return self._optimizer.descend(state, loss)

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        self._finder.variables = variables
        columns = []
        for pair in self._test[:4]:
            pixels, subject, _ = pair.read()
            views = (semantic_picture(pixels, mask) for mask in (subject, self._finder(pixels)))
            columns.append(np.vstack([resize(view, 192, 192) for view in views]))
        return {"labelled_above_found": np.hstack(columns)}

    def evaluate(self, variables: Variables) -> Evaluation:
        self._finder.variables = variables
        scores = hosts.spread(functools.partial(score, self._finder), self._test)
        return Evaluation(fmean(picture.iou for picture in scores), scores)
