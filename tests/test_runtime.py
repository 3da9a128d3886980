import os
import subprocess
import sys
from unittest import mock

import pytest

from semai_jax import runtime


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity")
def test_cores_are_those_allotted(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"):
        monkeypatch.delenv(name, raising=False)
    assert runtime.cores() == 16
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "32")
    assert runtime.cores() == 16
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "12")
    assert runtime.cores() == 12
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert runtime.cores() == 3


@pytest.mark.parametrize("place", ["file/cache", "~/cache"])
def test_a_temporary_folder_stands_in_for_a_cache_that_cannot_be_made(place, tmp_path):
    (tmp_path / "file").touch()
    program = "from semai_jax.runtime import *; print(f := cache_folder()); (f / 'a').touch()"
    settings = os.environ | {"SEMAI_CACHE": place, "TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=settings)
    assert printed.startswith(bytes(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("plugin", "platforms", "kept"),
    [("", "", True), ("jax_plugins", "", False), ("libtpu", "", False), ("libtpu", "cpu", True)],
)
def test_freed_memory_is_kept_on_a_cpu_alone(monkeypatch, plugin, platforms, kept):
    libc = mock.Mock()
    monkeypatch.setenv("JAX_PLATFORMS", platforms)
    with (
        mock.patch("platform.libc_ver", lambda: ("glibc", "2.36")),
        mock.patch("ctypes.CDLL", lambda _: libc),
        mock.patch("importlib.util.find_spec", lambda name: name == plugin),
    ):
        runtime.keep_freed_memory()
    assert libc.mallopt.called == kept
