"""ASI from training to `semai extract`, on a small random SAM; and the shipped weights."""

import json

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax import hub
from semai_jax.cli import main
from semai_jax.configs import asi
from semai_jax.errors import InputError, UsageError
from semai_jax.images.io import read_rgb
from semai_jax.semantic import SubjectFinder, read_mask
from semai_jax.semantic.asi import AsiSettings
from semai_jax.semantic.datasets import list_pairs
from semai_jax.semantic.masks import iou
from semai_jax.semantic.segments import Segments


@pytest.fixture(scope="module")
def workdir(discs, tiny_settings, tmp_path_factory):
    config = asi.get_config()
    config.data.path, config.data.backgrounds = str(discs), 0.5
    config.sam, config.asi = tiny_settings, AsiSettings(segments=4, width=16)
    config.train.steps, config.train.learning_rate = 200, 0.01
    folder = tmp_path_factory.mktemp("asi")
    semai_jax.train_and_evaluate(config, folder)
    return folder


def test_training_learns_the_subject(workdir):
    evaluation = json.loads((workdir / "evaluation.json").read_text())
    assert len(evaluation["pictures"]) == 3
    assert evaluation["iou"] > 0.8


def test_training_without_data_names_the_setting(tmp_path):
    with pytest.raises(UsageError, match=r"--config\.data\.path"):
        semai_jax.train_and_evaluate(asi.get_config(), tmp_path)


def test_extract_writes_the_mask_and_the_subject(workdir, discs, tmp_path, capsys):
    photo = discs / "images" / "3.png"
    command = ["extract", str(photo), "--out", str(tmp_path), "--weights", str(workdir), "--json"]
    assert main(command) == 0
    (report,) = json.loads(capsys.readouterr().out)["pictures"]
    mask = read_mask(tmp_path / "3.mask.png")
    assert iou(mask, read_mask(discs / "masks" / "3.png")) > 0.8
    assert report["area"] == mask.mean()
    subject = read_rgb(tmp_path / "3.subject.png")
    np.testing.assert_array_equal(subject[mask], read_rgb(photo)[mask])
    assert not subject[~mask].any()

    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize("size", [(80, 60), (1, 1)])
def test_a_picture_with_no_subject_is_kept_whole(workdir, tmp_path, caplog, size):
    photo = tmp_path / "sky.png"
    Image.new("RGB", size, (30, 70, 170)).save(photo)
    (report,) = semai_jax.extract(photo, tmp_path, weights=workdir).pictures
    assert not report.clear
    assert "sky.png has no clear subject" in caplog.text
    assert read_mask(report.mask).all()
    np.testing.assert_array_equal(read_rgb(report.subject), read_rgb(photo))


def test_extract_refuses_to_write_inside_its_input(discs):
    with pytest.raises(InputError, match="a later run would read what is written"):
        semai_jax.extract(discs / "images", discs / "images" / "out")


def test_an_unreadable_photo_stops_extraction_before_anything_is_written(discs, tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture")
    with pytest.raises(InputError, match=r"notes\.jpg is not a picture"):
        semai_jax.extract([discs / "images", tmp_path / "notes.jpg"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def shipped():
    return SubjectFinder.load()


def random_segments(signature):
    random = np.random.default_rng(0)
    logits = random.integers(-127, 128, (3, 16, 16), np.int8)
    return Segments(random.normal(size=(4, 4, 256)), logits, random.random((3, 2)), signature)


def test_another_sam_than_that_of_training_is_refused(shipped):
    with pytest.raises(InputError, match="trained on another SAM"):
        shipped.logits(random_segments(-shipped.variables["sam"]["signature"]))


def test_segments_matter_but_their_order_does_not(shipped):
    segments = random_segments(shipped.variables["sam"]["signature"])
    plain, shuffled, none = (
        shipped.logits(
            segments._replace(logits=segments.logits[order], scores=segments.scores[order])
        )
        for order in ([0, 1, 2], [2, 0, 1], [])
    )
    np.testing.assert_allclose(plain, shuffled, atol=1e-4)
    assert np.isfinite(none).all()
    assert np.abs(plain - none).max() > 0.1


def test_the_shipped_weights_find_real_subjects(shipped, shared):
    model = shipped.knowledge.settings.model
    revision = hub.REVISIONS[model]
    cached = huggingface_hub.try_to_load_from_cache(model, "model.safetensors", revision=revision)
    if not isinstance(cached, str):
        pytest.skip(f"{model} has not been downloaded")
    labelled = [pair.read() for pair in list_pairs(shared / "subjects" / "valid", "val")[:3]]
    assert np.mean([iou(shipped(pixels), subject) for pixels, subject, _ in labelled]) > 0.7
    assert shipped(np.full((300, 400, 3), 128, np.uint8)) is None
