"""Real processes, which talk over loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax.training import checkpoints
from semai_jax.training.events import read_scalars
from semai_jax.training.workdir import Workdir

ROOT = Path(__file__).parents[2]
CODEC = "semai", "codec.tile_size=16", "codec.strand_length=32", "data.extract=False"
GAN = "origami_gan", "gan.generator_features=4", "gan.discriminator_features=4"
SHARED = "train.steps=4", "train.batch_size=8", "train.optimizer=adam", "train.log_every=1"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """Only a CPU can be split into several devices, and it alone repeats a run bit for bit."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")


def start(workdir, name, *settings, processes=1, devices=1):
    program = [sys.executable, "-m", "semai_jax.main"]
    flags = [f"--config=configs/{name}.py", f"--workdir={workdir}"]
    return subprocess.Popen(
        [
            *(program if processes == 1 else ["launch/local.sh", str(processes)]),
            *flags,
            *(f"--config.{setting}" for setting in (*SHARED, *settings)),
        ],
        cwd=ROOT,
        env=os.environ | {"PYTHON": sys.executable, "JAX_NUM_CPU_DEVICES": str(devices)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, code=0):
    try:
        out, errors = process.communicate(timeout=400)
    finally:
        process.terminate()
    assert process.returncode == code, errors
    return out, errors


def wait_for_a_checkpoint(workdir, process):
    while not checkpoints.saved_in(workdir):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def assert_close(first, second, tolerance):
    a, b = (checkpoints.load(workdir).variables for workdir in (first, second))
    assert jax.tree.leaves(a["batch_stats"])
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=0, atol=tolerance), a, b)


@pytest.fixture(scope="module")
def data(tmp_path_factory, photograph):
    """Settings for five labelled pictures, which two processes cannot share equally."""
    folder = tmp_path_factory.mktemp("data")
    for number in range(10):
        path = folder / ("train", "test")[number % 2] / str(1 + number // 2) / f"{number}.png"
        path.parent.mkdir(parents=True)
        Image.fromarray(photograph[20 * number :, 30 * number :][:48, :64]).save(path)
    return f"data.path={folder}/train", f"data.test_path={folder}/test", "train.learning_rate=1e-3"


def on_one_device_and_four(folder, *settings):
    """Trains in `folder`/one and `folder`/four, and returns what each run printed."""
    alone = start(folder / "one", *settings)
    return finish(start(folder / "four", *settings, processes=2, devices=2)), finish(alone)


def assert_the_same_run(folder, steps):
    assert_close(folder / "one", folder / "four", 1e-5)
    one, four = (read_scalars(folder / name, "train/loss") for name in ("one", "four"))
    assert len(one) == steps and four == pytest.approx(one, rel=1e-5, abs=1e-5)
    return (json.loads((folder / name / "evaluation.json").read_text()) for name in ("one", "four"))


def test_projgan_on_two_processes_of_two_devices_has_the_gradients_of_one(data, tmp_path):
    settings = *GAN, *data, "train.steps=1", "train.learning_rate=4e-3"  # The config's own rate.
    (out, _), _ = on_one_device_and_four(tmp_path, *settings)
    assert out.count("Labels") == len(list((tmp_path / "four").glob("events*"))) == 1
    assert json.loads((tmp_path / "four/evaluation.json").read_text())["images"] == 1000
    for player in ("generator", "discriminator"):
        # Without momentum, Adam's first moment is the step's gradient.
        one, four = (
            checkpoints._read_item(tmp_path / name / "checkpoints/1" / player)["optimizer"][0]["mu"]
            for name in ("one", "four")
        )
        largest = max(np.abs(gradient).max() for gradient in jax.tree.leaves(one))
        assert largest > 0.01
        for ours, expected in zip(jax.tree.leaves(four), jax.tree.leaves(one), strict=True):
            tolerance = 1e-3 * np.abs(expected).max() + 1e-6 * largest
            np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance)


def test_the_codec_matches_too_and_its_checkpoints_change_places(data, tmp_path):
    on_one_device_and_four(tmp_path, *CODEC, *data)
    one, four = assert_the_same_run(tmp_path, steps=4)
    assert [p["file"] for p in four["pictures"]] == [f"{n}.png" for n in (1, 3, 5, 7, 9)]
    assert four["psnr"] == pytest.approx(one["psnr"], abs=0.01)
    assert semai_jax.restore(tmp_path / "four").compress(np.zeros((16, 16, 3), np.uint8)).size == 64

    for old, new in ("one", "spare"), ("four", "one"), ("spare", "four"):
        (tmp_path / old).rename(tmp_path / new)
    printed = on_one_device_and_four(tmp_path, *CODEC, *data, "train.steps=6")
    assert all("from step 4" in errors for _, errors in printed)
    assert_the_same_run(tmp_path, steps=6)


def test_a_killed_run_ends_bit_for_bit_like_one_left_alone(data, tmp_path):
    settings = *CODEC, *data, "train.steps=60", "train.checkpoint_every=5"
    alone, killed = start(tmp_path / "alone", *settings), start(tmp_path / "killed", *settings)
    wait_for_a_checkpoint(tmp_path / "killed", killed)
    while killed.poll() is None and not list(tmp_path.glob("killed/checkpoints/*tmp*")):
        pass  # The worst moment is while a checkpoint is being written.
    killed.kill()
    finish(killed, -signal.SIGKILL)
    assert checkpoints.load(tmp_path / "killed").step < 60
    assert finish(start(tmp_path / "killed", *settings))[0] == finish(alone)[0]
    assert_close(tmp_path / "alone", tmp_path / "killed", 0)
    one, other = (read_scalars(tmp_path / name, "train/loss") for name in ("alone", "killed"))
    assert one == other


def test_sigterm_to_one_process_saves_and_stops_both(data, tmp_path, monkeypatch):
    (state := tmp_path / "state").mkdir()
    monkeypatch.setenv("SEMAI_STATE", str(state))  # The host that starts last leaves its id there.
    settings = *CODEC, *data, "train.steps=1000000", "train.checkpoint_every=30"
    run = start(tmp_path / "run", *settings, processes=2)
    wait_for_a_checkpoint(tmp_path / "run", run)
    os.kill(int((state / "pid").read_text()), signal.SIGTERM)
    _, errors = finish(run)
    assert f"stopped and saved at step {checkpoints.load(tmp_path / 'run').step};" in errors


def test_a_failure_on_the_first_process_ends_both_with_its_message(data, tmp_path, tiny_config):
    with Workdir(tmp_path, tiny_config()).held():
        _, errors = finish(start(tmp_path, *CODEC, *data, processes=2), 1)
    assert errors.count("another run is using") == 2 and "Traceback" not in errors


def test_a_bad_picture_on_one_process_ends_both(tmp_path, photograph):
    (tmp_path / "data/1").mkdir(parents=True)
    for number in range(60):
        Image.fromarray(photograph[:48, :64]).save(path := tmp_path / f"data/1/{number}.png")
    path.write_bytes(path.read_bytes()[:500])  # Its header is whole.
    settings = f"data.path={tmp_path}/data", "train.steps=1000", "train.learning_rate=1e-3"
    _, errors = finish(start(tmp_path / "run", *GAN, *settings, processes=2), 1)
    assert errors.count("59.png is a damaged picture") == 2 and "Traceback" not in errors


def test_sams_pass_is_split_and_every_host_learns_the_results(data, tmp_path):
    """A stand-in for `python -m semai_jax.main` counts each process's calls of the finder."""
    script = tmp_path / "python"
    script.write_text(f"""#!{sys.executable}
import os, sys
import numpy as np
if sys.argv[1] == "-c":
    sys.exit(exec(sys.argv[2]))
from semai_jax import semantic
from semai_jax.experiments.subjects import Subjects
from semai_jax.images.datasets import list_pictures
from semai_jax.training import hosts
coordinator, count, index = (flag.partition("=")[2] for flag in sys.argv[-3:])
os.environ["SEMAI_CACHE"] = "{tmp_path}/cache" + index
hosts.connect(coordinator, int(count), int(index), detect=False)
calls = []
def finder(pixels):
    calls.append(pixels)
    return pixels[..., 0] > 120
finder.fingerprint = "red"
semantic.SubjectFinder.load = lambda: finder
subjects, paths = Subjects(""), list_pictures("{data[0].partition("=")[2]}")
subjects.find_all(paths)
reds = [subjects.semantic_picture(path)[..., 0] for path in paths]
print("found", len(calls), all(((red == 0) | (red > 120)).all() for red in reds), flush=True)
""")
    script.chmod(0o755)
    result = subprocess.run(
        [ROOT / "launch/local.sh", "2"],
        env=os.environ | {"PYTHON": str(script), "PYTHONUNBUFFERED": ""},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert "found 3 True" in result.stdout and "found 2 True" in result.stdout, result.stderr
