"""Compiled loops are kept between runs, but never outlive the code that they were made from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import semai_jax

PROGRAM = """
import logging
from semai_jax.dna.top import answer
logging.basicConfig(level=logging.INFO)
print(answer(), len(answer.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel whose constant comes from two imports away."""
    copy = tmp_path / "semai_jax"
    skipped = shutil.ignore_patterns("weights", "__pycache__")
    shutil.copytree(Path(semai_jax.__file__).parent, copy, ignore=skipped)
    (copy / "dna/bottom.py").write_text("VALUE = 1\n")
    (copy / "dna/middle.py").write_text("from semai_jax.dna import bottom\nVALUE = bottom.VALUE\n")
    (copy / "dna/top.py").write_text(
        "from semai_jax.dna.kernels import compiled\n"
        "from semai_jax.dna.middle import (\n    VALUE,\n)\n"
        "@compiled\ndef answer():\n    return VALUE\n"
    )
    return copy


def process(package, **environment):
    inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", PROGRAM]
    options = {"cwd": package.parent, "env": inherited | environment}
    return subprocess.run(command, capture_output=True, check=True, **options)


def run(package, **environment):
    return process(package, **environment).stdout.split()


def test_only_a_run_that_compiles_says_so(package):
    (notice,) = process(package).stderr.splitlines()
    assert notice.startswith(b"INFO:semai_jax.") and b"compiling" in notice
    assert process(package).stderr == b""


def test_an_edit_to_an_imported_constant_recompiles_the_kernel(package):
    assert run(package) == [b"1", b"0"]
    assert run(package) == [b"1", b"1"]
    (package / "dna/bottom.py").write_text("VALUE = 2\n")
    assert run(package) == [b"2", b"0"]


def test_kernels_run_with_nowhere_to_keep_them(package):
    # A file in a folder's place stops even root from writing there.
    blocked = package / "dna/__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == [b"1", b"0"]
