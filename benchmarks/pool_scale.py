"""Wall time and peak memory of the whole commands, from a small pool to ten million reads.

python benchmarks/pool_scale.py FOLDER [BYTES:COVERAGE ...] [--against OTHER/bin/semai] [--first]

The reads have 1% errors: 9400000:5 gives a million, and 91000000:5 ten million. Pools and reads are
kept in FOLDER, and used again by a later run. A small run that needs every step goes first, so that
nothing is left to compile.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = ["10000:8", "100000:8", "9400000:5", "1000000:48.3", "1000000:483", "91000000:5"]
WARM_UP = "100000:2.5"  # Too few reads to return the file, so the decoder tries all that it has.
OURS = Path(sys.executable).with_name("semai")


def run(program, *arguments, environment=None):
    """Runs a command, and returns its report, seconds, CPU seconds and peak gigabytes."""
    command = [program, *map(str, arguments), "--json", "--force"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status and not output:
        sys.exit(f"{arguments[0]} failed")
    seconds = time.perf_counter() - start
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    return json.loads(output), seconds, usage.ru_utime + usage.ru_stime, gigabytes


def timed(label, program, *arguments, environment=None):
    report, seconds, cpu, memory = run(program, *arguments, environment=environment)
    count = f"{report['reads']:,} reads" if "reads" in report else f"{report['oligos']:,} oligos"
    print(
        f"{label:28}{arguments[0]:9}{count:>18}{seconds:8.1f} s{cpu:8.1f} s CPU{memory:6.2f} GB",
        flush=True,
    )


def prepared(folder, case):
    """The file of a case, and its reads."""
    size, coverage = case.split(":")
    file = folder / f"{size}.bin"
    pool, reads = file.with_suffix(".fasta"), folder / f"{size}x{coverage}.fastq.gz"
    if not pool.exists():
        file.write_bytes(np.random.default_rng(int(size)).bytes(int(size)))
        timed(case, OURS, "store", file, "--out", pool)
    if not reads.exists():
        timed(case, OURS, "simulate", pool, "--out", reads, "--coverage", coverage)
    return file, reads


def time_retrieval(label, program, file, reads, first):
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        empty = {"SEMAI_CACHE": scratch, "NUMBA_CACHE_DIR": scratch} if first else {}
        back = Path(scratch, "back")
        timed(label, program, "retrieve", reads, "--out", back, environment=os.environ | empty)
        if (back / file.name).read_bytes() != file.read_bytes():
            sys.exit("the file came back changed")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--against", type=Path, help="another installation's `semai`, to time too")
    parser.add_argument("--first", action="store_true", help="time first runs, with empty caches")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    programs = {"": OURS} | ({", the other": args.against} if args.against else {})
    if not args.first:
        _, reads = prepared(args.folder, WARM_UP)
        for program in programs.values():
            run(program, "retrieve", reads, "--out", args.folder / "warm-up")
    for case in args.cases:
        file, reads = prepared(args.folder, case)
        for which, program in programs.items():
            time_retrieval(case + which, program, file, reads, args.first)


if __name__ == "__main__":
    main()
