import jax
import numpy as np
import pytest

import semai_jax
from semai_jax.codecs.photo import av1, restorer
from semai_jax.codecs.photo.restoring_network import RestoringNetwork
from semai_jax.configs import restorer as config_file
from semai_jax.images.quality import psnr
from semai_jax.training.checkpoints import SHIPPED, load


def test_the_shipped_restorer_is_small_and_helps_colour_and_grey(photograph):
    assert sum(path.stat().st_size for path in (SHIPPED / "restorer").rglob("*")) < 5e6
    network, _ = restorer.shipped()
    for original in (photograph, photograph[..., 1:2]):
        decoded = av1.decode(av1.encode(original, 40, 6))
        assert psnr(original, network(decoded, 40)) > psnr(original, decoded) + 0.1


def test_windows_leave_no_seams(photograph, monkeypatch):
    monkeypatch.setattr(restorer, "_WINDOW", 256)
    network, _ = restorer.shipped()
    large = np.tile(photograph, (2, 2, 1))[:560, :528]
    whole = jax.jit(RestoringNetwork(restorer.RestorerSettings()).apply)
    expected = whole(network.variables, large[None], np.array([40]))[0]
    np.testing.assert_allclose(network.change(large, 40), expected, atol=1e-3)


def test_the_shipped_restorer_is_the_checkpoint_that_it_is_named_after():
    (network, name), checkpoint = restorer.shipped(), load("restorer")
    assert name == checkpoint.digest()[:4]
    jax.tree.map(np.testing.assert_array_equal, network.variables, checkpoint.variables)


@pytest.mark.parametrize(("features", "blocks", "size"), [(5, 0, (1, 1)), (40, 2, (70, 33))])
def test_a_network_of_any_shape_gives_what_flax_does(photograph, features, blocks, size):
    settings = restorer.RestorerSettings(features, blocks)
    network, pixels, level = RestoringNetwork(settings), photograph[: size[0], : size[1]], 20
    continued = np.pad(pixels, [(0, 96 - size[0]), (0, 96 - size[1]), (0, 0)], mode="edge")
    inputs = continued[None], np.array([level])
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(network.init, jax.random.key(0), *inputs)
    variables = jax.tree.map(lambda like: random.normal(0, 0.1, like.shape).astype("f4"), shapes)
    expected = jax.jit(network.apply)(variables, *inputs)[0, : size[0], : size[1]]
    change = restorer.Restorer(settings, variables).change(pixels, level)
    np.testing.assert_allclose(change, expected, atol=1e-3)


def test_the_common_loop_trains_a_restorer(tmp_path):
    config = config_file.get_config()
    config.network.features, config.network.blocks = 8, 1
    config.data.encoder_speed, config.data.crop_size, config.train.steps = 9, 32, 150
    evaluation = semai_jax.train_and_evaluate(config, tmp_path)
    assert evaluation.psnr > evaluation.av1_psnr
    assert isinstance(semai_jax.restore(tmp_path), restorer.Restorer)
