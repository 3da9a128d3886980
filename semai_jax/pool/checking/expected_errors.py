"""The errors in one read, summed over all the ways in which it could have come from its oligo.

The fewest edits undercount: an insertion beside a deletion passes for a substitution. Here each
alignment counts by its probability, under a pair HMM whose steps are those of the DNA channel.
A read may lack either end of its oligo, and may go on into other bases. Neither is an error.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices

Reals = NDArray[np.float64]

SUBSTITUTION, INSERTION, DELETION, COPY = range(4)
MARGIN = 12  # How far the true end of an alignment may be from the end that scored best.
CONTEXT = 2 * MARGIN  # The bases of a read that are wanted beyond that end.
SHORT_ENDS = 11  # An end lacks 0 to 9 bases of its oligo, or more.

_PLACES = 20  # The share of a kind of end that falls on one of its many places is about 1 / this.


class Model(NamedTuple):
    steps: Reals  # [4] the chance of each kind of step.
    ends: Reals  # [SHORT_ENDS, 2] that of each kind of end, with no other bases beyond it or some.


class Counts(NamedTuple):
    steps: Reals  # [place in the oligo, 4]
    ends: Reals


class Tables(NamedTuple):
    forward: Reals  # [longest oligo + 1, longest read + 3], of which a band is used.
    backward: Reals  # [2, longest read + 3]
    scales: Reals  # Each row is multiplied by one, to keep it in range.
    bands: Indices  # [longest oligo + 1, 2]


def half_width(edits: Indices) -> Indices:
    """How far an alignment may stray from a straight line: four deviations, and a few bases."""
    return 3 + np.minimum(edits, 2 * np.sqrt(edits) + 1).astype(np.int64)


@kernel
def add_counts(
    oligo: Bases,
    read: Bases,
    span: tuple[int, int, int, int],
    width: int,
    weight: float,
    model: Model,
    tables: Tables,
    counts: Counts,
) -> None:
    """`span` is where the best alignment starts and stops in the oligo, and then in the read."""
    start, stop, read_start, read_stop = span
    first, last = max(start - MARGIN, 0), min(stop + MARGIN, len(oligo))
    slope = (read_stop - read_start) / (stop - start)
    for row in range(first, last + 1):
        inside = min(max(row, start), stop)
        centre = read_start + int((inside - start) * slope + 0.5) + row - inside
        tables.bands[row, 0] = min(max(centre - width, 0), len(read))
        tables.bands[row, 1] = min(max(centre + width, 0), len(read))
    _forward(oligo, read, first, last, model, tables)
    total, gain = 0.0, 1.0
    for row in range(last, max(last - 2 * MARGIN, first) - 1, -1):
        for at in range(tables.bands[row, 0], tables.bands[row, 1] + 1):
            end = _end(model, len(oligo) - row, len(read) - at)
            total += gain * end * tables.forward[row, at + 1]
        gain *= tables.scales[row]
    if 0 < total < np.inf:
        _backward(oligo, read, first, last, weight / total, model, tables, counts)


@inlined
def _end(model: Model, lacking: int, beyond: int) -> float:
    chance = model.ends[min(lacking, SHORT_ENDS - 1), min(beyond, 1)]
    return chance / (_PLACES if lacking >= SHORT_ENDS - 1 else 1) / (_PLACES if beyond else 1)


@inlined
def _odds(model: Model, base: np.uint8) -> tuple[float, float]:
    """Of reading this base as itself, and as a given other one, against those of a random base."""
    if base == N:
        either = model.steps[COPY] + model.steps[SUBSTITUTION]
        return either, either
    return 4 * model.steps[COPY], 4 / 3 * model.steps[SUBSTITUTION]


@inlined
def _forward(
    oligo: Bases, read: Bases, first: int, last: int, model: Model, tables: Tables
) -> None:
    """Column `at + 1` of a row is for `row` bases of the oligo, and `at` of the read."""
    gain, deletion = 1.0, model.steps[DELETION]
    for row in range(first, last + 1):
        low, high = tables.bands[row, 0], tables.bands[row, 1]
        here, above = tables.forward[row], tables.forward[row - 1]
        base, scale = oligo[row - 1], tables.scales[row - 1]
        same, other = _odds(model, base)
        insertion = model.steps[INSERTION] if row < len(oligo) else 0.0
        value = total = 0.0
        for signed in range(low, high + 1):
            at = np.uint64(signed)
            arriving = 0.0
            if row > first:
                odds = same if read[np.uint64(max(signed - 1, 0))] == base else other
                arriving = scale * (odds * above[at] + deletion * above[at + np.uint64(1)])
            if row <= first + 2 * MARGIN:
                arriving += gain * _end(model, row, signed)
            value = arriving + insertion * value
            here[at + np.uint64(1)] = value
            total += value
        here[low] = 0
        for column in range(high + 2, tables.bands[min(row + 1, last), 1] + 2):
            here[column] = 0
        tables.scales[row] = 1 / total if row < last else 1.0
        if row <= first + 2 * MARGIN:
            gain /= total
    for row in range(last, first, -1):  # From here on, a row's scale is the one that it was given.
        tables.scales[row] = tables.scales[row - 1]
    tables.scales[first] = 1


@inlined
def _backward(
    oligo: Bases,
    read: Bases,
    first: int,
    last: int,
    weight: float,
    model: Model,
    tables: Tables,
    counts: Counts,
) -> None:
    """Each step counts as the odds of reaching it, times its own, times those of going on."""
    gain, opening_gain, deletion = weight, 1.0, model.steps[DELETION]
    for row in range(first, min(first + 2 * MARGIN, last) + 1):
        opening_gain *= tables.scales[row]
    for row in range(last, first - 1, -1):
        low, high = tables.bands[row, 0], tables.bands[row, 1]
        here, below, ahead = (
            tables.backward[row & 1],
            tables.backward[~row & 1],
            tables.forward[row],
        )
        base, scale = oligo[min(row, len(oligo) - 1)], tables.scales[min(row + 1, last)]
        same, other = _odds(model, base)
        insertion = model.steps[INSERTION] if row < len(oligo) else 0.0
        value = copies = changes = insertions = deletions = 0.0
        for signed in range(high, low - 1, -1):
            at = np.uint64(signed)
            reached, leaving = ahead[at + np.uint64(1)], 0.0
            if row < last:
                agrees = read[np.uint64(min(signed, len(read) - 1))] == base
                along = scale * (same if agrees else other) * below[at + np.uint64(1)]
                skipping = scale * deletion * below[at]
                copies += reached * along
                changes += 0.0 if agrees else reached * along
                deletions += reached * skipping
                leaving = along + skipping
            if row >= last - 2 * MARGIN:
                lacking, beyond = len(oligo) - row, len(read) - signed
                ending = gain * _end(model, lacking, beyond)
                counts.ends[min(lacking, SHORT_ENDS - 1), min(beyond, 1)] += reached * ending
                leaving += ending
            insertions += reached * insertion * value
            here[at] = value = leaving + insertion * value
        here[high + 1] = 0
        for column in range(tables.bands[max(row - 1, first), 0], low):
            here[column] = 0
        if row >= last - 2 * MARGIN:
            gain *= tables.scales[row]
        if row <= first + 2 * MARGIN:
            for column in range(low, high + 1):
                opening = opening_gain * _end(model, row, column) * here[column]
                counts.ends[min(row, SHORT_ENDS - 1), min(column, 1)] += opening
            opening_gain /= tables.scales[row]
        if row < last and base != N:
            steps = counts.steps[row]
            steps[COPY] += copies - changes
            steps[SUBSTITUTION] += changes
            steps[INSERTION] += insertions
            steps[DELETION] += deletions
