import numpy as np
import pytest

from semai_jax.dna.drift import ErrorRates, base_chances


def test_with_one_deletion_every_place_for_it_is_as_likely():
    read = np.random.default_rng(0).integers(1, 5, (1, 29), dtype=np.uint8)
    chances = base_chances(read, np.zeros((1, 30), np.uint8), ErrorRates(0, 0, 0.01))[0]
    is_base = np.eye(4)[read[0] - 1]
    expected = np.mean([np.insert(is_base, place, 0.25, 0) for place in range(30)], 0)
    assert chances == pytest.approx(expected, abs=0.002)


def test_markers_find_two_errors_that_the_length_hides():
    strand = np.random.default_rng(0).integers(1, 5, 200, dtype=np.uint8)
    read = np.insert(np.delete(strand, 150), 50, 1)[None]
    known = strand * (np.arange(200) % 5 == 0)
    rates = ErrorRates(0.002, 0.004, 0.004)
    guesses = [base_chances(read, k[None], rates)[0].argmax(1) + 1 for k in (known, 0 * known)]
    assert np.mean(guesses[0] == strand) > 0.9
    assert np.mean(guesses[1] == strand) < 0.7
