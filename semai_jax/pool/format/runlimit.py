"""Numbers as sequences with no run over three, wasting less than one bit a sequence.

Each base is a step from the one before it: digits 0, 1 and 2 move on through A, C, G, T, and 3
repeats. Strings with no 3, 3, 3 are a number system, as Fibonacci's is, whose place values count
the valid strings of each length. A sequence's number is thus a plain weighted sum of its digits,
which lets `oligo.repair` try an edit in constant time.
"""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases
from semai_jax.dna.kernels import kernel
from semai_jax.dna.limits import MAX_RUN

MAX_LENGTH = 350
_LIMB_BYTES = 4
_LIMB_BITS = 8 * _LIMB_BYTES
_SPELT = 256  # Numbers at once, whose limbs stay in the nearest cache.

PLACE_VALUES = [4**length for length in range(MAX_RUN)]
while len(PLACE_VALUES) <= MAX_LENGTH:
    PLACE_VALUES.append(3 * sum(PLACE_VALUES[-MAX_RUN:]))

_LIMBS = PLACE_VALUES[-1].bit_length() // _LIMB_BITS + 1
# [place, digit, limb], the lowest limb first.
_MULTIPLES = (
    np.frombuffer(
        b"".join(
            (digit * value).to_bytes(_LIMBS * _LIMB_BYTES, "little")
            for value in PLACE_VALUES[:-1]
            for digit in range(3)
        ),
        "<u4",
    )
    .reshape(MAX_LENGTH, 3, _LIMBS)
    .astype(np.int64)
)
# The limbs that a number may still have at each place.
_SIZES = np.array([value.bit_length() // _LIMB_BITS + 1 for value in PLACE_VALUES[1:]])


def capacity(length: int) -> int:
    """How many bits a sequence of this length holds."""
    return PLACE_VALUES[length].bit_length() - 1


def spell(bits: NDArray[np.uint8], length: int) -> Bases:
    """Turns [count, capacity(length)] bits, the lowest first, into [count, length] bases."""
    padded = np.pad(bits, ((0, 0), (0, _LIMBS * _LIMB_BITS - bits.shape[1])))
    limbs = np.packbits(padded, axis=1, bitorder="little").view("<u4")
    steps = np.ones((len(bits), length), np.uint8)
    for start in range(0, len(bits), _SPELT):
        numbers = limbs[start : start + _SPELT].T.astype(np.int64, order="C")
        found = np.zeros((length, numbers.shape[1]), np.uint8)
        _divide(numbers, _MULTIPLES, _SIZES, *np.empty((2, numbers.shape[1]), np.int64), found)
        steps[start : start + _SPELT] += found.T
    return (np.cumsum(steps, axis=1, dtype=np.uint8) & np.uint8(3)) + np.uint8(A)


def digits(bases: Bases) -> NDArray[np.uint8]:
    """Each of [count, length] bases as a step from the one before it."""
    return (np.diff(bases, axis=1, prepend=np.uint8(A)) - np.uint8(1)) & np.uint8(3)


def parse(bases: Bases) -> NDArray[np.uint8]:
    """Undoes `spell`."""
    length = bases.shape[1]
    # The sums stay far below 2**53, so this fast product is exact.
    limbs = (digits(bases) @ _MULTIPLES[length - 1 :: -1, 1].astype(np.float64)).astype(np.int64)
    for limb in range(1, _LIMBS):
        limbs[:, limb] += limbs[:, limb - 1] >> _LIMB_BITS
    octets = limbs.astype("<u4").view(np.uint8)
    return np.unpackbits(octets, axis=1, count=capacity(length), bitorder="little")


@kernel
def _divide(
    numbers: NDArray[np.int64],
    multiples: NDArray[np.int64],
    sizes: NDArray[np.int64],
    lacking: NDArray[np.int64],
    borrows: NDArray[np.int64],
    found: NDArray[np.uint8],
) -> None:
    """Finds the [length, count] digits of [limbs, count] numbers, which are innermost for SIMD.

    Each place takes away twice its value from the numbers that have that much, and then its value.
    """
    count = len(borrows)
    for step in range(2 * len(found)):
        position, digit = step // 2, 2 - step % 2
        place = len(found) - 1 - position
        for row in range(count):
            lacking[row] = borrows[row] = 0
        for limb in range(sizes[place]):
            part = multiples[place, digit, limb]
            for row in range(count):
                lacking[row] = numbers[limb, row] - part + lacking[row] >> _LIMB_BITS
        for limb in range(sizes[place]):
            part = multiples[place, digit, limb]
            for row in range(count):
                rest = numbers[limb, row] - (part & ~lacking[row]) + borrows[row]
                numbers[limb, row], borrows[row] = rest & 2**_LIMB_BITS - 1, rest >> _LIMB_BITS
        for row in range(count):
            found[position, row] += digit & ~lacking[row]
