"""A new picture size or number of images compiles nothing."""

import jax
import numpy as np
import pytest

import semai_jax
from semai_jax.codecs.photo import restorer
from semai_jax.experiments.scoring import round_trip


def codec():
    model = semai_jax.restore("semai")
    return lambda pixels: round_trip(model, pixels, jax.random.key(0))


def restoring():
    return lambda pixels: restorer.shipped()[0](pixels, 30)


def reading():
    reader = semai_jax.restore("origami_reader")
    return lambda pixels: list(reader([pixels[..., 0] / np.float32(255)] * (len(pixels) // 50)))


def generating():
    generator = semai_jax.restore("origami_generator")
    return lambda pixels: list(generator.images(len(pixels) // 4, seed=len(pixels)))


@pytest.mark.parametrize("make", [codec, restoring, reading, generating])
def test_other_sizes_reuse_the_first_programs(make, photograph, caplog):
    work = make()
    work(photograph[:100, :150])
    with jax.log_compiles():
        work(photograph)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(np.zeros(3))
        assert "Compiling" in caplog.text
