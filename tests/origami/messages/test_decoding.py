import numpy as np
import pytest

from semai_jax.origami.messages import format
from semai_jax.origami.messages.decoding import MAX_TRIALS, decode
from semai_jax.origami.messages.encoding import encode
from semai_jax.origami.messages.grouping import group


def contents(readouts):
    return [message.frame and message.frame.content for message in decode(readouts).messages]


def test_grouping_rebuilds_patterns_that_are_in_no_format(random, read_out):
    patterns = random.random((8, 6, 8)) < 0.5
    groups = group(read_out(patterns, 240, missed=0.2, false=0.05))

    def canonical(pattern):
        return min(pattern[::y, ::x].tobytes() for y in (1, -1) for x in (1, -1))

    assert set(map(canonical, groups.lit[:8] > 0.5)) == set(map(canonical, patterns))
    assert groups.copies[:8].sum() >= 235
    assert groups.rates == pytest.approx((0.2, 0.05), abs=0.015)


@pytest.mark.parametrize(
    ("grid", "size", "count", "missed", "false"),
    [
        ((6, 8), 40, 250, 0.3, 0.07),
        ((6, 8), 40, 250, 0.07, 0.3),
        ((8, 6), 0, 60, 0.3, 0.07),
        ((7, 7), 30, 250, 0.3, 0.07),
        ((4, 6), 100, 400, 0.04, 0.01),
        ((4, 5), 100, 500, 0.02, 0.01),
        ((16, 16), 200, 300, 0.3, 0.07),
    ],
)
def test_a_message_returns(grid, size, count, missed, false, random, read_out):
    content = random.bytes(size)
    assert contents(read_out(encode(content, grid).patterns, count, missed, false)) == [content]


def test_two_messages_return_from_among_junk(random, read_out):
    first, second = random.bytes(40), random.bytes(40)
    readouts = [
        read_out(encode(first, (6, 8)).patterns, 300),
        read_out(encode(second, (6, 8)).patterns, 220),
        random.random((200, 6, 8)) < random.random((200, 1, 1)),
        np.zeros((100, 6, 8)),
    ]
    assert contents(random.permutation(np.concatenate(readouts))) == [first, second]


def test_probabilities_count_for_more_than_their_rounding(random):
    patterns = encode(content := random.bytes(40), (6, 8)).patterns
    doubtful = random.random((len(patterns), 48)).argsort(1).reshape(patterns.shape) < 3
    readouts = np.where(doubtful, np.where(patterns, 0.45, 0.55), patterns)
    assert contents(readouts) == [content]  # From one copy of each, with three sites misread.
    assert contents(readouts > 0.5) == []


def test_a_grid_fitted_one_column_off_still_joins_its_group(random):
    pattern = random.random((6, 8)) < 0.5
    pattern[:, 0] = [1, 0, 0, 0, 0, 0]
    shifted = np.pad(pattern[:, 1:], ((0, 0), (0, 1)))
    groups = group(np.array([pattern] * 8 + [shifted[::-1]] * 2))
    assert groups.copies.tolist() == [10]


@pytest.mark.parametrize(("wrong", "returns"), [(6, True), (20, False)])
def test_wrong_patterns_whose_tags_pass_are_corrected_or_caught(wrong, returns, random):
    layout = format.layouts((6, 8))[20]
    content, seal = random.bytes(layout.room), format.Seal(layout, salt=5)
    symbols = format.extend(format.Frame.around(content, layout), layout)
    symbols[:wrong] ^= 1 + random.integers(200, size=symbols[:wrong].shape, dtype=np.uint16)
    patterns = format.write(symbols, seal)[: layout.needed + 14].reshape(-1, 6, 8)
    # The wrong ones have the most copies, so that they are trusted first.
    readouts = np.concatenate([patterns, patterns, patterns[:wrong], patterns[:wrong]])
    assert contents(readouts) == [content if returns else None]


@pytest.mark.parametrize("count", [0, 1, 30, 50, 70])
def test_too_few_read_outs_give_no_message(count, random, read_out):
    encoded = encode(random.bytes(40), (6, 8))
    decoded = decode(read_out(encoded.patterns[:11], 70)[:count])
    assert [message.frame for message in decoded.messages if message.frame] == []
    assert decoded.trials <= MAX_TRIALS == 8192  # The format's page counts on this.


@pytest.mark.parametrize(("seed", "copies"), [(2, 1), (0, 2)])
def test_no_errors_are_reported_of_a_few_perfect_read_outs(seed, copies):
    patterns = encode(np.random.default_rng(seed).bytes(40), (6, 8)).patterns
    rates = decode(np.tile(patterns, (copies, 1, 1))).rates
    assert rates is None or max(rates) < 0.02
