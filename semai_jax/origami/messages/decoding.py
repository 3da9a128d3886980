"""Read-outs to messages. A message counts as found only once its frame passes the check."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.errors import require
from semai_jax.origami.messages import format
from semai_jax.origami.messages.format import Frame, Layout, Seal
from semai_jax.origami.messages.grouping import CLEAN, NOISY, Groups, Indices, Rates, groupings
from semai_jax.origami.messages.guesses import Symbols, guess, symbols_under
from semai_jax.origami.messages.orientations import lengthwise
from semai_jax.origami.messages.seals import find_seals
from semai_jax.pool.format import erasure

SAMPLE = 8192  # The most read-outs that are grouped at once.
_RUNS = ((NOISY, 2), (CLEAN, 1), (NOISY, 1))  # The sampler's start, and its groupings from there.
_SEALS, _TRIALS = 8, 256  # For each grouping, and for each of its seals.
# The most frames that are checked. A wrong one has one chance in 2**48 to pass.
MAX_TRIALS = sum(rounds for _, rounds in _RUNS) * _SEALS * _TRIALS
_TRIALS_IF_UNSURE = 8
_LEGIBLE = 0.8


@dataclasses.dataclass(frozen=True)
class Message:
    frame: Frame | None  # None if it did not come back.
    needed: int
    found: list[int]  # The points of its patterns that were legible.
    readouts: int  # About how many are copies of those.


class Decoded(NamedTuple):
    messages: list[Message]  # The one with the most read-outs is first.
    rates: Rates | None  # None if too few patterns have enough copies to tell.
    trials: int  # The frames that were checked.


def decode(readouts: NDArray) -> Decoded:
    """Finds the messages in [count, rows, columns] probabilities that a site shows a dot."""
    readouts = np.asarray(readouts, np.float32)
    require(
        readouts.ndim == 3 and ((readouts >= 0) & (readouts <= 1)).all(),
        "read-outs must be [count, rows, columns] values from 0 to 1",
    )
    format.layouts(readouts.shape[1:])
    readouts = _informative(lengthwise(readouts, readouts.shape[1:]))
    random = np.random.default_rng(0)  # The same read-outs always give the same answer.
    messages: dict[Seal, Message] = {}
    rates, trials = None, 0
    for groups in _groupings(readouts, random):
        rates = rates or groups.rates
        guesses = guess(groups)
        for seal, is_sure in find_seals(guesses, readouts.shape[1:], _SEALS):
            known = messages.get(seal)
            if known and known.frame:
                continue
            symbols = symbols_under(seal, guesses)
            most = _TRIALS if is_sure or known else _TRIALS_IF_UNSURE
            frame, tried = _solve(symbols, seal.layout, most, random)
            trials += tried
            message = _describe(frame, symbols, seal.layout, max(1, len(readouts) / SAMPLE))
            if frame or (is_sure and len(message.found) >= len(known.found if known else [])):
                messages[seal] = message
        if messages and all(message.frame for message in messages.values()):
            break
    return Decoded(sorted(messages.values(), key=lambda one: -one.readouts), rates, trials)


def _informative(readouts: NDArray) -> NDArray:
    """Leaves out the nearly blank and the nearly full, which would bias the rates."""
    lit = (readouts > 0.5).mean((1, 2))
    return readouts[(lit > 0.1) & (lit < 0.9)]


def _groupings(readouts: NDArray, random: np.random.Generator) -> Iterator[Groups]:
    for seed, (expected, rounds) in enumerate(_RUNS if len(readouts) else ()):
        sample = readouts[random.permutation(len(readouts))[:SAMPLE]]
        yield from itertools.islice(groupings(sample, expected, seed), rounds)


def _solve(
    symbols: Symbols, layout: Layout, most: int, random: np.random.Generator
) -> tuple[Frame | None, int]:
    """The first frame that passes, and how many were checked."""
    tried: set[frozenset[int]] = set()
    if len(np.unique(symbols.points)) < layout.needed:
        return None, 0
    for chosen in itertools.islice(_selections(symbols, layout, random), most):
        if len(chosen) == layout.needed and frozenset(chosen) not in tried:
            tried.add(frozenset(chosen))
            frame = format.solve(symbols.points[chosen], symbols.words[chosen], layout)
            if frame.is_whole:
                return frame, len(tried)
    return None, len(tried)


def _selections(symbols: Symbols, layout: Layout, random: np.random.Generator) -> Iterator[Indices]:
    """Sets of symbols that may all be right, without end.

    First come the likeliest. Then the code's spare symbols point out wrong ones, among ever more
    of the likeliest (Forney's generalised minimum distance). Then the ranking is shaken at random.
    """
    needed = layout.needed
    log_odds = np.log(symbols.chances + 1e-12) - np.log(1 + 1e-12 - symbols.chances)
    ranked = _best_at_each_point(symbols, log_odds)
    yield ranked[:needed]
    spare = min(len(ranked) - needed, needed)
    for extra in range(2, spare + 1, 2 * (1 + spare // 64)):
        some = ranked[: needed + extra]
        words = symbols.words[some, 0]
        wrong = erasure.suspects(symbols.points[some], words, needed, layout.word_bits)
        yield some[~wrong][:needed]
    while True:
        shaken = log_odds + random.logistic(0, random.uniform(0.3, 1.5), len(log_odds))
        yield _best_at_each_point(symbols, shaken)[:needed]


def _best_at_each_point(symbols: Symbols, scores: NDArray) -> Indices:
    """One symbol for each point, from the highest score to the lowest."""
    order = np.argsort(-scores)
    return order[np.sort(np.unique(symbols.points[order], return_index=True)[1])]


def _describe(frame: Frame | None, symbols: Symbols, layout: Layout, scale: float) -> Message:
    """Once a message is back, it says itself which symbols were right."""
    legible = symbols.chances > _LEGIBLE
    if frame:
        right = (format.extend(frame, layout)[symbols.points] == symbols.words).all(1)
        legible = right & (symbols.chances > 1 - _LEGIBLE)
    found = np.unique(symbols.points[legible]).tolist()
    return Message(frame, layout.needed, found, round(scale * symbols.copies[legible].sum()))
