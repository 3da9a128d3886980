"""The commands behave as Unix tools do, and never write over what they read."""

import errno
import importlib.metadata
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

import semai_jax
from semai_jax.cli import build_parser, main

DATA = random.Random(0).randbytes(3000)
# Whether a command has to compile, and says so, depends on the tests before it.
PROGRAM = """
import logging, sys
from semai_jax.cli import main
logging.getLogger("semai_jax.dna.compiler").disabled = True
sys.exit(main())
"""
SEMAI = [sys.executable, "-c", PROGRAM]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.bin").write_bytes(DATA)
    semai_jax.store("data.bin", "pool.fasta")


def process(line, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([*SEMAI, *line.split()], **{**streams, **options})


def tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("link", [shutil.copy, os.link, os.symlink])
@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("store {} --out taken", "taken"),
        ("store {} --codec raw --out taken", "taken"),
        ("simulate {} --out taken", "taken"),
        ("cluster {} --out taken", "taken"),
        ("consensus {} --length 280 --out taken", "taken"),
        ("retrieve {} --out .", "data.bin"),
        ("extract a.png {} --out .", "a.mask.png"),
        ("origami read a.png {} --overlay .", "a.dots.png"),
        ("origami compose {} --count 1 --out .", "000000.png"),
    ],
)
def test_no_command_overwrites_its_input_by_any_name(capsys, link, line, output):
    base = Image.new("L", (135, 90), 100)
    base.paste(200, (20, 15, 115, 75))
    base.save("a.png")
    Path(output).unlink(missing_ok=True)
    source = "a.png" if output.endswith(".png") else "pool.fasta"
    link(source, output)
    before = tree()
    given = output if link is shutil.copy else source
    assert main([*line.format(given).split(), "--force"]) == 1
    assert f"{output} is also an input" in capsys.readouterr().err
    assert tree() == before


def test_a_pipeline_keeps_data_on_stdout_and_reports_on_stderr():
    before = tree()
    stored = process("store - --out - --json", input=DATA)
    assert json.loads(stored.stderr)["files"][0]["name"] == "stdin"
    reads = process("simulate - --out -", input=stored.stdout)
    assert process("retrieve - --out -", input=reads.stdout).stdout == DATA
    assert tree() == before


def test_a_file_may_be_named_dash():
    Path("-").write_bytes(DATA)
    semai_jax.store("./-", "dash.fasta")
    Path("-").unlink()
    semai_jax.retrieve("dash.fasta", ".")
    assert Path("-").read_bytes() == DATA


@pytest.mark.parametrize(
    "line",
    ["retrieve two.fasta --out -", "origami compose --count 1 --out -", "extract a.png --out -"],
)
def test_several_files_cannot_go_to_stdout(capsys, line):
    semai_jax.store(["data.bin", "pool.fasta"], "two.fasta")
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1) and not Path("-").exists()


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"semai {importlib.metadata.version('semai_jax')}\n"


@pytest.mark.parametrize("line", ["inspect pool.fasta", "simulate pool.fasta --out -"])
def test_a_closed_pipe_ends_a_command_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    result = process(line, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("store data.bin --out new/p.fa", "new/p.fa"),
        ("simulate pool.fasta --out r.fq.gz", "r.fq.gz"),
        ("retrieve pool.fasta --out back", "back"),
    ],
)
def test_a_failed_write_names_the_users_file(capsys, monkeypatch, line, output):
    assert main([*line.split(), "--force"]) == 0  # Whatever is compiled is saved before the limit.
    Path(output).rename("earlier")
    before, limits = tree(), resource.getrlimit(resource.RLIMIT_FSIZE)
    capsys.readouterr()
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # As a disk that fills.
    try:
        code = main(line.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and f"error: {output}: File too large\n" in capsys.readouterr().err

    def read_only(folder, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(folder))

    monkeypatch.setattr(Path, "mkdir", read_only)
    assert main(line.split()) == 1
    assert f"error: {output}: Read-only file system\n" in capsys.readouterr().err
    assert tree() == before


@pytest.mark.parametrize(
    "line",
    [
        "store data.bin --out loop/new.fasta",
        "retrieve pool.fasta --out loop",
        "store photos --out new --rate 1 --preview new/look.png",
        "extract photos --out loop/masks",
    ],
)
def test_an_output_that_cannot_exist_gets_one_line(capsys, monkeypatch, line):
    monkeypatch.setattr("semai_jax.semantic.finder.SubjectFinder.load", lambda *_, **__: whole)
    Path("loop").symlink_to("loop")
    Path("photos").mkdir()
    Image.effect_noise((32, 32), 50).save("photos/noise.png")
    before = tree()
    assert main(line.split()) in (1, 2)
    assert capsys.readouterr().err.splitlines()[-1].startswith("error: ") and tree() == before


def whole(pixels):
    return pixels[..., 0] >= 0


@pytest.mark.parametrize("line", ["store data.bin --out -", "retrieve pool.fasta --out -"])
def test_a_closed_standard_output_gets_one_line(line):
    closing = ["sh", "-c", 'exec "$@" >&-', "sh"]
    result = subprocess.run([*closing, *SEMAI, *line.split()], stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"error: standard output is closed\n")


def test_a_file_in_the_way_of_an_output_is_named_before_the_work(capsys, monkeypatch):
    monkeypatch.setattr("semai_jax.archive.filling.encode", pytest.fail)
    assert main(["store", "data.bin", "--out", "pool.fasta/new.fasta"]) == 1
    assert capsys.readouterr().err.endswith("error: pool.fasta/new.fasta: Not a directory\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("outputs", "blamed"),
    [
        ("--out - --preview look.png", "-"),
        ("--out /dev/full --preview look.png", "/dev/full"),
        ("--out new.fasta --preview full.png", "full.png"),
    ],
)
def test_a_pool_and_its_preview_fail_together(outputs, blamed):
    Image.effect_noise((32, 32), 50).save("noise.png")
    Path("full.png").symlink_to("/dev/full")
    before = tree()
    with Path("/dev/full").open("wb") as full:
        result = process(f"store noise.png --psnr 20 {outputs}", stdout=full)
    assert result.stderr.decode().endswith(f"error: {blamed}: No space left on device\n")
    assert result.returncode == 1 and tree() == before


@pytest.mark.parametrize(
    "line",
    [
        "store noise.png --out new/pool.fasta --rate 1 --preview new/look.png",
        "simulate pool.fasta --out new/r.fq.gz --coverage 100000",
        "origami compose --count 100000 --out new/set",
    ],
)
def test_sigterm_leaves_nothing(line):
    Image.effect_noise((200, 200), 50).save("noise.png")
    before = tree()
    with subprocess.Popen([*SEMAI, *line.split()], stderr=subprocess.PIPE) as running:
        while running.poll() is None and not list(Path().glob(".semai-*")):
            time.sleep(0.01)
        time.sleep(0.2)
        running.terminate()
        try:
            assert running.communicate(timeout=60)[1] == b""
        finally:
            running.kill()
    assert running.returncode == 128 + signal.SIGTERM
    assert tree() == before


def test_a_picture_cannot_come_through_a_pipe():
    result = process("extract - --out subjects", input=b"")
    assert result.stderr == b"error: /dev/stdin is a pipe; a picture must be in a file\n"


def test_sigterm_is_not_lost_where_python_ignores_exceptions():
    script = """
import gc, signal
from semai_jax.files import output_file
with output_file("new", force=False) as staged:
    staged.touch()
    gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGTERM))  # JAX has a callback here.
    gc.collect()
"""
    before = tree()
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + signal.SIGTERM
    assert tree() == before


def commands(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subparser in action.choices.values():
                yield from commands(subparser)


def test_every_command_takes_threads_and_quiet():
    helps = {parser.prog: parser.format_help() for parser in commands(build_parser())}
    assert "semai origami read" in helps
    assert all("--threads N" in text and "--quiet" in text for text in helps.values())


@pytest.mark.parametrize("line", ["--threads 1 inspect {}", "inspect {} --threads=1"])
def test_threads_may_come_before_or_after_the_command(monkeypatch, line):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert main(line.format("pool.fasta").split()) == 0
    assert os.environ["SEMAI_THREADS"] == "1"


@pytest.mark.parametrize("count", ["0", "-1", "many"])
def test_an_impossible_count_of_threads_gets_one_line(capsys, count):
    assert main(["inspect", "pool.fasta", "--threads", count]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_quiet_hides_progress_and_notices_but_not_results_warnings_or_errors(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    Image.effect_noise((32, 32), 50).save("noise.png")
    line = "store noise.png data.bin --exclude data.bin --exact absent --psnr 20 --out new --force"
    assert main(line.split()) == 0
    report, loud = capsys.readouterr()
    assert "encoding" in loud and "leaves out" in loud
    assert main([*line.split(), "--quiet"]) == 0
    assert capsys.readouterr() == (report, "--exact absent matches no file\n")
    assert main(["inspect", "absent", "--quiet"]) == 1
    assert capsys.readouterr().err.startswith("error: ")
