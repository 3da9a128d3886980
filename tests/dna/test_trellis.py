import itertools
import re

import jax
import numpy as np
import pytest

from semai_jax.dna.bases import from_text, to_text
from semai_jax.dna.trellis import cheapest_bases, nearest_bases
from semai_jax.errors import UsageError

BEFORE, AFTER = "ACC", "GGGT"


def has_long_run(text):
    return bool(re.search(r"(.)\1{3}", text))


def gc(text):
    return text.count("G") + text.count("C")


def rounded(values):
    search = jax.jit(lambda x: nearest_bases(x, from_text(BEFORE), from_text(AFTER)))
    return np.asarray(search(values)).astype(np.uint8)


def test_it_agrees_with_brute_force():
    texts = ["".join(letters) for letters in itertools.product("ACGT", repeat=8)]
    texts = [text for text in texts if not has_long_run(BEFORE + text + AFTER)]
    strands = from_text("".join(texts)).reshape(-1, 8).astype(np.float32)
    balanced = np.array([gc(text) == 4 for text in texts])
    random = np.random.default_rng(0)
    values = random.uniform(1, 4, (200, 1)) + random.normal(0, 0.8, (200, 8))
    distances = (values**2).sum(1)[:, None] - 2 * values @ strands.T + (strands**2).sum(1)
    least = distances[:, balanced].min(1)

    found = rounded(values)
    excess = ((found - values) ** 2).sum(1) - least
    assert {to_text(row) for row in found} <= set(itertools.compress(texts, balanced))
    assert np.all(excess[balanced[distances.argmin(1)]] < 1e-4)
    assert np.mean(excess < 1e-4) > 0.9
    assert excess.sum() < 0.01 * least.sum()


@pytest.mark.parametrize("length", [2, 20, 256])
def test_the_constraints_hold_for_any_values(length):
    flat = np.repeat([[-9], [1], [1.5], [2], [2.5], [3], [4], [np.nan], [1e30]], length, 1)
    halves = np.repeat([[1, 3], [3, 1], [2, 3], [4, 2]], length // 2, 1)
    noise = np.random.default_rng(0).normal(2.5, np.geomspace(0.01, 9, 50)[:, None], (50, length))
    costs = (np.concatenate([flat, halves, noise])[..., None] - np.arange(1, 5)).clip(-1e15, 1e15)
    strands = jax.jit(lambda x: cheapest_bases(x, from_text(BEFORE), from_text(AFTER)))(costs**2)
    for text in map(to_text, np.asarray(strands)):
        assert len(text) == length
        assert not has_long_run(BEFORE + text + AFTER)
        assert 0.45 <= gc(text) / length <= 0.55


def test_a_valid_strand_is_kept_and_the_gradient_passes_under_vmap():
    strands = from_text("AAACCCGGGTTT" + "TGCATGCATGCA").reshape(2, 12)
    weights = np.arange(12.0)

    def total(values):
        bases = nearest_bases(values)
        return bases @ weights, bases

    gradient, bases = jax.jit(jax.vmap(jax.grad(total, has_aux=True)))(strands + 0.3)
    np.testing.assert_array_equal(bases, strands)
    np.testing.assert_array_equal(gradient, [weights, weights])


def test_impossible_limits_are_refused():
    with pytest.raises(UsageError, match="no strand of 4 bases"):
        cheapest_bases(np.zeros((4, 4)), gc=(5, 6))
