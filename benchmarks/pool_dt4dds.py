"""Retrieval through dt4dds, a simulator of synthesis, PCR, ageing and paired-end Illumina reads.

python benchmarks/pool_dt4dds.py PATH/TO/dt4dds-scenario [--seeds N] [--bytes N]

dt4dds (Gimpel et al. 2023) is under the GPL, so install it in an environment of its own. Its
scenarios take no seed, and each run differs.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import semai_jax


def trial(args, seed, folder):
    data = np.random.default_rng(seed).bytes(args.bytes)
    (folder / "file.bin").write_bytes(data)
    semai_jax.store(folder / "file.bin", folder / "pool.fasta")
    oligos = (folder / "pool.fasta").read_text().split()[1::2]
    (folder / "design.txt").write_text("\n".join(oligos) + "\n")
    settings = ["-c", args.copies, "-a", args.half_lives, "-s", args.depth]
    command = [args.command, args.scenario, folder / "design.txt", folder, *settings]
    subprocess.run(command, check=True, capture_output=True)
    try:
        report = semai_jax.retrieve([folder / "R1.fq.gz", folder / "R2.fq.gz"], folder / "back")
    except semai_jax.InputError as error:
        print(f"seed {seed}: {error}", flush=True)
        return False
    (pool,) = report.pools
    errors = pool.substitution_rate + pool.insertion_rate + pool.deletion_rate
    exact = report.complete and (folder / "back" / "file.bin").read_bytes() == data
    print(
        f"seed {seed}: {'exact' if exact else 'FAILED'}, {pool.coverage:.1f}x, "
        f"{errors:.2%} errors, "
        f"{pool.oligos_missing} of {pool.oligos} oligos missing, margin {pool.margin:.1%}",
        flush=True,
    )
    return exact


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command")
    parser.add_argument("--scenario", default="best-case", choices=["best-case", "worst-case"])
    parser.add_argument("--copies", default="10", help="of each oligo, put into storage")
    parser.add_argument("--half-lives", default="1")
    parser.add_argument("--depth", default="10", help="read pairs per oligo")
    parser.add_argument("--bytes", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    exact = 0
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            exact += trial(args, seed, Path(folder))
    print(f"{exact} of {args.seeds} exact")


if __name__ == "__main__":
    main()
