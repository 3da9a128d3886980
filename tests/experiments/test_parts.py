"""A researcher's own parts, by way of the example that the manual points to."""

import contextlib
import dataclasses
import io
import re
import runpy
import shutil
import types
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

import semai_jax
from semai_jax.cli import main
from semai_jax.images.quality import psnr
from semai_jax.training.events import read_scalars

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_codec.py"
example = types.SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
PARTS = example.get_parts(example.get_config(1))
PIXELS = np.zeros((32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("custom") / "run"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        example.main(workdir, steps=150)
    return workdir, printed.getvalue()


def test_the_example_trains_resumes_restores_and_evaluates(trained, photograph, tmp_path):
    whole, scarce = map(float, re.findall(r"([\d.]+) dB", trained[1]))
    assert whole > scarce and whole > psnr(photograph, np.full_like(photograph, 128)) + 2
    shutil.copytree(trained[0], workdir := tmp_path / "run")
    semai_jax.train_and_evaluate(example.get_config(151), workdir, PARTS)
    losses, squared = (read_scalars(workdir, f"train/{name}") for name in ("loss", "squared_error"))
    assert list(losses) == [50, 100, 150, 151]
    assert losses[151] < losses[50] and losses[151] <= squared[151] ** 0.5  # It is absolute.


def test_a_missing_or_changed_part_gets_one_line(trained, tmp_path, capsys):
    workdir, config = trained[0], example.get_config(150)
    wider = dataclasses.replace(PARTS, encoder=example.PatchEncoder(4, features=8))
    bare = semai_jax.restore(workdir, semai_jax.Parts(PARTS.encoder, PARTS.decoder))

    class PatchDecoder(example.PatchDecoder):  # It has been edited since.
        @nn.compact
        def __call__(self, reads, train):
            return super().__call__(reads, train) * self.param("gain", nn.initializers.ones, ())

    edited = dataclasses.replace(PARTS, decoder=PatchDecoder(32))
    for attempt, cause in [
        (lambda: semai_jax.restore(workdir), r"custom encoder, PatchEncoder\(channels=4, feat"),
        (lambda: semai_jax.restore(workdir, wider), r"features=64\) as its encoder, not"),
        (lambda: semai_jax.restore(workdir, edited), "it lacks params/decoder/gain"),
        (lambda: semai_jax.restore("semai", PARTS), "with the usual one as its encoder"),
        (lambda: semai_jax.restore("restorer", PARTS), "only semai and djscc take parts"),
        (lambda: semai_jax.train_and_evaluate(config, workdir), "custom encoder"),
        (
            lambda: bare.read(bare.compress(PIXELS), jax.random.key(0)),
            "custom channel, short_reads",
        ),
        (lambda: semai_jax.Parts(encoder=example.PatchEncoder), "must be an instance"),
    ]:
        with pytest.raises(semai_jax.InputError, match=cause):
            attempt()
    (tmp_path / "a.txt").write_text("a")
    assert main(["store", str(tmp_path / "a.txt"), "--out=-", f"--codec={workdir}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "parts=semai_jax.Parts(encoder=...)" in line


def test_a_part_of_the_wrong_shape_is_named_before_anything_is_written(tmp_path):
    parts = semai_jax.Parts(encoder=example.PatchEncoder(channels=3))
    with pytest.raises(semai_jax.UsageError, match=r"encoder must give .*8, 4\], not .*8, 3\]"):
        semai_jax.train_and_evaluate(example.get_config(1), tmp_path / "run", parts)
    assert not (tmp_path / "run").exists()


def test_the_manuals_pure_functions_give_a_gradient_under_jit_and_vmap():
    page = (EXAMPLE.parents[1] / "docs" / "research.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", page, re.S)
    exec(program, names := {})
    # A lost strand leaves the values' mean square, which is 7, and rounding leaves a twelfth.
    assert names["loss"] == pytest.approx(0.1 * 7 + 0.9 / 12, abs=0.4)
    assert np.isfinite(names["gradient"]).all()
    assert np.asarray(names["gradient"]).any(1).mean() == pytest.approx(0.9, abs=0.06)
