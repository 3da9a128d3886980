"""What exact storing costs, beside a tar.xz of the same folder and beside its files as they are.

    python benchmarks/pool_exact.py FOLDER...

Each folder is stored by the command with no options, retrieved, and compared byte for byte.
"""

import argparse
import json
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import semai_jax

SEMAI = [sys.executable, "-c", "import sys; from semai_jax.cli import main; sys.exit(main())"]


def timed_store(folder, pool):
    """The report, and the command's seconds by the clock and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [*SEMAI, "store", folder, "--out", pool, "--json"]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return report, seconds, sum(after[:2]) - sum(before[:2])


def measure(folder, scratch):
    report, seconds, cpu = timed_store(folder, scratch / "pool.fasta")
    back = semai_jax.retrieve(scratch / "pool.fasta", scratch / "back")
    for file in back.files:
        assert file.paths[0].read_bytes() == (folder.parent / file.name).read_bytes(), file.name

    with tarfile.open(scratch / "a.tar.xz", "w:xz", format=tarfile.GNU_FORMAT) as archive:
        for file in back.files:
            archive.add(folder.parent / file.name, file.name)
    tar = semai_jax.store(scratch / "a.tar.xz", scratch / "tar.fasta", codec="raw").oligos
    raw = semai_jax.store(folder, scratch / "raw.fasta", codec="raw").oligos
    oligos, megabytes = report["oligos"], sum(file.size for file in back.files) / 1e6
    print(
        f"| {folder.name} | {len(back.files):,} | {megabytes:.1f} | {oligos:,} "
        f"| {oligos / tar:.3f} | {oligos / raw:.3f} "
        f"| {seconds / megabytes:.2f} | {cpu / megabytes:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    folders = parser.parse_args().folders
    print("| Folder | Files | MB | Oligos | Against tar.xz | Against raw | s a MB | CPU s a MB |")
    print("|---" * 8 + "|")
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            measure(folder.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
