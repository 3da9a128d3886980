import json

import jax
import numpy as np
import pytest
import scipy.linalg

from semai_jax.cli import main
from semai_jax.errors import UnavailableError
from semai_jax.origami.inception import SIDE, Inception, _features
from semai_jax.origami.scores import frechet, kernel_distance


@pytest.fixture(scope="module")
def inception():
    try:
        return Inception()
    except UnavailableError:
        pytest.skip("Inception's weights cannot be downloaded")


@pytest.mark.parametrize("count", [12, 300])
def test_the_frechet_distance_is_scipys(count):
    random = np.random.default_rng(count)
    a, b = (random.normal(shift, 1, (count, 20)) @ random.normal(size=(20, 20)) for shift in (0, 1))
    first, second = np.cov(a.T), np.cov(b.T)
    spread = np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real)
    assert frechet(a, b) == pytest.approx(((a.mean(0) - b.mean(0)) ** 2).sum() + spread, rel=1e-5)
    assert frechet(a, a) == pytest.approx(0, abs=1e-8)


def test_kid_estimates_the_plain_mmd_without_bias():
    random = np.random.default_rng(0)
    a, same, other = (random.normal(shift, 1, (1200, 8)) for shift in (0, 0, 0.5))
    kid, error = kernel_distance(a, same)
    assert abs(kid) < 0.02 and 0 < error < 0.02
    distinct = ~np.eye(1200, dtype=bool)
    pairs = (a, a), (other, other), (a, other)
    xx, yy, xy = (((x @ y.T / 8 + 1) ** 3)[distinct].mean() for x, y in pairs)
    assert kernel_distance(a, other)[0] == pytest.approx(xx + yy - 2 * xy, rel=0.03)


def test_the_features_are_those_of_timms_model(inception, photograph):
    """The expected values are from `reference` in benchmarks/origami_inception.py."""
    features = inception([photograph[:90, 100:235, 1] / np.float32(255)])[0]
    expected = [0.253, 0.3002, 0.3001, 0.3097, 0.2594, 0.2674, 0.2619, 0.3152]
    np.testing.assert_allclose(features.reshape(8, 256).mean(1), expected, rtol=0.02)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_an_accelerator_gets_a_convolution_for_each_of_inceptions_94_layers(inception, platform):
    export = jax.export.export(_features, platforms=[platform])
    program = export(inception._layers, np.zeros((1, SIDE, SIDE), np.float32)).mlir_module()
    assert program.count("stablehlo.convolution") == 94


@pytest.mark.usefixtures("inception")
def test_score_tells_noise_from_micrographs(procedural, save, tmp_path, capsys):
    random = np.random.default_rng(0)
    for number, pixels in enumerate(procedural.pixels[:16]):
        save(pixels, f"real/{number}.png")
        save(random.integers(256, size=(40, 50), dtype=np.uint8), f"noise/{number}.png")
    save(pixels, "one/0.png")

    def score(name):
        flags = [str(tmp_path / name), "--against", str(tmp_path / "real"), "--json"]
        return main(["origami", "score", *flags]), *capsys.readouterr()

    noise, same = (json.loads(score(name)[1]) for name in ("noise", "real"))
    assert noise["fid"] > 2 * noise["floor"]["fid"] > 0 and noise["kid"] > 0.2
    assert same["fid"] < 1e-6 and same["weights"] == "timm/inception_v3.tv_in1k"
    code, _, error = score("one")
    assert code == 1 and "too few images" in error and error.count("\n") == 1
