import random

import numpy as np
import pytest

from semai_jax.dna.bases import N
from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding import decode as decoding
from semai_jax.pool.decoding import inserts as clustering
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.format.blocks import blocks_of
from semai_jax.pool.format.oligo import locate
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part


def make(rng, size, length=280, loss=0.1):
    data = rng.randbytes(size)
    pool = encode([Entry("file", "raw", b"", [Part(data, loss)])], Layout(length))
    return data, pool, inserts_of(pool)


def inserts_of(pool):
    return Reads.from_dense(pool.oligos[:, 20:-20]).texts()


def damage(rng, text, edits, kinds="sid"):
    for _ in range(edits):
        at, kind = rng.randrange(len(text)), rng.choice(kinds)
        new = "" if kind == "d" else rng.choice("ACGT".replace(text[at], ""))
        text = text[:at] + new + text[at + (kind != "i") :]
    return text


def files(reads):
    return [pool.entries[0].parts[0].data for pool in decode([Reads.from_texts(reads)]).pools]


def split(pool):
    """The inserts of the head, and those of the one block after it."""
    (_,), (block,) = blocks_of(pool.identity, pool.description)
    inserts = inserts_of(pool)
    body = locate(Reads.from_texts(inserts), *block.seal[1:]) < block.stream.span
    return [[text for text, b in zip(inserts, body, strict=True) if b == side] for side in (0, 1)]


@pytest.mark.parametrize("seed", range(25))
def test_any_entries_round_trip(seed):
    rng = random.Random(seed)
    entries = [
        Entry(
            f"é{n}",
            "codec",
            rng.randbytes(rng.randint(0, 4)),
            [
                Part(rng.randbytes(rng.choice([0, 1, 53, 54, 55, 4000])), rng.choice([0, 0.1, 0.7]))
                for _ in range(rng.randint(0, 3))
            ],
        )
        for n in range(rng.randint(1, 5))
    ]
    inserts = inserts_of(encode(entries, Layout(rng.randint(100, 350))))
    (pool,) = decode([Reads.from_texts(rng.sample(inserts, len(inserts)))], noisy=False).pools
    assert [(*e[:3], [p.data for p in e.parts]) for e in pool.entries] == [
        (*e[:3], [p.data for p in e.parts]) for e in entries
    ]
    assert (pool.report.oligos_missing, pool.oligos_intact) == (0, len(inserts))


def test_a_stream_of_several_blocks_returns_the_files_of_its_solved_blocks():
    rng = random.Random(0)
    entries = [Entry(str(n), "raw", b"", [Part(rng.randbytes(150_000))]) for n in range(4)]
    pool = encode(entries, Layout(100))
    blocks = blocks_of(pool.identity, pool.description)[1]
    assert len(blocks) > 1
    inserts = Reads.from_dense(pool.oligos[:, 20:-20])
    point = locate(inserts, *blocks[0].seal[1:]) - np.uint64(blocks[-1].first)
    lost = (point < blocks[-1].stream.span) & (point % 2 == 0)
    (found,) = decode([inserts.take(np.flatnonzero(~lost))], noisy=False).pools
    first, *_, last = (entry.parts[0] for entry in found.entries)
    assert first.data == entries[0].parts[0].data
    stream = blocks[0].stream
    assert last[1:] == (None, stream.needed - (stream.written - lost.sum()))


def test_the_number_of_oligos_still_needed_is_exact():
    rng = random.Random(1)
    data, pool, _ = make(rng, 5000)
    head, body = split(pool)
    body, needed = rng.sample(body, len(body)), pool.description.streams[1].needed
    for short in (17, 1):
        (found,) = decode([Reads.from_texts(head + body[: needed - short])]).pools
        assert found.entries[0].parts[0][1:] == (None, short)
        assert found.report.more_oligos_needed == short
    assert files(head + body[:needed]) == [data]


def test_a_protected_part_outlives_the_rest():
    rng = random.Random(2)
    entries = [
        Entry(str(n), "x", b"", [Part(rng.randbytes(300), 0.4), Part(rng.randbytes(2000))])
        for n in range(24)
    ]
    inserts = inserts_of(encode(entries))
    # The first stretch of an order, as when a vendor's file is cut short.
    (pool,) = decode([Reads.from_texts(inserts[: len(inserts) * 6 // 10])]).pools
    assert [[part.data for part in entry.parts] for entry in pool.entries] == [
        [entry.parts[0].data, None] for entry in entries
    ]


def test_lone_reads_with_one_edit_each_are_repaired():
    rng = random.Random(3)
    data, pool, _ = make(rng, 3000)
    head, body = split(pool)
    assert files(head[:1] + [damage(rng, text, 1) for text in head[1:] + body]) == [data]


def test_the_check_chooses_between_two_reads_that_disagree():
    rng = random.Random(4)
    data, _, inserts = make(rng, 3000)
    assert files([damage(rng, text, 2) for text in inserts * 2]) == [data]


@pytest.mark.parametrize("sign", ["N", "quality"])
def test_a_lone_read_that_shows_its_doubtful_bases_is_mended(sign):
    rng = random.Random(11)
    data, pool, _ = make(rng, 3000)
    head, body = split(pool)
    reads = Reads.from_texts(body + head)
    qualities = np.full(len(reads.bases), 37, np.uint8)
    for start in reads.offsets[: len(body)]:
        at = start + rng.sample(range(240), 3)
        reads.bases[at] = N if sign == "N" else reads.bases[at] % 4 + 1
        qualities[at[:2]] = 5
    (found,) = decode([Reads(reads.bases, reads.offsets, None if sign == "N" else qualities)]).pools
    assert found.entries[0].parts[0].data == data


@pytest.mark.parametrize("kinds", ["sid", "sddi", "siid"])
def test_the_length_is_found_when_no_read_is_right(kinds):
    rng = random.Random(5)
    data, _, inserts = make(rng, 1500, length=233)
    assert files([damage(rng, text, 11, kinds) for text in inserts * 9]) == [data]


@pytest.mark.parametrize("length", [280, 283, 150])
def test_two_pools_never_mix(length):
    rng = random.Random(6)
    (one, _, first), (other, _, second) = make(rng, 4000), make(rng, 100, length)
    junk = ["".join(rng.choices("ACGT", k=240)) for _ in range(200)]
    reads = [damage(rng, text, 4) for text in (first + second) * 6] + junk
    assert sorted(files(rng.sample(reads, len(reads)))) == sorted([one, other])


@pytest.mark.parametrize(("forged", "edits"), [(1, 1), (6, 1), (6, 0)])
def test_oligos_that_pass_the_check_falsely_are_set_aside(forged, edits):
    rng = random.Random(7)
    data, pool, _ = make(rng, 8000)
    head, body = split(pool)
    (_,), (block,) = blocks_of(pool.identity, pool.description)
    symbols = np.random.default_rng(0).integers(256, size=(forged, block.stream.words), dtype="u2")
    false = Reads.from_dense(block.inserts(symbols, np.arange(forged))).texts()
    reads = [damage(rng, text, edits) for text in false + body[forged:]]
    assert files(head + reads) == [data]


def test_a_false_oligo_with_none_to_spare_fails_the_hash():
    _, pool, _ = make(random.Random(8), 2000)
    head, body = split(pool)
    (_,), (block,) = blocks_of(pool.identity, pool.description)
    false = block.inserts(np.zeros((1, block.stream.words), np.uint16), np.arange(1))
    reads = head + Reads.from_dense(false).texts() + body[1 : block.stream.needed]
    (found,) = decode([Reads.from_texts(reads)]).pools
    assert found.entries[0].parts[0][1:] == (None, 0)


def test_reads_stream_past_a_solved_pool_and_a_later_pool_is_still_found(monkeypatch):
    monkeypatch.setattr(decoding, "FIRST_BACKLOG", 600)
    clustered, label_reads = [], clustering.label_reads
    monkeypatch.setattr(
        clustering, "label_reads", lambda r: clustered.append(len(r)) or label_reads(r)
    )
    rng = random.Random(9)
    (one, _, first), (other, _, second) = make(rng, 3000), make(rng, 500)
    batches = [[damage(rng, t, 3, "ssd") for t in texts] for texts in [first] * 60 + [second] * 6]
    pools = {p.entries[0].parts[0].data: p for p in decode(map(Reads.from_texts, batches)).pools}
    assert set(pools) == {one, other}
    assert sum(clustered) < 1000
    report = pools[one].report
    assert report.coverage == pytest.approx(60, rel=0.01)
    rates = report.substitution_rate, report.insertion_rate, report.deletion_rate
    assert rates == pytest.approx((2 / 240, 0, 1 / 240), abs=0.0005)


@pytest.mark.parametrize(("coverage", "kept", "helps"), [(1.2, 1, True), (20, 0.7, False)])
def test_the_report_tells_thin_sequencing_from_lost_oligos(coverage, kept, helps):
    rng = random.Random(10)
    _, _, inserts = make(rng, 20_000)
    sample = rng.sample(inserts, int(kept * len(inserts)))
    reads = rng.choices(sample, k=int(coverage * len(inserts)))
    (pool,) = decode([Reads.from_texts(reads)]).pools
    assert pool.report.more_sequencing_would_help is helps
    assert pool.report.oligos_missing == len(inserts) - len(set(reads))
    assert pool.report.margin == 0


def test_a_description_that_is_short_of_oligos_is_reported():
    entries = [Entry(f"file number {n}", "raw", b"", [Part(bytes(400))]) for n in range(20)]
    pool = encode(entries)
    head, body = split(pool)
    decoded = decode([Reads.from_texts(head[:3] + body)])
    (unreadable,) = decoded.unreadable
    assert not decoded.pools
    assert f"needs {pool.description.streams[0].needed - 3} more oligos" in unreadable.reason


@pytest.mark.parametrize(
    "reads", [[], [""], ["ACGT"], ["N" * 240] * 5, ["A" * 240, "AC" * 900] * 9]
)
def test_reads_of_no_pool(reads):
    assert decode([Reads.from_texts(reads)]) == ([], [])
