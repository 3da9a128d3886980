import dataclasses
import random

import pytest

from semai_jax.errors import InputError
from semai_jax.pool.format.description import MAX_ADDRESSES, MAX_BYTES, Description
from semai_jax.pool.writing.plan import Entry, Layout, PartSize, plan

GOOD = plan([Entry("é.txt", "x", b"12", [PartSize(9, 0.5), PartSize(90_000)])] * 2, Layout())
NEEDED = GOOD.streams[0].needed


def parse(description):
    return Description.parse(description.to_bytes(), 240, NEEDED)


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match="version 2; upgrade"):
        parse(dataclasses.replace(GOOD, version=2))


def test_an_extension_is_skipped():
    extended = GOOD.to_bytes()[:-1] + b"\x03new"
    assert Description.parse(extended + b"parts", 240, NEEDED + 1)[1] == len(extended)


@pytest.mark.parametrize(
    "change",
    [
        {"blocks": 2**30},
        {
            "word_bits": 16,
            "words": 26,
            "blocks": 4000,
            "needed": 9000,
            "written": 9000,
            "span": 9000,
        },
        {"span": 2**20},
        {"needed": 0},
        {"needed": 5},
        {"words": 99},
        {"word_bits": 3},
    ],
)
def test_declared_sizes_are_held_to_the_limits(change):
    head, body = GOOD.streams
    with pytest.raises(InputError, match="declares"):
        parse(dataclasses.replace(GOOD, streams=(head, body._replace(**change))))


def test_damaged_descriptions_are_refused_or_stay_within_the_limits():
    rng, refused = random.Random(0), 0
    for _ in range(3000):
        data = bytearray(GOOD.to_bytes())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        try:
            description, _ = Description.parse(bytes(data), 240, NEEDED)
        except InputError:
            refused += 1
            continue
        assert description.first_addresses[-1] <= MAX_ADDRESSES
        assert sum(part.size for entry in description.entries for part in entry.parts) <= MAX_BYTES
    assert 1000 < refused < 3000
