import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from semai_jax.codecs.paper.reading import read_strand
from semai_jax.codecs.paper.semai import SemAI
from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings, LossSettings
from semai_jax.codecs.paper.vaeu_qc import CODEWORDS
from semai_jax.dna.bases import to_text
from semai_jax.dna.channel import sequence

KEY = jax.random.key(0)
STRAND = np.random.default_rng(0).integers(1, 5, 64).astype(np.float32)


def test_each_base_passes_its_gradient_to_where_it_came_from():
    channel = ChannelSettings(select="random")
    reads = jax.jit(lambda: sequence(KEY, STRAND.astype(np.uint8), 4, 0.3))()
    jacobian = jax.jit(jax.jacrev(lambda strand: read_strand(KEY, strand, 0.3, channel)))(STRAND)
    origin = np.asarray(reads.origin)
    assert ((origin < 0) & (reads.bases > 0)).any(), "no insertion"
    assert (np.diff(origin[0][origin[0] >= 0]) > 1).any(), "no deletion"
    np.testing.assert_array_equal(jacobian, origin[..., None] == np.arange(64))


def test_screening_picks_reads_with_fewer_errors():
    def wrong_bases(select):
        channel = ChannelSettings(select=select)
        read = jax.vmap(lambda key: read_strand(key, jnp.asarray(STRAND), 0.01, channel))
        return (jax.jit(read)(jax.random.split(KEY, 300)) != STRAND).mean()

    assert wrong_bases("mrs") < 0.3 * wrong_bases("random")


def test_the_gradient_reaches_the_encoder_through_insertions_and_deletions():
    channel = ChannelSettings(error_rate=0.3, substitution=0)  # No read is without them.
    network = SemAI(CodecSettings(tile_size=16, strand_length=64), channel, LossSettings(alpha=0))
    tiles = np.random.default_rng(0).uniform(0, 255, (2, 16, 16, 3)).astype(np.float32)

    @jax.jit
    def gradients():
        variables = network.init(KEY, tiles, KEY)

        def error(params):
            (decoded, _), _ = network.apply(
                {**variables, "params": params}, tiles, KEY, mutable=True
            )
            return jnp.mean((decoded - tiles) ** 2)

        return jax.grad(error)(variables["params"])["encoder"]

    for gradient in jax.tree.leaves(gradients()):
        assert np.isfinite(gradient).all() and np.abs(gradient).max() > 0


@pytest.mark.parametrize("count", [1, 3])
def test_the_quaternary_code_always_meets_the_constraints(count):
    assert len(set(map(to_text, CODEWORDS))) == 8
    for words in itertools.product(CODEWORDS, repeat=count):
        text = to_text(np.concatenate(words))
        assert text.count("G") + text.count("C") == count
        assert max(len(list(run)) for _, run in itertools.groupby(text)) <= 2


@pytest.mark.parametrize("select", ["mrs", "random"])
def test_scarce_reads_take_turns_and_lost_strands_pass_no_gradient(select):
    channel = ChannelSettings(select=select, coverage=2, dropout=0.25)

    def read(key):
        reads, pull_back = jax.vjp(lambda bases: read_strand(key, bases, 0.3, channel), STRAND)
        return reads, pull_back(jnp.ones_like(reads))[0]

    reads, gradients = map(np.asarray, jax.jit(jax.vmap(read))(jax.random.split(KEY, 2000)))
    present = reads.any(2)
    assert (present.all(1) == present.any(1)).all()
    assert (gradients.any(1) == present.any(1)).all()
    different = np.array([len(np.unique(each, axis=0)) for each in reads]) * present.any(1)
    poisson = np.exp(-2) * np.array([1, 2, 2, 4 / 3])
    expected = 0.75 * poisson + [0.25, 0, 0, 0]
    np.testing.assert_allclose(np.bincount(different)[:4] / 2000, expected, atol=0.03)


def test_the_network_is_static_under_the_callers_jit_vmap_and_grad():
    codec = CodecSettings(8, 0.5, 32, features=6, outer_features=5, depth=0, quantiser="trellis")
    network = SemAI(codec, ChannelSettings(dropout=0.1, spread=0.5), LossSettings())
    tiles = np.random.default_rng(0).uniform(0, 255, (3, 1, 8, 8, 3)).astype(np.float32)
    tiles[0] = 0  # Rounding would give it runs as long as the strand.

    @functools.partial(jax.jit, static_argnums=0)
    def run(network, tiles):
        variables = network.init(KEY, tiles[0], KEY)

        def brightness(tile):
            decoded, strands = network.apply(variables, tile, KEY, False, method="round_trip")
            return decoded.mean(), strands

        return variables, *jax.vmap(jax.grad(brightness, has_aux=True))(tiles)

    variables, gradients, strands = run(network, tiles)
    assert variables["params"]["encoder"]["HalvingConv_1"]["kernel"].shape[2:] == (5, 6)
    assert np.isfinite(gradients).all() and np.asarray(gradients[1:]).any((1, 2, 3, 4)).all()
    for text in map(to_text, np.asarray(strands, np.uint8).reshape(3, 32)):
        assert not re.search(r"(.)\1{3}", text)
        assert 0.45 <= (text.count("G") + text.count("C")) / 32 <= 0.55
