"""What the hand-written layers save on a CPU: a network's gradient with them, and without.

python benchmarks/plain_flax.py

The plain network is the same one, with Flax's own layers and XLA's own convolutions in their place.
"""

import contextlib
import functools
import time
from unittest import mock

import flax.linen as nn
import jax
import numpy as np

from semai_jax import runtime
from semai_jax.codecs.paper import networks
from semai_jax.codecs.photo import restorer, restoring_network
from semai_jax.layers import winograd

TURNS = 30


class Autoencoder(nn.Module):
    @nn.compact
    def __call__(self, tiles):
        return networks.Decoder()(networks.Encoder(4)(tiles, True), True)


@contextlib.contextmanager
def plain_layers():
    conv = functools.partial(nn.Conv, kernel_size=(3, 3))
    with (
        mock.patch.multiple(
            networks,
            Conv3x3=conv,
            HalvingConv=functools.partial(conv, strides=2),
            DoublingConv=functools.partial(nn.ConvTranspose, kernel_size=(4, 4), strides=(2, 2)),
            BatchNorm=lambda: lambda features, train: nn.BatchNorm(not train)(features),
        ),
        mock.patch.object(winograd, "pays", lambda *_: False),
    ):
        yield


def gradient(network, *inputs):
    """A compiled function that computes the gradient, and waits for it."""
    variables = jax.jit(network.init)(jax.random.key(0), *inputs)

    def loss(params, *inputs):
        outputs, _ = network.apply(variables | {"params": params}, *inputs, mutable="batch_stats")
        return ((outputs - 1) ** 2).mean()

    compiled = jax.jit(jax.grad(loss)).lower(variables["params"], *inputs).compile()
    return lambda: jax.block_until_ready(compiled(variables["params"], *inputs))


def milliseconds(work):
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def main():
    runtime.keep_freed_memory()
    jax.config.update("jax_platforms", "cpu")
    tiles = np.random.default_rng(0).uniform(0, 255, (32, 64, 64, 3)).astype(np.float32)
    restoring = restoring_network.RestoringNetwork(restorer.RestorerSettings())
    print(f"jax {jax.__version__}; milliseconds of processor time, the median of {TURNS} turns")
    for name, case in {
        "The codec's encoder and decoder, 32 tiles": (Autoencoder(), tiles),
        "The restorer, 8 crops": (restoring, tiles[:8], np.full(8, 30)),
    }.items():
        ours = gradient(*case)
        with plain_layers():
            plain = gradient(*case)
        times = np.median([[milliseconds(ours), milliseconds(plain)] for _ in range(TURNS)], 0)
        print(f"{name:42} ours {times[0]:.0f}, plain {times[1]:.0f}")


if __name__ == "__main__":
    main()
