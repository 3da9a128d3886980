"""Finding the sizes and salts of the messages among grouped read-outs."""

from typing import NamedTuple

import numpy as np

from semai_jax.origami.messages import format
from semai_jax.origami.messages.format import Seal
from semai_jax.origami.messages.guesses import Guesses
from semai_jax.origami.messages.orientations import Grid, orientations

_MAX_WITNESSES = 256
_LEAST_CHANCE = 0.02
_SHARES = np.array([0.1, 0.4, 0.8])  # Of the groups, that may belong to one message.
# The log odds that one of the 65,280 seals reaches by chance once in a thousand searches or less.
_SURE = np.log(format.MAX_NEEDED * format.SALTS * len(_SHARES) * 1000)


class Lead(NamedTuple):
    seal: Seal
    is_sure: bool  # That some message has this seal.


def find_seals(guesses: Guesses, grid: Grid, most: int) -> list[Lead]:
    """The seals under which the likeliest guesses pass most often, the best first."""
    turns = len(orientations(grid))
    chances, copies = guesses.chances[::turns], guesses.copies[::turns]
    order = np.argsort(-chances * copies)
    order = order[chances[order] > _LEAST_CHANCE][:_MAX_WITNESSES]
    forms = guesses.patterns.reshape(len(chances), turns, -1)
    # A pattern that two groups guess would count twice.
    witnesses = list({min(map(bytes, forms[index])): index for index in order[::-1]}.values())
    if not witnesses:
        return []
    patterns = np.concatenate(forms[witnesses].swapaxes(0, 1))
    belongs = chances[witnesses, None] * _SHARES

    layouts, scores = format.layouts(grid), []
    for layout in layouts:
        points = format.locate_under_every_salt(patterns, layout)
        passes = (points < layout.span).reshape(format.SALTS, turns, -1).any(1)
        if_failed, if_passed = np.log1p(-belongs), np.log1p(belongs / layout.pass_rate - belongs)
        scores.append((passes @ (if_passed - if_failed) + if_failed.sum(0)).max(1))
    flat = np.concatenate(scores)
    return [
        Lead(Seal(layouts[index // format.SALTS], index % format.SALTS), bool(flat[index] > _SURE))
        for index in np.argsort(-flat)[:most].tolist()
        if flat[index] > 0
    ]
