"""A survey's counts -> the figures of a run, and the data of its plots."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.ragged import Indices
from semai_jax.pool.checking.design import Design, Order
from semai_jax.pool.checking.evenness import Evenness, Reals

_BARS = 60
_STRETCHES = 100  # Of the order.
_FEWEST_IN_BIN = 10  # Oligos.
_CARRIED_OVER = 0.15  # Of the usual coverage. PCR with other primers leaves a group less.
_DUE = 20  # The reads that a group would have at the usual coverage, for their lack to mean that.


@dataclasses.dataclass(frozen=True)
class Group:
    """The oligos of one pair of primers."""

    first_oligo: str
    primers: str | None  # As LEFT,RIGHT.
    oligos: int
    oligos_missing: int
    coverage: float
    amplified: bool  # The run's other figures leave out the groups that were not.


@dataclasses.dataclass(frozen=True)
class ReadLengths:
    """Bar i is of the reads from `edges[i]` up to `edges[i + 1]`. The last has all longer ones."""

    edges: list[int]
    matched: list[int]
    other: list[int]


@dataclasses.dataclass(frozen=True)
class ReadsPerOligo:
    """Bar i is of the oligos with `edges[i]` reads up to `edges[i + 1]`. The last has the rest."""

    edges: list[int]
    oligos: list[int]
    fitted: list[float] | None


@dataclasses.dataclass(frozen=True)
class Trend:
    """The coverage of the oligos around each value of something."""

    at: list[float]
    oligos: list[int]
    coverage: list[float]
    error: list[float]  # Its standard error, were these oligos like any others.
    missing: list[int]


class Lines(NamedTuple):
    """Some lines of an order, with their reads."""

    numbers: Indices  # From 0.
    counts: Indices  # The reads of each line's sequence.
    repeats: Indices  # How many lines have that sequence.
    is_first: NDArray[np.bool_]  # Of those.

    @classmethod
    def of(cls, order: Order, copies: Indices) -> Lines:
        known = order.rows >= 0
        numbers = np.arange(len(known))
        _, firsts, kinds, repeats = np.unique(
            np.where(known, order.rows, -1 - numbers), True, True, True
        )
        return cls(numbers, copies[order.rows] * known, repeats[kinds], firsts[kinds] == numbers)

    def where(self, kept: NDArray[np.bool_]) -> Lines:
        return Lines(self.numbers[kept], self.counts[kept], self.repeats[kept], self.is_first[kept])

    @property
    def coverage(self) -> Reals:
        return self.counts / self.repeats

    @property
    def comparable(self) -> Indices:
        """The reads of the sequences that were ordered the commonest number of times."""
        usual = np.bincount(self.repeats[self.is_first]).argmax()
        return self.counts[self.is_first & (self.repeats == usual)]


def groups_of(order: Order, lines: Lines) -> list[Group]:
    """The usual coverage is that of the group which the middle read belongs to."""
    if not order.primers:
        return []
    members, size = order.group_of + 1, len(order.primers) + 1
    oligos, reads, missing = (
        np.bincount(members, weights, size)[1:]
        for weights in (None, lines.coverage, lines.counts == 0)
    )
    coverage = reads / oligos
    usual = np.quantile(coverage, 0.5, weights=reads + 1e-9, method="inverted_cdf")
    amplified = (coverage >= _CARRIED_OVER * usual) | (usual * oligos < _DUE)
    firsts = np.unique(members, return_index=True)[1][-len(oligos) :]
    return [
        Group(
            first_oligo=order.names[firsts[group]],
            primers=str(pair) if pair else None,
            oligos=int(oligos[group]),
            oligos_missing=int(missing[group]),
            coverage=float(coverage[group]),
            amplified=bool(amplified[group]),
        )
        for group, pair in enumerate(order.primers)
    ]


def read_lengths(lengths: Indices) -> ReadLengths:
    """From [2, length] counts of other reads, and of matched ones."""
    below = np.cumsum(lengths.sum(axis=0))
    edges = _edges(int(1.1 * np.searchsorted(below, 0.995 * below[-1])))
    other, matched = np.add.reduceat(np.pad(lengths, ((0, 0), (0, edges[-1]))), edges[:-1], axis=1)
    return ReadLengths(edges.tolist(), matched.tolist(), other.tolist())


def reads_per_oligo(counts: Indices, evenness: Evenness | None) -> ReadsPerOligo:
    edges = _edges(max(int(np.quantile(counts, 0.995)) + 1, 5))
    if edges[1] > 1:  # The unread oligos get a bar of their own.
        edges = np.insert(edges, 1, 1)
    oligos = np.bincount(np.searchsorted(edges[1:-1], counts, "right"), minlength=len(edges) - 1)
    fitted = None
    if evenness:
        shares = np.diff(evenness.shares(edges[1:-1] - 1), prepend=0, append=1)
        fitted = rounded(len(counts) * shares)
    return ReadsPerOligo(edges.tolist(), oligos.tolist(), fitted)


def against_gc(design: Design, order: Order, lines: Lines) -> Trend | None:
    """Steps of two points, or wider where oligos are few. GC is that between the primers."""
    if (order.rows < 0).any():
        return None
    gc = design.gc[order.rows[lines.numbers]]
    steps = np.floor(50 * gc + 1e-9).astype(int)
    bins, held, number = np.zeros(51, int), 0, 0
    sizes = np.bincount(steps, minlength=51).tolist()
    for step, size in enumerate(sizes):
        if min(held, sum(sizes[step:])) >= _FEWEST_IN_BIN:
            held, number = 0, number + 1
        bins[step], held = number, held + size
    return _trend(gc, bins[steps], lines)


def against_place(order: Order, lines: Lines) -> Trend | None:
    if not all(order.names):
        return None
    count = len(lines.numbers)
    stretches = min(max(count // (2 * _FEWEST_IN_BIN), 1), _STRETCHES)
    return _trend(
        (lines.numbers + 1).astype(np.float64), np.arange(count) * stretches // count, lines
    )


def rounded(values: Reals) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def _trend(values: Reals, bins: Indices, lines: Lines) -> Trend:
    oligos = np.bincount(bins)
    at, coverage, missing = (
        np.bincount(bins, weights)[oligos > 0]
        for weights in (values, lines.coverage, lines.counts == 0)
    )
    oligos = oligos[oligos > 0]
    return Trend(
        at=np.round(at / oligos, 4).tolist(),
        oligos=oligos.tolist(),
        coverage=rounded(coverage / oligos),
        error=rounded(lines.coverage.std() / np.sqrt(oligos)),
        missing=missing.astype(int).tolist(),
    )


def _edges(top: int) -> Indices:
    width = top // _BARS + 1
    return np.arange(0, top + 2 * width, width)
