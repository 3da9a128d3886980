"""Every model lowers for CUDA and for a TPU, to XLA's own convolutions, attention and loops.

None of this needs such a device. The layers' own tests compare the two platforms' values.
"""

import functools
import importlib
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from semai_jax.codecs.photo.restoring_network import RestoringNetwork
from semai_jax.experiments.registry import experiment
from semai_jax.semantic.sam import Sam
from semai_jax.semantic.segments import Segmenter
from semai_jax.training.config import PRECISIONS

KEY = jax.random.key(0)
ACCELERATORS = "cuda", "tpu"
HALVING, DOUBLING = "stride = [2, 2]", "lhs_dilate = [2, 2]"


def lowered(function, *arguments):
    """The program's text for each accelerator."""
    export = functools.partial(jax.export.export, jax.jit(function))
    return [export(platforms=[name])(*arguments).mlir_module() for name in ACCELERATORS]


def convolutions(program):
    return re.findall(r"stablehlo\.convolution.*", program)


def step_and_model(config):
    """The lowered training step, and the model with the shapes of its variables."""
    module = experiment(config.model)
    config.train.batch_size = 2
    task = module.Task(config)
    state = jax.eval_shape(task.init, KEY)

    def step(*arguments):
        with jax.default_matmul_precision(PRECISIONS[config.train.precision]):
            return task.step(*arguments)

    programs = lowered(step, state, task.batch(0, slice(None)), KEY)
    return programs, module.make_model(config, state["variables"])


def get_config(name, *variant):
    return importlib.import_module(f"semai_jax.configs.{name}").get_config(*variant)


@pytest.mark.parametrize(
    ("name", "precision", "layers"),
    [("semai", "bfloat16", 12), ("djscc", "float32", 11), ("vaeu_qc", "default", 10)],
)
def test_the_papers_codecs(name, precision, layers):
    config = get_config(name, "paper")
    config.data.extract, config.train.precision = False, precision
    programs, codec = step_and_model(config)
    for program in programs:
        # Each layer has its own convolution and two for its gradients, but pixels need none.
        assert len(convolutions(program)) == 3 * layers - 1
        assert all(("bf16" in line) == (precision == "bfloat16") for line in convolutions(program))

    strands = np.ones(codec.strands_shape(64, 64), np.uint8)
    for program in lowered(codec._encode, codec.variables, np.ones((1, 64, 64, 3), np.uint8)):
        assert program.count(HALVING) == 2
    reads = strands[:, :, None].repeat(config.channel.keep_reads, 2)
    for program in lowered(codec._decode, codec.variables, reads):
        assert program.count(DOUBLING) == 2
    read = functools.partial(codec._read, channel=config.channel)
    assert all(lowered(read, KEY, 0.01, np.arange(1), strands))


def test_the_restorer(tmp_path, photograph):
    for number in range(2):
        Image.fromarray(photograph[number:64, :64]).save(tmp_path / f"{number}.png")
    config = get_config("restorer")
    config.data.path, config.data.encoder_speed, config.network.blocks = str(tmp_path), 9, 1
    programs, restorer = step_and_model(config)
    assert [len(convolutions(program)) for program in programs] == [3 * 4 - 1] * 2
    crop = np.ones((1, 64, 64, 3), np.uint8)
    network = jax.jit(RestoringNetwork(config.network).apply)
    for program in lowered(network, restorer.variables, crop, np.ones(1, int)):
        assert len(convolutions(program)) == 4


def test_the_direct_codec():
    config = get_config("direct")
    config.network.encoder_blocks, config.network.decoder_blocks, config.network.fine_blocks = (
        0,
        1,
        0,
    )
    config.train.optimizer, config.damage.read_once = "adam", 0
    programs, _ = step_and_model(config)
    # Each block has one convolution, and two for its gradients.
    assert [len(convolutions(program)) for program in programs] == [3 * 2] * 2


@pytest.mark.parametrize("kind", ["dcgan", "wgan", "hingegan", "projgan", "layout"])
def test_the_gans(kind):
    config = get_config("origami_gan", kind)
    config.data.count, config.gan.blocks, config.train.optimizer = 4, 1, "adam"
    looped = kind == "wgan"
    config.gan.discriminator_steps = 5 if looped else 1
    programs, generator = step_and_model(config)
    for program in programs:
        assert HALVING in program and DOUBLING in program
        assert program.count("stablehlo.while") == looped
    draw = functools.partial(generator._draw, grid=())
    for program in lowered(draw, generator.variables, np.ones(3, np.uint32), np.ones(32, int)):
        assert DOUBLING in program


def test_the_reader():
    config = get_config("origami_reader")
    config.data.count = 4
    programs, reader = step_and_model(config)
    assert [len(convolutions(program)) for program in programs] == [3 * 10 - 1] * 2
    for program in lowered(reader._chances, reader.variables, np.ones((1, 90, 135), "f")):
        assert len(convolutions(program)) == 10


def test_asi_and_its_prompts(tiny_settings, tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
        for number in range(2):
            Image.fromarray(255 * np.tri(64, k=number, dtype=np.uint8)).save(
                tmp_path / kind / f"{number}.png"
            )
    config = get_config("asi")
    config.data.path, config.sam = str(tmp_path), tiny_settings
    programs, finder = step_and_model(config)
    assert [len(convolutions(program)) for program in programs] == [3 * 2] * 2
    channels = experiment("asi").Task(config).batch(0, slice(1)).channels
    for program in lowered(finder._attend, finder.variables, channels):
        assert len(convolutions(program)) == 2

    segmenter = Segmenter(tiny_settings)
    prompts = np.ones((8, 8, 32), "f"), np.ones((64, 2), "f")
    for program in lowered(segmenter._decode, segmenter.variables, *prompts):
        assert "stablehlo.while" not in program


def test_sam_attends_to_a_whole_picture_at_once():
    from transformers import SamConfig

    huge = {"hidden_size": 1280, "num_attention_heads": 16}
    sam = Sam(SamConfig(vision_config=huge | {"num_hidden_layers": 2, "global_attn_indexes": [1]}))
    picture = jax.ShapeDtypeStruct((1024, 1024, 3), jnp.float32)
    variables = jax.eval_shape(functools.partial(sam.init, method="embed"), KEY, picture)
    embed = jax.jit(functools.partial(sam.apply, method="embed"))
    for program in lowered(embed, variables, picture):
        assert "stablehlo.while" not in program and "16x64x64x4096xf32" in program
        assert len(convolutions(program)) == 1
    on_a_cpu = jax.export.export(embed, platforms=["cpu"])(variables, picture)
    assert "stablehlo.while" in on_a_cpu.mlir_module()
