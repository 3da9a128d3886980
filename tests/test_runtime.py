import os
import sys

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
