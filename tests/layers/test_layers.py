"""Our fast layers against Flax's own, in value and in gradient."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from semai_jax.codecs.paper.multi_stride import MultiStrideConv
from semai_jax.layers import winograd
from semai_jax.layers.convs import Conv, DoublingConv, HalvingConv
from semai_jax.layers.norms import BatchNorm
from semai_jax.layers.products import convolve

RNG = np.random.default_rng(0)


@pytest.fixture(params=["cpu", "default"])
def on_each_platform(request, take_branch):
    take_branch(request.param)


def random_variables(module, *inputs):
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs))
    return jax.tree.map(lambda s: RNG.uniform(-1, 1, s.shape).astype(np.float32), shapes)


def assert_same(ours, theirs, variables, inputs):
    def with_gradients(function):
        outputs, pull_back = jax.vjp(function, variables, inputs)
        return outputs, pull_back(jax.tree.map(lambda y: jnp.sin(3 * y), outputs))

    results = [
        jax.tree.leaves(jax.jit(with_gradients, static_argnums=0)(f)) for f in (ours, theirs)
    ]
    for got, expected in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Conv(5), nn.Conv(5, (3, 3))),
        (HalvingConv(5), nn.Conv(5, (3, 3), strides=2)),
        (HalvingConv(5, size=4), nn.Conv(5, (4, 4), strides=2)),
        (DoublingConv(5), nn.ConvTranspose(5, (4, 4), strides=(2, 2))),
    ],
)
@pytest.mark.usefixtures("on_each_platform")
def test_layers(ours, theirs):
    inputs = RNG.normal(size=(2, 6, 10, 3)).astype(np.float32)
    assert_same(ours.apply, theirs.apply, random_variables(theirs, inputs), inputs)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (HalvingConv(20), nn.Conv(20, (3, 3), strides=2)),
        (DoublingConv(3), nn.ConvTranspose(3, (4, 4), strides=(2, 2))),
    ],
)
def test_layers_between_thin_and_wide(ours, theirs):
    inputs = RNG.normal(size=(2, 6, 10, 16)).astype(np.float32)
    assert_same(ours.apply, theirs.apply, random_variables(theirs, inputs), inputs)


@pytest.mark.parametrize("shape", [(4, 4), (16, 8), (5, 8)])
@pytest.mark.usefixtures("on_each_platform")
def test_winograd(shape, monkeypatch):
    monkeypatch.setattr(winograd, "pays", lambda *_: True)
    inputs, theirs = RNG.normal(size=(3, *shape, 6)).astype(np.float32), nn.Conv(16, (3, 3))
    assert_same(Conv(16).apply, theirs.apply, random_variables(theirs, inputs), inputs)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Conv(130), nn.Conv(130, (3, 3))),
        (HalvingConv(130, size=4), nn.Conv(130, (4, 4), strides=2)),
        (DoublingConv(130), nn.ConvTranspose(130, (4, 4), strides=(2, 2))),
    ],
)
def test_wide_layers(ours, theirs):
    inputs = RNG.normal(0, 0.05, (2, 6, 12, 128)).astype(np.float32)
    variables = random_variables(theirs, inputs)
    assert winograd.pays(inputs, variables["params"]["kernel"])
    assert_same(ours.apply, theirs.apply, variables, inputs)
    inferred = jax.jit(ours.apply)(variables, inputs)
    np.testing.assert_allclose(inferred, theirs.apply(variables, inputs), atol=1e-4)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.usefixtures("on_each_platform")
def test_a_convolution_in_bfloat16(stride):
    inputs = RNG.normal(size=(2, 7, 9, 4)).astype(np.float32)
    theirs = nn.Conv(5, (3, 1), stride, padding=(1, 0), use_bias=False)
    variables = random_variables(theirs, inputs)
    ours = convolve(inputs, variables["params"]["kernel"].astype(jnp.bfloat16), (1, 0), stride)
    np.testing.assert_allclose(ours, theirs.apply(variables, inputs), atol=0.05)


@pytest.mark.parametrize("train", [True, False])
def test_batch_norm(train):
    inputs = RNG.normal(1, 2, (4, 3, 3, 5)).astype(np.float32)
    theirs = nn.BatchNorm(use_running_average=not train, momentum=0.97)
    assert_same(
        lambda variables, x: BatchNorm().apply(variables, x, train, mutable="batch_stats"),
        lambda variables, x: theirs.apply(variables, x, mutable="batch_stats"),
        jax.tree.map(np.abs, random_variables(theirs, inputs)),
        inputs,
    )


@pytest.mark.parametrize(
    ("strides", "kernels", "length"),
    [((1, 2, 4), (3, 6, 12), 32), ((1,), (3,), 7), ((3, 2, 1), (3, 5, 20), 18), ((4,), (2,), 8)],
)
@pytest.mark.usefixtures("on_each_platform")
def test_multi_stride_is_parallel_convolutions(strides, kernels, length):
    ours = MultiStrideConv(strides, kernels, widths=(2, 1, 3)[: len(strides)])
    inputs = RNG.normal(size=(2, length, 4)).astype(np.float32)

    def theirs(variables, inputs):
        params, branches = variables["params"], []
        for index, stride in enumerate(strides):
            kernel = params[f"kernel_{index}"]
            conv = nn.Conv(kernel.shape[2], kernel.shape[:1], stride, use_bias=False)
            branches.append(conv.apply({"params": {"kernel": kernel}}, inputs).repeat(stride, 1))
        return jnp.concatenate(branches, -1) + params["bias"]

    assert_same(ours.apply, theirs, random_variables(ours, inputs), inputs)
