"""Finding which read-outs are copies of one pattern, with nothing known of the patterns.

The model is a Dirichlet-process mixture. A read-out is a group's pattern in some pose, with dots
missed and added at two rates. A collapsed Gibbs sampler (Neal 2000, Algorithm 3) takes each
read-out from its group in turn and seats it again, so that groups form, grow and dissolve, and
junk ends up alone. Between sweeps, the rates are estimated from the groups.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.kernels import compiled
from semai_jax.origami.messages.orientations import Grid, orientations

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

MAX_GROUPS = 1024
_NO_GROUP = -1
_SHIFT_WEIGHT = 0.15  # Of a grid that was fitted a row or a column off, where that edge is empty.
_MIN_NOVELTY = 5.0  # The Dirichlet process's concentration: the weight of a new group.
_RELIABLE_SIZE = 3  # Two read-outs may be alike by chance.
_PRIOR_SITES = 10
_SHARP = 0.05  # The mean doubt about the sites of a group that shows its pattern.
_LEAST_SHARP_SHARE = 0.25  # Of the read-outs, for the rates to be reported.


class Rates(NamedTuple):
    missed: float  # The share of a pattern's dots that a read-out lacks.
    false: float  # The share of its empty sites that show a dot.


# What to expect of the rates, until some groups have enough copies to show them.
NOISY, CLEAN = Rates(missed=0.25, false=0.08), Rates(missed=0.02, false=0.01)


class Groups(NamedTuple):
    """From the largest to the smallest. Each is in an orientation of its own."""

    lit: Floats  # [groups, rows, columns] probabilities that a site of the pattern is lit.
    copies: Indices  # [groups]
    rates: Rates | None  # None if too few patterns have enough copies to tell.


def group(readouts: NDArray, seed: int = 0) -> Groups:
    """Rebuilds the patterns behind [count, rows, columns] probabilities that a site shows a dot."""
    _, second = itertools.islice(groupings(readouts, NOISY, seed), 2)
    return second


def groupings(readouts: NDArray, expected: Rates, seed: int) -> Iterator[Groups]:
    """Ever later groupings from one run of the sampler, without end."""
    sampler = _Sampler(readouts, expected, np.random.default_rng(seed))
    # With more read-outs, groups form in fewer sweeps.
    sweeps = int(np.clip(40_000 / max(len(readouts), 1), 5, 20))
    while True:
        for _ in range(sweeps):
            sampler.sweep()
        sampler.dissolve_twins()
        yield sampler.average(sweeps)


class _Sampler:
    def __init__(self, readouts: NDArray, expected: Rates, random: np.random.Generator) -> None:
        count, rows, columns = readouts.shape
        self.grid, self.random = (rows, columns), random
        self.dots = readouts.reshape(count, rows * columns).astype(np.float64)
        self.poses, self.pose_weights = _poses(readouts)
        self.expected = self.rates = expected
        self.novelty = 4 * _MIN_NOVELTY
        self.groups = np.full(count, _NO_GROUP)
        self.pose_of = np.zeros(count, np.int64)
        slots = min(max(count, 1), MAX_GROUPS)
        self.sizes = np.zeros(slots, np.int64)
        self.log_odds = np.zeros((slots, rows * columns))  # That each site of each group is lit.

    def sweep(self) -> NDArray[np.bool_]:
        """Seats every read-out again, and says which slots were given to new groups."""
        if_lit, if_empty = _likelihoods(self.dots, self.rates)
        evidence = np.log(if_lit / if_empty)
        is_new = np.zeros(len(self.sizes), np.bool_)
        _reseat(
            evidence,
            self.poses,
            self.pose_weights,
            self.novelty,
            self.random.random(len(evidence)),
            self.groups,
            self.pose_of,
            self.sizes,
            self.log_odds,
            is_new,
        )
        self.rates = self._estimate_rates()
        # One step towards the concentration at which this many groups are expected.
        count = max(len(evidence), 1)
        novelty = np.count_nonzero(self.sizes) / np.log1p(count / self.novelty)
        self.novelty = max(min(novelty, count / 2), _MIN_NOVELTY)
        return is_new

    def average(self, sweeps: int) -> Groups:
        """Averages each group over its life, which allows for doubt about its members."""
        lit, weights = np.zeros_like(self.log_odds), np.zeros(len(self.sizes))
        for _ in range(sweeps):
            is_new = self.sweep()
            lit[is_new], weights[is_new] = 0, 0
            used = self.sizes > 0
            lit[used] += self.sizes[used, None] * _sigmoid(self.log_odds[used])
            weights += self.sizes
        order = np.argsort(-self.sizes, kind="stable")[: np.count_nonzero(self.sizes)]
        mean = lit[order] / weights[order, None]
        copies = self.sizes[order]
        # High rates can explain away chance groups of unlike read-outs, but leave them blurred.
        doubt = np.minimum(mean, 1 - mean).mean(1)
        in_sharp_groups = copies[(copies >= _RELIABLE_SIZE) & (doubt < _SHARP)].sum()
        is_known = in_sharp_groups > _LEAST_SHARP_SHARE * len(self.groups)
        return Groups(mean.reshape(-1, *self.grid), copies, self.rates if is_known else None)

    def dissolve_twins(self) -> None:
        """Two large groups of one pattern would take very long to merge, a read-out at a time."""
        slots = np.argsort(-self.sizes)[: np.count_nonzero(self.sizes >= _RELIABLE_SIZE)]
        log_odds = self.log_odds[slots]
        signs = np.where(np.abs(log_odds) > 3, np.sign(log_odds), 0).astype(np.float32)
        for order in orientations(self.grid):
            agreeing = signs[:, order] @ signs.T
            compared = np.abs(signs[:, order]) @ np.abs(signs.T)
            twins = (agreeing == compared) & (compared > 0.75 * len(order))
            self.groups[np.isin(self.groups, slots[np.tril(twins, -1).any(1)])] = _NO_GROUP

    def _estimate_rates(self) -> Rates:
        """A step of expectation maximisation."""
        members = (self.groups != _NO_GROUP) & (self.sizes[self.groups] >= _RELIABLE_SIZE)
        dots = np.take_along_axis(self.dots[members], self.poses[self.pose_of[members]], 1)
        lit = _sigmoid(self.log_odds[self.groups[members]])
        if_lit, if_empty = _likelihoods(dots, self.rates)
        missed = (lit * (1 - dots) * self.rates.missed / if_lit).sum()
        false = ((1 - lit) * dots * self.rates.false / if_empty).sum()
        missed = (missed + _PRIOR_SITES * self.expected.missed) / (lit.sum() + _PRIOR_SITES)
        false = (false + _PRIOR_SITES * self.expected.false) / ((1 - lit).sum() + _PRIOR_SITES)
        return Rates(float(np.clip(missed, 0.001, 0.6)), float(np.clip(false, 0.001, 0.35)))


def _likelihoods(dots: Floats, rates: Rates) -> tuple[Floats, Floats]:
    """Of what was seen at each site, if the pattern has a dot there, and if it has none."""
    return (
        dots * (1 - rates.missed) + (1 - dots) * rates.missed,
        dots * rates.false + (1 - dots) * (1 - rates.false),
    )


def _sigmoid(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2


def _poses(readouts: NDArray) -> tuple[Indices, Floats]:
    """[poses, sites] orders of the sites, and each read-out's [count, poses] prior for them.

    Where all the dots of an edge were missed, the grid may have been fitted one step the other
    way. Rolling the empty edge round to the far side undoes that.
    """
    grid: Grid = readouts.shape[1:]
    sites, turns = np.arange(grid[0] * grid[1]).reshape(grid), orientations(grid)
    empty = readouts <= 0.5

    def weight(step: int, lines: Any) -> NDArray:
        return _SHIFT_WEIGHT * lines[:, -1 if step > 0 else 0] if step else np.ones(len(lines))

    poses, weights = [], []
    for down, across in itertools.product((0, 1, -1), repeat=2):
        poses.append(np.roll(sites, (down, across), (0, 1)).ravel()[turns])
        weights.append(weight(down, empty.all(2)) * weight(across, empty.all(1)))
    prior = np.repeat(np.transpose(weights), len(turns), axis=1)
    return np.concatenate(poses), np.ascontiguousarray(prior / prior.sum(1, keepdims=True))


@compiled
def _reseat(
    evidence: Floats,
    poses: Indices,
    pose_weights: Floats,
    novelty: float,
    draws: Floats,
    groups: Indices,
    pose_of: Indices,
    sizes: Indices,
    log_odds: Floats,
    is_new: NDArray[np.bool_],
) -> None:
    """One sweep. `evidence` is [count, sites] log odds that a site is lit, from one read-out."""
    slots, sites = log_odds.shape
    leanings = np.zeros((sites, slots))  # From -1 for surely empty to 1 for surely lit.
    weights = np.zeros((len(poses), slots))
    own = np.zeros(sites)
    for slot in range(slots):
        sizes[slot] = 0
        for site in range(sites):
            log_odds[slot, site] = 0
    end = 0  # No slot from here on is in use.
    for row in range(len(groups)):
        _move(evidence[row], poses[pose_of[row]], groups[row], 1, sizes, log_odds, leanings)
        end = max(end, groups[row] + 1)

    for row in range(len(groups)):
        _move(evidence[row], poses[pose_of[row]], groups[row], -1, sizes, log_odds, leanings)
        for site in range(sites):
            own[site] = np.tanh(evidence[row, site] / 2)
        total = _weigh(own, poses, pose_weights[row], sizes[:end], leanings, weights)
        slot, pose = _draw(weights, pose_weights[row], end, draws[row] * (total + novelty))
        if slot == _NO_GROUP:
            for free in range(slots):
                if sizes[free] == 0:
                    slot, end = free, max(end, free + 1)
                    is_new[slot] = True
                    break
        groups[row], pose_of[row] = slot, pose
        _move(evidence[row], poses[pose], slot, 1, sizes, log_odds, leanings)


@compiled
def _move(
    evidence: Floats,
    pose: Indices,
    slot: int,
    sign: int,
    sizes: Indices,
    log_odds: Floats,
    leanings: Floats,
) -> None:
    """Adds a read-out to a group, or takes it out."""
    if slot == _NO_GROUP:
        return
    sizes[slot] += sign
    for site in range(len(pose)):
        log_odds[slot, site] += sign * evidence[pose[site]]
        leanings[site, slot] = 1 - 2 / (1 + np.exp(log_odds[slot, site]))


@compiled
def _weigh(
    own: Floats, poses: Indices, prior: Floats, sizes: Indices, leanings: Floats, weights: Floats
) -> float:
    """Fills in how well a read-out fits each group in each pose, where a new group would be 1."""
    total = 0.0
    for pose in range(len(poses)):
        if prior[pose] == 0:
            continue
        fits = weights[pose]
        for slot in range(len(sizes)):
            fits[slot] = prior[pose] * sizes[slot]
        for site in range(len(own)):
            leaning, theirs = own[poses[pose, site]], leanings[site]
            for slot in range(len(sizes)):
                fits[slot] *= 1 + leaning * theirs[slot]
        for slot in range(len(sizes)):
            total += fits[slot]
    return total


@compiled
def _draw(weights: Floats, prior: Floats, end: int, mark: float) -> tuple[int, int]:
    """The slot and pose at which the running sum of the weights passes the mark, if any."""
    for pose in range(len(prior)):
        for slot in range(end if prior[pose] > 0 else 0):
            mark -= weights[pose, slot]
            if mark < 0:
                return slot, pose
    return _NO_GROUP, 0
