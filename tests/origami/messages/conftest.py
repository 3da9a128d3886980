import numpy as np
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def read_out(random):
    def read_out(patterns, count, missed=0.3, false=0.07):
        """Copies of random patterns, as they may lie, with errors."""
        copies = []
        for pattern in random.choice(patterns, count):
            step = 1 if pattern.shape[0] == pattern.shape[1] else 2
            turned = np.rot90(pattern, step * random.integers(4))
            copies.append(turned[:: random.choice([1, -1])])
        return random.random(np.shape(copies)) < np.where(copies, 1 - missed, false)

    return read_out
