"""`evaluate` under other channels, and with several models."""

import json

import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax.cli import main
from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.experiments.profiles import with_profile
from semai_jax.images.quality import psnr

RUN = {"substitution_rate": 0.02, "insertion_rate": 0.01, "deletion_rate": 0.0, "spread": 0.5}


@pytest.fixture(scope="module")
def cat(tmp_path_factory, photograph):
    folder, pixels = tmp_path_factory.mktemp("cat"), photograph[20:212, 100:356]
    Image.fromarray(pixels).save(folder / "cat.png")
    return folder, pixels


@pytest.fixture(scope="module")
def codec():
    return semai_jax.restore("semai")


@pytest.fixture
def run_file(tmp_path):
    (path := tmp_path / "run.json").write_text(json.dumps(RUN | {"dropout": 0.2, "coverage": 4}))
    return path


def test_a_profile_fills_the_settings_that_are_at_their_defaults(run_file):
    channel = with_profile(ChannelSettings(profile=run_file, dropout=0.4))
    assert channel == ChannelSettings(0.03, 0.02, 0.01, 0.0, dropout=0.4, coverage=5, spread=0.5)


def test_a_model_object_meets_a_measured_run_and_stays_as_it_was(codec, cat, run_file):
    scores = semai_jax.evaluate(codec, cat[0], profile=run_file, error_rate=0.02, mode="resize")
    assert (scores.error_rate, scores.dropout, scores.coverage) == (0.02, 0.2, 5)
    assert "20% of strands lost, 5x coverage" in str(scores)
    assert (codec.mode, codec.network.channel) == ("tiles", ChannelSettings())


def test_models_are_compared_beside_layered_and_jpeg(codec, cat, tmp_path):
    folder, pixels = cat
    options = {"against": "loss", "values": [0, 0.9], "plot": tmp_path / "loss.png"}
    curves = semai_jax.evaluate({"ours": codec}, folder, error_rate=0, **options).curves
    assert list(curves) == ["ours", "layered", "jpeg"]
    noise_free = psnr(pixels, codec.decompress(codec.compress(pixels), *pixels.shape[:2]))
    assert curves["ours"][0].psnr == pytest.approx(noise_free, abs=0.01)
    assert curves["ours"][1].psnr < noise_free - 3 and not curves["ours"][1].lost
    for whole, scarce in curves["layered"], curves["jpeg"]:
        assert 0.22 < whole.rate <= 0.25 and whole.psnr > 24 and not whole.lost
        assert (scarce.lost, scarce.psnr) == (1, psnr(pixels, np.full_like(pixels, 128)))
    assert Image.open(tmp_path / "loss.png").size == (1000, 380)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("semai --dropout 2", "dropout is a fraction"),
        ("semai --profile novaseq", "no profile 'novaseq'"),
        ("semai --rate 0.5", "has its own rate"),
        ("layered --reads mrs", "decoded from raw reads"),
        ("semai --plot curves.doc", "must end in one of"),
        ("semai --against loss --dropout 0.1", "--values in place of --dropout"),
        ("semai --against errors --values 0.9", "from 0 to 0.3"),
        ("layered jpeg --save out", "for one model alone"),
    ],
)
def test_options_that_cannot_be_met_get_one_line(cat, options, cause, capsys):
    assert main(["evaluate", "--images", str(cat[0]), *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_picture_that_fits_no_pool_is_named(tmp_path, photograph):
    Image.fromarray(photograph[:12, :12]).save(tmp_path / "icon.png")
    with pytest.raises(semai_jax.InputError, match=r"icon\.png was not stored: no JPEG"):
        semai_jax.evaluate("jpeg", tmp_path)
