"""The benchmarks are too slow to run here, but a move or a new name must not break them unseen."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

# One process serves them all. What they compare us with is slow to import, or is not installed.
PROGRAM = """
import pathlib, runpy, sys, unittest.mock
import flax.linen, scipy.linalg, skimage.filters  # These look for torch as they are imported.

for name in ("imagecodecs", "raptorq", "timm", "torch", "torch.nn", "transformers"):
    sys.modules[name] = unittest.mock.MagicMock(Tensor=type("Tensor", (), {}))
for script in sorted(pathlib.Path().glob("*.py")):
    sys.argv = [script.name, "--help"]
    has_help = "ArgumentParser" in script.read_text()
    try:
        runpy.run_path(script.name, run_name="__main__" if has_help else script.stem)
    except SystemExit as leaving:
        assert not leaving.code, script
"""


def test_every_benchmark_imports_and_prints_its_help():
    command = [sys.executable, "-B", "-c", PROGRAM]
    result = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    for script in BENCHMARKS.glob("*.py"):
        if "ArgumentParser" in script.read_text():
            assert f"usage: {script.name}" in result.stdout
