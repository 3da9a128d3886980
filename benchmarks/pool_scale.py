"""Wall time and peak memory of the whole commands, from a small pool to ten million reads.

python benchmarks/pool_scale.py FOLDER [BYTES:COVERAGE ...]

The reads have 1% errors. Pools and reads are kept in FOLDER, and used again by a later run.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

CASES = ["10000:8", "100000:8", "9400000:5", "1000000:48.3", "1000000:483", "91000000:5"]


def semai(*arguments):
    """Runs a command, and returns its report, seconds, CPU seconds and peak gigabytes."""
    command = [Path(sys.executable).with_name("semai"), *map(str, arguments), "--json", "--force"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    seconds = time.perf_counter() - start
    return json.loads(output), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def timed(label, *arguments):
    report, seconds, cpu, memory = semai(*arguments)
    count = f"{report['reads']:,} reads" if "reads" in report else f"{report['oligos']:,} oligos"
    print(f"{label:16}{arguments[0]:9}{count:>18}{seconds:8.1f} s{cpu:8.1f} s CPU{memory:6.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for case in args.cases:
        size, coverage = case.split(":")
        file = args.folder / f"{size}.bin"
        pool, reads = file.with_suffix(".fasta"), args.folder / f"{size}x{coverage}.fastq.gz"
        if not pool.exists():
            file.write_bytes(np.random.default_rng(int(size)).bytes(int(size)))
            timed(case, "store", file, "--out", pool)
        if not reads.exists():
            timed(case, "simulate", pool, "--out", reads, "--coverage", coverage)
        timed(case, "retrieve", reads, "--out", args.folder / "back")
        if (args.folder / "back" / file.name).read_bytes() != file.read_bytes():
            sys.exit("the file came back changed")


if __name__ == "__main__":
    main()
