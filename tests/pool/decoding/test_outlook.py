import numpy as np
import pytest

from semai_jax.pool.decoding.outlook import MORE, Shortfall, would_more_help

WRITTEN, NEEDED = 2100, 1850


def advice_and_truth(rng, coverage, spread, dropout, enough=1):
    rates = coverage * rng.lognormal(-(spread**2) / 2, spread, WRITTEN)
    rates *= rng.random(WRITTEN) >= dropout
    counts = rng.poisson(rates)
    decoded, undecoded = counts[counts >= enough], counts[(counts > 0) & (counts < enough)]
    shortfall = Shortfall(NEEDED - len(decoded), WRITTEN - len(decoded))
    assert shortfall.needed > 0
    advice = would_more_help(decoded, undecoded, WRITTEN, enough, [[shortfall]])
    return advice, (rng.poisson(MORE * rates) >= enough).sum() >= NEEDED


@pytest.mark.parametrize(
    ("coverage", "spread", "dropout", "enough"),
    [(4, 1.3, 0, 1), (1, 0.3, 0, 1), (8, 1, 0.02, 5), (400, 0.6, 0.3, 5), (6, 0.8, 0.25, 2)],
)
def test_rare_oligos_are_told_from_absent_ones(coverage, spread, dropout, enough):
    for seed in range(3):
        advice, truth = advice_and_truth(
            np.random.default_rng(seed), coverage, spread, dropout, enough
        )
        assert advice == truth


def test_it_says_so_when_the_counts_cannot_tell():
    rng = np.random.default_rng(0)
    answers = [advice_and_truth(rng, 0.5, 1, 0.15)[0] for _ in range(8)]
    assert answers.count(None) >= 4
