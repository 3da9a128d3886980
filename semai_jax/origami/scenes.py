"""Made-up micrographs of many kinds, from which a reader learns what is a dot and what is not.

A scene has structures of one kind, in negative stain or plain, among specks, particles and grain.
Its dots are all dark or all bright. Nothing here is taken from a real micrograph.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from semai_jax.origami import shapes
from semai_jax.origami.micrographs import HEIGHT, MAX_DOTS, WIDTH, DotSettings, Micrographs
from semai_jax.origami.shapes import Plane, X, Y

_KINDS: dict[shapes.Shape | None, float] = {
    shapes.tile: 0.23,
    shapes.rods: 0.45,
    shapes.wireframe: 0.08,
    shapes.ring: 0.06,
    None: 0.18,  # Bare film, where dots may lie anywhere.
}
_FAR = 99.0  # From any structure, in pixels.
_HEAVIEST_GRAIN = 0.055  # Its deviation in grey levels. More would hide the dots.


def draw_scene(random: Generator, settings: DotSettings) -> Micrographs:
    """One image, with MAX_DOTS slots."""
    shape = list(_KINDS)[random.choice(len(_KINDS), p=list(_KINDS.values()))]
    outside = _structures(random, shape) if shape else np.full_like(X, _FAR)
    centres = _centres(random, outside, settings)
    sign = {"dark": -1, "bright": 1}.get(settings.polarity) or int(random.choice([-1, 1]))

    levels = _specimen(random, outside)
    for _ in range(random.choice(4, p=[0.42, 0.36, 0.16, 0.06])):
        _add_speck(random, levels, outside, centres, sign)
    heavy = random.random() < (0.13 if shape else 0.7)  # In grain.
    if random.random() < (0.7 if heavy else 0.1):
        levels = _with_particle(random, levels, centres, 2.2 if heavy else 1)
    levels = _exposed(random, levels, heavy)
    dots = _add_dots(random, levels, centres, sign, settings)

    if random.random() < 0.25:  # As in a picture that was out of focus, or resized.
        levels = ndimage.gaussian_filter(levels, random.uniform(0.4, 0.9))
    levels += random.uniform(0, 1.1 * settings.noise[1]) * _noise(random)
    limit = random.uniform(0.44, 0.5) if random.random() < 0.15 else 0.5
    pixels = np.rint(255 * (0.5 + levels.clip(-limit, limit))).astype(np.uint8)
    return Micrographs(pixels, np.int32(len(centres)), dots, outside < 0)


def _noise(random: Generator) -> Plane:
    return random.standard_normal((HEIGHT, WIDTH), np.float32)


def _waves(random: Generator, sigma: float) -> Plane:
    """Noise of variance 1, blurred by `sigma`."""
    step = max(1, int(sigma))

    def weights(side: int) -> Plane:
        offsets = (np.arange(side)[:, None] - np.arange(-step, side + step, step)) / sigma
        bells = np.exp(-0.5 * np.minimum(offsets**2, 40), dtype=np.float32)
        return bells / np.linalg.norm(bells, axis=1, keepdims=True)

    down, across = weights(HEIGHT), weights(WIDTH)
    return down @ random.standard_normal((down.shape[1], across.shape[1]), np.float32) @ across.T


def _structures(random: Generator, shape: shapes.Shape) -> Plane:
    """The distance outside one structure and its neighbours, which do not touch."""
    size = random.uniform(0.4, 0.8) if random.random() < 0.2 else random.uniform(0.8, 1.15)
    centred = random.random() < (0.4 if shape is shapes.tile else 0.7)
    centre = np.array([WIDTH, HEIGHT]) * (
        0.5 + random.uniform(-1, 1, 2) * (0.1 if centred else 0.5)
    )
    outside = shape(random, *shapes.turned(centre[0], centre[1], random.uniform(0, 7)), size)
    for _ in range(random.integers(3) if centred else 4):
        x, y = random.uniform([-35, -35], [WIDTH + 35, HEIGHT + 35])
        neighbour = shape(random, *shapes.turned(x, y, random.uniform(0, 7)), size)
        if (neighbour + outside).min() > 7:
            outside = np.minimum(outside, neighbour)
    return outside + random.uniform(0.1, 0.9 if outside.min() < -8 else 0.4) * _waves(random, 4)


def _centres(random: Generator, outside: Plane, settings: DotSettings) -> NDArray[np.float64]:
    """[dots, 2] places on the structures or close by, free or on a lattice."""
    if random.random() < 0.1:
        return np.zeros((0, 2))
    on_lattice = random.random() < 0.14
    if outside.min() == _FAR:
        room = outside > 0
    elif outside.min() < -8:
        room = outside < (-3.5 if random.random() < 0.85 else 4)
    else:
        room = outside < (random.uniform(8, 20) if on_lattice or random.random() < 0.3 else 0.5)
    if random.random() < 0.6:  # In a crop, only the structure in the middle carries dots.
        middle = shapes.length((X - WIDTH / 2) / 56, (Y - HEIGHT / 2) / 42) < 1
        room = room & middle if (room & middle).sum() > 150 else room
    if on_lattice:
        pitch = settings.spacing * (0.95 + 0.8 * random.random(2) ** 2)
        sites = (np.indices((19, 19)).reshape(2, -1).T - 9 + random.random(2)) * pitch @ [1, 1j]
        sites = sites * np.exp(7j * random.random()) + complex(WIDTH, HEIGHT) / 2
        points = random.permutation(np.column_stack([sites.real, sites.imag]))
        points = points[random.random(len(points)) < random.uniform(0.25, 0.8)]
    else:
        points = random.uniform(0, [WIDTH - 1, HEIGHT - 1], (2500, 2))
    points = points[((points > 1) & (points < [WIDTH - 2, HEIGHT - 2])).all(1)]
    points = points[room[tuple(np.rint(points).astype(int).T[::-1])]]
    if on_lattice:
        return points[:MAX_DOTS]
    chosen = []
    gap = settings.spacing * random.uniform(0.87, 1)
    side_by_side = random.random() < 0.25
    for _ in range(random.choice([1, 2, *range(1, 13)])):
        if len(points):
            chosen.append(points[0])
            distances = np.linalg.norm(points - points[0], axis=1)
            order = np.argsort(distances) if side_by_side else np.arange(len(points))
            points = points[order[distances[order] >= gap]]
    return np.reshape(chosen, (-1, 2))


def _specimen(random: Generator, outside: Plane) -> Plane:
    """Levels beside the film's, on a scale where the structures' own contrast is about 1."""
    levels = random.uniform(0, 0.13) * _waves(random, random.uniform(7, 25))
    if outside.min() == _FAR:
        return levels
    covered = 0.5 - 0.5 * np.tanh(outside / random.uniform(0.8, 2.4))
    is_thin = outside.min() > -8
    beads = random.uniform(0.02, 0.15 if is_thin else 0.08) * _waves(random, random.uniform(1.5, 4))
    uneven = _waves(random, random.uniform(7, 14))
    if random.random() < 0.2:  # Without negative stain, as by cryo-EM or AFM.
        return levels + covered * random.choice([-1, 1]) * (0.7 + beads + 0.08 * uneven)
    beyond = np.maximum(outside, 0)
    rim = np.exp(-beyond / random.uniform(2.5, 11))
    pool = np.exp(-((beyond / random.uniform(9, 26)) ** 2))
    share = random.uniform(0.2, 0.9) if is_thin else random.random() ** 2
    stain = (share * pool + (1 - share) * rim) * (1 + random.uniform(0.08, 0.28) * uneven)
    lift = random.uniform(0.3, 1.15) if is_thin else random.uniform(0.5, 1.7)
    lift *= 1 + beads + (0.2 * _waves(random, 12) if is_thin else 0)
    return levels - stain + covered * lift * (stain if random.random() < 0.5 else 1)


def _add_speck(
    random: Generator, levels: Plane, outside: Plane, centres: NDArray[np.float64], sign: int
) -> None:
    """A round speck off the structure. Most keep the stain out, and so are bright."""
    reach = random.choice([4, 12, np.inf]) if outside.min() < _FAR else np.inf
    places = np.argwhere((outside > 1) & (outside < reach))
    if not len(places):
        return
    # One that clings to a structure does so at an end or a corner.
    picks = places[random.integers(len(places), size=12 if reach == 4 else 1)]
    y, x = picks[np.linalg.norm(picks - picks.mean(0), axis=1).argmax()] + random.random(2) - 0.5
    if np.linalg.norm(centres - [x, y], axis=1).min(initial=_FAR) < 7:
        return
    radius, height = random.triangular(1.3, 3, 5.5), random.uniform(0.3, 1.5)
    bright = random.random() < 0.85
    # One that nothing could tell from a dot would teach the reader to miss dots.
    opposite = len(centres) > 2 and bright != (sign > 0)
    if not opposite and (outside.min() == _FAR or not bright):
        height *= 0.15
    elif not opposite:  # With no stain on it, it is little brighter than the film.
        beneath = levels[min(round(y), HEIGHT - 1), min(round(x), WIDTH - 1)]
        height = float(np.clip(random.uniform(-0.1, 0.55) - beneath, 0.1, 0.95))
    along, across = shapes.turned(x, y, random.uniform(0, 7))
    past_edge = shapes.length(along / random.uniform(1, 1.3), across) - radius
    body = 0.5 - 0.5 * np.tanh(past_edge / random.uniform(0.9, 2))
    halo = random.uniform(0, 0.35) * np.exp(-np.maximum(past_edge, 0) / random.uniform(2, 7))
    levels += (1 if bright else -1) * height * (body - halo * (1 - body))


def _with_particle(
    random: Generator, levels: Plane, centres: NDArray[np.float64], strength: float
) -> Plane:
    """Something too large to be a dot: ragged, and often with a fringe or a hollow."""
    x, y = random.uniform(0, [WIDTH, HEIGHT])
    radius = random.triangular(6, 7.5, 17)
    if np.linalg.norm(centres - [x, y], axis=1).min(initial=_FAR) < radius - 2:
        return levels
    along, across = shapes.turned(x, y, random.uniform(0, 7))
    past_edge = shapes.length(along / random.uniform(1, 1.4), across) - radius
    past_edge += random.uniform(0, 1.6) * _waves(random, 2.5)
    body = 0.5 - 0.5 * np.tanh(past_edge / random.uniform(0.6, 2))
    fringe = random.uniform(0, 1.2) * np.exp(-np.minimum((past_edge - 2.5) ** 2 / 6, 30))
    if random.random() < 0.5:
        hollow = shapes.length(along - random.normal(0, radius / 4), across) / radius
        depth = random.uniform(0.5, 1.6) * (1 + random.uniform(0, 0.8) * _waves(random, 1.2))
        body *= 1 - depth * np.exp(-np.minimum(random.uniform(4, 12) * hollow**2, 30))
    fringe *= 1 + random.uniform(0, 0.5) * _waves(random, 3)
    return levels + strength * random.choice([-1, 1]) * random.uniform(0.4, 1.6) * (body - fringe)


def _clumps(random: Generator) -> Plane:
    """How strong the grain is in each place. Real grain has patches where it nearly makes a dot."""
    gains = np.ones_like(X)
    for x, y in random.uniform(0, [WIDTH, HEIGHT], (random.integers(1, 6), 2)).tolist():
        distances = shapes.length(X - x, Y - y) / random.uniform(3, 8)
        gains += random.uniform(0.5, 2) * np.exp(-np.minimum(distances**2, 30))
    return gains


def _exposed(random: Generator, levels: Plane, heavy: bool) -> Plane:
    """Grey levels around 0, with grain, stretched and cut off as a microscopist would."""
    strength = random.uniform(0.2, 0.9) if heavy else random.uniform(0.025, 0.16)
    size = random.uniform(0.5, 1.7)
    grain = ndimage.gaussian_filter(_noise(random), size)
    if random.random() < 0.4:  # Defocus takes out the longest waves.
        grain -= random.uniform(0.4, 1) * ndimage.gaussian_filter(grain, 2 * size)
    unevenness = _clumps(random) if random.random() < (0.7 if heavy else 0.3) else 1
    levels = levels + strength / grain.std() * grain * unevenness
    tail = random.choice([0, 0.5, 0.5, random.uniform(0.5, 4)]) * (3 if heavy else 1)
    low, high = np.percentile(levels, [tail, 100 - tail]).tolist()
    span = 0.56 if random.random() < 0.5 else random.uniform(0.12, 0.62)
    gain = min(span / (high - low), random.uniform(0.6, 1) * _HEAVIEST_GRAIN / strength)
    return gain * (levels.clip(low, high) - (low + high) / 2)


def _add_dots(
    random: Generator, levels: Plane, centres: NDArray[np.float64], sign: int, settings: DotSettings
) -> NDArray[np.float32]:
    """Draws dots a little more varied than the composer's, and returns their [MAX_DOTS, 4]."""
    dots = np.zeros((MAX_DOTS, 4), np.float32)
    dots[:, 2] = random.uniform(0.95 * settings.radius[0], 1.03 * settings.radius[1], MAX_DOTS)
    dots[: len(centres), :2] = centres
    low, high = settings.contrast
    dots[: len(centres), 3] = sign * random.uniform(0.92 * low, 1.05 * high, len(centres))
    blur = random.uniform(settings.blur[0], 1.2 * settings.blur[1])
    oval, halo = random.random(2) * [0.25, 0.3] * (random.random(2) < 0.25)
    for x, y, radius, contrast in dots[: len(centres)].tolist():
        reach = int(3 * radius + 2)
        top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
        patch = np.s_[top : int(y) + reach + 1, left : int(x) + reach + 1]
        offsets = (X[patch] - x + 1j * (Y[patch] - y)) * np.exp(7j * random.random())
        stretch = 1 + oval * random.random()
        depth = radius - np.hypot(offsets.real * stretch, offsets.imag / stretch)
        body = (1 + np.tanh(0.85 * depth / blur)) / 2
        levels[patch] += contrast * (body - halo * (1 - body) * np.exp(-(depth**2) / 12))
    return dots
