import numpy as np
import pytest

from semai_jax.pool.format import erasure
from semai_jax.pool.format.blocks import to_bytes, to_symbols
from semai_jax.pool.format.description import Stream


def multiply(a, b, bits):
    product = 0
    for shift in range(bits):
        product ^= (b >> shift & 1) * a << shift
    for shift in reversed(range(bits)):
        product ^= (product >> (bits + shift) & 1) * erasure.POLYNOMIALS[bits] << shift
    return product


@pytest.mark.parametrize("bits", erasure.POLYNOMIALS)
def test_interpolation_matches_a_polynomial_evaluated_by_hand(bits):
    rng = np.random.default_rng(bits)
    values = np.zeros((70, 1), np.uint16)
    for coefficient in rng.integers(2**bits, size=9).tolist():
        values[:, 0] = [multiply(int(v), x, bits) ^ coefficient for x, v in enumerate(values[:, 0])]
    points = rng.permutation(70)[:9]
    np.testing.assert_array_equal(erasure.interpolate(points, values[points], 70, bits), values)


@pytest.mark.parametrize(
    ("bits", "needed", "span"), [(8, 1, 1), (8, 1, 9), (8, 200, 256), (11, 7, 7), (16, 9000, 65536)]
)
def test_any_needed_symbols_give_all_the_others(bits, needed, span):
    rng = np.random.default_rng(span)
    data = rng.integers(2**bits, size=(needed, 3), dtype=np.uint16)
    symbols = erasure.interpolate(np.arange(needed), data, span, bits)
    points = rng.permutation(span)[:needed]
    again = erasure.interpolate(points, symbols[points], span, bits)
    np.testing.assert_array_equal(again[:needed], data)


@pytest.mark.parametrize(
    ("bits", "needed", "wrong"), [(9, 1, 1), (8, 5, 3), (11, 200, 30), (16, 3000, 100), (8, 9, 0)]
)
def test_wrong_symbols_are_located_with_two_spares_each(bits, needed, wrong):
    rng = np.random.default_rng(needed)
    count = needed + 2 * wrong
    data = rng.integers(2**bits, size=(needed, 1), dtype=np.uint16)
    points = np.append(0, 1 + rng.permutation(count + 8)[: count - 1])
    words = erasure.interpolate(np.arange(needed), data, count + 9, bits)[points, 0]
    words[:wrong] ^= rng.integers(1, 2**bits, wrong, np.uint16)
    assert np.flatnonzero(erasure.suspects(points, words, needed, bits)).tolist() == [*range(wrong)]


def test_blocks_that_end_inside_a_byte_join_up():
    stream = Stream(0, 11, 3, blocks=5, needed=7, written=7, span=7)
    data = np.random.default_rng(0).bytes(stream.capacity)
    out = np.zeros(stream.capacity, np.uint8)
    for block in (3, 0, 4, 1, 2):
        to_bytes(to_symbols(data, stream, block), stream, block, out)
    assert out.tobytes() == data
