"""The errors in one read, summed over all the ways in which it could have come from its oligo.

The fewest edits undercount: an insertion beside a deletion passes for a substitution. Here each
alignment counts by its probability, under a pair HMM whose steps are those of the DNA channel. Each
step is drawn afresh, unless an error runs on into a burst. A read may lack either end of its oligo,
and may go on into other bases. Neither is an error.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.dna.ragged import Indices

Reals = NDArray[np.float64]

SUBSTITUTION, INSERTION, DELETION, COPY = range(4)
_FRESH = COPY  # The state in which a step is drawn. In the other three, an error runs on.
MARGIN = 12  # How far the true end of an alignment may be from the end that scored best.
CONTEXT = 2 * MARGIN  # The bases of a read that are wanted beyond that end.
SHORT_ENDS = 11  # An end lacks 0 to 9 bases of its oligo, or more.

_PLACES = 20  # The share of a kind of end that falls on one of its many places is about 1 / this.


class Model(NamedTuple):
    steps: tuple[float, ...]  # The chance that a fresh step is of each kind.
    repeats: tuple[float, ...]  # That each kind of error runs on.
    ends: Reals  # [SHORT_ENDS, 2] that of each kind of end, with no other bases beyond it or some.


class Counts(NamedTuple):
    steps: Reals  # [place in the oligo, 4], fresh or not.
    repeats: Reals
    ends: Reals


class Tables(NamedTuple):
    forward: Reals  # [longest oligo + 1, longest read + 3, state], of which a band is used.
    backward: Reals  # [2, longest read + 3, the step that led here]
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
            total += gain * end * tables.forward[row, at + 1, _FRESH]
        gain *= tables.scales[row]
    if 0 < total < np.inf:
        _backward(oligo, read, first, last, weight / total, model, tables, counts)


@inlined
def _end(model: Model, lacking: int, beyond: int) -> float:
    chance = model.ends[min(lacking, SHORT_ENDS - 1), min(beyond, 1)]
    return chance / (_PLACES if lacking >= SHORT_ENDS - 1 else 1) / (_PLACES if beyond else 1)


@inlined
def _odds(ours: np.uint8, theirs: np.uint8) -> tuple[float, float]:
    """Of a read's base if it is a copy, and if it is a substitution, against a random base's."""
    if ours == N:
        return 1.0, 1.0
    return (4.0, 0.0) if ours == theirs else (0.0, 4 / 3)


@inlined
def _clear(row: Reals, start: int, stop: int) -> None:
    for column in range(start, stop):
        for state in range(4):
            row[column, state] = 0


@inlined
def _forward(
    oligo: Bases, read: Bases, first: int, last: int, model: Model, tables: Tables
) -> None:
    """Column `at + 1` of a row is for `row` bases of the oligo, and `at` of the read."""
    substitution, insertion, deletion, copy = model.steps
    resubstitution, reinsertion, redeletion = model.repeats
    gain = scale = 1.0
    for row in range(first, last + 1):
        low, high = tables.bands[row, 0], tables.bands[row, 1]
        here, above, base = tables.forward[row], tables.forward[row - 1], oligo[row - 1]
        tables.scales[row] = scale
        gain *= scale if row <= first + 2 * MARGIN else 0
        inserted = total = 0.0
        for signed in range(low, high + 1):
            before, at = np.uint64(signed), np.uint64(signed + 1)
            fresh = gain * _end(model, row, signed) if gain else 0.0
            changed = deleted = 0.0
            if row > first:
                same, other = _odds(base, read[np.uint64(max(signed - 1, 0))])
                fresh += scale * same * copy * above[before, _FRESH]
                changed = substitution * above[before, _FRESH] + above[before, SUBSTITUTION]
                changed *= scale * other
                deleted = scale * (deletion * above[at, _FRESH] + above[at, DELETION])
            fresh += (1 - resubstitution) * changed + (1 - redeletion) * deleted
            fresh += (1 - reinsertion) * inserted
            here[at, SUBSTITUTION] = resubstitution * changed
            here[at, INSERTION] = reinsertion * inserted
            here[at, DELETION] = redeletion * deleted
            here[at, _FRESH] = fresh
            total += fresh
            inserted = insertion * fresh + reinsertion * inserted if row < len(oligo) else 0.0
        _clear(here, low, low + 1)
        _clear(here, high + 2, tables.bands[min(row + 1, last), 1] + 2)
        scale = 1 / total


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
    substitution, insertion, deletion, copy = model.steps
    resubstitution, reinsertion, redeletion = model.repeats
    gain = weight
    for row in range(last, first - 1, -1):
        low, high = tables.bands[row, 0], tables.bands[row, 1]
        here, below = tables.backward[row & 1], tables.backward[~row & 1]
        base, ahead = oligo[min(row, len(oligo) - 1)], tables.forward[row]
        scale = tables.scales[row + 1] if row < last else 0.0
        copies = changes = insertions = deletions = 0.0  # Fresh ones, and then those that run on.
        more_changes = more_insertions = more_deletions = inserting = 0.0
        for signed in range(high, low - 1, -1):
            at, after = np.uint64(signed), np.uint64(signed + 1)
            reached, fresh = ahead[after, _FRESH], 0.0
            copying = changing = deleting = 0.0
            if row < last:
                same, other = _odds(base, read[np.uint64(min(signed, len(read) - 1))])
                copying = scale * same * below[after, COPY]
                changing = scale * other * below[after, SUBSTITUTION]
                deleting = scale * below[at, DELETION]
            if gain:
                lacking, beyond = len(oligo) - row, len(read) - signed
                fresh = gain * _end(model, lacking, beyond)
                counts.ends[min(lacking, SHORT_ENDS - 1), min(beyond, 1)] += reached * fresh
            copies += reached * copying
            changes += reached * changing
            insertions += reached * inserting
            deletions += reached * deleting
            more_changes += ahead[after, SUBSTITUTION] * changing
            more_insertions += ahead[after, INSERTION] * inserting
            more_deletions += ahead[after, DELETION] * deleting
            fresh += copy * copying + substitution * changing + deletion * deleting
            fresh += insertion * inserting
            here[at, COPY] = fresh
            here[at, SUBSTITUTION] = (1 - resubstitution) * fresh + resubstitution * changing
            here[at, DELETION] = (1 - redeletion) * fresh + redeletion * deleting
            if row < len(oligo):
                inserting = (1 - reinsertion) * fresh + reinsertion * inserting
        _clear(here, high + 1, high + 2)
        _clear(here, tables.bands[max(row - 1, first), 0], low)
        gain *= tables.scales[row] if row > last - 2 * MARGIN else 0
        if row <= first + 2 * MARGIN:
            _count_openings(row, first, model, tables, counts)
        if row < last and base != N:
            counts.steps[row, COPY] += copy * copies
            counts.steps[row, SUBSTITUTION] += substitution * changes + more_changes
            counts.steps[row, INSERTION] += insertion * insertions + more_insertions
            counts.steps[row, DELETION] += deletion * deletions + more_deletions
            counts.repeats[SUBSTITUTION] += more_changes
            counts.repeats[INSERTION] += more_insertions
            counts.repeats[DELETION] += more_deletions


@inlined
def _count_openings(row: int, first: int, model: Model, tables: Tables, counts: Counts) -> None:
    gain = 1.0
    for earlier in range(first, row + 1):
        gain *= tables.scales[earlier]
    for at in range(tables.bands[row, 0], tables.bands[row, 1] + 1):
        opening = gain * _end(model, row, at) * tables.backward[row & 1, at, COPY]
        counts.ends[min(row, SHORT_ENDS - 1), min(at, 1)] += opening
