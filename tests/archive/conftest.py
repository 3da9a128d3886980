import json
import random
from pathlib import Path

import pytest

from semai_jax.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.bin").write_bytes(random.Random(0).randbytes(6000))


@pytest.fixture
def semai(capsys):
    def run(line, code=0):
        assert main(line.split()) == code
        out, err = capsys.readouterr()
        if code in (1, 2):
            assert err.count("error: ") == 1
            return err
        return json.loads(out) if "--json" in line else out + err

    return run
