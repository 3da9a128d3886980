import csv
import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.feature import blob_log

from semai_jax import origami
from semai_jax.cli import main
from semai_jax.origami.backgrounds import read_bases
from semai_jax.origami.blobs import detect_blobs
from semai_jax.origami.composer import composed
from semai_jax.origami.micrographs import DotSettings, Micrographs, by_class
from semai_jax.origami.peaks import same_dots


def rows_of(folder):
    with (folder / "labels.csv").open() as file:
        return list(csv.DictReader(file))


def test_classes_take_turns_and_dots_lie_apart_on_the_structure(procedural):
    assert procedural.pixels.shape == (320, 90, 135)
    assert procedural.counts.tolist() == list(range(1, 11)) * 32
    for dots, footprint, count in zip(
        procedural.dots, procedural.footprints, procedural.counts, strict=True
    ):
        x, y, radius, contrast = dots[dots[:, 3] != 0].T
        assert len(x) == count and len(set(np.sign(contrast))) == 1
        depth = ndimage.distance_transform_edt(footprint)[
            y.round().astype(int), x.round().astype(int)
        ]
        assert (depth >= radius).all()
        assert pdist(np.c_[x, y]).min(initial=99) > 2 * radius.max()
    assert 0.4 < (procedural.dots[:, 0, 3] < 0).mean() < 0.6


def test_scikit_images_blob_detector_finds_the_labelled_dots(procedural):
    for pixels, dots in zip(procedural.pixels[:20], procedural.dots, strict=False):
        upright = np.sign(dots[0, 3]) * (pixels / 255 - 0.5)
        assert same_dots(blob_log(upright, 2, 3, 3, threshold=0.11)[:, 1::-1], dots)


def test_our_blob_detector_is_right_on_composed_images(procedural):
    found = [detect_blobs(pixels, DotSettings()) for pixels in procedural.pixels]
    assert np.mean(list(map(same_dots, found, procedural.dots, strict=True))) > 0.98
    assert not same_dots(found[9] + 3, procedural.dots[9])
    assert not same_dots(found[9][1:], procedural.dots[9])


def test_an_image_depends_on_its_seed_and_index_alone(procedural):
    again = composed([], DotSettings(), 100_000, seed=5).take(np.array([301, 7, 99_999]))
    assert (again.pixels[:2] == procedural.pixels[[301, 7]]).all() and again.counts[2] == 10
    assert len({pixels.tobytes() for pixels in procedural.pixels}) == 320


def test_grid_bits_name_the_sites_in_reading_order(slab, save, tmp_path):
    command = ["origami", "compose", str(save(slab, "slab.png")), "--out", str(tmp_path / "set")]
    assert main([*command, "--count=24", "--grid=3x4", "--dots=1-12", "--polarity=dark"]) == 0
    for row in rows_of(tmp_path / "set"):
        x, y = (np.array(row[axis].split(), float) for axis in "xy")
        expected = np.zeros((3, 4), int)
        expected[np.digitize(y, [35, 55]), np.digitize(x, [45, 68, 90])] = 1
        assert row["bits"] == " ".join("".join(map(str, bits)) for bits in expected)
        pixels = np.asarray(Image.open(tmp_path / "set" / row["file"]))
        assert pixels[y.round().astype(int), x.round().astype(int)].max() < 160
        assert int(row["dots"]) == len(x) and row["polarity"] == "dark"


def test_a_base_is_the_same_at_any_depth(slab, save):
    deep = slab.astype(np.uint16)
    files = save(slab, "a.png"), save(deep * 257, "b.TIF"), save(deep + 1000, "c.tiff")
    first, *others = read_bases([*files, save(np.dstack([slab] * 3), "d.png")], boxes=True)
    truth = np.zeros((90, 135), bool)
    truth[20:75, 30:110] = True
    assert (first.footprint != truth).mean() < 0.02
    for other in others:
        assert np.abs(other.levels - first.levels).max() < 1e-3


@pytest.mark.parametrize(
    "text", ["0 0.76 0.53 0.34 0.7\n", "\ufeff\r\n0,0.76,0.53,0.34,0.7,0.99\r\n\r\n"]
)
def test_a_yolo_box_chooses_the_structure(slab, save, text):
    path = save(np.hstack([slab[:, :50].repeat(5, 1), slab]), "wide.jpg")
    path.with_suffix(".txt").write_text(text, "utf-8")
    (base,) = read_bases([path], boxes=True)
    assert base.footprint.mean() == pytest.approx(160 * 110 / (189 * 126), abs=0.05)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["tiny.png"], "tiny.png is too small for the dots"),
        (["speck.png"], "speck.png is too small for 10 dots"),
        (["blank.png"], "is blank"),
        (["boxed.png"], "line 1 of boxed.txt is not a YOLO box"),
        (["missing.png"], "missing.png"),
        (["--dots=99"], "no class of 99"),
        (["--grid=2x2"], "4 sites has no class of 10"),
        (["--count=0"], "count must be from 1"),
    ],
)
def test_bad_input_gets_one_line(slab, save, tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    save(slab[30:50, 50:80], "tiny.png")
    save(np.pad(slab[80:120, 100:140], [(70, 70), (115, 115)], constant_values=90), "speck.png")
    save(slab * 0, "blank.png")
    save(slab, "boxed.png").with_suffix(".txt").write_text("0 135 90 100 100")
    assert main(["origami", "compose", "--count=10", "--out=set", *flags]) in (1, 2)
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1 and not (tmp_path / "set").exists()


def test_an_image_whose_dots_do_not_fit_is_made_again():
    counts = np.arange(32, dtype=np.int32)

    def attempt(counts, _, turn):
        return Micrographs(np.full(32, turn), counts - (counts % 3 > turn))

    made = by_class(attempt, counts, 32, DotSettings()).head(32)
    assert (made.counts == counts).all() and (made.pixels == counts % 3).all()


def test_force_replaces_a_whole_set_and_nothing_else(tmp_path, capsys):
    origami.compose(count=12, out=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    command = ["origami", "compose", "--count=3", f"--out={tmp_path}", "--json"]
    assert main(command) == 1 and len(rows_of(tmp_path)) == 12
    assert main([*command, "--force"]) == 0
    assert json.loads(capsys.readouterr().out)["images"] == 3
    assert len(list(tmp_path.iterdir())) == 5 and (tmp_path / "notes.txt").exists()


def test_real_micrographs_are_bases(shared, tmp_path):
    assert len(read_bases([shared / "origami/hinges/1.jpg"], boxes=True)) == 23
    written = origami.compose(shared / "origami/quantum-dots", count=20, out=tmp_path)
    assert written.dots == dict.fromkeys(range(1, 11), 2)
