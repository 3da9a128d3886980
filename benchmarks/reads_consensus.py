"""Consensus on real clusters: exact sequences and speed, beside abPOA in the same run.

    python benchmarks/reads_consensus.py DATA/nanopore-clusters [--reads 2 4 6 10] [--draws 3]

The folder holds clusters.txt.gz and centers.txt. For each depth, every cluster with that many
reads gives a random subset of them, and the error model is fitted afresh to those subsets alone.
The true sequences only score the result. abPOA (`pip install pyabpoa`) runs on one core: set
NUMBA_NUM_THREADS=1 for a like comparison.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from semai_jax.dna.bases import to_text
from semai_jax.dna.consensus import best_sequences, fit_error_model
from semai_jax.dna.ragged import Clusters
from semai_jax.pool.read_tools import read_clusters

try:
    import pyabpoa
except ImportError:
    pyabpoa = None


def measure(groups: list[list[str]], truth: list[str]) -> list[float]:
    """Exact share and clusters a second: ours, ours without the fit, and abPOA's."""
    length = len(truth[0])
    start = time.perf_counter()
    clusters = Clusters.from_texts(groups)
    model = fit_error_model(clusters, length)
    fitted = time.perf_counter()
    ours = list(map(to_text, best_sequences(clusters, length, model)))
    done = time.perf_counter()
    row = [100 * np.mean(np.array(ours) == truth), *len(truth) / (done - np.array([start, fitted]))]
    if pyabpoa is None:
        return [*row, np.nan, np.nan]
    aligner = pyabpoa.msa_aligner()
    start = time.perf_counter()
    theirs = [aligner.msa(group, out_cons=True, out_msa=False).cons_seq[0] for group in groups]
    speed = len(truth) / (time.perf_counter() - start)
    return [*row, 100 * np.mean(np.array(theirs) == truth), speed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reads", type=int, nargs="+", default=[2, 4, 6, 10])
    parser.add_argument("--draws", type=int, default=3)
    args = parser.parse_args()
    clusters = read_clusters(args.folder / "clusters.txt.gz")
    centres = (args.folder / "centers.txt").read_text().split()
    texts = [clusters[i].texts() for i in range(len(clusters))]
    best_sequences(clusters.take(range(50)), len(centres[0]))  # Loads the compiled code.

    print("reads  clusters  exact %   per s  without fit | abPOA exact %   per s")
    for depth in args.reads:
        deep = np.flatnonzero(clusters.sizes >= depth)
        rows = []
        for seed in range(args.draws):
            rng = np.random.default_rng(seed)
            groups = [[texts[c][i] for i in rng.permutation(len(texts[c]))[:depth]] for c in deep]
            rows.append(measure(groups, [centres[c] for c in deep]))
        means = np.mean(rows, axis=0)
        print(
            "{:5} {:9} {:8.1f} {:7.0f} {:12.0f} | {:13.1f} {:7.0f}".format(depth, len(deep), *means)
        )


if __name__ == "__main__":
    main()
