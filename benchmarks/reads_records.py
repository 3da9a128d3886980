"""`semai retrieve` under three published tests, as whole commands on FASTQ files.

    python benchmarks/reads_records.py [TEST...] [--seeds 20] [--scale 10] [--foreign 10]

Each seed has its own file of random bytes. --scale multiplies the file's size, and --foreign adds
that many random reads for each of ours. `protocols.py` makes the reads, and shares no code with
`semai simulate`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import protocols

import semai_jax


class Test(NamedTuple):
    size: int
    options: dict
    reads: Callable  # From a generator and oligos to one list of reads for each file.


def bare(error_rate: float) -> Test:
    def reads(rng, oligos):
        return [protocols.uniform(rng, [oligo[20:-20] for oligo in oligos], error_rate)]

    return Test(19_456, {"oligo_length": 190, "loss": 0.08}, reads)


TESTS = {
    "errors-25": bare(0.25),
    "errors-30": bare(0.30),
    "photolithography": Test(51_600, {"oligo_length": 140}, protocols.photolithography),
    "decay": Test(51_600, {"loss": 0.24}, protocols.decay),
    "decay-dense": Test(51_600, {"loss": 0.18}, protocols.decay),
}


def with_foreign(rng, files: list[list], times: int) -> list[list]:
    """Mixes in molecules of random DNA, read as ours were."""
    count = times * len(files[0])
    lengths = rng.choice([len(read) for read in files[0]], count)
    if len(files) == 1:
        foreign = [[rng.integers(4, size=length, dtype=np.uint8) for length in lengths]]
    else:
        molecules = rng.integers(4, size=(count, 200), dtype=np.uint8)
        foreign = [molecules[:, :150], 3 - molecules[:, :49:-1]]
    order = rng.permutation(count + len(files[0]))
    mixed = ([*ours, *theirs] for ours, theirs in zip(files, foreign, strict=True))
    return [[reads[index] for index in order] for reads in mixed]


def prepare(name: str, seed: int, folder: Path, scale: int, foreign: int) -> None:
    test, rng = TESTS[name], np.random.default_rng(seed)
    (folder / "file").write_bytes(rng.bytes(test.size * scale))
    stored = semai_jax.store(folder / "file", folder / "pool.fasta", codec="raw", **test.options)
    files = list(test.reads(rng, protocols.read_order(folder / "pool.fasta")))
    for mate, reads in enumerate(with_foreign(rng, files, foreign) if foreign else files, 1):
        protocols.write_fastq(reads, folder / f"R{mate}.fastq")
    with_primers = stored.bits_per_nucleotide * stored.nucleotides / stored.nucleotides_with_primers
    print(
        f"{stored.bits_per_nucleotide:.3f} bits/nt ({with_primers:.3f} with primers)",
        end=", ",
        flush=True,
    )


def retrieve(folder: Path) -> tuple[bool, float]:
    """Whether the file came back exactly, and how long that took. It is never written wrong."""
    semai = Path(sys.executable).with_name("semai")
    command = [semai, "retrieve", *sorted(folder.glob("R?.fastq")), "--out", folder / "back"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        report = json.loads(process.stdout.read() or "{}")
        usage = os.wait4(process.pid, 0)[2]
    seconds, back = time.perf_counter() - start, folder / "back/file"
    assert not back.exists() or back.read_bytes() == (folder / "file").read_bytes()
    set_aside = sum(pool["oligos_set_aside"] for pool in report.get("pools", []))
    print(
        f"exact {back.exists()}, {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU-s, "
        f"{usage.ru_maxrss / 2**20:.2f} GiB, {set_aside} false oligos set aside",
        flush=True,
    )
    return back.exists(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=list(TESTS), metavar="|".join(TESTS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--foreign", type=int, default=0)
    args = parser.parse_args()
    for name in args.tests:
        results = []
        for seed in range(args.seeds):
            print(f"{name} {seed}: ", end="", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                # In a process of its own, or the command's peak memory would start at this one's.
                with ProcessPoolExecutor(1) as worker:
                    options = seed, Path(folder), args.scale, args.foreign
                    worker.submit(prepare, name, *options).result()
                results.append(retrieve(Path(folder)))
        exact, seconds = np.transpose(results)
        print(f"{name}: {exact.sum():.0f} of {args.seeds} exact, in at most {seconds.max():.1f} s")


if __name__ == "__main__":
    main()
