"""The loop, on a task small enough to compile in a moment."""

import contextlib
import dataclasses
import io
import json
import os
import resource
import shutil
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from semai_jax.errors import InputError, UsageError
from semai_jax.training import checkpoints, loop
from semai_jax.training.config import Config, TrainSettings
from semai_jax.training.events import read_scalars
from semai_jax.training.optimizer import Loss, Optimizer
from semai_jax.training.workdir import Workdir


@dataclasses.dataclass
class Fit:
    slope: float


class Line:
    """Fits y = 3x, with noise from the step's key."""

    fingerprint = "normal"

    def __init__(self, config, on_batch=lambda step, x: x):
        self.optimizer, self.on_batch = Optimizer(config.train), on_batch

    def init(self, key):
        return self.optimizer.init({"params": {"slope": jax.random.normal(key)}})

    def batch(self, step, rows):
        return self.on_batch(step, np.random.default_rng(step).normal(size=8).astype("f")[rows])

    def step(self, state, x, key):
        y = 3 * x + 0.1 * jax.random.normal(key, x.shape)
        return self.optimizer.descend(
            state, lambda v: Loss(jnp.mean((v["params"]["slope"] * x - y) ** 2))
        )

    def pictures(self, variables):
        return {"blank": np.zeros((2, 2, 3), np.uint8)}

    def evaluate(self, variables):
        return Fit(float(variables["params"]["slope"]))


def line_config(**changes):
    train = TrainSettings(
        60, 8, learning_rate=0.3, checkpoint_every=20, keep_checkpoints=2, log_every=7
    )
    return Config("line", train=dataclasses.replace(train, **changes))


def run(workdir, config=None, **options):
    config = config or line_config()
    return loop.run(lambda: Line(config, **options), config, workdir)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("line")
    return workdir, run(workdir)


def test_a_run_learns_and_leaves_its_records(finished):
    workdir, fit = finished
    assert fit.slope == pytest.approx(3, abs=0.2)
    assert sorted(path.name for path in (workdir / "checkpoints").iterdir()) == ["40", "60"]
    assert json.loads((workdir / "evaluation.json").read_text()) == {"slope": fit.slope}
    assert json.loads((workdir / "config.json").read_text())["train"]["steps"] == 60
    (events,) = workdir.glob("events.out.tfevents*")
    assert all(tag in events.read_bytes() for tag in (b"train/loss", b"speed/data_wait", b"blank"))


def test_sigterm_saves_and_the_resumed_run_ends_the_same(finished, tmp_path):
    def terminate(step, x):
        if step == 33:
            os.kill(os.getpid(), signal.SIGTERM)
        return x

    assert run(tmp_path, on_batch=terminate) is None
    assert 20 < checkpoints.load(tmp_path).step < 40
    assert run(tmp_path) == finished[1]


def emptied(last):
    for file in snapshot(last):
        file.write_bytes(b"")


def unrenamed(last):
    shutil.rmtree(last / "variables")
    last.rename(last.with_name("60.orbax-checkpoint-tmp"))


@pytest.mark.parametrize(
    ("harm", "notice"),
    [
        (unrenamed, "removing the half-written checkpoint"),
        (lambda last: shutil.rmtree(last / "about"), "60 is half written; it is moved"),
        (lambda last: (last / "about/metadata").write_text('{"form'), "60 is damaged"),
        (emptied, "60 is damaged"),
        (lambda last: (last / "optimizer/manifest.ocdbt").write_text(""), "60 is damaged"),
    ],
)
def test_a_run_goes_on_from_the_last_whole_checkpoint(finished, tmp_path, caplog, harm, notice):
    shutil.copytree(finished[0], workdir := tmp_path / "run")
    harm(workdir / "checkpoints" / "60")
    assert run(workdir) == finished[1]
    assert notice in caplog.text
    assert (workdir / "damaged-60-1").exists() == (harm is not unrenamed)


def test_if_no_checkpoint_can_be_read_none_is_touched(finished, tmp_path):
    shutil.copytree(finished[0], workdir := tmp_path / "run")
    for manifest in workdir.glob("checkpoints/*/variables/manifest.ocdbt"):
        manifest.write_bytes(b"")
    before = snapshot(workdir)
    for attempt in (run, checkpoints.load):
        with pytest.raises(InputError, match="60 is damaged"):
            attempt(workdir)
    assert snapshot(workdir) == before


def test_a_full_disk_loses_nothing(finished, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(step, x):
        if step == 35:  # From here on, every write fails as on a full disk.
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        return x

    with (
        contextlib.redirect_stderr(io.StringIO()),
        pytest.raises(InputError, match=r"checkpoints/40, and the earlier ones are kept"),
        contextlib.ExitStack() as stack,
    ):
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        run(tmp_path, on_batch=fill)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["20"]
    assert run(tmp_path) == finished[1]


def test_a_workdir_in_a_bucket(finished, bucket):
    def terminate(step, x):
        if step == 33:
            os.kill(os.getpid(), signal.SIGTERM)
        return x

    assert run("bucket://b/run", on_batch=terminate) is None
    bucket.pipe("/b/run/checkpoints/50/variables/cut-off", b"upload")
    assert run("bucket://b/run") == finished[1]
    assert checkpoints.load("bucket://b/run").digest() == checkpoints.load(finished[0]).digest()
    assert bucket.ls("/b/run/checkpoints", detail=False) == [
        f"/b/run/checkpoints/{n}" for n in (40, 60)
    ]
    assert json.loads(bucket.cat("/b/run/evaluation.json")) == {"slope": finished[1].slope}
    assert bucket.glob("/b/run/events.out.tfevents.*")


def test_in_a_bucket_a_refused_run_leaves_the_first_alone(bucket, finished):
    class Other(Line):
        fingerprint = "other"

    def intrude(step, x):
        if step == 35:
            with pytest.raises(UsageError, match="other data"):
                loop.run(lambda: Other(line_config()), line_config(), "bucket://b/run")
        return x

    assert run("bucket://b/run", on_batch=intrude) == finished[1]


def test_a_bad_file_stops_the_run_and_no_step_after_it_is_saved(tmp_path):
    def fail(step, x):
        if step == 39:
            raise InputError("a.png is damaged")
        return x

    with pytest.raises(InputError, match="png is damaged"):
        run(tmp_path, on_batch=fail)
    assert checkpoints.load(tmp_path).step == 20


def test_in_a_bucket_the_earlier_of_two_runs_gives_way(bucket):
    def intrude(step, x):
        if step == 35:
            with Workdir("bucket://b/run", line_config()).held():
                pass
        return x

    with pytest.raises(InputError, match="another run has taken over"):
        run("bucket://b/run", on_batch=intrude)
    assert checkpoints.load("bucket://b/run").step == 20


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match="not finite at step 31, and the checkpoint of step 20 is"):
        run(tmp_path, on_batch=lambda step, x: x * np.nan if step == 30 else x)
    saved = checkpoints.load(tmp_path)
    assert saved.step == 20 and np.isfinite(saved.variables["params"]["slope"])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (line_config(learning_rate=0.1), "train.learning_rate=0.3, not 0.1"),
        (line_config(precision="bfloat16"), "train.precision='default', not 'bfloat16'"),
        (dataclasses.replace(line_config(), seed=1), "seed=0, not 1"),
        (line_config(steps=50), "already at step 60"),
        (dataclasses.replace(line_config(), model="other"), "holds a line model"),
    ],
)
def test_another_runs_directory_is_left_untouched(finished, config, cause):
    before = snapshot(finished[0])
    with pytest.raises(UsageError, match=cause):
        run(finished[0], config)
    assert snapshot(finished[0]) == before


def test_changed_data_is_refused_and_moved_data_is_not(finished, monkeypatch):
    config = line_config()
    config.data.path = "moved"
    assert run(finished[0], config) == finished[1]
    monkeypatch.setattr(Line, "fingerprint", "grown")
    with pytest.raises(UsageError, match="trained on other data"):
        run(finished[0])


def test_another_programs_files_are_left_untouched(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UsageError, match="another program's config"):
        run(tmp_path)
    assert snapshot(tmp_path) == {tmp_path / "config.json": b"mine"}


def test_a_second_run_is_kept_out(tmp_path):
    with (
        Workdir(tmp_path, line_config()).held(),
        pytest.raises(InputError, match="another run is using"),
    ):
        run(tmp_path)


def test_an_export_has_the_same_hash_and_no_data_paths(finished, tmp_path):
    original = checkpoints.load(finished[0])
    original.config["data"]["path"] = "/home/someone/photos"
    checkpoints.export(original, tmp_path / "export")
    assert checkpoints.load(tmp_path / "export").digest() == original.digest()
    for secret in (b"someone", bytes(tmp_path)):
        assert not any(secret in data for data in snapshot(tmp_path).values())


def test_loading_a_mistyped_folder_does_not_create_it(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        checkpoints.load(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_tensorboard_gets_held_out_scores_and_the_learning_rate(finished):
    workdir, fit = finished
    scores = read_scalars(workdir, "test/slope")
    at_40 = checkpoints.load(workdir / "checkpoints" / "40").variables["params"]["slope"]
    assert list(scores) == [20, 40, 60] and (scores[40], scores[60]) == (at_40, fit.slope)
    steps, rates = np.array(list(read_scalars(workdir, "train/learning_rate").items())).T
    # The first step warms up, and a cosine falls over the other 59.
    np.testing.assert_allclose(rates, 0.15 * (1 + np.cos(np.pi * (steps - 2) / 59)), atol=1e-6)


def test_a_fine_tuned_run_starts_from_the_weights_and_resumes_without_them(finished, tmp_path):
    shutil.copytree(finished[0], source := tmp_path / "source")
    config = line_config(steps=2, learning_rate=1e-4, init_from=source)
    assert run(tmp_path / "run", config).slope == pytest.approx(finished[1].slope, abs=1e-3)
    shutil.rmtree(source)
    config.train.steps = 3
    assert run(tmp_path / "run", config).slope == pytest.approx(finished[1].slope, abs=1e-3)
    with pytest.raises(InputError, match="no folder"):
        run(tmp_path / "other", config)
    assert not (tmp_path / "other").exists()
    checkpoints.export(checkpoints.load(tmp_path / "run"), tmp_path / "export")
    assert checkpoints.load(tmp_path / "export").config["train"]["init_from"] == ""
