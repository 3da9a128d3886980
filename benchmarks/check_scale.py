"""The time and memory of the whole `semai check` command, with the design and without it.

    python benchmarks/check_scale.py FOLDER [--reads 1000000] [--coverage 10] [--error-rate 0.01]

It stores a random file, and simulates a gzipped run of it into FOLDER, where a later call finds
them again. A small run goes first, so that nothing is left to compile.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SEMAI = [sys.executable, "-c", "import sys; from semai_jax.cli import main; sys.exit(main())"]
BYTES_PER_OLIGO = 47.7


def prepared(folder: Path, reads: int, coverage: float, error_rate: float, seed: int) -> Path:
    folder = folder / f"{reads}-{coverage:g}-{error_rate:g}-{seed}"
    if not (folder / "reads.fastq.gz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        size = round(BYTES_PER_OLIGO * reads / coverage)
        (folder / "file.bin").write_bytes(np.random.default_rng(seed).bytes(size))
        for command in (
            "store file.bin --out pool.fasta --force",
            f"simulate pool.fasta --out reads.fastq.gz --coverage {coverage} "
            f"--error-rate {error_rate} --seed {seed}",
        ):
            subprocess.run([*SEMAI, *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


def timed(folder: Path, options: list[str]) -> str:
    command = [*SEMAI, "check", "reads.fastq.gz", "--out", "run.html", "--force", "--json"]
    started = time.perf_counter()
    with (folder / "run.json").open("w") as figures:
        process = subprocess.Popen([*command, *options], cwd=folder, stdout=figures)
        _, status, usage = os.wait4(process.pid, 0)
    seconds, run = time.perf_counter() - started, json.loads((folder / "run.json").read_text())
    return (
        f"{run['reads']:,} reads of {run['oligos']:,} oligos, {run['usable_share']:.2%} used, exit "
        f"{os.waitstatus_to_exitcode(status)}: {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"a page of {(folder / 'run.html').stat().st_size / 1e3:.0f} kB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reads", type=int, default=1_000_000)
    parser.add_argument("--coverage", type=float, default=10)
    parser.add_argument("--error-rate", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", choices=["with", "without"], help="the design")
    args = parser.parse_args()
    settings = args.coverage, args.error_rate, args.seed
    small, large = (prepared(args.folder, reads, *settings) for reads in (5000, args.reads))
    for way, options in {"with": ["--design", "pool.fasta"], "without": []}.items():
        if args.only in (None, way):
            timed(small, options)
            print(f"{way:7} the design: {timed(large, options)}", flush=True)


if __name__ == "__main__":
    main()
