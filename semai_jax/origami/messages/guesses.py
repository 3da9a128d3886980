"""From groups of read-outs to a message's symbols, by listing what each group may be."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.origami.messages import format
from semai_jax.origami.messages.format import Bits, Points, Seal
from semai_jax.origami.messages.grouping import Floats, Groups, Indices
from semai_jax.origami.messages.orientations import orientations
from semai_jax.pool.format.erasure import Words

_MOST_FOR_A_GROUP, _MOST_IN_ALL = 256, 1 << 15
_LEAST_CHANCE = 1e-4
_CONVINCING_COPIES = 4  # A group of this size is no more likely to be junk than a larger one.


class Guesses(NamedTuple):
    """Patterns that the groups may be. Each takes consecutive rows, one for each orientation."""

    patterns: Bits  # [count, sites]
    groups: Indices
    chances: Floats
    copies: Indices  # Of each one's group.


class Symbols(NamedTuple):
    """The guesses that have a point under one seal, each once."""

    points: Points
    words: Words
    chances: Floats  # That it is the message's symbol at its point.
    copies: Indices  # How many read-outs are behind it.


def guess(groups: Groups) -> Guesses:
    turns = orientations(groups.lit.shape[1:])
    most = min(_MOST_FOR_A_GROUP, _MOST_IN_ALL // len(groups.lit))
    lists = [_likeliest(lit.ravel(), most) for lit in groups.lit]
    patterns, chances = map(np.concatenate, zip(*lists, strict=True))
    owners = np.repeat(np.arange(len(lists)), [len(turns) * len(one) for one, _ in lists])
    return Guesses(
        patterns=patterns[:, turns].reshape(-1, turns.shape[1]),
        groups=owners,
        chances=chances.repeat(len(turns)),
        copies=groups.copies[owners],
    )


def _likeliest(lit: Floats, most: int) -> tuple[Bits, Floats]:
    """The likeliest patterns, and their chances, if each site is lit with its own probability."""
    doubt = np.minimum(lit, 1 - lit)
    patterns = (lit > 0.5).astype(np.uint8)[None]
    chances: NDArray = (1 - doubt).prod(keepdims=True)
    for site in np.argsort(-doubt):
        changed = chances * doubt[site] / (1 - doubt[site])
        worthy = changed > (chances[-1] if len(chances) == most else _LEAST_CHANCE)
        if not worthy.any():
            break
        variants = patterns[worthy]
        variants[:, site] ^= 1
        chances = np.concatenate([chances, changed[worthy]])
        best = np.argsort(-chances, kind="stable")[:most]
        patterns, chances = np.concatenate([patterns, variants])[best], chances[best]
    return patterns, chances


def symbols_under(seal: Seal, guesses: Guesses) -> Symbols:
    """Weighs each guess that passes against the others of its group, and then of its point."""
    points = format.locate(guesses.patterns, seal)
    passes = points < seal.layout.span
    patterns, groups, chances, copies = Guesses._make(field[passes] for field in guesses)
    points = points[passes]
    # In both contests, the 1 stands for none of the guesses being right.
    odds = chances / seal.layout.pass_rate
    all_of_group = 1 + np.bincount(groups, odds)[groups]
    support = np.minimum(copies, _CONVINCING_COPIES) * odds / np.maximum(all_of_group - odds, 1)
    _, first, same = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
    same, points = same.ravel(), points[first]
    pooled = np.bincount(same, support)
    is_best = np.diff(groups, prepend=-1) > 0  # A group's guesses come in order of their chances.
    return Symbols(
        points=points,
        words=format.read(patterns[first], points, seal),
        chances=pooled / (1 + np.bincount(points, pooled)[points]),
        copies=np.bincount(same, copies * is_best).astype(np.int64),
    )
