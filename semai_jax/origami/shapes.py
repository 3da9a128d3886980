"""Random outlines of origami: tiles, jointed rods, wireframes, rings and lumps."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from semai_jax.origami.micrographs import HEIGHT, WIDTH

Plane = NDArray[np.floating]  # [HEIGHT, WIDTH].
# From each pixel's place in the shape's own axes, its distance outside it; negative within.
Shape = Callable[[Generator, Plane, Plane, float], Plane]

Y, X = np.indices((HEIGHT, WIDTH), np.float32)


def turned(x: float, y: float, angle: float) -> tuple[Plane, Plane]:
    """Each pixel's place along and across axes that start at (x, y)."""
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    right, below = X - float(x), Y - float(y)
    return right * cos + below * sin, below * cos - right * sin


def length(x: Plane, y: Plane) -> Plane:
    return np.sqrt(x * x + y * y)  # Several times as fast as `np.hypot`.


def tile(random: Generator, along: Plane, across: Plane, size: float) -> Plane:
    corner = random.uniform(2, 9)
    past_end = np.abs(along) - size * random.uniform(34, 50) + corner
    past_side = np.abs(across) - size * random.uniform(20, 36) + corner
    inside = np.minimum(np.maximum(past_end, past_side), 0)
    return length(np.maximum(past_end, 0), np.maximum(past_side, 0)) + inside - corner


def rods(random: Generator, along: Plane, across: Plane, size: float) -> Plane:
    """One to three bundles of helices that meet at a joint."""
    arms = random.choice([1, 2, 3], p=[0.2, 0.65, 0.15])
    angles = np.cumsum(random.uniform(0.5, 2.6, arms))
    reach = size * random.uniform(30, 55) * (1.6 if arms == 1 else 1)
    ends = reach * random.uniform(0.8, 1, arms) * np.exp(1j * angles)
    joint = -ends.sum() / (arms + 1)
    distance = _to_segments(along, across, [(joint, joint + end) for end in ends])
    return distance - size * random.choice([random.uniform(1.6, 3), random.uniform(2, 5)])


def wireframe(random: Generator, along: Plane, across: Plane, size: float) -> Plane:
    sides = random.integers(3, 7)
    angles = 2 * np.pi * (np.arange(sides) + random.normal(0, 0.08, sides)) / sides
    corners = size * random.uniform(24, 42) * np.exp(1j * angles)
    edges = list(itertools.pairwise([*corners, corners[0]]))
    if random.random() < 0.4:
        edges += [(0j, corner) for corner in corners[::2]]
    return _to_segments(along, across, edges) - size * random.uniform(1.3, 5)


def ring(random: Generator, along: Plane, across: Plane, size: float) -> Plane:
    """An oval, which is hollow half of the time."""
    outside = length(along / random.uniform(1, 1.4), across) - size * random.uniform(18, 34)
    return outside if random.random() < 0.5 else np.abs(outside) - size * random.uniform(2, 7)


def _to_segments(x: Plane, y: Plane, segments: list[tuple[complex, complex]]) -> Plane:
    nearest = np.full_like(x, np.inf)
    for start, end in segments:
        origin, step = complex(start), complex(end - start)
        right, below = x - origin.real, y - origin.imag
        share = ((right * step.real + below * step.imag) / abs(step) ** 2).clip(0, 1)
        nearest = np.minimum(nearest, length(right - share * step.real, below - share * step.imag))
    return nearest
