"""Drawing given patterns, on single structures and on whole fields, and reading them back."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from semai_jax import origami
from semai_jax.cli import main
from semai_jax.errors import InputError
from semai_jax.origami.counting import read_sites
from semai_jax.origami.folders import read_labels
from semai_jax.origami.lattices import fit_lattice

PATTERNS = [
    "110101 001100 100011 011010",
    "101110 110001 001010 100101",
    "011001 100100 110111 001010",
]


def rows_of(folder):
    with (folder / "labels.csv").open() as file:
        return list(csv.DictReader(file))


def as_array(bits):
    return np.array([list(map(int, row)) for row in bits.split()])


def matches(sites, pattern):
    forms = [pattern, pattern[::-1], pattern[:, ::-1], pattern[::-1, ::-1]]
    forms += [form.T for form in forms]
    return any(np.array_equal(np.asarray(sites) > 0.5, form) for form in forms)


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "patterns.csv").write_text("\n".join(["bits", *PATTERNS]))
    return path


def test_generated_patterns_take_turns_and_are_read_back(table, tmp_path):
    folder = origami.generate(count=7, out=tmp_path / "set", patterns=table).folder
    assert [row["bits"] for row in rows_of(folder)] == (PATTERNS * 3)[:7]
    for sites, row in zip(read_sites(folder, (4, 6)), rows_of(folder), strict=True):
        assert matches(sites, as_array(row["bits"]))


def test_an_upright_grid_lies_along_its_structure(tmp_path, caplog):
    patterns = np.random.default_rng(0).random((3, 9, 4)) < 0.6
    lines = [" ".join("".join(map(str, row)) for row in each.astype(int)) for each in patterns]
    (table := tmp_path / "upright.csv").write_text("\n".join(["bits", *lines]))
    folder = origami.compose(count=2, out=tmp_path / "set", patterns=table).folder
    assert "3 patterns, and only the first 2" in caplog.text
    assert [row["bits"] for row in rows_of(folder)] == lines[:2]
    assert list(map(matches, read_sites(folder, (9, 4)), patterns[:2], strict=True)) == [True, True]


@pytest.mark.parametrize("pitch", [12, 24])
def test_grids_of_glowing_dots_with_no_outline_are_read_whole(save, pitch):
    places = np.arange(30 * pitch) + 1j * np.arange(10 * pitch)[:, None]
    levels = np.random.default_rng(0).normal(25, 5, places.shape)
    for number, bits in enumerate(PATTERNS):
        offsets = np.argwhere(as_array(bits)) @ [1j, 1] - (2.5 + 1.5j)
        for dot in pitch * (offsets * np.exp(1j * number) + 5 + 5j + 10 * number):
            levels += 100 * np.exp(-(np.abs(places - dot) ** 2) / 10)
    (image,) = origami.read(save(levels.astype(np.uint8), "a.png"), grid=(4, 6)).images
    read = sorted((each.left, each.sites) for each in image.structures if each.dots)
    assert len(read) == 3
    assert all(
        matches(sites, as_array(bits)) for (_, sites), bits in zip(read, PATTERNS, strict=True)
    )


@pytest.mark.parametrize("grid", ["6x8", 6, (6, 8, 2), (6.0, 8.0)])
def test_a_grid_from_python_is_two_whole_numbers(table, tmp_path, grid):
    for command in origami.store, origami.retrieve:
        with pytest.raises(InputError, match="rows and columns"):
            command(table, grid=grid, out=tmp_path / "out.csv")


def test_each_tile_of_a_field_is_read_apart(table, tmp_path, capsys):
    out = tmp_path / "field"
    command = ["origami", "compose", "--count=1", "--field=9", f"--patterns={table}"]
    assert main([*command, f"--out={out}"]) == 0
    assert "9 structures" in capsys.readouterr().out
    labels = rows_of(out)
    assert [row["bits"] for row in labels] == PATTERNS * 3
    pixels = np.asarray(Image.open(out / "000000.png"))
    x, y = (np.array(" ".join(row[axis] for row in labels).split(), float) for axis in "xy")
    assert pixels[y.round().astype(int), x.round().astype(int)].max() < np.median(pixels) - 20

    assert main(["origami", "read", str(out), "--grid=4x6", f"--overlay={tmp_path / 'o'}"]) == 0
    (image,) = json.loads(capsys.readouterr().out)["images"]
    for row in labels:
        x, y = float(row["centre_x"]), float(row["centre_y"])
        (index,) = (
            index
            for index, box in enumerate(image["structures"])
            if box["left"] < x < box["right"] and box["top"] < y < box["bottom"]
        )
        structure = image["structures"][index]
        own = [dot for dot in image["positions"] if dot["structure"] == index]
        assert structure["dots"] == len(own) == int(row["dots"])
        assert matches(structure["sites"], as_array(row["bits"]))
        assert matches(as_array(structure["bits"]), as_array(row["bits"]))
    with pytest.raises(InputError, match="whole fields"):
        read_labels(out)


@pytest.mark.parametrize("grid", [(4, 6), (8, 6), (5, 5), (1, 8)])
def test_a_grid_is_fitted_at_any_turn_and_pitch_despite_a_stray_dot(grid):
    random = np.random.default_rng(0)
    right = []
    for _ in range(25):
        pattern = random.random(grid) < 0.55
        pattern[0, :2] = pattern[-1, -1] = True
        rows, columns = np.nonzero(pattern)
        spots = np.append(columns, -1.5) * random.uniform(10, 20) + 0j
        spots += 1j * np.append(rows, 1.5) * random.uniform(10, 20) * random.choice([-1, 1])
        scatter = random.normal(0, 0.5, (len(spots), 2)) @ [1, 1j]
        spots = spots * np.exp(7j * random.random()) + 200 + scatter
        right.append(matches(fit_lattice(spots, np.full(len(spots), 0.99), grid).sites, pattern))
    assert np.mean(right) >= (0.9 if grid[0] > 1 else 0.7)


def test_sites_are_doubtful_if_the_dots_leave_the_grids_place_open():
    rows, columns = np.indices((3, 6)).reshape(2, -1)
    spots = 12.0 * (columns + 1j * rows)
    assert fit_lattice(spots, np.ones(18), (3, 6)).sites.min() > 0.95
    middle = fit_lattice(spots, np.ones(18), (5, 6)).sites.mean(1)
    assert middle[2] > 0.9 and ((middle > 0.1) & (middle < 0.9)).any()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("bits\n01 10", ["--dots=2"], "leave out --dots"),
        ("bits\n01 10", ["--grid=3x4"], "not 3x4 sites"),
        ("bits\n0? 10", [], "needs 0s and 1s"),
        ("bits\n" + "111111111 " * 8, [], "has 72 dots"),
        ("bits\n" + "1000000000000001 " * 3, [], "too small for 3x16 sites"),
        ("bits\n01 10", ["--field=0"], "a field has 1 to"),
    ],
)
def test_bad_patterns_get_one_line(table, tmp_path, capsys, text, flags, cause):
    table.write_text(text)
    command = ["origami", "compose", "--count=2", f"--patterns={table}", f"--out={tmp_path / 's'}"]
    assert main([*command, *flags]) in (1, 2)
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
