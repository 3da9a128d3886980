"""Rounding to bases that can be synthesised: no run over 3, and 45-55% GC.

A Viterbi search over (last base, its run) finds the cheapest bases with no long run. If their GC is
out of range, a bisection finds the toll on G and C that brings it to the nearer limit. The last
search also drops every path that could no longer end within the limits, so they always hold.

The result is the cheapest of all valid strands when the run limit alone gives a valid one, or when
some toll reaches the limit exactly. Otherwise it is valid, and may cost a little more.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from semai_jax.dna.bases import PAD, A, C, G, T
from semai_jax.dna.limits import GC_PERCENT, MAX_RUN
from semai_jax.errors import require

_BASES = np.arange(A, T + 1)
_IS_GC = np.isin(_BASES, (C, G)).astype(np.float32)[:, None]
_BISECTIONS = 8
_OCTAVES = 14  # Of tolls, below the largest that could be needed.


class _Paths(NamedTuple):
    """The best path into each state, as a [last base - 1, strands] array for each run."""

    cost: list[Array]
    gc: list[Array]


def nearest_bases(
    values: ArrayLike, before: Sequence[int] = (), after: Sequence[int] = ()
) -> Array:
    """Rounds to the valid strands at the least squared distance, with a straight-through gradient.

    Args:
      values: [..., length] floats, on the scale where A, C, G, T are 1 to 4.
      before: the bases that will precede each strand, such as a primer. No run over 3 crosses the
        joint. They are not counted in the GC share, and are fixed when the function is traced.
      after: likewise, the bases that will follow it.

    Returns:
      [..., length] bases 1-4, as floats.
    """
    values = jnp.asarray(values)
    fixed = jax.lax.stop_gradient(values)
    costs = (fixed[..., None].astype(jnp.float32) - _BASES) ** 2
    return cheapest_bases(costs, before, after).astype(values.dtype) + (values - fixed)


def gc_limits(length: int, flank_gc: int = 0, flank_length: int = 0) -> tuple[int, int]:
    """The fewest and the most G and C in `length` bases that put them, with flanks, in range.

    Where no count is in range, as for 7 bases, these are the counts on either side of it.
    """
    total = length + flank_length
    fewest, most = -(-GC_PERCENT[0] * total // 100), GC_PERCENT[1] * total // 100
    return min(fewest, most) - flank_gc, max(fewest, most) - flank_gc


def cheapest_bases(
    costs: ArrayLike,
    before: Sequence[int] = (),
    after: Sequence[int] = (),
    gc: tuple[int, int] | None = None,
) -> Array:
    """The search behind `nearest_bases`, for any costs.

    Args:
      costs: [..., length, 4] the price of A, C, G and T at each place. One that is not finite
        counts as 0.
      before: as for `nearest_bases`.
      after: likewise.
      gc: the fewest and the most G and C in a strand; by default, `gc_limits(length)`.

    Returns:
      [..., length] bases 1-4, as uint8.
    """
    costs = jnp.asarray(costs, jnp.float32)
    *batch, length, _ = costs.shape
    fewest, most = gc or gc_limits(length)
    require(length >= 2, f"a strand needs at least 2 bases, not {length}")
    require(
        max(fewest, 0) <= min(most, length),
        f"no strand of {length} bases has from {fewest} to {most} G and C",
    )
    # Strands are innermost, so that each step is a few SIMD loops.
    costs = costs.reshape(-1, length, 4).transpose(1, 2, 0)
    costs = jnp.where(jnp.isfinite(costs), costs, 0)
    costs -= costs.min(1, keepdims=True)
    costs /= jnp.maximum(costs.max((0, 1)), 1e-30)
    first, closing = _opening(before, costs.shape[-1]), _closing(after)

    def gc_under(toll: Array) -> Array:
        def step(paths: _Paths, cost: Array) -> tuple[_Paths, None]:
            return _extend(paths, cost + toll * _IS_GC)[0], None

        last, _ = jax.lax.scan(step, first, costs)
        return _finish(last, closing)[0]

    free = gc_under(jnp.zeros(costs.shape[-1]))
    limit = jnp.clip(free, fewest, most)
    side = jnp.sign(free - limit)

    def toll_at(octave: Array) -> Array:
        return side * 4 * 2**-octave

    def bisect(turn: Array, enough: Array) -> Array:
        lower = enough + _OCTAVES / 2.0 ** (turn + 1)
        return jnp.where(side * (gc_under(toll_at(lower)) - limit) <= 0, lower, enough)

    toll = toll_at(jax.lax.fori_loop(0, _BISECTIONS, bisect, jnp.zeros_like(free)))
    limits = jnp.where(side == 0, fewest, limit), jnp.where(side == 0, most, limit)
    bases = _search(costs + toll * _IS_GC, first, closing, limits)
    return bases.T.reshape(*batch, length)


def _search(costs: Array, first: _Paths, closing: Array, limits: tuple[Array, Array]) -> Array:
    """[length, 4, strands] costs to [length, strands] bases whose GC count is within the limits.

    Some path always survives: G or C can start a new run after any base, and so can A or T.
    """

    def forward(paths: _Paths, place: tuple[Array, Array]) -> tuple[_Paths, Array]:
        cost, places_left = place
        return _extend(paths, cost, (limits[0] - places_left, limits[1]))

    def backward(state: Array, sources: Array) -> tuple[Array, Array]:
        base = state % 4
        source = jnp.take_along_axis(sources, base[None], 0)[0]
        return jnp.where(state < 4, source, state - 4), (base + A).astype(jnp.uint8)

    last, sources = jax.lax.scan(forward, first, (costs, jnp.arange(len(costs))[::-1]))
    _, state = _finish(last, closing)
    return jax.lax.scan(backward, state, sources, reverse=True)[1]


def _extend(
    paths: _Paths, cost: Array, limits: tuple[Array, Array] | None = None
) -> tuple[_Paths, Array]:
    """Adds a base. Also returns, for each base, the state from which a new run of it starts."""

    def allowed(price: Array, gc: Array) -> Array:
        if limits is None:
            return price
        return jnp.where((gc >= limits[0]) & (gc <= limits[1]), price, jnp.inf)

    states = jnp.arange(4 * MAX_RUN, dtype=jnp.int32).reshape(MAX_RUN, 4, 1)
    runs: list[tuple[Array, ...]] = list(zip(paths.cost, paths.gc, states, strict=True))
    if limits is None:  # Then only the cheapest run of each base can be the one to follow.
        runs = [_cheapest(runs)]
    others = []
    for (prices, counts, sources), base in itertools.product(runs, range(4)):
        gc = counts[base] + _IS_GC
        price = jnp.where(base + A == _BASES[:, None], jnp.inf, allowed(prices[base], gc))
        others.append((price, gc, sources[base]))
    best, best_gc, source = _cheapest(others)
    longer_gc = [gc + _IS_GC for gc in paths.gc[:-1]]
    totals = [best, *map(allowed, paths.cost[:-1], longer_gc, strict=True)]
    return _Paths([price + cost for price in totals], [best_gc, *longer_gc]), source


def _cheapest(options: Sequence[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Chooses, element by element, the option whose first array is least."""
    best = options[0]
    for option in options[1:]:
        better = option[0] < best[0]
        best = tuple(jnp.where(better, new, old) for new, old in zip(option, best, strict=True))
    return best


def _finish(paths: _Paths, closing: Array) -> tuple[Array, Array]:
    """The GC count of each strand's cheapest path, and its state: 4 * (run - 1) + base - 1."""
    state = (jnp.stack(paths.cost) + closing).reshape(4 * MAX_RUN, -1).argmin(0).astype(jnp.int32)
    return jnp.take_along_axis(jnp.concatenate(paths.gc), state[None], 0)[0], state


def _opening(before: Sequence[int], strands: int) -> _Paths:
    base, run = _leading_run(list(before)[::-1])
    cost = np.full((MAX_RUN, 4, 1), np.inf, np.float32)
    if run:
        cost[min(run, MAX_RUN) - 1, base - A] = 0
    else:
        cost[-1] = 0  # Any base then starts a new run, and none goes on with one.
    shape = MAX_RUN, 4, strands
    return _Paths(list(jnp.broadcast_to(cost, shape)), list(jnp.zeros(shape)))


def _closing(after: Sequence[int]) -> Array:
    """What ending in each state costs."""
    base, run = _leading_run(list(after))
    too_long = (np.arange(1, MAX_RUN + 1)[:, None] + run > MAX_RUN) & (base == _BASES)
    return jnp.where(too_long[..., None], jnp.inf, 0.0)


def _leading_run(bases: list[int]) -> tuple[int, int]:
    for base, run in itertools.groupby(bases):
        require(A <= base <= T, f"bases are numbered from 1 to 4, not {base}")
        return int(base), len(list(run))
    return PAD, 0
