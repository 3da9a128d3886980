"""Parsing, trimming and clustering: accuracy on real raw reads, and speed on simulated ones.

    python benchmarks/reads_front.py real DATA      # holds illumina-raw and nanopore-raw
    python benchmarks/reads_front.py scale --reads 1000000 --error-rate 0.01 --coverage 5

`scale` streams simulated 280 nt reads through every step. With --file it first writes them as
gzipped FASTQ, and times parsing beside dnaio and trimming beside cutadapt, where installed.
"""

import argparse
import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from isal import igzip
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.bases import from_text
from semai_jax.dna.consensus import best_sequences
from semai_jax.dna.ragged import Clusters, Indices, Reads, offsets_of
from semai_jax.pool.cluster import label_reads
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.read_tools import read_clusters
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim

ILLUMINA = Primers("ATAATTGGCTCCTGCTTGCA", "AATGTAGGCGGAAAGTGCAA")
NANOPORE = Primers("TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG", "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC")


def timed[Result](step: str, work: Callable[[], Result]) -> Result:
    start, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{step}: {time.perf_counter() - start:.2f} s, {time.process_time() - cpu:.2f} s of CPU")
    return result


def score_labels(labels: Indices, truth: Indices) -> None:
    """Purity: reads from their cluster's main source. Recall: in their source's main cluster."""
    pairs, sizes = np.unique((labels + 1) << 32 | truth, return_counts=True)
    shares = []
    for groups in (pairs >> 32, pairs & 0xFFFFFFFF):
        largest = np.zeros(groups.max() + 1, np.int64)
        np.maximum.at(largest, groups, sizes)
        shares.append(largest.sum() / len(labels))
    print(
        f"  {len(np.unique(labels)):,} clusters from {len(np.unique(truth)):,} sources; "
        f"purity {shares[0]:.3%}, recall {shares[1]:.3%}"
    )


def nearest(reads: list[str], designs: list[str]) -> Indices:
    """Each read's design: the closest of those that share a rare 16-mer with it, or -1."""
    index: dict[str, list[int]] = {}
    for number, design in enumerate(designs):
        for place in range(0, len(design) - 15, 8):
            index.setdefault(design[place : place + 16], []).append(number)
    found = []
    for read in reads:
        hits = {n for i in range(len(read) - 15) for n in index.get(read[i : i + 16], ())[:50]}
        choices = {n: designs[n] for n in hits}
        best = process.extractOne(read, choices, scorer=Levenshtein.distance, score_cutoff=40)
        found.append(best[2] if best else -1)
    return np.array(found)


def real(data: Path) -> None:
    reads = Reads.concatenate(read_batches(data / "illumina-raw/reads.fastq.gz"))
    oligos = Reads.concatenate(read_batches(data / "illumina-raw/design.fasta.gz")).texts()
    designs = sorted({oligo[20:-20] for oligo in oligos})
    inserts = trim(reads, ILLUMINA).inserts
    texts = inserts.texts()
    truth, labels = nearest(texts, designs), label_reads(inserts)
    known = truth >= 0
    print(f"illumina-raw: {len(inserts):,} of {len(reads):,} reads trimmed, {known.sum():,} known")
    print(f"  {np.isin(texts, designs).mean():.2%} of inserts equal a design")
    score_labels(labels[known], truth[known])
    found = Reads.from_dense(best_sequences(Clusters.from_labels(inserts, labels), 160)).texts()
    print(f"  consensus gives {len(set(found) & set(designs)):,} designs exactly")

    reads = Reads.concatenate(read_batches(data / "nanopore-raw/reads.fastq.gz"))
    inserts, _, flipped = trim(reads, NANOPORE)
    misfit, labels = np.abs(inserts.lengths - 140), label_reads(inserts)
    print(f"nanopore-raw: {len(inserts):,} of {len(reads):,} trimmed, {flipped.mean():.0%} flipped")
    print(
        f"  median length {np.median(inserts.lengths):.0f}, {(misfit <= 10).mean():.1%} within 10"
    )
    texts = inserts.texts()
    close = process.cdist(texts, texts, scorer=Levenshtein.normalized_distance) <= 0.25
    pairs = np.triu(close, 1), np.triu(labels[:, None] == labels, 1)
    print(
        f"  {labels.max() + 1:,} clusters; of all pairs, {pairs[0].sum()} are within 25%, "
        f"{pairs[1].sum()} share a label, {(pairs[0] & pairs[1]).sum()} both"
    )

    for name in ("nanopore-clusters", "illumina-clusters"):
        clusters = read_clusters(data / name / "clusters.txt.gz")
        order = np.random.default_rng(0).permutation(len(clusters.reads))
        shuffled = clusters.reads.take(order)
        labels = timed(f"{name}, {len(order):,} reads shuffled", lambda r=shuffled: label_reads(r))
        score_labels(labels, np.repeat(np.arange(len(clusters)), clusters.sizes)[order])


def simulate(inserts: np.ndarray, sources: Indices, error_rate: float) -> Iterator[Reads]:
    """Reads of either strand with even shares of the three errors, a batch at a time."""
    rng = np.random.default_rng(1)
    left, right = from_text(DEFAULT.left), from_text(DEFAULT.right)
    for start in range(0, len(sources), 20_000):
        chosen = inserts[sources[start : start + 20_000]]
        count = len(chosen)
        flat = np.hstack([np.tile(left, (count, 1)), chosen, np.tile(right, (count, 1))]).ravel()
        changed, added, lost = (
            np.sort(rng.integers(len(flat), size=round(len(flat) * error_rate / 3))) for _ in "sid"
        )
        flat[changed] = (flat[changed] + rng.integers(3, size=len(changed))) % 4 + 1
        flat[lost] = 0
        lengths = 280 + np.bincount(added // 280, minlength=count)
        lengths -= np.bincount(np.unique(lost) // 280, minlength=count)
        flat = np.insert(flat, added, rng.integers(1, 5, len(added)))
        reads = Reads(flat[flat > 0], offsets_of(lengths))
        yield reads.cut(reads.offsets[:-1], reads.offsets[1:], rng.random(count) < 0.5)


def through_file(batches: Iterator[Reads], folder: Path) -> Iterator[Reads]:
    path, number = folder / "reads.fastq.gz", 0
    scores = "".join(np.random.default_rng(2).choice(list("FFFFFFFF:,"), 100_000))
    with igzip.open(path, "wt", compresslevel=1) as file:
        for batch in batches:
            for text in batch.texts():
                number += 1
                at = number * 7919 % 99_000
                file.write(f"@read{number}\n{text}\n+\n{scores[at : at + len(text)]}\n")
    timed("parse", lambda: sum(map(len, read_batches(path))))
    if importlib.util.find_spec("dnaio"):
        import dnaio

        timed("  dnaio", lambda: sum(1 for _ in dnaio.open(path)))
    if importlib.util.find_spec("cutadapt"):
        linked = f"{DEFAULT.left}...{DEFAULT.right}"
        options = ["-j2", "--quiet", "--revcomp", "-e0.2", "-g", linked, "-o", folder / "cut.fastq"]
        command = [sys.executable, "-m", "cutadapt", *options, path]
        timed("  cutadapt, parse and trim", lambda: subprocess.run(command, check=True))
    return read_batches(path)


def scale(count: int, error_rate: float, coverage: float, folder: Path | None) -> None:
    rng = np.random.default_rng(0)
    designs = rng.integers(1, 5, (int(count / coverage), 240), np.uint8)
    sources = rng.integers(len(designs), size=count)
    warm = trim(next(simulate(designs, sources[:2000] % 400, 0.05)), DEFAULT).inserts
    best_sequences(Clusters.from_labels(warm, label_reads(warm)), 240)  # Loads the compiled code.
    batches = simulate(designs, sources, error_rate)
    if folder:
        batches = through_file(batches, folder)
    kept = []

    def trimmed() -> Iterator[Reads]:
        start = 0
        for batch in batches:
            inserts, source, _ = trim(batch, DEFAULT)
            kept.append(sources[source + start])
            start += len(batch)
            yield inserts

    step = "parse and trim" if folder else "simulate and trim"
    inserts = timed(step, lambda: Reads.concatenate(trimmed()))
    print(f"  kept {len(inserts) / count:.3%}")
    labels = timed("cluster", lambda: label_reads(inserts))
    clusters = Clusters.from_labels(inserts, labels)
    sequences = timed("consensus", lambda: best_sequences(clusters, 240))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    truth = np.concatenate(kept)
    score_labels(labels, truth)
    exact = (sequences == designs[truth[clusters.members[clusters.offsets[:-1]]]]).all(axis=1)
    print(f"  {exact.sum() / len(np.unique(sources)):.2%} of the oligos read are exact")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("real").add_argument("data", type=Path)
    options = modes.add_parser("scale")
    options.add_argument("--reads", type=int, default=1_000_000)
    options.add_argument("--error-rate", type=float, default=0.01)
    options.add_argument("--coverage", type=float, default=5)
    options.add_argument("--file", action="store_true")
    args = parser.parse_args()
    if args.mode == "real":
        return real(args.data)
    with tempfile.TemporaryDirectory() as folder:
        return scale(
            args.reads, args.error_rate, args.coverage, Path(folder) if args.file else None
        )


if __name__ == "__main__":
    main()
