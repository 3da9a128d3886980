"""Finding the sizes and salts of the messages among grouped read-outs."""

from typing import NamedTuple

import numpy as np

from semai_jax.origami.messages import format
from semai_jax.origami.messages.format import Seal
from semai_jax.origami.messages.grouping import Groups
from semai_jax.origami.messages.orientations import orientations

_MAX_WITNESSES = 256
_SHARES = np.array([0.1, 0.4, 0.8])  # Of the groups, that may belong to one message.
# The log odds that one of the 65,280 seals reaches by chance once in a thousand searches or less.
_SURE = np.log(format.MAX_NEEDED * format.SALTS * len(_SHARES) * 1000)


class Lead(NamedTuple):
    seal: Seal
    is_sure: bool  # That some message has this seal.


def find_seals(groups: Groups, most: int) -> list[Lead]:
    """The seals under which most of the groups' likeliest patterns have a point, the best first."""
    grid = groups.lit.shape[1:]
    turns = orientations(grid)
    lit = groups.lit.reshape(len(groups.lit), turns.shape[1])
    exact = np.maximum(lit, 1 - lit).prod(1)
    order = np.argsort(-exact * groups.copies)[:_MAX_WITNESSES]
    turned = (lit[order] > 0.5).astype(np.uint8)[:, turns]
    # A pattern that came twice would count as two witnesses.
    distinct = {min(map(bytes, forms)): index for index, forms in enumerate(turned)}
    witnesses = list(distinct.values())
    patterns = turned[witnesses].swapaxes(0, 1).reshape(-1, turns.shape[1])
    belongs = exact[order][witnesses, None] * _SHARES

    layouts, scores = format.layouts(grid), []
    for layout in layouts:
        points = format.locate_under_every_salt(patterns, layout)
        passes = (points < layout.span).reshape(format.SALTS, len(turns), -1).any(1)
        if_failed, if_passed = np.log1p(-belongs), np.log1p(belongs / layout.pass_rate - belongs)
        scores.append((passes @ (if_passed - if_failed) + if_failed.sum(0)).max(1))
    flat = np.concatenate(scores)
    return [
        Lead(Seal(layouts[index // format.SALTS], index % format.SALTS), bool(flat[index] > _SURE))
        for index in np.argsort(-flat)[:most].tolist()
        if flat[index] > 0
    ]
