"""The format, against a decoder that was written from docs/origami-format.md alone."""

import hashlib
import itertools
import math
from pathlib import Path

import numpy as np
import pytest

from semai_jax import origami
from semai_jax.errors import InputError, UsageError
from semai_jax.origami.messages import format
from semai_jax.origami.messages.encoding import encode
from semai_jax.origami.messages.tables import spell

GOLDEN = {
    (6, 8): b"Origami cannot be rewritten, so pin it.\x80",
    (5, 5): b"Any turn.\x80\0\0",
    (6, 4): bytes(range(30)),
    (10, 12): b"Wide patterns have more bits than one machine word holds.",
}
POLYNOMIALS = [0x11D, 0x211, 0x409, 0x805, 0x1053, 0x201B, 0x4443, 0x8003, 0x1100B]


def stream(label, size):
    return int.from_bytes(hashlib.shake_256(f"origami {label}".encode()).digest(size), "little")


def word(label, index):
    return stream(label, 8 * index + 8) >> 64 * index


def transposed(rows):
    return ["".join(column) for column in zip(*rows, strict=True)]


def forms(spelt):
    """A pattern's number in each orientation."""
    rows = spelt.split()
    rows = transposed(rows) if len(rows) > len(rows[0]) else rows
    turns = [rows, transposed(rows)] if len(rows) == len(rows[0]) else [rows]
    flips = itertools.product(turns, (1, -1), (1, -1))
    return [int("".join(row[::x] for row in turn[::y])[::-1], 2) for turn, y, x in flips]


def layout(sites, turns, k):
    best = None
    for m in range(8, 17):
        span = min(3 * k + 8, 2**m)
        w = (sites - math.ceil(math.log2(turns * span)) - min((sites - 8) // 5, 16)) // m
        if w >= 1 and 16 * k <= 7 * 2**m and (best is None or m * w > best[0] * best[1]):
            best = m, w, span
    return best if best and k * best[0] * best[1] >= 64 else None


def multiply(a, b, m):
    product = 0
    for _ in range(m):
        product ^= a * (b & 1)
        a, b = a << 1, b >> 1
        a ^= POLYNOMIALS[m - 8] * (a >> m)
    return product


def inverse(a, m):
    result = 1
    for _ in range(m - 1):
        a = multiply(a, a, m)
        result = multiply(result, a, m)
    return result


def symbol_at(x, symbols, m, w):
    result = 0
    for point, symbol in symbols.items():
        above = below = 1
        for other in symbols.keys() - {point}:
            above, below = multiply(above, x ^ other, m), multiply(below, point ^ other, m)
        weight = multiply(above, inverse(below, m), m)
        for shift in range(0, m * w, m):
            result ^= multiply(weight, (symbol >> shift) % 2**m, m) << shift
    return result


def plain_decode(lines):
    """The content and the id of the message in patterns that have no errors."""
    sites, patterns = len(lines[0].replace(" ", "")), list(map(forms, lines))
    weights = [word("weights", bit) for bit in range(sites)]

    def point_of(number, key, t):
        digest = sum(weight for bit, weight in enumerate(weights) if number >> t + bit & 1)
        spread = 0x9E3779B97F4A7C15 >> 64 - t | 1
        return (number % 2**t ^ digest * key % 2**64 >> 64 - t) * spread % 2**t

    for k, salt in itertools.product(range(len(lines), 0, -1), range(256)):
        if not (found := layout(sites, len(patterns[0]), k)):
            continue
        m, w, span = found
        p, t, key = m * w, sites - m * w, word(f"keys {k}", salt) | 1
        if not all(any(point_of(n, key, t) < span for n in numbers) for numbers in patterns):
            continue
        noise, symbols = stream(f"noise {k} {salt}", span * p // 8 + 1), {}
        for number in itertools.chain(*patterns[-k:]):
            if (point := point_of(number, key, t)) < span:
                symbols[point] = (number >> t ^ noise >> point * p) % 2**p
        data = sum(symbol_at(x, symbols, m, w) << x * p for x in range(k))
        frame = data.to_bytes(k * p // 8 + 1, "little")[: k * p // 8]
        if hashlib.sha256(frame[:-6]).digest()[:6] == frame[-6:]:
            assert frame[0] == 1
            return frame[1 : frame.rindex(0x80, 0, -6)], frame[-6:-2].hex()
    raise AssertionError("no message")


@pytest.mark.parametrize("grid", GOLDEN)
def test_golden_tables_are_read_by_both_decoders_and_written_again(grid, tmp_path):
    golden = Path(__file__).with_name(f"golden_{grid[0]}x{grid[1]}.csv")
    lines = [line.split(",")[1] for line in golden.read_text().splitlines()[1:]]
    report = origami.retrieve(golden, grid=grid, out=tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == GOLDEN[grid]
    assert plain_decode(lines) == (GOLDEN[grid], report.id)
    origami.store(tmp_path / "back", grid=grid, out=tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == golden.read_text()


@pytest.mark.parametrize("seed", range(8))
def test_the_plain_decoder_reads_any_k_patterns_of_any_message(seed):
    random = np.random.default_rng(seed)
    grid = tuple(random.integers(5, 10, 2).tolist())
    content = random.bytes(random.integers(25))
    encoded = encode(content, grid, loss=0.4)
    kept = random.permutation(encoded.patterns)[: encoded.needed]
    assert plain_decode([spell(pattern[::-1]) for pattern in kept]) == (content, encoded.id)


@pytest.mark.parametrize("grid", [(3, 6), (4, 5), (4, 6), (5, 5), (6, 8), (16, 16)])
def test_layouts_are_as_specified(grid):
    turns = 8 if grid[0] == grid[1] else 4
    expected = {k: one for k in range(1, 256) if (one := layout(math.prod(grid), turns, k))}
    ours = {one.needed: (one.word_bits, one.words, one.span) for one in format.layouts(grid)}
    assert ours == expected


@pytest.mark.parametrize(
    ("grid", "content", "most", "distance"),
    [((6, 8), bytes(40), 15, 16), ((4, 6), b"\xff" * 100, 99, 4), ((6, 6), b"ab" * 20, 23, 9)],
)
def test_the_dullest_files_give_legible_patterns_far_apart(grid, content, most, distance):
    encoded = encode(content, grid)
    patterns = encoded.patterns
    assert len(patterns) == most
    assert np.abs(patterns.mean((1, 2)) - 0.5).max() <= 0.125
    assert patterns[:, [0, -1]].any(2).all() and patterns[:, :, [0, -1]].any(1).all()
    numbers = [number for pattern in patterns for number in forms(spell(pattern))]
    least = min((a ^ b).bit_count() for a, b in itertools.combinations(numbers, 2))
    assert least == encoded.distance >= distance


@pytest.mark.parametrize(
    ("grid", "limit"), [((3, 6), 10), ((4, 5), 104), ((4, 6), 244), ((6, 8), 884), ((8, 8), 1267)]
)
def test_the_limits_are_as_the_guide_says(grid, limit):
    assert encode(bytes(limit), grid).patterns.shape[1:] == grid
    with pytest.raises(InputError, match=f"at most {limit:,} bytes"):
        encode(bytes(limit + 1), grid)


@pytest.mark.parametrize("grid", [(4, 4), (2, 24), (0, 0), (17, 16), (10**9, 10**9)])
def test_a_grid_that_holds_no_message_is_refused(grid):
    with pytest.raises(UsageError, match="grid"):
        encode(b"", grid)
