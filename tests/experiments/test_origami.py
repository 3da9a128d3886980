"""Training the origami models."""

import csv
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import semai_jax
from semai_jax import origami
from semai_jax.configs import origami_gan, origami_reader
from semai_jax.experiments import origami_gan as experiment
from semai_jax.experiments import origami_reader as origami_reader_experiment
from semai_jax.experiments.origami_data import TRAIN_SEED
from semai_jax.origami import folders
from semai_jax.training import checkpoints
from semai_jax.training.config import as_json
from semai_jax.training.optimizer import Loss


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return origami.compose(count=40, out=tmp_path_factory.mktemp("labelled"), dots=(2, 4)).folder


def small(kind, data, steps=3):
    config = origami_gan.get_config(kind)
    config.gan.generator_features = config.gan.discriminator_features = 4
    config.train.steps, config.train.batch_size, config.train.optimizer = steps, 4, "adam"
    config.data.path = str(data)
    return config


@pytest.fixture(autouse=True)
def short_evaluation(monkeypatch):
    monkeypatch.setattr(experiment, "TEST_IMAGES", 32)


@pytest.mark.parametrize("kind", ["dcgan", "wgan", "hingegan", "projgan", "layout"])
def test_each_gan_trains_on_a_labelled_folder_and_generates(kind, labelled, tmp_path):
    config = small(kind, labelled)
    config.gan.discriminator_steps = 2 if kind == "wgan" else 1
    evaluation = semai_jax.train_and_evaluate(config, tmp_path / "run")
    assert evaluation.detector_accuracy > 0.9
    (events,) = (tmp_path / "run").glob("events*")
    assert b"generated" in events.read_bytes()

    written = origami.generate(tmp_path / "run", count=6, out=tmp_path / "set")
    if kind in ("projgan", "layout"):
        with (tmp_path / "set/labels.csv").open() as file:
            rows = list(csv.DictReader(file))
        asked = [row["class" if kind == "projgan" else "dots"] for row in rows]
        assert asked == list("234234")  # Only the classes that it has seen.
        if kind == "projgan":
            found = [image.dots for image in origami.read(tmp_path / "set").images]
            assert [int(row["dots"]) for row in rows] == found
        assert ("x" in rows[0]) == (kind == "layout")
    else:
        assert written.dots == {} and evaluation.labels_right is None
    with pytest.raises(semai_jax.UsageError, match="no class"):
        origami.generate(tmp_path / "run", count=6, out=tmp_path / "other", dots=7)

    like = jax.eval_shape(experiment.Task(config).init, jax.random.key(0))
    state = checkpoints.read_state(tmp_path / "run/checkpoints/3", like)
    average, latest = state["variables"]["params"], state["generator"]["variables"]["params"]
    gaps = jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), average, latest))
    assert 0 < max(gaps) < config.train.learning_rate
    critic = jax.tree.leaves(state["discriminator"]["variables"]["params"])
    assert (max(np.abs(weights).max() for weights in critic) <= 0.01) == (kind == "wgan")


def test_projgan_learns_what_each_class_looks_like(tmp_path):
    random = np.random.default_rng(0)
    for number in range(40):
        (folder := tmp_path / "data" / str(1 + number % 2)).mkdir(parents=True, exist_ok=True)
        levels = random.normal(100 + 56 * (number % 2), 15, (90, 135))
        Image.fromarray(levels.astype(np.uint8)).save(folder / f"{number}.png")
    config = small("projgan", tmp_path / "data", 400)
    config.gan.generator_features = config.gan.discriminator_features = 16
    semai_jax.train_and_evaluate(config, tmp_path / "run")
    pixels = semai_jax.restore(tmp_path / "run").images(32).head(32).pixels
    assert pixels[1::2].mean() - pixels[::2].mean() > 25


@pytest.mark.parametrize("kind", ["dcgan", "projgan"])
def test_the_papers_sizes_take_a_step(kind):
    config = origami_gan.get_config(f"paper,{kind}")
    config.validate()
    assert (config.gan.generator_features, config.gan.discriminator_features) == (256, 128)
    schedule = config.train.steps, config.gan.discriminator_steps
    assert schedule == {"dcgan": (25 * 100_000 // 64, 1), "projgan": (10_000, 5)}[kind]
    config.data.count = 10
    task, key = experiment.Task(config), jax.random.key(0)
    state = jax.eval_shape(task.init, key)
    assert jax.eval_shape(task.step, state, task.batch(0, slice(2)), key)[0] == state


def test_a_released_projgan_goes_on_without_grain_and_marks():
    begun = checkpoints.load(Path(__file__).with_name("golden_runs") / "projgan").config
    config = origami_gan.get_config()
    assert config.gan.grain and config.gan.marks and config.continuing(as_json(config)) == config
    resumed, paper = config.continuing(begun).gan, origami_gan.get_config("paper").gan
    assert not (resumed.grain or resumed.marks or paper.grain or paper.marks)


def test_the_discriminators_schedule_spans_all_its_steps():
    config = small("projgan", "", steps=10)
    config.gan.discriminator_steps = 5
    optimizer = experiment._optimizers(config)[1]
    state, weights = optimizer.init({"params": {"weight": np.zeros((), "f")}}), [0.0]
    descend = jax.jit(lambda state: optimizer.descend(state, lambda v: Loss(v["params"]["weight"])))
    for _ in range(50):
        state, _ = descend(state)
        weights.append(float(state["variables"]["params"]["weight"]))
    sizes = -np.diff(weights)
    assert sizes[25] == pytest.approx(config.train.learning_rate / 2, rel=0.1) and sizes[49] > 0


def test_a_reader_learns_from_larger_files_and_reads_them_at_their_scale(tmp_path):
    folder = origami.generate(count=200, out=tmp_path / "data").folder
    lines = ["file,dots,x,y"]
    for file, dots, circles in (labels := folders.read_labels(folder)):
        Image.open(file).resize((270, 180)).save(file, compress_level=0)
        x, y = (" ".join(map(str, 2 * values + 0.5)) for values in circles.T[:2])
        lines.append(f"{file.name},{dots},{x},{y}")
    (folder / "labels.csv").write_text("\n".join(lines))

    config = origami_reader.get_config()
    config.reader.features, config.reader.blocks, config.train.optimizer = 16, 1, "adam"
    config.train.steps, config.train.batch_size, config.train.learning_rate = 500, 8, 0.02
    config.data.path, config.data.clutter = str(folder), False
    evaluation = semai_jax.train_and_evaluate(config, tmp_path / "run")
    assert evaluation.images == 20 and evaluation.positions_right > 0.7
    read = origami.read(folder, weights=tmp_path / "run").images
    assert np.mean([a.dots == b.dots for a, b in zip(read, labels, strict=True)]) > 0.7


def test_a_readers_default_data_is_scenes_and_generated_images():
    config = origami_reader.get_config()
    config.data.count, config.data.scenes = 64, 0.5
    task, key = origami_reader_experiment.Task(config), jax.random.key(0)
    drawn = semai_jax.restore("origami_generator").images(64, TRAIN_SEED).head(64).pixels
    index = np.random.default_rng([0, 0]).integers(64, size=16)
    batch = task.batch(0, slice(16))
    assert ((batch.pixels == drawn[index]).all((1, 2)) == (index >= 32)).all()
    state = jax.eval_shape(task.init, key)
    assert {"structures", "verdicts"} < set(jax.eval_shape(task.step, state, batch, key)[1])

    for step in range(4):  # Each mirrors its images in another way, and the labels must follow.
        batch = task.batch(step, slice(16))
        image, slot = np.nonzero(batch.dots[..., 3])
        x, y, _, contrast = batch.dots[image, slot].T
        around = ndimage.uniform_filter(batch.pixels.astype(float), (1, 15, 15))
        stands_out = (batch.pixels - around)[image, y.round().astype(int), x.round().astype(int)]
        assert np.mean(stands_out * np.sign(contrast) > 20) > 0.95


def test_a_released_readers_run_goes_on_under_todays_config():
    begun = checkpoints.load(Path(__file__).with_name("golden_runs") / "origami_reader").config
    config = origami_reader.get_config().continuing(begun)
    assert (config.data.scenes, config.reader.context) == (0, 0)
    today = origami_reader.get_config()
    assert today.continuing(as_json(today)) is today
