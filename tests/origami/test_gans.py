import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import maximum_filter
from scipy.spatial.distance import pdist

from semai_jax.layers.norms import BatchNorm
from semai_jax.origami.additions import Grain, Marks
from semai_jax.origami.gans import ResampledConv, spectrally_normalised
from semai_jax.origami.micrographs import DotSettings

KEY = jax.random.key(0)


@pytest.mark.parametrize("up", [True, False])
def test_a_resampled_convolution_is_the_two_plain_steps(up):
    inputs = np.random.default_rng(0).normal(size=(2, 6, 8, 3)).astype("f")
    layer, conv = ResampledConv(5, use_bias=not up, up=up), nn.Conv(5, (3, 3), use_bias=not up)
    variables = layer.init(KEY, inputs)

    def plain(variables, x):
        if up:
            return conv.apply(variables, jax.image.resize(x, (2, 12, 16, 3), "nearest"))
        return nn.avg_pool(conv.apply(variables, x), (2, 2), (2, 2))

    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: jnp.sin(f(*a)).sum(), (0, 1)))(variables, inputs)
        for f in (layer.apply, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


def test_conditional_batch_norm_has_a_scale_and_bias_for_each_class():
    random = np.random.default_rng(0)
    inputs, labels = random.normal(2, 3, (4, 2, 2, 3)), np.array([0, 1, 1, 0])
    variables = BatchNorm(2).init(KEY, inputs, True, labels)
    variables["params"] = {name: random.normal(size=(2, 1, 1, 3)) for name in ("scale", "bias")}
    outputs, _ = BatchNorm(2).apply(variables, inputs, True, labels, mutable="batch_stats")
    standard = (inputs - inputs.mean((0, 1, 2))) / inputs.std((0, 1, 2))
    scale, bias = (variables["params"][name][labels] for name in ("scale", "bias"))
    np.testing.assert_allclose(outputs, standard * scale + bias, atol=1e-4)


def test_spectral_norm_converges_on_the_largest_singular_value():
    random = np.random.default_rng(0)
    params = {"kernel": random.normal(size=(3, 3, 4, 6)), "bias": random.normal(size=6)}
    vectors, iterate = jax.tree.map(lambda _: np.ones(6), params), jax.jit(spectrally_normalised)
    for _ in range(200):
        normalised, vectors = iterate(params, vectors)
    largest = np.linalg.norm(params["kernel"].reshape(-1, 6), 2)
    np.testing.assert_allclose(normalised["kernel"], params["kernel"] / largest, rtol=1e-4)
    np.testing.assert_allclose(normalised["bias"], params["bias"], rtol=1e-6)


def test_marks_are_as_many_as_the_class_has_dots_and_do_not_touch():
    counts, latents = np.arange(110) % 11, np.random.default_rng(0).normal(size=(110, 4))
    marks, signed = jax.jit(
        lambda: Marks(DotSettings()).init_with_output(KEY, latents, counts, KEY)[0]
    )()
    found = [
        np.argwhere((each == maximum_filter(each, 3)) & (each > 1)) for each in np.array(marks)
    ]
    assert [len(centres) for centres in found] == counts.tolist()
    assert min(pdist(centres).min() for centres in found if len(centres) > 1) > 8
    np.testing.assert_array_equal(np.abs(signed), marks)
    assert 0.3 < np.mean(signed.sum((1, 2)) < 0) < 0.7


def test_grain_starts_white_and_the_latent_sets_its_strength():
    latents = np.array([[0], [1]], "f")
    variables, grain = Grain().init(KEY, latents, KEY), jax.jit(Grain().apply)
    white = grain(variables, latents, KEY)
    assert white.std() == pytest.approx(0.05, rel=0.03)
    assert abs(np.corrcoef(white[..., 1:].ravel(), white[..., :-1].ravel())[0, 1]) < 0.03
    variables["params"]["Dense_0"]["kernel"] += 4 * np.log(2)
    np.testing.assert_allclose(
        grain(variables, latents, KEY), white * (1 + latents[..., None]), atol=1e-6
    )
