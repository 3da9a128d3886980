"""A network that takes some of AV1's error out of a decoded picture.

It runs without JAX, which takes longer to start than a photo takes to restore.
"""

import dataclasses
import functools
import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import tensorstore

from semai_jax.codecs.photo.av1 import LEVELS
from semai_jax.codecs.photo.cells import BRANCH_SHARE, CELL, COEFFICIENTS, GRID, change_by
from semai_jax.codecs.photo.convolution import Convolution, Features
from semai_jax.errors import require
from semai_jax.images.io import Pixels, as_pixels
from semai_jax.images.tiles import Window, rounded_up, windows
from semai_jax.progress import progress_bar
from semai_jax.runtime import cores
from semai_jax.training.config import Settings

_SHIPPED = Path(__file__).parents[2] / "weights" / "restorer"
_SHIPPED_NAME = bytes.fromhex("f798fbbc")  # The start of its checkpoint's digest.
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_WINDOW = 640  # The longest side of a window. Larger ones overlap less, but outgrow the cache.
_PADDED_TO = 512  # A shorter side is continued by its edge, and not by zeros.
_MOST_THREADS = 16  # Each holds about 100 MB.


@dataclasses.dataclass
class RestorerSettings(Settings):
    features: int = 64
    blocks: int = 4  # Of two convolutions each.

    def validate(self) -> None:
        require(self.features > 0, "network.features must be above 0")


class Restorer:
    """A trained `RestoringNetwork`, for pictures of any size."""

    def __init__(self, settings: RestorerSettings, variables: dict[str, Any]) -> None:
        self.variables, self._settings = variables, settings
        self._margin = rounded_up(CELL * (2 * settings.blocks + 3), GRID // 2)

    def __call__(self, decoded: Pixels, level: int) -> Pixels:
        """The restored picture, from [height, width, 1 or 3] pixels that AV1 gave at this level."""
        return corrected(decoded, self.change(decoded, level), 1.0)

    def change(self, decoded: Pixels, level: int) -> NDArray[np.float32]:
        """What to add to the pixels. Windows overlap by the network's reach, so no seams show."""
        require(level in LEVELS, f"the level must be from 0 to {LEVELS[-1]}, not {level}")
        height, width, channels = as_pixels(decoded, channels=(1, 3)).shape
        padding = [(0, self._padded(side) - side) for side in (height, width)]
        padded = np.pad(decoded, [*padding, (0, 0)], mode="edge")
        size = [self._window(side) for side in padded.shape[:2]]
        layers = _Layers(self._settings, self.variables["params"])

        def restore(window: Window) -> NDArray[np.float32]:
            pixels = np.broadcast_to(padded[window.place], (1, *size, 3))
            result: NDArray[np.float32] = change_by(layers, pixels, np.array([level]))[0]
            return result if channels == 3 else result @ _LUMA

        change = np.empty(padded.shape, np.float32)
        cover = windows(padded.shape, size, self._margin)
        with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as threads:
            results = zip(threads.map(restore, cover), cover, strict=True)
            for result, window in progress_bar(results, "restoring", total=len(cover), delay=2):
                change[window.place][window.kept] = result[window.kept]
        return change[:height, :width]

    def _padded(self, side: int) -> int:
        return rounded_up(max(side, min(side + 2 * self._margin, _PADDED_TO)), GRID)

    def _window(self, side: int) -> int:
        """The shortest side with which the fewest windows cover this one."""
        overlap = 2 * self._margin
        count = max(math.ceil((side - overlap) / max(_WINDOW - overlap, overlap)), 1)
        return rounded_up(math.ceil((side - overlap) / count) + overlap, GRID)


class _Layers:
    """Those of `RestoringNetwork`, for one picture."""

    def __init__(self, settings: RestorerSettings, params: dict[str, Any]) -> None:
        first, *inner, last = (params[f"Conv3x3_{n}"] for n in range(2 * settings.blocks + 2))
        self._places = np.asarray(params["places"])[:, :, 0] + np.asarray(first["bias"])
        self._first, self._last = Convolution(first["kernel"]), Convolution(last["kernel"])
        self._last_bias = last["bias"]
        self._blocks = [
            (
                params[f"Dense_{block}"],
                Convolution(inner[2 * block]["kernel"]),
                Convolution(inner[2 * block + 1]["kernel"] * BRANCH_SHARE),
            )
            for block in range(settings.blocks)
        ]

    def __call__(self, evidence: np.ndarray, condition: np.ndarray) -> np.ndarray:
        _, rows, columns, channels = evidence.shape
        period, _, size = self._places.shape
        inputs, features, hidden, change = (
            Features(rows, columns, depth) for depth in (channels, size, size, COEFFICIENTS)
        )
        inputs.values[:] = evidence[0]
        for row, places in enumerate(self._places):
            features.values[row::period] = np.tile(places, (columns // period, 1))
        self._first.add(inputs, features)
        for dense, opening, closing in self._blocks:
            opening.rectify(features, hidden, condition[0] @ dense["kernel"] + dense["bias"])
            closing.add(hidden, features)
        self._last.add(features, change, self._last_bias)
        return change.values[None]


def corrected(decoded: Pixels, change: NDArray[np.float32], strength: float) -> Pixels:
    pixels = change * np.float32(strength)
    pixels += decoded
    return np.rint(pixels, out=pixels).clip(0, 255, out=pixels).astype(np.uint8)


@functools.cache
def shipped() -> tuple[Restorer, bytes]:
    """The restorer in this release, and the four bytes of its hash that name it in a pool."""
    config = json.loads((_SHIPPED / "about" / "metadata").read_bytes())["config"]
    variables = _read_arrays(_SHIPPED / "variables")
    return Restorer(RestorerSettings(**config["network"]), variables), _SHIPPED_NAME


def _read_arrays(item: Path) -> dict[str, Any]:
    """An item of a shipped checkpoint, by the library under orbax, which itself imports JAX."""
    stored = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{item}/"}}
    tree: dict[str, Any] = {}
    for leaf in json.loads((item / "_METADATA").read_bytes())["tree_metadata"].values():
        *parents, name = keys = [each["key"] for each in leaf["key_metadata"]]
        array = tensorstore.open({"driver": "zarr", "kvstore": stored, "path": ".".join(keys)})
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array.result().read().result()
    return tree
