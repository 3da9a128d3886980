import jax
import numpy as np

import semai_jax
from semai_jax.codecs.photo import av1, restorer
from semai_jax.configs import restorer as config_file
from semai_jax.images.quality import psnr
from semai_jax.training.checkpoints import SHIPPED


def test_the_shipped_restorer_is_small_and_helps_colour_and_grey(photograph):
    assert sum(path.stat().st_size for path in (SHIPPED / "restorer").rglob("*")) < 5e6
    network, _ = restorer.shipped()
    for original in (photograph, photograph[..., 1:2]):
        decoded = av1.decode(av1.encode(original, 40, 6))
        assert psnr(original, network(decoded, 40)) > psnr(original, decoded) + 0.1


def test_windows_leave_no_seams(photograph):
    network, _ = restorer.shipped()
    large = np.tile(photograph, (2, 2, 1))[:560, :528]
    whole = jax.jit(restorer.RestoringNetwork(restorer.RestorerSettings()).apply)
    expected = whole(network.variables, large[None], np.array([40]))[0]
    np.testing.assert_allclose(network.change(large, 40), expected, atol=1e-3)


def test_the_common_loop_trains_a_restorer(tmp_path):
    config = config_file.get_config()
    config.network.features, config.network.blocks = 8, 1
    config.data.encoder_speed, config.data.crop_size, config.train.steps = 9, 32, 150
    evaluation = semai_jax.train_and_evaluate(config, tmp_path)
    assert evaluation.psnr > evaluation.av1_psnr
    assert isinstance(semai_jax.restore(tmp_path), restorer.Restorer)
