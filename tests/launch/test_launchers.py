"""The launchers, with stand-ins for gcloud, Slurm and the trainer."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GCLOUD = Path(__file__).with_name("stand_in_gcloud.py")
FLAGS = ["--config=configs/semai.py", "--workdir=bucket://runs/it's $HOME; `a b`"]
STAND_INS = {
    "gcloud": f'exec {shlex.join([sys.executable, "-I", str(GCLOUD)])} "$@"',
    "python3": 'mkdir -p .uv/bin && cp "$POD/bin/uv" .uv/bin',
    "uv": 'test -f pyproject.toml && mkdir -p .venv/bin && cp "$POD/bin/python" .venv/bin',
    "python": """trap 'echo saved >>"$POD/trainer"; exit 0' TERM
printf '%s\\n' "$@" >arguments; echo started >>"$POD/trainer"
for _ in $(seq "${TICKS:-0}"); do sleep 0.05; done; exit "${CODE:-0}" """,
    "srun": 'echo $$ >"$POD/step"; echo "$1" >"$POD/srun"; exec "${@:2}"',
    "scancel": 'test "$*" = "--signal=TERM 7" && kill -TERM "$(cat "$POD/step")"',
    "scontrol": 'echo "$@" >"$POD/scontrol"',
}


@pytest.fixture
def pod(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, body in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    (tmp_path / "bucket").write_text(FLAGS[1].removeprefix("--workdir=") + "/evaluation.json")
    for name in ("PYTHON", "KEEP_POD"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"POD": tmp_path, "TPU_NAME": "pod", "ZONE": "a-zone", "POLL": 0.1}.items():
        monkeypatch.setenv(name, str(value))
    return tmp_path


def tpu_pod(*arguments):
    command = [ROOT / "launch/tpu_pod.sh", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def changes(pod):
    return [call for call in (pod / "calls").read_text().split() if call not in ("ssh", "list")]


def wait_for(path, text):
    deadline = time.monotonic() + 60
    while not (path.exists() and text in path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    scripts = [*ROOT.glob("launch/*"), *ROOT.glob(".ci/*")]
    assert subprocess.run(["shellcheck", *scripts]).returncode == 0


@pytest.mark.parametrize("state", ["PREEMPTED", "UNKNOWN"])
def test_watch_makes_a_lost_pod_again(pod, monkeypatch, state):
    (pod / "states").write_text(state)
    monkeypatch.setenv("KEEP_POD", "1")
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 0 and "has finished" in result.stderr, result.stderr
    assert changes(pod) == ["create", "scp", "delete", "create", "scp"]
    for worker in ("worker0", "worker1"):
        arguments = (pod / worker / "semai/arguments").read_text().splitlines()
        assert arguments == ["-m", "semai_jax.main", *FLAGS, "--detect_cluster"]


def test_watch_outwaits_a_shortage_and_a_repair_and_deletes_the_pod_at_the_end(pod, monkeypatch):
    monkeypatch.setenv("POLL", "0")
    (pod / "create.errors").write_text("There is no more capacity in the zone\n" * 10)
    (pod / "states").write_text("REPAIRING\n" * 10 + "RESTARTING\nUNHIDING\nREADY")
    result = tpu_pod("watch", FLAGS[0], *FLAGS[1].split("=", 1))
    assert result.returncode == 0 and "is deleted" in result.stderr, result.stderr
    assert changes(pod) == [*["create"] * 11, "scp", "scp", "delete"]


@pytest.mark.parametrize(
    ("file", "content", "calls"),
    [
        ("list.errors", "PERMISSION_DENIED: Permission denied on 'locations/a-zone'", []),
        ("create.errors", "INVALID_ARGUMENT: no such accelerator type", ["create"]),
        ("states", "STOPPED", ["create", "scp"]),
    ],
)
def test_watch_stops_with_the_cause_when_waiting_cannot_help(pod, file, content, calls):
    (pod / file).write_text(content)
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 1 and content in result.stderr
    assert changes(pod) == calls


def test_watch_gives_up_on_an_error_that_it_does_not_know(pod, monkeypatch):
    monkeypatch.setenv("POLL", "0")
    (pod / "create.errors").write_text("Quota limit exceeded\n" * 11)
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 1 and "Quota" in result.stderr and len(changes(pod)) == 10


def test_watch_keeps_the_pod_if_the_results_are_not_in_the_bucket(pod):
    (pod / "bucket").write_text("")
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 1 and "evaluation.json cannot be found" in result.stderr
    assert "delete" not in changes(pod)


def test_watch_does_not_restart_a_run_that_fails(pod, monkeypatch):
    monkeypatch.setenv("CODE", "2")
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 1 and "training failed" in result.stderr
    assert (pod / "trainer").read_text().count("started") == 2
    assert "loses its disks" in tpu_pod("watch", FLAGS[0]).stderr


def test_watch_gives_up_on_an_install_that_fails(pod):
    (pod / "bin/uv").write_text("#!/bin/sh\nexit 1")
    result = tpu_pod("watch", *FLAGS)
    assert result.returncode == 1 and "costs money" in result.stderr


def test_run_starts_one_trainer_a_worker_and_stop_lets_it_save(pod, monkeypatch):
    monkeypatch.setenv("TICKS", "1200")
    for command in ["create"], ["install"], ["run", *FLAGS], ["run", *FLAGS], ["stop"]:
        assert tpu_pod(*command).returncode == 0
    assert (pod / "trainer").read_text().split() == ["started"] * 2 + ["saved"] * 2
    assert (pod / "worker1/semai/status").read_text() == "stopped\n"
    assert tpu_pod("delete").returncode == 0 and not (pod / "state").exists()


def test_a_dry_run_prints_commands_that_work_and_runs_none(pod, monkeypatch):
    monkeypatch.setenv("SPOT", "1")
    commands = ["watch", *FLAGS], ["logs"], ["stop"], ["delete"]
    lines = "".join(tpu_pod("--dry-run", *command).stdout for command in commands).splitlines()
    actions = [shlex.split(line)[4] for line in lines]
    assert actions == ["list", "create", "scp", "ssh", "ssh", "ssh", "ssh", "delete"]
    assert "--spot" in lines[1] and not (pod / "calls").exists()
    for line in lines[1], lines[-1]:
        subprocess.run(["bash", "-c", line], check=True)


def test_slurm_saves_and_requeues_before_the_time_limit(pod, monkeypatch):
    monkeypatch.setenv("TICKS", "1200")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    (pod / "launch").symlink_to(ROOT / "launch")
    job = subprocess.Popen(["bash", "launch/slurm.sbatch", *FLAGS], cwd=pod)
    wait_for(pod / "trainer", "started")
    job.send_signal(signal.SIGUSR1)
    assert job.wait(60) == 0
    assert "saved" in (pod / "trainer").read_text()
    assert (pod / "scontrol").read_text() == "requeue 7\n"
    assert (pod / "srun").read_text() == "--cpus-per-task=6\n"
