"""The paper's three systems, through the functions and commands that users call."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax import semantic
from semai_jax.cli import main
from semai_jax.codecs.paper.settings import LossSettings
from semai_jax.errors import UnavailableError
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def pictures(tmp_path_factory, photograph):
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "more").mkdir()
    Image.fromarray(photograph[50:150, 100:230]).save(folder / "cat eye.png")
    Image.fromarray(photograph[150:214, 200:264]).save(folder / "more" / "cat eye.JPG")
    return folder


@pytest.fixture
def left_half_is_subject(monkeypatch):
    def finder(pixels):
        return np.indices(pixels.shape[:2])[1] < pixels.shape[1] // 2

    finder.fingerprint = "left half"
    monkeypatch.setattr(semantic.SubjectFinder, "load", lambda: finder)


def test_training_beats_each_tiles_mean_colour(trained_codec, photograph):
    evaluation = json.loads((trained_codec / "evaluation.json").read_text())
    tiles = Image.fromarray(photograph).reduce(16)
    flat = np.asarray(tiles).repeat(16, 0).repeat(16, 1)[:300, :451]
    assert evaluation["psnr"] > psnr(photograph, flat)
    assert 0.3 < evaluation["ssim"] < 1


def test_evaluate_scores_what_it_saves(trained_codec, pictures, tmp_path, capsys):
    command = ["evaluate", str(trained_codec), "--images", str(pictures), "--save", str(tmp_path)]
    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    scores = [
        psnr(*(read_rgb(tmp_path / f"{name}.{kind}.png") for kind in ("original", "decoded")))
        for name in ("cat eye", "cat eye-2")
    ]
    assert report["psnr"] == pytest.approx(np.mean(scores))
    lines = (tmp_path / "strands.fasta").read_text().split()
    assert lines[0] == ">cat%20eye/0/0" and len(set(lines[::2])) == report["biology"]["strands"]
    bases = "".join(lines[1::2])
    assert len(bases) == 0.25 * 16**2 * (7 * 9 + 4 * 4)
    gc = (bases.count("G") + bases.count("C")) / len(bases)
    assert report["biology"]["gc_content"] == pytest.approx(gc)
    assert main(command) == 1 and "already exists" in capsys.readouterr().err


def test_better_choices_of_reads_give_better_strands(trained_codec, photograph):
    import jax

    codec = semai_jax.restore(trained_codec)
    strands = codec.compress(photograph[:128, :128])
    wrong = [
        (codec.read(strands, jax.random.key(0), 0.03, select) != strands[:, :, None]).mean()
        for select in ("random", "mrs", "consensus")
    ]
    assert wrong[0] > 1.5 * wrong[1] and wrong[1] > 5 * wrong[2]
    clean = codec.read(strands, jax.random.key(0), 0.0, "mrs")
    assert (codec.decompress(clean, 128, 128) == codec.decompress(strands, 128, 128)).all()


@pytest.mark.parametrize("name", ["djscc", "vaeu_qc"])
def test_the_baselines_train_on_thumbnails(name, tiny_config, tmp_path):
    config = tiny_config(name, steps=150)
    config.data.mode = "resize"
    evaluation = semai_jax.train_and_evaluate(config, tmp_path)
    assert (evaluation.mode, evaluation.rate, evaluation.reads) == ("resize", 0.25, "random")
    assert evaluation.psnr > 12  # An untrained decoder's grey gives about 11 dB.
    if name == "vaeu_qc":
        assert evaluation.biology.strands_breaking_a_constraint == evaluation.error_rate == 0


def test_training_in_bfloat16_learns_as_much(trained_codec, tiny_config, tmp_path):
    config = tiny_config(steps=400)
    config.train.precision = "bfloat16"
    evaluation = semai_jax.train_and_evaluate(config, tmp_path)
    in_float32 = json.loads((trained_codec / "evaluation.json").read_text())["psnr"]
    assert evaluation.psnr != in_float32 and evaluation.psnr > in_float32 - 1.5


@pytest.mark.usefixtures("left_half_is_subject")
def test_semantic_pictures_are_what_is_trained_on_and_scored(
    trained_codec, tiny_config, pictures, tmp_path
):
    from semai_jax.experiments.codec import Task

    config = tiny_config()
    config.data.extract, config.data.mode = True, "resize"
    batch = Task(config).batch(0, slice(None))
    assert all(not tile[:, :4].any() or not tile[:, -4:].any() for tile in batch) and batch.any()

    evaluation = semai_jax.evaluate(trained_codec, pictures, extract=True, save=tmp_path)
    given, decoded = (
        read_rgb(tmp_path / f"cat eye.{kind}.png") for kind in ("original", "decoded")
    )
    assert not given[:, 65:].any()
    assert evaluation.pictures[0].subject_psnr == psnr(given[:, :65], decoded[:, :65])


def test_a_missing_network_names_the_way_to_do_without_sam(tiny_config, tmp_path, monkeypatch):
    def finder(pixels):
        raise UnavailableError("SAM is not cached")

    finder.fingerprint = "offline"
    monkeypatch.setattr(semantic.SubjectFinder, "load", lambda: finder)
    config = tiny_config()
    config.data.extract = True
    with pytest.raises(semai_jax.InputError, match=r"--config\.data\.extract=False"):
        semai_jax.train_and_evaluate(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("channel.keep_reads", 9, r"keep_reads \(w\) is 9"),
        ("codec.rate", 0.3, "4.8 latent channels"),
        ("codec.strand_length", 48, "does not divide"),
        ("codec.strides", (1, 2), "for each branch"),
        ("channel.error_rate", float("nan"), "error_rate must be 0 or more"),
        ("channel.select", "best", "one of mrs, random"),
        ("train.batch_size", 0, "batch_size must be above 0"),
        ("data.path", "nowhere", "no folder nowhere"),
    ],
)
def test_impossible_settings_are_named_and_nothing_is_written(
    tiny_config, tmp_path, key, value, cause
):
    config = tiny_config()
    section, name = key.split(".")
    setattr(getattr(config, section), name, value)
    with pytest.raises(semai_jax.InputError, match=cause):
        semai_jax.train_and_evaluate(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def run_main(folder, *flags):
    command = [sys.executable, "-m", "semai_jax.main", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--config=configs/semai.py", "--config.train.step=5"], "did you mean train.steps?"),
        (["--config=configs/semai.py", "--config.train.steps=many"], "many"),
        (["--config=configs/semai.py:papre"], "no variant :papre"),
        (["--config=configs/typo.py"], "no config file configs/typo.py"),
    ],
)
def test_main_gives_one_line_for_a_bad_flag(flags, cause):
    result = run_main(ROOT, *flags)
    assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1


def test_main_trains_on_two_devices_into_the_default_workdir(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    settings = [
        "train.steps=2",
        "codec.tile_size=16",
        "codec.strand_length=64",
        "data.extract=False",
    ]
    flags = [f"--config={ROOT}/configs/semai.py", *(f"--config.{s}" for s in settings)]
    result = run_main(tmp_path, *flags)
    assert result.returncode == 0, result.stderr
    assert all(word in result.stdout for word in ("PSNR", "SSIM", "GC content", "Homopolymers"))
    assert semai_jax.restore(tmp_path / "runs" / "semai").network.codec.tile_size == 16
    refused = run_main(tmp_path, *flags, "--config.train.batch_size=3", "--workdir=other")
    assert "2 devices cannot share" in refused.stderr


def test_the_plain_config_breaks_no_constraint(trained_codec):
    biology = json.loads((trained_codec / "evaluation.json").read_text())["biology"]
    assert biology["strands_breaking_a_constraint"] == 0 and max(biology["homopolymers"]) == "3"


def test_the_same_command_goes_on_with_a_run_that_began_with_rounding():
    from semai_jax.configs import semai
    from semai_jax.training import checkpoints

    released = checkpoints.load("semai").config
    resumed = semai.get_config().continuing(released)
    assert (resumed.codec, resumed.loss) == (semai.get_config("paper").codec, LossSettings(75))
    assert (resumed.train.batch_size, resumed.train.weight_decay) == (32, 0.03)
    assert semai_jax.restore("semai").network.codec.quantiser == "round"
