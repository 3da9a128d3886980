import random

import pytest
from scipy.stats import binom

from semai_jax.errors import InputError, UsageError
from semai_jax.pool.format.description import MAX_BYTES, Description
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part, PartSize, nucleotides, plan


def one_file(size, loss=0.1):
    return [Entry("file.bin", "raw", b"", [PartSize(size, loss)])]


def test_density_of_100_kb():
    assert 8 * 100_000 / nucleotides(one_file(100_000)) > 1.58


@pytest.mark.parametrize("size", [0, 1, 300, 10_000, 10**6, 10**7, MAX_BYTES])
@pytest.mark.parametrize("loss", [0, 0.01, 0.1, 0.5])
def test_parity_is_the_least_that_keeps_the_promise(size, loss):
    description = plan(one_file(size, loss), Layout())
    assert description.streams[0].loss_permille >= 500
    for stream in description.streams:
        kept = 1 - stream.loss_permille / 1000
        assert kept <= 1 - loss
        enough, one_fewer = binom.cdf(stream.needed - 1, [stream.written, stream.written - 1], kept)
        assert enough <= 0.002 / stream.blocks < one_fewer
    head = description.streams[0]
    parsed, _ = Description.parse(description.to_bytes(), 240, head.needed)
    assert parsed == description


@pytest.mark.parametrize("seed", range(12))
def test_the_size_is_known_before_the_bytes(seed):
    rng = random.Random(seed)
    layout = Layout(rng.randint(100, 350))
    entries = [
        Entry(
            "n" * rng.randint(1, 200),
            rng.choice(["raw", "other"]),
            rng.randbytes(rng.randint(0, 9)),
            [
                Part(rng.randbytes(rng.randint(0, 900)), loss)
                for loss in rng.sample([0, 0.1, 0.9], 2)
            ],
        )
        for _ in range(rng.randint(1, 6))
    ]
    sizes = [Entry(*e[:3], [PartSize(len(p.data), p.loss) for p in e.parts]) for e in entries]
    oligos = len(encode(entries, layout).oligos)
    assert plan(sizes, layout).oligos == oligos
    assert nucleotides(sizes, layout) == oligos * (layout.oligo_length - 40)


def test_small_parts_share_a_block_or_join_the_head():
    def streams(photos):
        parts = [PartSize(300, 0.4), PartSize(9000)]
        entries = [Entry(f"{n}.png", "example", b"", parts) for n in range(photos)]
        return [(s.loss_permille, s.blocks) for s in plan(entries, Layout()).streams]

    assert streams(1) == [(500, 1), (100, 1)]
    assert streams(24) == [(500, 1), (400, 1), (100, 1)]


def test_limits():
    with pytest.raises(InputError, match="256 MiB"):
        nucleotides(one_file(MAX_BYTES + 1))
    with pytest.raises(InputError, match="longer oligos"):
        nucleotides(one_file(MAX_BYTES), Layout(100))
    with pytest.raises(InputError, match="one archive"):
        nucleotides([Entry("n" * 200, "raw", b"", [PartSize(1)])] * 7000)
    for loss in (-0.1, 0.95, 10, float("nan")):
        with pytest.raises(UsageError, match="fraction"):
            nucleotides(one_file(1, loss))


@pytest.mark.parametrize("seed", range(40))
def test_a_pool_fills_exactly_the_oligos_asked_for_and_loses_no_protection(seed):
    rng = random.Random(seed)
    parts = [PartSize(int(10 ** rng.uniform(0, 6.5)), loss) for loss in (0.1, 0.43)[: 1 + seed % 2]]
    entries, layout = [Entry("a", "x", b"", parts)], Layout(rng.choice([100, 170, 280, 350]))
    least = plan(entries, layout).oligos
    wanted = least + int(10 ** rng.uniform(-0.5, 6))
    description = plan(entries, layout, wanted)
    assert description.oligos == wanted
    head = description.streams[0]
    assert (
        Description.parse(description.to_bytes(), description.length, head.needed)[0] == description
    )
    for part, record in zip(parts, description.entries[0].parts, strict=True):
        stream = description.streams[record.stream]
        assert stream.loss_permille >= 1000 * part.loss
        risk = binom.cdf(stream.needed - 1, stream.written, 1 - stream.loss_permille / 1000)
        assert risk * stream.blocks <= 0.00201
