"""Wishes -> inserts that meet every constraint.

A loose strand cannot be left out as a coded oligo can, so it gives up its cheapest values instead.
"""

import functools

import jax
import numpy as np

from semai_jax.dna.bases import A, Bases, C, G, from_text
from semai_jax.dna.drift import Floats
from semai_jax.dna.ragged import Indices
from semai_jax.dna.trellis import cheapest_bases, gc_limits
from semai_jax.images.tiles import in_batches
from semai_jax.pool.loose.format import Roster
from semai_jax.pool.primers import Primers
from semai_jax.pool.writing import screen

MAX_COST = 16.0

_FORBIDDEN = 4 * MAX_COST
_BATCH = 256
_TRIES = 32  # Of one strand, for each number of changes.
_CHANGES = (1, 2, 4, 8, 16, 32)

_search = jax.jit(cheapest_bases, static_argnums=(1, 2, 3))


def write(roster: Roster, slots: Indices, costs: Floats, primers: Primers) -> tuple[Indices, Bases]:
    """The slots that could be written, which is nearly always all of them, and their inserts.

    Args:
      roster: the entry's.
      slots: [count] those to write.
      costs: [count, payload, 4] the price of each value at each place, from 0 to `MAX_COST`.
      primers: that will flank the inserts.
    """
    addresses = roster.addresses()[slots]
    by_base = np.empty_like(costs)
    np.put_along_axis(by_base, roster.spellings(slots, costs.shape[1]) - A, costs, -1)
    by_base = np.hstack([_FORBIDDEN * (addresses[..., None] - A != np.arange(4)), by_base])

    inserts = _cheapest(by_base, primers)
    good = _passes(inserts, addresses, primers)
    for row in np.flatnonzero(~good):
        mended = _mended(inserts[row], by_base[row], addresses[row], primers)
        if mended is not None:
            inserts[row], good[row] = mended, True
    return slots[good], inserts[good]


def _mended(insert: Bases, costs: Floats, address: Bases, primers: Primers) -> Bases | None:
    """Breaks a stretch that is like a primer, by forcing ever more changes at random places."""
    random = np.random.default_rng(0)
    for changes in _CHANGES:
        places = random.integers(len(address), len(insert), (_TRIES, changes))
        forced = np.tile(costs, (_TRIES, 1, 1))
        forced[np.arange(_TRIES)[:, None], places, insert[places] - A] = _FORBIDDEN
        tries = _cheapest(forced, primers)
        tries = tries[_passes(tries, address, primers)]
        if len(tries):
            return tries[costs[np.arange(len(insert)), tries - A].sum(1).argmin()]
    return None


def _passes(inserts: Bases, addresses: Bases, primers: Primers) -> np.ndarray:
    has_address = (inserts[:, : addresses.shape[-1]] == addresses).all(1)
    return has_address & screen.passes(inserts, primers)


def _cheapest(costs: Floats, primers: Primers) -> Bases:
    left, right = (tuple(from_text(primer).tolist()) for primer in (primers.left, primers.right))
    flank_gc, flank_length = sum(base in (C, G) for base in left + right), len(left + right)
    limits = gc_limits(costs.shape[1], flank_gc, flank_length)
    fewest, most = gc_limits(flank_length)
    if fewest <= flank_gc <= most:  # Then the screen holds the insert alone to the range too.
        alone = gc_limits(costs.shape[1])
        limits = max(limits[0], alone[0]), min(limits[1], alone[1])
    search = functools.partial(_search, before=left, after=right, gc=limits)
    return in_batches(search, _BATCH, costs.astype(np.float32))
