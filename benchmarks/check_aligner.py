"""`check` beside BWA-MEM and minimap2, on a real run with its design.

    python benchmarks/check_aligner.py READS DESIGN.fasta

The aligners must be on the PATH, and run with their usual settings for short reads. Their rates are
those of each read's primary alignment, for each base of the design that it spans. Like `check`,
they clip the ends of a read, and do not count the missing ends of an oligo as deleted.
"""

import argparse
import collections
import shutil
import subprocess
import tempfile
from pathlib import Path

import pysam

import semai_jax


def aligned(aligner: str, reads: Path, design: Path, folder: Path) -> Path:
    quiet = {"check": True, "stderr": subprocess.DEVNULL}
    command = ["minimap2", "-a", "-x", "sr", "-t", "1", design, reads]
    if aligner == "bwa":
        subprocess.run(["bwa", "index", "-p", folder / "index", design], **quiet)
        command = ["bwa", "mem", folder / "index", reads]
    with (folder / "reads.sam").open("wb") as sam:
        subprocess.run(command, stdout=sam, **quiet)
    return folder / "reads.sam"


def row(name: str, used: int, missing: set[str], ours: set[str], rates: list[float]) -> str:
    cells = " | ".join(f"{100 * rate:.4f}" for rate in rates)
    return f"{name:8} | {used:,} | {cells} | {len(missing):,} | {len(missing & ours):,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reads", type=Path)
    parser.add_argument("design", type=Path)
    args = parser.parse_args()
    report = semai_jax.check(args.reads, design=args.design)
    ours = set(report.missing_oligos)
    rates = [report.substitution_rate, report.insertion_rate, report.deletion_rate]
    print("| Reads used | Substitutions (%) | Insertions (%) | Deletions (%) | Missing | Shared")
    print(row("check", report.fates.whole + report.fates.fragments, ours, ours, rates))
    for aligner in filter(shutil.which, ("bwa", "minimap2")):
        sums: collections.Counter = collections.Counter()
        with tempfile.TemporaryDirectory() as folder:
            sam = pysam.AlignmentFile(aligned(aligner, args.reads, args.design, Path(folder)))
            missing = set(sam.references)
            for read in sam:
                if read.is_unmapped or read.is_secondary or read.is_supplementary:
                    continue
                matched, inserted, deleted, *_, edits = read.get_cigar_stats()[0]
                sums.update(reads=1, bases=matched + deleted, inserted=inserted, deleted=deleted)
                sums.update(substituted=edits - inserted - deleted)
                missing.discard(read.reference_name)
        rates = [sums[kind] / sums["bases"] for kind in ("substituted", "inserted", "deleted")]
        print(row(aligner, sums["reads"], missing, ours, rates))


if __name__ == "__main__":
    main()
