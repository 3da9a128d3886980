import itertools
import random

import numpy as np
import pytest

from semai_jax.dna import consensus
from semai_jax.dna.bases import from_text, to_text
from semai_jax.dna.consensus import error_model as em
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.errors import UsageError

PRIOR = em.prior_model(np.zeros(em.QUALITIES))


def strands(rng, count, length):
    return ["".join(rng.choices("ACGT", k=length)) for _ in range(count)]


def noisy(rng, strand, substitution, insertion, deletion):
    weights = [1 - substitution - insertion - deletion, substitution, insertion, deletion]
    read = ""
    for base, event in zip(strand, rng.choices(range(4), weights, k=len(strand)), strict=True):
        read += rng.choice("ACGT") if event == 2 else ""
        read += "" if event == 3 else rng.choice("ACGT".replace(base, "")) if event == 1 else base
    return read


def sequenced(seed, count, depth, length, rates):
    rng = random.Random(seed)
    truth = strands(rng, count, length)
    return truth, Clusters.from_texts(
        [[noisy(rng, s, *rates) for _ in range(depth)] for s in truth]
    )


def best(clusters, length, model=None):
    return [to_text(row) for row in consensus.best_sequences(clusters, length, model)]


def share_exact(found, truth):
    return np.mean(np.array(found) == truth)


@pytest.mark.parametrize("rates", [(0.13, 0, 0.11), (0.04, 0.17, 0.03), (0.01, 0.01, 0.01)])
def test_the_length_need_not_be_known(rates):
    rng = random.Random(12)
    truth = [strand for length in (60, 150, 151, 300) for strand in strands(rng, 10, length)]
    clusters = Clusters.from_texts([[noisy(rng, s, *rates) for _ in range(30)] for s in truth])
    found = consensus.free_sequences(clusters, consensus.fit_error_model(clusters))
    assert share_exact(found.texts(), truth) >= 0.8


def test_one_poor_base_does_not_lose_its_read():
    """As in merged mates, where the qualities are high except at a disagreement."""
    truth, clusters = sequenced(13, 100, 4, 150, (0.01, 0.01, 0.02))
    reads, plain = clusters.reads, share_exact(best(clusters, 150), truth)
    qualities = np.full(len(reads.bases), 60, np.uint8)
    qualities[reads.offsets[:-1] + np.random.default_rng(0).integers(100, size=len(reads))] = 2
    scored = Clusters.from_sizes(Reads(reads.bases, reads.offsets, qualities), clusters.sizes)
    assert share_exact(best(scored, 150), truth) >= plain - 0.1 > 0.6


def plain_likelihood(strand, read):
    """The prior model's forward algorithm, over every alignment and with no band."""
    rates = PRIOR.causal[0, : em.SUBSTITUTES].reshape(em.STATES, em.EVENTS).astype(float)
    row = np.zeros((len(read) + 1, em.STATES))
    row[0, em.CALM] = 1
    for base in [*strand, None]:
        for j in range(len(read)):
            row[j + 1, em.INSERTED] = row[j] @ rates[:, em.INSERT] / 4
        if base is None:
            return row[-1].sum()
        flows, row = row @ rates, np.zeros_like(row)
        same = np.array([letter == base for letter in read])
        row[:, em.DELETED] = flows[:, em.DELETE]
        row[1:, em.CALM] = flows[:-1, em.MATCH_CALM] * same
        row[1:, em.NOISY] = np.where(
            same, flows[:-1, em.MATCH_NOISY], flows[:-1, em.SUBSTITUTE] / 3
        )


@pytest.mark.parametrize("seed", range(4))
def test_candidates_match_an_exhaustive_search(seed):
    _, clusters = sequenced(seed, 1, 2, 5, (0.15, 0.1, 0.1))
    reads = clusters[0].texts()
    costs = {
        "".join(strand): -sum(np.log(plain_likelihood(strand, read)) for read in reads)
        for strand in itertools.product("ACGT", repeat=5)
    }
    found = consensus.ranked_sequences(clusters, 5, 4, PRIOR)
    expected = np.sort(list(costs.values()))[:4]
    assert [costs[to_text(s)] for s in found.sequences[0]] == pytest.approx(expected, abs=0.02)
    assert found.costs[0] == pytest.approx(expected - expected[0], abs=0.02)


@pytest.mark.parametrize(
    ("depth", "length", "rate", "floor"),
    [(4, 110, 0.02, 0.78), (10, 240, 0.02, 0.99), (3, 240, 0.0033, 0.93)],
)
def test_most_strands_come_back_exactly(depth, length, rate, floor):
    truth, clusters = sequenced(1, 200, depth, length, [rate] * 3)
    assert share_exact(best(clusters, length), truth) >= floor


@pytest.mark.parametrize(("depth", "losing"), [(5, 3), (10, 7), (20, 14)])
def test_the_length_restores_a_base_that_most_reads_lost(depth, losing):
    truth = strands(random.Random(2), 20, 120)
    groups = [[s[:30] + s[31:]] * losing + [s] * (depth - losing) for s in truth]
    assert best(Clusters.from_texts(groups), 120, PRIOR) == truth


def test_two_reads_leave_the_truth_among_distinct_ranked_candidates():
    truth, clusters = sequenced(3, 100, 2, 240, [0.0033] * 3)
    found = consensus.ranked_sequences(clusters, 240, 256)
    lists = [[to_text(s) for s in rows if s.any()] for rows in found.sequences]
    assert sum(strand in listed for strand, listed in zip(truth, lists, strict=True)) >= 90
    assert all(len(set(listed)) == len(listed) for listed in lists)
    assert (found.costs[:, 1:] >= found.costs[:, :-1]).all()


def test_qualities_settle_a_disagreement():
    (strand,) = strands(random.Random(4), 1, 60)
    versions = [strand[:20] + base + strand[21:] for base in "AC"]
    reads = Reads.from_texts(versions * 2)
    qualities = np.full((4, 60), 35, np.uint8)
    qualities[[1, 2], 20] = 8
    scored = Reads(reads.bases, reads.offsets, qualities.ravel())
    assert best(Clusters.from_sizes(scored, [2, 2]), 60) == versions


def test_the_fit_finds_the_channels_rates_without_the_truth():
    truth, clusters = sequenced(5, 150, 8, 120, (0.005, 0.01, 0.03))
    model = consensus.fit_error_model(clusters, 120)
    rates = model.causal[: em.CONTEXTS, [em.SUBSTITUTE, em.INSERT, em.DELETE]]
    assert rates.mean(axis=0) == pytest.approx([0.005, 0.01, 0.03], rel=0.2)
    assert len(model.shares) == 1
    counts = consensus.count_errors(clusters, np.array([from_text(s) for s in truth]))
    assert counts.bases == 150 * 8 * 120
    assert np.array(counts[:3]) / counts.bases == pytest.approx([0.006, 0.009, 0.029], rel=0.15)


def test_the_fit_finds_each_strands_own_weak_spot():
    rng = random.Random(6)

    def read(strand, word, misread):
        first, *rest = strand.split(word)
        text = first + "".join(rng.choice([word, word, misread]) + part for part in rest)
        return noisy(rng, text, 0.003, 0.003, 0.003)

    habits = [("CA", "CG"), ("TG", "CG")] * 4
    groups = [[read(s, *habit) for habit in habits] for s in strands(rng, 150, 120)]
    model = consensus.fit_error_model(Clusters.from_texts(groups), 120)
    after_c = int("21032", 4)  # G C [A] T G
    low, high = sorted(model.centred[:, after_c, em.SUBSTITUTE])
    assert low < 0.08 < 0.25 < high
    assert model.shares == pytest.approx([0.5, 0.5], abs=0.1)


def test_strangers_long_gaps_and_n_do_not_spoil_a_cluster():
    rng = random.Random(7)
    truth = strands(rng, 30, 150)
    groups = [
        [
            *strands(rng, 1, 150),
            s[:40] + s[60:],
            s[:100] + "N" * 10 + s[110:],
            s[:70] + "ACGTTGCAGTCA" + s[70:],
            s[:50],
            s * 3,
            s,
        ]
        for s in truth
    ]
    assert best(Clusters.from_texts(groups), 150) == truth


def test_dense_reads_with_long_runs():
    rng = random.Random(8)
    truth = [
        "".join(base * rng.choice([1, 1, 2, 5, 12]) for base in strand)[:256]
        for strand in strands(rng, 60, 256)
    ]
    dense = np.zeros((61, 8, 256), np.uint8)
    for reads, strand in zip(dense, truth, strict=False):
        for row in reads:
            read = from_text(noisy(rng, strand, 0.0017, 0.004, 0.0043))[:256]
            row[: len(read)] = read
    found = consensus.dense_consensus(dense)
    assert share_exact([to_text(row) for row in found[:60]], truth) >= 0.95
    assert not found[60].any()


@pytest.mark.parametrize("seed", range(25))
def test_any_reads_give_a_whole_sequence_or_none(seed):
    rng = random.Random(seed)
    length = rng.choice([1, 2, 3, 17, 90])
    letters = rng.choice(["A", "N", "AC", "ACGTN"])
    groups = [
        ["".join(rng.choices(letters, k=rng.randrange(3 * length))) for _ in range(depth)]
        for depth in rng.choices([0, 1, 2, 5, 40], k=rng.randrange(6))
    ]
    found = best(Clusters.from_texts(groups), length)
    usable = [any(0 < len(read) < 2 * length for read in group) for group in groups]
    assert [len(text) for text in found] == [length * some for some in usable]
    assert set("".join(found)) <= set("ACGT")


def test_impossible_requests_are_refused():
    clusters = Clusters.from_texts([["ACGT"]])
    with pytest.raises(UsageError, match="length"):
        consensus.best_sequences(clusters, 10**9)
    with pytest.raises(UsageError, match="candidates"):
        consensus.ranked_sequences(clusters, 4, 0)
