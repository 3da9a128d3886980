"""The manual's examples run, and its reference is complete."""

import argparse
import importlib
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import semai_jax
from semai_jax.cli import build_parser, main
from semai_jax.images.quality import psnr
from semai_jax.training.config import as_json, flatten

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("semai_jax/weights/*/README.md")]
README, REFERENCE = ((ROOT / name).read_text() for name in ("README.md", "docs/reference.md"))


def test_the_readmes_round_trip_and_python_example(photograph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photograph[:240, 100:340]).save("photo.jpg", quality=95)
    commands = re.findall(r"^semai ((?:store|simulate|retrieve) .*)", README, re.M)
    assert [main(shlex.split(command, comments=True)) for command in commands] == [0, 0, 0]
    assert Path("back/photo.jpg").read_bytes() == Path("photo.jpg").read_bytes()

    (example,) = re.findall(r"```python\n(.*?)```", README, re.S)
    exec(example, names := {})
    assert names["back"].complete and psnr(names["photo"], names["decoded"]) > 22


def test_the_guides_commands_bring_one_photo_back(photograph, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("album/wedding", "album/letters"):
        Path(folder).mkdir(parents=True)
    Image.fromarray(photograph[:200, 100:340]).save("album/wedding/cake.jpg")
    Image.fromarray(photograph[100:]).save("album/wedding/dance.jpg")
    Path("album/letters/1962.txt").write_text(README)
    commands = re.findall(r"^semai (.*)", (ROOT / "docs/guide.md").read_text(), re.M)
    assert {"store", "plan", "check", "retrieve"} <= {command.split()[0] for command in commands}
    for command in commands:
        line, _, redirected = command.partition(" > ")
        assert main(shlex.split(line)) == 0, command
        printed = capsys.readouterr().out
        if redirected:
            Path(redirected).write_text(printed)
    assert list(Path("back").rglob("*.*")) == [Path("back/wedding/cake.jpg")]
    assert Path("back/wedding/cake.jpg").read_bytes() == Path("album/wedding/cake.jpg").read_bytes()
    assert "Box 12" in Path("tube.html").read_text() and Path("run.html").exists()


def options(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from (name, *options(subparser))
        yield from (option for option in action.option_strings[:1] if option != "-h")


def test_the_reference_names_every_option_setting_and_function():
    names = {*options(build_parser()), *semai_jax.__all__}
    for file in ROOT.glob("configs/[a-z]*.py"):
        config = importlib.import_module(f"semai_jax.configs.{file.stem}").get_config()
        names |= {key.rpartition(".")[2] for key, _ in flatten(as_json(config))}
    assert [name for name in names if not re.search(rf"(?<!\w){name}\b", REFERENCE)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
