import os
import subprocess
import sys
import threading
from unittest import mock

import pytest

from semai_jax import runtime


def test_cores_are_those_allotted(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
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


@pytest.mark.parametrize("value", ["0", "", "-2", "4(x2)"])
def test_a_slurm_setting_that_is_no_count_sets_no_limit(monkeypatch, value):
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    unlimited = runtime.cores()
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", value)
    assert runtime.cores() == unlimited


def test_a_limit_on_threads_reaches_the_libraries_and_never_raises_their_own(monkeypatch):
    monkeypatch.setattr(runtime, "_bound_cores", lambda: 16)
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "8"})
    runtime.limit_threads(3)
    assert runtime.cores() == 3
    sizes = [os.environ[f"{name}_NUM_THREADS"] for name in ("OMP", "MKL", "OPENBLAS")]
    assert sizes == ["2", "3", "3"] and os.environ["PJRT_NPROC"] == "3"


def test_with_one_core_background_jobs_stay_on_the_callers_thread(monkeypatch):
    monkeypatch.setenv("SEMAI_THREADS", "1")
    with runtime.background(1) as jobs:
        assert jobs.submit(threading.get_ident).result() == threading.get_ident()
        assert isinstance(jobs.submit(int, "x").exception(), ValueError)


def test_compiled_programs_stay_within_the_caches_limit(tmp_path):
    (tmp_path / "xla").mkdir()
    (tmp_path / "xla" / "old-cache").write_bytes(bytes(10**6))
    program = """
from semai_jax import runtime
runtime.cache_compilations()
import jax
jax.jit(lambda x: x + 1)(1)
"""
    settings = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    settings |= {"SEMAI_CACHE": str(tmp_path), "SEMAI_CACHE_MB": "1"}
    settings |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    subprocess.run([sys.executable, "-c", program], env=settings, check=True)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "xla").iterdir()) < 10**6
