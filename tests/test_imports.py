"""Imports point one way, as docs/architecture.md lists them, and commands load only their own."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import semai_jax

LAYERS = [
    "__init__ main",
    "cli",
    "experiments",
    "archive origami",
    "codecs semantic pool",
    "dna layers",
    "training",
    "images",
]
LAYERS += ["buckets cache hub pages", "progress runtime", "files", "errors defaults"]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = Path(semai_jax.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_package_imports_one_above_or_beside_it():
    edges = {
        (path.relative_to(PACKAGE).with_suffix("").parts[0], name.split(".")[1])
        for path in PACKAGE.rglob("*.py")
        for name in imported(path)
        if name.startswith("semai_jax.")
    }
    assert ("codecs", "dna") in edges
    assert [(a, b) for a, b in edges if a != b and DEPTH[a] >= DEPTH[b]] == []


def test_every_progress_bar_is_one_that_quiet_hides():
    users = [path.name for path in PACKAGE.rglob("*.py") if "import tqdm" in path.read_text()]
    assert users == ["progress.py"]


HEAVY = "flax jax matplotlib numba numpy orbax scipy skimage tensorboardX torch transformers"


def test_training_does_not_load_torch():
    program = "import sys, semai_jax.training.events; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("--help", ""),
        ("store a.png --codec raw --out pool.fasta", "numba numpy scipy"),  # Numba loads SciPy.
        ("evaluate semai --images .", "flax jax numpy orbax scipy"),
        ("origami compose --count 1 --out set", "jax numpy"),
        ("origami generate --count 1 --out set", "flax jax numpy orbax"),
        ("origami read a.png", "flax jax numpy orbax"),
    ],
)
def test_a_command_imports_only_the_libraries_that_it_uses(command, needed, photograph, tmp_path):
    Image.fromarray(photograph[:64, :64]).save(tmp_path / "a.png")
    program = (
        "import atexit, sys; from semai_jax.cli import main; "
        f"atexit.register(lambda: print('loaded:', *set(sys.modules) & {set(HEAVY.split())})); "
        "sys.exit(main())"
    )
    arguments = [sys.executable, "-c", program, *command.split()]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(result.stdout.rpartition("loaded:")[2].split()) <= set(needed.split())
