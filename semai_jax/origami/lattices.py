"""Fitting a grid of sites to the dots of one structure, at any turn.

The dots repeat along the grid's rows and columns, which suggests a few angles and pitches. Each
way to lay the grid on those is weighed by how near its sites are to the dots, and by how well it
suits the structure's outline. A site's probability is the mean over them all, so a pattern that
leaves the grid's place in doubt gets doubtful sites. Points are complex numbers, x + iy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.origami.messages.orientations import orientations

Reals = NDArray[np.floating]
Points = NDArray[np.complexfloating]

# Lengths are in pixels at the reader's scale, where a dot's radius is about 3.
LARGEST_PITCH = 72
_PITCHES = np.geomspace(8, LARGEST_PITCH, 80, dtype=np.float32)
_ANGLES = np.linspace(0, np.pi, 90, endpoint=False, dtype=np.float32)
_SCATTER = 1.1  # Of a dot about its site.
_STRAY = 0.002  # The likelihood of a dot at no site, beside that of one right on a site.
_BORDER = 7.5  # From a tile's edge to its outer sites, as a rule.
_SUREST = 0.998  # No site is taken for more certain.
_KEPT_ANGLES, _KEPT_LINES = 4, 5


class Lattice(NamedTuple):
    sites: Reals  # [rows, columns]: the probability that each shows a dot.
    places: Points  # [rows, columns]: where they most likely are.


class _Outline(NamedTuple):
    centre: complex
    angle: float  # Of its length.
    squared: complex  # The mean of the square of a point's offset from the centre,
    spread: float  # and of its squared distance.
    is_solid: bool  # As a tile is, and a pair of arms is not.

    def half_side(self, angles: Reals) -> Reals:
        """That of a rectangle with the same spread in each direction."""
        variances = (self.spread + (self.squared * np.exp(-2j * angles)).real) / 2
        return np.sqrt(3 * np.maximum(variances, 0))


def fit_lattice(
    spots: Points, chances: Reals, grid: tuple[int, int], outline: Points | None = None
) -> Lattice:
    """Fits a grid to spots, of which there must be at least one.

    Args:
      spots: where dots may be.
      chances: that each is a dot.
      grid: its rows and columns. They come back in any of the orders that a turn or a mirror gives.
      outline: the pixels of the structure, if they are known.
    """
    shape = None if outline is None or not len(outline) else _describe(outline)
    origin = shape.centre if shape else complex(np.average(spots, weights=chances))
    spots = spots - origin
    angles = _likely_angles(spots, chances, grid, shape)
    poses, priors = _poses(spots, chances, grid, angles, shape)
    poses = _refined(poses, spots, chances, grid)

    row, column, misses = _nearest_sites(poses, spots, grid)
    likelihoods = np.log(_STRAY + np.exp(-0.5 * (misses / _SCATTER) ** 2)) @ chances
    scores = likelihoods + priors
    weights = np.exp(scores - scores.max())
    readings = np.zeros((len(poses), *grid))
    reach = 0.35 * np.abs(poses[:, 1:]).min(1, keepdims=True).clip(max=14)
    which = np.arange(len(poses))[:, None]
    np.maximum.at(readings, (which, row, column), chances * (misses < reach))

    best = scores.argmax()
    sites = np.average(_aligned(readings, readings[best]), 0, weights)
    down, across = np.indices(grid) - (np.array(grid)[:, None, None] - 1) / 2
    centre, along_rows, along_columns = poses[best]
    places = origin + centre + across * along_rows + down * along_columns
    return Lattice(sites.clip(1 - _SUREST, _SUREST), places)


def _describe(pixels: Points) -> _Outline:
    centre = complex(pixels.mean())
    squared, spread = complex(((pixels - centre) ** 2).mean()), float(pixels.var())
    rectangle = 6 * np.sqrt(max(spread**2 - abs(squared) ** 2, 0))  # Its area.
    is_solid = len(pixels) > max(0.9 * rectangle, 400)
    return _Outline(centre, float(np.angle(squared)) / 2, squared, spread, is_solid)


def _waves(places: Reals, chances: Reals) -> Points:
    """[angles, pitches]: how well [angles, spots] places repeat, and at what phase."""
    phases = places.astype(np.float32)[:, None] * (np.float32(2 * np.pi) / _PITCHES[:, None])
    weights = chances.astype(np.float32)
    return np.cos(phases) @ weights + 1j * (np.sin(phases) @ weights)


def _along(spots: Points, angles: Reals) -> Reals:
    return (spots * np.exp(-1j * angles[:, None])).real


def _likely_angles(
    spots: Points, chances: Reals, grid: tuple[int, int], shape: _Outline | None
) -> Reals:
    """Directions in which the rows may run."""
    places = _along(spots, _ANGLES)
    strengths = np.abs(_waves(places, chances))
    offsets = places - np.average(places, 1, chances)[:, None]
    deviations = np.sqrt(np.average(offsets**2, 1, chances))[:, None]

    def best_for(sites: int) -> Reals:
        """A pitch must let the sites span the dots, and not bunch the dots on one site."""
        if sites == 1:  # The most dots that lie on one line.
            return ((np.abs(places[:, None] - places[..., None]) < 2) @ chances).max(1)
        spans = deviations < (sites - 1) * _PITCHES / 2 + 2
        return (strengths * (spans & (deviations > _PITCHES / 4))).max(1)

    scores = best_for(grid[1]) + np.roll(best_for(grid[0]), len(_ANGLES) // 2)
    is_peak = (scores >= np.roll(scores, 1)) & (scores > np.roll(scores, -1))
    angles = _ANGLES[np.argsort(-scores * is_peak)[:_KEPT_ANGLES]]
    if shape and shape.is_solid:
        return np.append(angles, [shape.angle, shape.angle + np.pi / 2])
    return angles


def _poses(
    spots: Points, chances: Reals, grid: tuple[int, int], angles: Reals, shape: _Outline | None
) -> tuple[Points, Reals]:
    """[poses, 3] centres, steps along a row and steps along a column; and their log priors."""
    length, width = (
        _lines(spots, chances, sites, directions, shape)
        for sites, directions in ((grid[1], angles), (grid[0], angles + np.pi / 2))
    )
    middle_x, pitch_x, prior_x = (each[:, :, None] for each in length)
    middle_y, pitch_y, prior_y = (each[:, None] for each in width)
    parts = np.broadcast_arrays(middle_x + 1j * middle_y, pitch_x, 1j * pitch_y)
    poses = np.stack(parts, -1) * np.exp(1j * angles)[:, None, None, None]
    priors = prior_x + prior_y
    if shape and shape.is_solid:
        priors += _mostly_near(np.sin(2 * (angles - shape.angle)) / 2, 0.06)[:, None, None]
    return poses.reshape(-1, 3), priors.ravel()


def _lines(
    spots: Points, chances: Reals, sites: int, angles: Reals, shape: _Outline | None
) -> tuple[Reals, Reals, Reals]:
    """[angles, lines] middles, pitches and log priors of the best lines of sites at each angle."""
    places = _along(spots, angles).astype(np.float32)
    pitches = _PITCHES[:, None]
    phases = np.angle(_waves(places, chances))[..., None] / (2 * np.pi)
    shifts = np.arange(-sites, sites + 1) + (sites - 1) / 2 % 1  # Of the middle, in pitches.
    middles = (phases + shifts) * pitches
    pitches = np.broadcast_to(pitches, middles.shape)

    steps = places[:, None] / _PITCHES[:, None] - phases
    nearest = np.rint(steps)
    misses = (steps - nearest) * _PITCHES[:, None] / (1.3 * _SCATTER)
    gains = chances * np.log1p(np.exp(-0.5 * np.minimum(misses**2, 60)) / _STRAY)
    from_middle = nearest[:, :, None] - shifts[:, None]
    scores = ((np.abs(from_middle) < sites / 2) @ gains[..., None])[..., 0]

    priors = -np.log1p((middles / 15) ** 2) - np.log(pitches) * (sites > 1)
    if shape and shape.is_solid:
        room = shape.half_side(angles)[:, None, None] - _BORDER
        priors += _mostly_near(middles, 2) + _mostly_near((sites - 1) * pitches / 2 - room, 2.5)
    scores += priors
    # Neighbouring pitches are one line, which the refinement would only find twice.
    rivals = np.pad(scores, [(0, 0), (1, 1), (0, 0)], constant_values=-np.inf)
    scores -= 1e6 * ((scores < rivals[:, :-2]) | (scores <= rivals[:, 2:]))
    best = np.argpartition(-scores.reshape(len(angles), -1), _KEPT_LINES)[:, :_KEPT_LINES]
    middles, pitches, priors = (
        np.take_along_axis(each.reshape(len(angles), -1), best, 1)
        for each in (middles, pitches, priors)
    )
    return middles, pitches, priors


def _mostly_near(offsets: Reals, sigma: float) -> Reals:
    """A log prior that expects 0, and allows anything."""
    return np.log(0.02 + np.exp(-0.5 * np.minimum((offsets / sigma) ** 2, 60)))


def _nearest_sites(
    poses: Points, spots: Points, grid: tuple[int, int]
) -> tuple[NDArray[np.intp], NDArray[np.intp], Reals]:
    """[poses, spots] rows and columns of the nearest sites, and the distances to them."""
    centre, step_x, step_y = poses.T[..., None]
    middle_y, middle_x = (np.array(grid) - 1) / 2
    offsets, area = spots - centre, (step_x.conj() * step_y).imag
    column = np.rint((offsets.conj() * step_y).imag / area + middle_x).clip(0, grid[1] - 1)
    row = np.rint((step_x.conj() * offsets).imag / area + middle_y).clip(0, grid[0] - 1)
    misses = np.abs(offsets - (column - middle_x) * step_x - (row - middle_y) * step_y)
    return row.astype(np.intp), column.astype(np.intp), misses


def _refined(poses: Points, spots: Points, chances: Reals, grid: tuple[int, int]) -> Points:
    """Least squares, which also takes up the slight shear of a tilted or dried specimen."""
    row, column, misses = _nearest_sites(poses, spots, grid)
    weights = chances * np.exp(-0.5 * np.minimum(misses / 3, 8) ** 2)
    terms = np.stack([np.ones_like(misses), column - (grid[1] - 1) / 2, row - (grid[0] - 1) / 2], 1)
    weighted = terms * weights[:, None]
    stiffness = np.diag([0.1, 8, 8])  # A few dots cannot bend the grid to fit themselves.
    targets = weighted @ spots + poses @ stiffness
    return np.linalg.solve(weighted @ terms.swapaxes(1, 2) + stiffness, targets[..., None])[..., 0]


def _aligned(readings: Reals, model: Reals) -> Reals:
    """Each of [count, rows, columns] readings, turned or mirrored to agree best with `model`."""
    forms = readings.reshape(len(readings), -1)[:, orientations(model.shape)]
    best = (forms @ model.ravel()).argmax(1)
    return forms[np.arange(len(forms)), best].reshape(readings.shape)
