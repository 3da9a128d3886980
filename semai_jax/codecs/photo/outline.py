"""Two-level masks, coded exactly, at a little over a bit for each pixel of their outline.

An adaptive binary arithmetic coder predicts each pixel from ten that came before it. It uses whole
numbers only, so it decodes alike on every machine. docs/photo-format.md specifies it.
"""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.kernels import compiled
from semai_jax.images.io import Mask


def encode(mask: Mask) -> bytes:
    padded = np.pad(mask, 2).astype(np.uint8)
    data = np.zeros(mask.size + 64, np.uint8)
    return data[: _code(padded, data, True)].tobytes().rstrip(b"\0")


def decode(data: bytes, height: int, width: int) -> Mask:
    padded = np.zeros((height + 4, width + 4), np.uint8)
    _code(padded, np.frombuffer(data + bytes(4), np.uint8).copy(), False)
    return padded[2:-2, 2:-2].astype(bool)


@compiled
def _code(pixels: NDArray[np.uint8], data: NDArray[np.uint8], encoding: bool) -> int:
    """Fills `data` from `pixels`, or `pixels` from `data`. Returns the number of bytes."""
    counts = np.zeros((1024, 2), np.int64)
    low, high, used, value = 0, 2**32 - 1, 0, 0
    for byte in data[:4]:
        value = value << 8 | byte
    for y in range(2, len(pixels) - 2):
        far, near, row = pixels[y - 2], pixels[y - 1], pixels[y]
        for x in range(2, len(row) - 2):
            context = 0
            for seen in (
                *(far[x - 1], far[x], far[x + 1]),
                *(near[x - 2], near[x - 1], near[x], near[x + 1], near[x + 2]),
                *(row[x - 2], row[x - 1]),
            ):
                context = context << 1 | seen
            zeros, ones = counts[context, 0], counts[context, 1]
            middle = low + (high - low) * (4 * ones + 1) // (4 * (zeros + ones) + 2)
            if not encoding:
                row[x] = value <= middle
            low, high = (low, middle) if row[x] else (middle + 1, high)
            counts[context, row[x]] += 1
            while low >> 24 == high >> 24:
                if encoding:
                    data[used] = high >> 24
                else:
                    value = (value & 0xFFFFFF) << 8 | data[min(used + 4, len(data) - 1)]
                used += 1
                low, high = (low & 0xFFFFFF) << 8, (high & 0xFFFFFF) << 8 | 255
    if encoding:
        data[used] = high >> 24  # Followed by zeros, this lies between low and high.
    return used + 1
