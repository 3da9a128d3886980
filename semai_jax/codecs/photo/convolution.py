"""3x3 convolutions of large pictures on a CPU, by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016).

It needs a quarter of the multiplications of XLA's convolution. That pays only if the transformed
tiles never leave the processor's cache, so a kernel takes a few tiles through every step in turn.
"""

from typing import Any

import numpy as np
from numba.core.codegen import get_host_cpu_features

from semai_jax.dna.consensus.lanes import (
    LANES,
    Floats,
    aligned_zeros,
    load,
    maximum,
    prefetch,
    store,
)
from semai_jax.dna.kernels import inlined, kernel
from semai_jax.images.tiles import rounded_up

TILE = 4  # A picture's sides are multiples of this.
_SPAN = TILE + 2  # The side of the inputs to one tile, and of its transform.
_POINTS = _SPAN**2
_TOGETHER = 6  # Tiles whose sums are held in registers,
_BATCH = 4 * _TOGETHER  # and tiles that are held in the cache.
_ROOMY = "+avx512f" in get_host_cpu_features()  # Its registers hold twice as many sums.
_STEP = 2 * LANES if _ROOMY else LANES
# Transformed tiles lie as [group of channels, point, tile, lane], so that every stride is constant.
_POINT = _BATCH * LANES
_GROUP = _POINTS * _POINT
_KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)

Six = tuple[Any, Any, Any, Any, Any, Any]  # Of lanes.


class Features:
    """[rows, columns, channels] `values`, at first zero, within the zeros that the kernel reads."""

    def __init__(self, rows: int, columns: int, channels: int) -> None:
        self.padded = _zeros(rows + 2, columns + 2, rounded_up(channels, LANES))
        self.values = self.padded[1:-1, 1:-1, :channels]


class Convolution:
    """`nn.Conv(features, (3, 3))` with [3, 3, channels, features] weights."""

    def __init__(self, weights: np.ndarray) -> None:
        *_, channels, self._features = weights.shape
        wide = np.zeros((_POINTS, channels, rounded_up(self._features, _STEP)))
        transformed = np.kron(_KERNEL_TRANSFORM, _KERNEL_TRANSFORM) @ np.asarray(weights).reshape(
            9, -1
        )
        wide[..., : self._features] = transformed.reshape(_POINTS, channels, -1)
        self._weights = _zeros(_POINTS, wide.shape[2] // _STEP, channels, _STEP)
        self._weights[:] = wide.reshape(_POINTS, channels, -1, _STEP).swapaxes(1, 2)

    def add(self, inputs: Features, outputs: Features, bias: np.ndarray | float = 0) -> None:
        """Adds the result to the outputs."""
        self._run(inputs, outputs, bias, keep=1, floor=-np.inf)

    def rectify(self, inputs: Features, outputs: Features, bias: np.ndarray) -> None:
        """Replaces the outputs with the ReLU of the result."""
        self._run(inputs, outputs, bias, keep=0, floor=0)

    def _run(
        self, inputs: Features, outputs: Features, bias: np.ndarray | float, keep: int, floor: float
    ) -> None:
        _, steps, channels, _ = self._weights.shape
        width = steps * _STEP
        size = [rounded_up(side, TILE) for side in inputs.values.shape[:2]]
        fitting = (*size, channels), (*size, self._features)
        if (inputs.values.shape, outputs.values.shape) != fitting:  # The kernel checks no bounds.
            raise ValueError(f"the inputs and outputs must have the shapes {fitting}")
        biases = _zeros(width)
        biases[: self._features] = bias
        spread = _zeros(_POINTS * _BATCH * inputs.padded.shape[2])
        products, half_done = _zeros(_POINTS * _BATCH * width), _zeros(_POINTS * LANES)
        scratch = spread, products, half_done
        ending = biases, np.float32(keep), np.float32(floor)
        _convolve(inputs.padded, self._weights, outputs.padded, *scratch, *ending)


def _zeros(*shape: int) -> Floats:
    return aligned_zeros(int(np.prod(shape))).reshape(shape)


@kernel
def _convolve(
    inputs: Floats,
    weights: Floats,
    outputs: Floats,
    spread: Floats,
    products: Floats,
    half_done: Floats,
    bias: Floats,
    keep: np.float32,
    floor: np.float32,
) -> None:
    """`outputs = max(convolution + bias + keep * outputs, floor)`. The rest is scratch."""
    across = inputs.shape[1] // TILE
    tiles = inputs.shape[0] // TILE * across
    for first in range(0, tiles, _BATCH):
        count = min(_BATCH, tiles - first)
        for slot in range(count):
            row, column = (first + slot) // across * TILE, (first + slot) % across * TILE
            _spread(inputs, row, column, half_done, spread, slot)
        for point in range(_POINTS):
            for slot in range(0, count, _TOGETHER):
                _multiply(spread, weights, products, point, slot)
                # There are as many products as there are rows in the next batch's tiles.
                ahead, line = first + _BATCH + slot + point // _SPAN, point % _SPAN
                row, column = ahead // across * TILE + line, ahead % across * TILE
                _fetch(inputs, row, column + 2)
                _fetch(outputs, row, column + 1)
        for slot in range(count):
            row, column = (first + slot) // across * TILE, (first + slot) % across * TILE
            _join(products, slot, half_done, outputs, row + 1, column + 1, bias, keep, floor)


@inlined
def _fetch(features: Floats, row: int, column: int) -> None:
    """Asks for one row of a tile early, or the transforms would wait for memory."""
    _, width, depth = features.shape
    for offset in range(0, TILE * depth, LANES):
        prefetch(features, (row * width + column) * depth + offset)


@inlined
def _spread(
    inputs: Floats, row: int, column: int, half_done: Floats, spread: Floats, slot: int
) -> None:
    """Transforms the inputs of one tile, across and then down."""
    _, width, depth = inputs.shape
    for channel in range(0, depth, LANES):
        start = channel // LANES * _GROUP + slot * LANES
        for i in range(_SPAN):
            line = _load_six(inputs, ((row + i) * width + column) * depth + channel, depth)
            _store_six(half_done, i * LANES, _SPAN * LANES, _forward(line))
        for j in range(_SPAN):
            line = _load_six(half_done, j * _SPAN * LANES, LANES)
            _store_six(spread, start + j * _POINT, _SPAN * _POINT, _forward(line))


@inlined
def _multiply(spread: Floats, weights: Floats, products: Floats, point: int, slot: int) -> None:
    """One point of six tiles, times that point's matrix of weights."""
    _, steps, channels, _ = weights.shape
    start = point * _POINT + slot * LANES
    for step in range(steps):
        first = (point * steps + step) * channels * _STEP
        zero = load(weights, first) * 0.0
        left = right = (zero, zero, zero, zero, zero, zero)
        for group in range(0, channels, LANES):
            for lane in range(min(LANES, channels - group)):
                at, row = start + group // LANES * _GROUP + lane, first + (group + lane) * _STEP
                left = _accumulate(left, load(weights, row), spread, at)
                if _ROOMY:
                    right = _accumulate(right, load(weights, row + LANES), spread, at)
        at = start + step * (_STEP // LANES) * _GROUP
        _store_six(products, at, LANES, left)
        if _ROOMY:
            _store_six(products, at + _GROUP, LANES, right)


@inlined
def _accumulate(sums: Six, weight: Any, spread: Floats, at: int) -> Six:
    # The indices are unsigned, since numba would test others for counting from the end.
    return (
        sums[0] + weight * spread[np.uintp(at)],
        sums[1] + weight * spread[np.uintp(at + LANES)],
        sums[2] + weight * spread[np.uintp(at + 2 * LANES)],
        sums[3] + weight * spread[np.uintp(at + 3 * LANES)],
        sums[4] + weight * spread[np.uintp(at + 4 * LANES)],
        sums[5] + weight * spread[np.uintp(at + 5 * LANES)],
    )


@inlined
def _join(
    products: Floats,
    slot: int,
    half_done: Floats,
    outputs: Floats,
    row: int,
    column: int,
    bias: Floats,
    keep: np.float32,
    floor: np.float32,
) -> None:
    """Transforms one tile's products back, down and then across."""
    _, width, depth = outputs.shape
    for feature in range(0, depth, LANES):
        start = feature // LANES * _GROUP + slot * LANES
        for j in range(_SPAN):
            line = _backward(_load_six(products, start + j * _POINT, _SPAN * _POINT))
            for i in range(TILE):
                store(half_done, (i * _SPAN + j) * LANES, line[i])
        for i in range(TILE):
            line = _backward(_load_six(half_done, i * _SPAN * LANES, LANES))
            for j in range(TILE):
                at = ((row + i) * width + column + j) * depth + feature
                value = line[j] + load(bias, feature) + load(outputs, at) * keep
                store(outputs, at, maximum(value, floor))


@inlined
def _forward(line: Six) -> Six:
    """The paper's B transposed, times six inputs."""
    a, b, c, d, e, f = line
    even, odd = e - c * 4.0, d - b * 4.0
    near, far = e - c, (d - b) * 2.0
    return (
        a * 4.0 - c * 5.0 + e,
        even + odd,
        even - odd,
        near + far,
        near - far,
        b * 4.0 - d * 5.0 + f,
    )


@inlined
def _backward(line: Six) -> tuple[Any, Any, Any, Any]:
    """The paper's A transposed, times six products."""
    a, b, c, d, e, f = line
    return (
        a + (b + c) + (d + e),
        (b - c) + (d - e) * 2.0,
        (b + c) + (d + e) * 4.0,
        (b - c) + (d - e) * 8.0 + f,
    )


@inlined
def _load_six(floats: Floats, start: int, step: int) -> Six:
    return (
        load(floats, start),
        load(floats, start + step),
        load(floats, start + 2 * step),
        load(floats, start + 3 * step),
        load(floats, start + 4 * step),
        load(floats, start + 5 * step),
    )


@inlined
def _store_six(floats: Floats, start: int, step: int, values: Six) -> None:
    for number in range(_SPAN):
        store(floats, start + number * step, values[number])
