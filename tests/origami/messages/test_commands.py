import json
from pathlib import Path

import pytest

from semai_jax.cli import main
from semai_jax.origami.messages import format
from semai_jax.origami.messages.encoding import encode
from semai_jax.origami.messages.tables import read_table, spell

MESSAGE = b"Forty bytes, in fifteen folded origami.\n"
STORE = "origami store note.txt --grid 6x8 --out patterns.csv"
RETRIEVE = "origami retrieve readouts.csv --grid 6x8 --out back.txt"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("note.txt").write_bytes(MESSAGE)

    def run(command):
        code = main(command.split())
        return code, *capsys.readouterr()

    return run


def write_readouts(*batches):
    rows = [spell(readout) for batch in batches for readout in batch]
    Path("readouts.csv").write_text("\n".join(["bits", *rows]))


def test_a_file_returns_from_noisy_read_outs(run, read_out):
    stored = json.loads(run(f"{STORE} --json")[1])
    assert (stored["patterns"], stored["needed"]) == (15, 12)
    write_readouts(read_out(read_table("patterns.csv") > 0.5, 250))
    code, out, _ = run(f"{RETRIEVE} --json")
    report = json.loads(out)
    assert (code, report["id"], Path("back.txt").read_bytes()) == (0, stored["id"], MESSAGE)
    assert (report["missed_rate"], report["false_rate"]) == pytest.approx((0.3, 0.07), abs=0.02)


def test_with_too_few_it_says_what_is_lacking_and_writes_nothing(run, read_out):
    run(STORE)
    write_readouts(read_out(read_table("patterns.csv")[:9] > 0.5, 250))
    code, out, error = run(f"{RETRIEVE} --json")
    assert code == 1 and not Path("back.txt").exists()
    assert "needs 12 patterns, and has 9" in error and "at least 3 more" in error
    numbers = [
        int(line.split(",")[0]) for line in Path("patterns.csv").read_text().split("\n")[1:10]
    ]
    assert json.loads(out)["messages"][0]["patterns"] == numbers


def test_a_stray_message_is_never_written_in_place_of_the_main_one(run, read_out):
    ours, stray = encode(MESSAGE, (6, 8)), encode(b"stray", (6, 8))
    write_readouts(read_out(ours.patterns[:10], 250), read_out(stray.patterns, 100))
    code, _, error = run(RETRIEVE)
    assert code == 1 and f"--only {stray.id}" in error and not Path("back.txt").exists()
    assert run(f"{RETRIEVE} --only {stray.id}")[0] == 0
    assert Path("back.txt").read_bytes() == b"stray"


def test_a_later_version_is_named_and_not_written(run):
    layout = format.layouts((6, 8))[5]
    symbols = format.extend(format.Frame.around(b"new", layout, version=2), layout)
    write_readouts(format.write(symbols, format.Seal(layout, salt=0)).reshape(-1, 6, 8))
    code, _, error = run(RETRIEVE)
    assert code == 1 and "version 2" in error and not Path("back.txt").exists()


@pytest.mark.parametrize(
    ("command", "code", "complaint"),
    [
        ("store /dev/zero --grid 6x8 --out p.csv", 1, "at most 884 bytes"),
        ("store . --grid 6x8 --out p.csv", 1, "is a folder"),
        ("store note.txt --grid 4x4 --out p.csv", 2, "too small"),
        ("store note.txt --grid 6x8 --out p.xlsx", 2, ".csv or .tsv"),
        ("store note.txt --grid 6x8 --out p.csv --loss nan", 2, "from 0 to 0.5"),
        ("store note.txt --grid 6x8 --out note.txt --force", 1, "also an input"),
        ("retrieve note.txt --grid 6x8 --out back", 1, "no column named bits"),
        ("retrieve absent.csv --grid 6x8 --out back", 1, "absent.csv"),
        ("retrieve absent.csv --grid 6x8 --out note.txt", 1, "already exists"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, code, complaint, run):
    result, _, error = run(f"origami {command}")
    assert result == code and complaint in error and error.count("\n") == 1
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"note.txt": MESSAGE}


def test_a_file_returns_through_a_micrograph_and_through_its_reading(run):
    Path("note.txt").write_bytes(b"In a field.")
    run("origami store note.txt --grid 4x6 --out patterns.csv")
    assert run("origami compose --patterns patterns.csv --field 48 --count 1 --out field")[0] == 0
    Path("field/labels.csv").unlink()
    Path("read.json").write_text(run("origami read field --grid 4x6")[1])
    for source in "field", "read.json":
        assert run(f"origami retrieve {source} --grid 4x6 --out {source}.txt")[0] == 0
        assert Path(f"{source}.txt").read_bytes() == b"In a field."
