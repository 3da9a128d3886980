"""A run's rates of each kind of error, fitted to a sample of its reads."""

from typing import NamedTuple

import numpy as np

from semai_jax.dna.bases import Bases
from semai_jax.dna.kernels import kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads, counted_out
from semai_jax.pool.checking.expected_errors import (
    CONTEXT,
    COPY,
    DELETION,
    INSERTION,
    SHORT_ENDS,
    Counts,
    Model,
    Reals,
    Tables,
    add_counts,
    half_width,
)
from semai_jax.pool.checking.matching import MATCH, Matches, between, goes_on
from semai_jax.pool.checking.reservoir import Reservoir

_CELLS = 60_000_000  # Of the HMM's tables, for the whole sample.
_CLEAN = 8  # One in this many reads with no edit is taken, and it counts for them all.
_FIRST_REPEATS = 0.03
_LONG_GAP = 6
_USUAL_GAP = 0.05  # Gaps for each match. Synthesis makes far fewer.
_STAGES = ((3_000_000, 40), (_CELLS, 4))  # Cells, and the most rounds of fitting to them.
_SETTLED = 0.01  # A change in every rate, which a stage must fall below: a tenth of it at first.


class ErrorRates(NamedTuple):
    """Substitutions, insertions and deletions for each base of an oligo that a read covers."""

    overall: Reals  # [3]
    by_place: Reals  # [place, 3]; NaN where few reads reach.


class ErrorSample:
    """Keeps some matches to align, and counts the gaps that are too long to be aligned across."""

    def __init__(self, longest: int) -> None:
        self._reservoir = Reservoir(_CELLS, MATCH)
        self._matches = self._gaps = 0
        self._gap_errors = np.zeros((longest, 4))

    def add(self, reads: Reads, matches: Matches) -> None:
        def cut(rows: Indices) -> tuple[Reads, Matches]:
            """The matching stretches with some bases around them, turned to the oligos' strand."""
            kept = matches.take(rows)
            origins, flipped = reads.offsets[kept["read"]], kept["flipped"] == 1
            first, last = origins + kept["read_start"], origins + kept["read_stop"]
            starts = np.maximum(first - CONTEXT, origins)
            stops = np.minimum(last + CONTEXT, reads.offsets[kept["read"] + 1])
            kept["read_start"] = np.where(flipped, stops - last, first - starts)
            kept["read_stop"] = kept["read_start"] + last - first
            return Reads(reads.bases, reads.offsets).cut(starts, stops, flipped), kept

        self._reservoir.add(np.where(matches["edits"], 1, _CLEAN), _cells(matches), cut)
        self._matches += len(matches)
        self._count_gaps(matches)

    def gap_errors(self) -> Reals:
        """[place, kind of step]. A gap in most reads lies between two mates, and is no error."""
        return self._gap_errors * (self._gaps < _USUAL_GAP * self._matches)

    def drawn(self) -> tuple[Reads, Matches, Reals]:
        """The sample in random order, and how many reads each of it stands for."""
        return self._reservoir.drawn()

    def _count_gaps(self, matches: Matches) -> None:
        """As for other aligners, a gap that is longer than the match beside it ends that match."""
        places, ours, theirs = between(matches)
        spans, lost = matches["stop"] - matches["start"], ours - theirs
        is_gap = goes_on(matches) & (np.abs(lost) >= _LONG_GAP)
        self._gaps += int(is_gap.sum())
        is_gap &= np.abs(lost) <= np.minimum(spans[:-1], spans[1:])
        places, lost = places[is_gap], lost[is_gap]
        last = len(self._gap_errors) - 1
        np.add.at(self._gap_errors[:, INSERTION], places.clip(0, last), np.maximum(-lost, 0))
        gaps, depths = counted_out(np.maximum(lost, 0))
        np.add.at(self._gap_errors[:, DELETION], (places[gaps] + depths).clip(0, last), 1)


def fit_rates(oligos: Reads, sample: ErrorSample) -> ErrorRates:
    """By expectation-maximisation: on a few reads until it settles, and then on them all."""
    reads, matches, weights = sample.drawn()
    spans = matches["stop"] - matches["start"]
    guess = float(weights @ matches["edits"] / (weights @ spans)) + 1e-5
    ends = np.outer([1, *[0.01] * (SHORT_ENDS - 2), 0.3], [1, 1])
    model = Model((guess / 3,) * 3 + (1 - guess,), (_FIRST_REPEATS,) * 3, ends / ends.sum())
    spent = np.cumsum(_cells(matches))
    for cells, rounds in _STAGES:
        count = max(1, int(np.searchsorted(spent, cells, side="right")))
        settled = _SETTLED if cells == _CELLS else _SETTLED / 10
        for _ in range(rounds):
            counts = _expect(oligos, reads, matches[:count], weights, model)
            before, model = model, _maximise(counts)
            if np.allclose(model.steps, before.steps, rtol=settled, atol=2e-6):
                break
    steps = counts.steps + sample.gap_errors()[: len(counts.steps)]
    errors = steps[:, :COPY]
    bases = steps.sum(axis=1) - errors[:, INSERTION]
    well_covered = np.where(bases > 0.02 * bases.max(), bases, np.nan)
    return ErrorRates(errors.sum(axis=0) / max(bases.sum(), 1), errors / well_covered[:, None])


def _cells(matches: Matches) -> Indices:
    return (matches["stop"] - matches["start"]) * (2 * half_width(matches["edits"]) + 1)


def _maximise(counts: Counts) -> Model:
    """A little is added to each count, as a chance that reached zero could never rise again."""
    steps, ends = counts.steps.sum(axis=0) + 0.1, counts.ends + 0.01
    fresh = steps - np.append(counts.repeats, 0)
    repeats = (counts.repeats + _FIRST_REPEATS) / (steps[:COPY] + 1)
    return Model(tuple((fresh / fresh.sum()).tolist()), tuple(repeats.tolist()), ends / ends.sum())


def _expect(oligos: Reads, reads: Reads, matches: Matches, weights: Reals, model: Model) -> Counts:
    rows, columns = int(oligos.lengths[matches["oligo"]].max()) + 1, int(reads.lengths.max()) + 3
    widths = half_width(matches["edits"])

    def work(start: int, stop: int) -> Counts:
        tables = Tables(
            forward=np.zeros((rows, columns, 4)),
            backward=np.zeros((2, columns, 4)),
            scales=np.ones(rows),
            bands=np.zeros((rows, 2), np.int64),
        )
        counts = Counts(np.zeros((rows - 1, 4)), np.zeros(3), np.zeros((SHORT_ENDS, 2)))
        sequences = oligos.bases, oligos.offsets, reads.bases, reads.offsets[start:]
        part = slice(start, stop)
        _add_all(*sequences, matches[part], widths[part], weights[part], model, tables, counts)
        return counts

    pieces = over_ranges(work, len(matches), len(matches) // 4 + 1)
    return Counts(*(np.sum(parts, axis=0) for parts in zip(*pieces, strict=True)))


@kernel
def _add_all(
    oligo_bases: Bases,
    oligo_offsets: Indices,
    bases: Bases,
    offsets: Indices,
    matches: Matches,
    widths: Indices,
    weights: Reals,
    model: Model,
    tables: Tables,
    counts: Counts,
) -> None:
    for row in range(len(matches)):
        match = matches[row]
        oligo = oligo_bases[oligo_offsets[match["oligo"]] : oligo_offsets[match["oligo"] + 1]]
        read = bases[offsets[row] : offsets[row + 1]]
        span = match["start"], match["stop"], match["read_start"], match["read_stop"]
        add_counts(oligo, read, span, widths[row], weights[row], model, tables, counts)
