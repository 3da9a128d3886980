"""Numbers as sequences with no run over three, wasting less than one bit a sequence.

Each base is a step from the one before it: digits 0, 1 and 2 move on through A, C, G, T, and 3
repeats. Strings with no 3, 3, 3 are a number system, as Fibonacci's is, whose place values count
the valid strings of each length. A sequence's number is thus a plain weighted sum of its digits,
which lets `oligo.repair` try an edit in constant time.
"""

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases
from semai_jax.dna.kernels import compiled

MAX_RUN = 3
MAX_LENGTH = 350
_LIMB_BYTES = 4
_LIMB_BITS = 8 * _LIMB_BYTES

PLACE_VALUES = [1, 4, 16]
while len(PLACE_VALUES) <= MAX_LENGTH:
    PLACE_VALUES.append(3 * sum(PLACE_VALUES[-3:]))

_LIMBS = PLACE_VALUES[-1].bit_length() // _LIMB_BITS + 1
# [place, digit, limb], the lowest limb first.
_MULTIPLES = (
    np.frombuffer(
        b"".join(
            (digit * value).to_bytes(_LIMBS * _LIMB_BYTES, "little")
            for value in PLACE_VALUES[:-1]
            for digit in range(4)
        ),
        "<u4",
    )
    .reshape(MAX_LENGTH, 4, _LIMBS)
    .astype(np.int64)
)


def capacity(length: int) -> int:
    """How many bits a sequence of this length holds."""
    return PLACE_VALUES[length].bit_length() - 1


def spell(bits: NDArray[np.uint8], length: int) -> Bases:
    """Turns [count, capacity(length)] bits, the lowest first, into [count, length] bases."""
    padded = np.pad(bits, ((0, 0), (0, _LIMBS * _LIMB_BITS - bits.shape[1])))
    limbs = np.packbits(padded, axis=1, bitorder="little").view("<u4").astype(np.int64)
    bases = np.empty((len(bits), length), np.uint8)
    _spell(limbs, _MULTIPLES, bases)
    return bases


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


@compiled
def _spell(numbers: NDArray[np.int64], multiples: NDArray[np.int64], bases: Bases) -> None:
    length = bases.shape[1]
    for row in range(len(numbers)):
        top, base = _LIMBS - 1, 0
        for position in range(length):
            place = length - 1 - position
            while top > 0 and numbers[row, top] == 0 and multiples[place, 3, top] == 0:
                top -= 1
            digit = 0
            for trial in range(1, 4):
                limb = top
                while limb > 0 and numbers[row, limb] == multiples[place, trial, limb]:
                    limb -= 1
                digit += numbers[row, limb] >= multiples[place, trial, limb]
            borrow = 0
            for limb in range(top + 1):
                rest = numbers[row, limb] - multiples[place, digit, limb] + borrow
                numbers[row, limb] = rest & (2**_LIMB_BITS - 1)
                borrow = rest >> _LIMB_BITS
            base = (base + digit + 1) & 3
            bases[row, position] = A + base
