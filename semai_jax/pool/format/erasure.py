"""A Reed-Solomon erasure code: any k of a block's symbols give back all the others.

A symbol is a row of words in GF(2**m), and the symbol at point x is the value there of the one
polynomial of degree under k that takes the data at points 0 to k - 1. `interpolate` therefore both
encodes and decodes. It runs in O(n log n) with the additive FFT of Lin, Chung and Han (2014).
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.kernels import kernel

Words = NDArray[np.uint16]

# For each word size m, a primitive polynomial.
POLYNOMIALS = {
    8: 0x11D,
    9: 0x211,
    10: 0x409,
    11: 0x805,
    12: 0x1053,
    13: 0x201B,
    14: 0x4443,
    15: 0x8003,
    16: 0x1100B,
}
_MAX_SUSPECTS = 256


class _Field(NamedTuple):
    log: NDArray[np.int32]  # That of zero points into the zeros at the end of `exp`.
    exp: Words
    skews: list[NDArray[np.int32]]  # For each FFT level, the log of each butterfly group's factor.
    slopes: list[int]  # For each level, the log of its subspace polynomial's derivative.


def interpolate(points: NDArray[np.int64], symbols: Words, span: int, word_bits: int) -> Words:
    """Extends [k, words] symbols, known at k distinct points below `span`, to [span, words]."""
    field = _field(word_bits)
    order = 2**word_bits - 1
    levels = (span - 1).bit_length()
    size = 2**levels

    # With L vanishing on the unknown points, P L is known everywhere, and P = (P L)' / L' on them.
    unknown = np.ones(size, np.int64)
    unknown[points] = 0
    locator = _log_products(unknown, word_bits)

    product = np.zeros((size, symbols.shape[1]), np.uint16)
    product[points] = field.exp[field.log[symbols] + locator[points, None]]

    def halves(values: Words, level: int) -> Words:
        return values.reshape(size >> (level + 1), 2, -1)

    for level in range(levels):
        pairs = halves(product, level)
        pairs[:, 1] ^= pairs[:, 0]
        _add_scaled(pairs, pairs, field.skews[level], field.log, field.exp)
    derivative = np.zeros_like(product)
    for level in range(levels):
        slope = np.full(size >> (level + 1), field.slopes[level], np.int32)
        _add_scaled(halves(derivative, level), halves(product, level), slope, field.log, field.exp)
    for level in reversed(range(levels)):
        pairs = halves(derivative, level)
        _add_scaled(pairs, pairs, field.skews[level], field.log, field.exp)
        pairs[:, 1] ^= pairs[:, 0]

    values = field.exp[field.log[derivative[:span]] + (order - locator[:span, None])]
    values[points] = symbols
    return values


def suspects(
    points: NDArray[np.int64], words: Words, needed: int, word_bits: int
) -> NDArray[np.bool_]:
    """Which points are wrong, from one word of each symbol, by Berlekamp and Massey's method.

    It finds up to half as many as there are points to spare, and at most _MAX_SUSPECTS.
    """
    log, exp = _field(word_bits)[:2]
    order = 2**word_bits - 1
    known = np.zeros(2**word_bits, np.int64)
    known[points] = 1
    terms = exp[log[words] + (order - _log_products(known, word_bits)[points])]
    syndromes = np.zeros(min(len(points) - needed, 2 * _MAX_SUSPECTS), np.uint16)
    for power in range(len(syndromes)):
        syndromes[power] = np.bitwise_xor.reduce(terms)
        terms = exp[log[terms] + log[points]]

    recurrence, previous = np.zeros((2, len(syndromes) + 1), np.uint16)
    recurrence[0] = previous[0] = 1
    degree = 0
    for step in range(len(syndromes)):
        previous = np.append(np.uint16(0), previous[:-1])
        miss = np.bitwise_xor.reduce(exp[log[recurrence[: step + 1]] + log[syndromes[step::-1]]])
        mended = recurrence ^ exp[log[previous] + log[miss]]
        if miss and 2 * degree <= step:
            previous, degree = exp[log[recurrence] + (order - log[miss])], step + 1 - degree
        recurrence = mended

    values = np.zeros(len(points), np.uint16)
    for coefficient in recurrence[: degree + 1]:
        values = exp[log[values] + log[points]] ^ coefficient
    return values == 0


def to_bits(symbols: Words, word_bits: int) -> NDArray[np.uint8]:
    """[count, words] -> [count, words * word_bits], the lowest bit of each word first."""
    count, words = symbols.shape
    bits = np.unpackbits(symbols.astype("<u2").view(np.uint8), bitorder="little")
    return bits.reshape(count, words, 16)[..., :word_bits].reshape(count, words * word_bits)


def from_bits(bits: NDArray[np.uint8], word_bits: int) -> Words:
    """Undoes `to_bits`."""
    count, words = len(bits), bits.shape[1] // word_bits
    padded = np.zeros((count, words, 16), np.uint8)
    padded[..., :word_bits] = bits.reshape(count, words, word_bits)
    return np.packbits(padded, bitorder="little").view("<u2").reshape(count, words)


@functools.cache
def _field(word_bits: int) -> _Field:
    order = 2**word_bits - 1
    powers = [1]
    for _ in range(order - 1):
        doubled = 2 * powers[-1]
        powers.append(doubled ^ POLYNOMIALS[word_bits] if doubled > order else doubled)
    exp = np.zeros(4 * order + 1, np.uint16)
    exp[: 2 * order] = np.tile(powers, 2)
    log = np.full(order + 1, 2 * order, np.int32)
    log[exp[:order]] = np.arange(order)

    # `vanishing` is the polynomial that is zero below 2**level, at the multiples of 2**level.
    vanishing = np.arange(order + 1, dtype=np.uint16)
    skews, slopes, slope = [], [], 0
    for _ in range(word_bits):
        even, scale = vanishing[::2], int(log[vanishing[1]])
        skews.append(log[exp[log[even] + (order - scale)]])
        slopes.append((slope - scale) % order)
        slope += scale
        vanishing = exp[log[even] + log[vanishing[1::2]]]
    return _Field(log, exp, skews, slopes)


def _log_products(chosen: NDArray[np.int64], word_bits: int) -> NDArray[np.int32]:
    """For each point, the log of the product of its differences from the other chosen points."""
    order, size = 2**word_bits - 1, len(chosen)
    logs = _field(word_bits).log[:size].astype(np.int64) % order
    spectrum = _walsh_hadamard(chosen) * (_walsh_hadamard(logs) % order) % order
    return (_walsh_hadamard(spectrum) * (2**word_bits // size) % order).astype(np.int32)


def _walsh_hadamard(values: NDArray[np.int64]) -> NDArray[np.int64]:
    for _ in range(len(values).bit_length() - 1):
        even, odd = values[::2], values[1::2]
        values = np.concatenate([even + odd, even - odd])
    return values


@kernel
def _add_scaled(
    target: Words, source: Words, factors: NDArray[np.int32], log: NDArray[np.int32], exp: Words
) -> None:
    """Adds each group's second half in `source`, times a factor, to its first half in `target`."""
    for group in range(len(target)):
        factor = factors[group]
        for word in range(target.shape[2]):
            target[group, 0, word] ^= exp[np.uint32(log[source[group, 1, word]] + factor)]
