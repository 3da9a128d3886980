import numpy as np
import pytest

from semai_jax.errors import InputError
from semai_jax.origami import folders
from semai_jax.origami.micrographs import DotSettings, ImageSet


def test_a_written_set_reads_back(procedural, tmp_path):
    folders.write(ImageSet(lambda _: procedural.take(np.s_[:20]), 20), tmp_path, force=False)
    back = folders.labelled(folders.read_labels(tmp_path), DotSettings(), True).head(20)
    assert (back.pixels == procedural.pixels[:20]).all()
    dots = procedural.dots[:20]
    used = dots[..., 3] != 0
    assert np.allclose(back.dots[used][:, :3], dots[used][:, :3], atol=0.01)
    assert (np.sign(back.dots[..., 3]) == np.sign(dots[..., 3])).all()
    assert np.abs(back.dots[..., 3] - dots[..., 3])[used].mean() < 0.04


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("labels.csv", "file,dots,x,y\na b.png,2,10.5 40,20 21\n", "utf-8"),
        (
            "Labels.CSV",
            "sep=;\r\nGrid 4\r\n\r\nDots;File;X;Y\r\n2,0;a b.png;10,5 40;20 21\r\n;;;\r\n",
            "utf-8-sig",
        ),
        ("labels.txt", 'file\tdots\tx\ty\r"a b.png"\t 2 \t10.5 40\t20 21', "utf-16"),
    ],
)
def test_labels_as_spreadsheets_save_them(slab, save, tmp_path, name, text, encoding):
    path = save(slab, "a b.png")
    (tmp_path / name).write_bytes(text.encode(encoding))
    (label,) = folders.read_labels(tmp_path)
    assert label[:2] == (path, 2) and label.circles[:, :2].tolist() == [[10.5, 20], [40, 21]]


def test_subfolders_are_classes(slab, save, tmp_path):
    paths = save(slab, "03/a.png"), save(slab, "12/a.png")
    labels = folders.read_labels(tmp_path)
    assert [label[:2] for label in labels] == [(paths[0], 3), (paths[1], 12)]
    with pytest.raises(InputError, match="has 12 dots, and the classes are 1 to 10"):
        folders.labelled(labels, DotSettings(), positions=False)
    with pytest.raises(InputError, match="has no x and y"):
        folders.labelled(labels[:1], DotSettings(), positions=True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("labels.csv", "a.png,3", "must name the columns"),
        ("labels.csv", "file,dots\na.png,many", "line 2 .* not 'many'"),
        ("labels.csv", "file,dots\nb.png,3", "line 2 .* no file"),
        ("labels.csv", "file,dots,x,y\na.png,2,5,5", "each need 2 numbers"),
        ("train/labels.csv", "file,dots", "has train/labels.csv but no"),
        ("3/b.png", "", "a.png is in none"),
        ("counts.csv", "file,dots\na.png,3", "has counts.csv but no labels.csv"),
    ],
)
def test_bad_labels_are_named(slab, save, tmp_path, name, text, cause):
    save(slab, "a.png")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        folders.read_labels(tmp_path)
