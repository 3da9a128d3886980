"""Whether the coverage that `plan` gives returns a file, and whether 60% of it does.

Each run goes through `simulate` and `retrieve`. The times are those of `plan` as a whole command,
with no trial in the cache.
"""

import argparse
import json
import logging
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import semai_jax
from semai_jax import runtime

# 1.5% errors, in a very uneven pool.
UNEVEN = {
    "substitution_rate": 0.005,
    "insertion_rate": 0.005,
    "deletion_rate": 0.005,
    "spread": 1.3,
}
PROFILES = ["illumina", "paper", "electrochemical", "nanopore", "photolithography", "uneven"]
SEMAI = [sys.executable, "-c", "import sys, semai_jax.cli; sys.exit(semai_jax.cli.main())"]


def timed_plan(pool: Path, profile: str) -> tuple[float | None, float, float]:
    """The coverage, and the seconds of the clock and of the CPU that it took."""
    command = [*SEMAI, "plan", str(pool), "--profile", profile, "--json"]
    command += ["--price", "0.001", "--read-price", "5", "--out", str(pool.with_suffix(".html"))]
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"SEMAI_CACHE": cache}
        printed = subprocess.check_output([*command, "--force"], env=environment)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return json.loads(printed)["coverage"], time.perf_counter() - started, used


def returns(original: Path, pool: Path, profile: str, coverage: float, seed: int) -> bool:
    reads, back = pool.with_name("reads.fastq"), pool.with_name("back")
    shutil.rmtree(back, ignore_errors=True)
    semai_jax.simulate(pool, reads, profile=profile, coverage=coverage, seed=seed, force=True)
    try:
        semai_jax.retrieve(reads, back)
    except semai_jax.InputError:
        return False
    copy = back / original.name
    return copy.exists() and copy.read_bytes() == original.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", default=PROFILES, help="names, or RUN.json files")
    parser.add_argument("--bytes", type=int, default=30_000)
    parser.add_argument("--loss", type=float, default=0.1)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--shares", type=float, nargs="+", default=[1, 0.6], help="of the coverage")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    runtime.cache_compilations()
    seeds = range(args.first_seed, args.first_seed + args.seeds)

    with tempfile.TemporaryDirectory() as name:
        original, pool, uneven = (Path(name, file) for file in ("a.bin", "a.fasta", "uneven.json"))
        original.write_bytes(np.random.default_rng(args.first_seed).bytes(args.bytes))
        uneven.write_text(json.dumps(UNEVEN))
        print(f"{semai_jax.store(original, pool, loss=args.loss).oligos:,} oligos")
        for label in args.profiles:
            profile = str(uneven) if label == "uneven" else label
            coverage, seconds, cpu = timed_plan(pool, profile)
            line = f"{label:17} coverage {coverage}, in {seconds:.1f} s ({cpu:.1f} s of CPU)"
            for share in args.shares if coverage and seeds else []:
                count = sum(returns(original, pool, profile, share * coverage, s) for s in seeds)
                line += f"; at {share:.0%}, {count} of {len(seeds)} return"
            print(line, flush=True)


if __name__ == "__main__":
    main()
