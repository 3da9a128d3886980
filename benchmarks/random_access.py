"""Groups that share a tube, through `store`, `simulate` and `retrieve`.

tube   All the groups return from one run, with no primers given.
pcr    Each group returns from its own PCR, with 5% carry-over from the others.
faint  What is said of a second group, as its coverage falls beside the first one's.
"""

import argparse
import collections
import tempfile
import time
from pathlib import Path

import numpy as np

import semai_jax
from semai_jax.pool.simulation.profiles import PROFILES

SHARES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
TRIALS = 5


def order(folder, sizes, seed):
    """Stores a random file of each size as a group."""
    rng, files = np.random.default_rng(seed), []
    for number, size in enumerate(sizes, 1):
        files.append(folder / f"{number}.bin")
        files[-1].write_bytes(rng.bytes(int(size)))
    report = semai_jax.store(files, folder / "order.fasta", separate=True, force=True)
    return files, [group.oligos for group in report.groups]


def sequenced(folder, name="run", **options):
    reads = folder / f"{name}.fastq"
    semai_jax.simulate(folder / "order.fasta", reads, force=True, **options)
    return reads


def retrieved(reads, files):
    """The report, how many of the files came back exactly, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        report = semai_jax.retrieve(reads, out)
        seconds = time.process_time() - start
        back = {path.name: path.read_bytes() for path in Path(out).iterdir() if path.is_file()}
    return report, sum(back.get(file.name) == file.read_bytes() for file in files), seconds


def tube(folder, files, profile, seed):
    report, exact, seconds = retrieved(sequenced(folder, profile=profile, seed=seed), files)
    smallest = min(pool.reads for pool in report.pools) / report.reads
    print(
        f"tube  {profile}: {exact} of {len(files)} exact, complete: {report.complete}; "
        f"{report.reads:,} reads, the smallest group's {smallest:.3%}; {seconds:.1f} s of CPU"
    )


def pcr(folder, files, profile, seed):
    succeeded, with_others, traces = 0, 0, []
    for number, file in enumerate(files, 1):
        reads = sequenced(folder, profile=profile, pcr=file.name, seed=1000 * seed + number)
        report, exact, _ = retrieved(reads, [file])
        succeeded += exact and report.complete
        with_others += len(report.pools) > 1
        traces.append(len(report.traces))
        if not (exact and report.complete):
            print(f"      group {number} failed: {report.first_failure}")
    print(
        f"pcr   {profile}: {succeeded} of {len(files)} exact and complete, {with_others} with "
        f"other pools; traces of {min(traces)} to {max(traces)} pools"
    )


def faint(folder, files, profile, seed):
    alone = {"profile": profile, "carry_over": 0}
    first = sequenced(folder, "first", pcr=files[0].name, seed=seed, **alone)
    for step, share in enumerate(SHARES):
        outcomes = collections.Counter()
        for trial in range(TRIALS):
            options = {"coverage": share * PROFILES[profile].coverage, **alone}
            own_seed = 1000 * seed + TRIALS * step + trial + 1
            second = sequenced(folder, pcr=files[1].name, seed=own_seed, **options)
            report, exact, _ = retrieved([first, second], files)
            if not report.complete:
                outcomes["failure"] += 1
            else:
                outcomes["returned" if exact == 2 else "trace" if report.traces else "unseen"] += 1
        print(f"faint {profile}: at {share:.0%} of the coverage, {dict(outcomes)}")


def main():
    tests = {"tube": tube, "pcr": pcr, "faint": faint}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tests", nargs="+", choices=tests, default=list(tests))
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=["illumina", "nanopore"])
    parser.add_argument("--groups", type=int, default=96)
    parser.add_argument("--smallest", type=int, default=100, help="bytes")
    parser.add_argument("--largest", type=int, default=100_000, help="bytes")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for name in args.tests:
        sizes = np.geomspace(args.smallest, args.largest, args.groups)
        with tempfile.TemporaryDirectory() as scratch:
            sizes = [5000, 5000] if name == "faint" else sizes
            files, oligos = order(Path(scratch), sizes, args.seed)
            print(f"{len(files)} groups of {min(oligos):,} to {max(oligos):,} oligos")
            for profile in args.profiles:
                tests[name](Path(scratch), files, profile, args.seed)


if __name__ == "__main__":
    main()
