import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.channel import PAPER_MIX, ErrorMix, count_reads, sequence, transmit

LENGTH, READS = 256, 2000
STRAND = np.random.default_rng(0).integers(1, 5, LENGTH, np.uint8)


@jax.jit
def uncut_reads(error_rate, mix):
    return sequence(jax.random.key(1), jnp.asarray(STRAND), READS, error_rate, mix, 3 * LENGTH)


@pytest.mark.parametrize("error_rate", [0.01, 0.06, 0.4])
@pytest.mark.parametrize(
    "mix",
    [PAPER_MIX, ErrorMix(43, 17, 40), ErrorMix(1, 0, 0), ErrorMix(0, 1, 0), ErrorMix(0, 0, 1)],
)
def test_error_rates_match_the_settings(error_rate, mix):
    bases, origin = map(np.asarray, uncut_reads(error_rate, ErrorMix(*map(float, mix))))
    kept = origin >= 0
    counts = [
        (kept & (bases != STRAND[origin])).sum(),
        (~kept & (bases > 0)).sum(),
        READS * LENGTH - kept.sum(),
    ]
    expected = READS * LENGTH * error_rate * np.array(mix) / sum(mix)
    assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected)).all()


def test_an_aligner_that_sees_only_the_reads_finds_the_same_errors():
    bases = np.asarray(uncut_reads(0.01, PAPER_MIX).bases)
    edits = [
        e.tag for read in bases for e in Levenshtein.editops(bytes(STRAND), bytes(read[read > 0]))
    ]
    assert len(edits) / (READS * LENGTH) == pytest.approx(0.01, rel=0.05)
    shares = [edits.count(tag) / len(edits) for tag in ("replace", "insert", "delete")]
    assert shares == pytest.approx(PAPER_MIX, abs=0.025)


def test_new_bases_are_uniform_and_errors_are_independent():
    bases, origin = map(np.asarray, uncut_reads(0.3, PAPER_MIX))
    inserted = bases[(origin < 0) & (bases > 0)]
    assert np.bincount(inserted)[1:] / len(inserted) == pytest.approx([0.25] * 4, abs=0.01)
    shifts = ((bases + 4 - STRAND[origin]) % 4)[(origin >= 0) & (bases != STRAND[origin])]
    assert np.bincount(shifts)[1:] / len(shifts) == pytest.approx([1 / 3] * 3, abs=0.015)
    wrong = np.asarray(uncut_reads(0.3, ErrorMix(1.0, 0.0, 0.0)).bases)[:, :LENGTH] != STRAND
    assert (wrong[1:] & wrong[:-1]).mean() == pytest.approx(0.09, abs=0.002)
    assert (wrong[:, 1:] & wrong[:, :-1]).mean() == pytest.approx(0.09, abs=0.002)


def test_reads_keep_the_strands_order_and_pad_only_at_the_end():
    for bases, origin in zip(*map(np.asarray, uncut_reads(0.4, PAPER_MIX)), strict=True):
        assert (np.diff(origin[origin >= 0]) > 0).all()
        assert not bases[np.count_nonzero(bases) :].any()


def test_the_extreme_rates():
    assert (np.asarray(uncut_reads(0.0, PAPER_MIX).bases) == np.pad(STRAND, (0, 2 * LENGTH))).all()
    assert not uncut_reads(1.0, ErrorMix(0.0, 0.0, 1.0)).bases.any()
    assert (uncut_reads(1.0, ErrorMix(1.0, 0.0, 0.0)).bases[:, :LENGTH] != STRAND).all()


def test_a_sweep_compiles_once():
    traces = []

    @jax.jit
    def read(error_rate):
        traces.append(error_rate)
        return transmit(jax.random.key(0), jnp.asarray(STRAND), error_rate).bases

    assert len({bytes(np.asarray(read(rate))) for rate in (0.0, 0.05, 0.2)}) == 3
    assert len(traces) == 1


def test_bursts_lengthen_errors_and_keep_their_rates():
    mix = ErrorMix(2.5, 1.2, 7.5)
    reads = sequence(jax.random.key(2), jnp.asarray(STRAND), READS, 0.112, mix, 2 * LENGTH, 0.15)
    bases, origin = map(np.asarray, reads)
    kept = origin >= 0
    wrong, inserted = kept & (bases != STRAND[origin]), ~kept & (bases > 0)
    counts = np.array([wrong.sum(), inserted.sum(), READS * LENGTH - kept.sum()])
    assert 100 * counts / (READS * LENGTH) == pytest.approx(mix, rel=0.05)

    gaps = np.concatenate([np.diff(row[row >= 0]) - 1 for row in origin])
    assert (gaps > 1).sum() / (gaps > 0).sum() == pytest.approx(0.15, abs=0.015)
    for errors in (wrong, inserted):
        opens = errors[:, 1:-1] & ~errors[:, :-2]
        # Separate errors also meet by chance.
        assert 0.14 < (opens & errors[:, 2:]).sum() / opens.sum() < 0.19


def test_read_counts_are_those_of_numpys_poisson_lognormal():
    count, random = 100_000, np.random.default_rng(0)
    draw = jax.jit(lambda *rates: count_reads(jax.random.key(0), 8, *rates, shape=(count,)))
    for coverage, spread, dropout in (3.0, 0.0, 0.0), (5.0, 1.0, 0.2), (500.0, 0.3, 0.6):
        expected = random.poisson(coverage * random.lognormal(-(spread**2) / 2, spread, count))
        expected = expected.clip(max=8) * (random.random(count) >= dropout)
        ours = np.bincount(draw(coverage, spread, dropout), minlength=9)
        np.testing.assert_allclose(ours / count, np.bincount(expected) / count, atol=0.007)
