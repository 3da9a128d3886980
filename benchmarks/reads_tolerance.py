"""The errors that a pool withstands at each coverage, drawn beside the published records.

    python benchmarks/reads_tolerance.py docs/tolerance.png [--seeds 5]

The protocol is that of Gimpel et al.'s codec comparison: 19,456 random bytes in inserts of 150 nt,
read bare on either strand, with 53% substitutions, 45% deletions and 2% insertions. At each
coverage, bisection finds the highest whole percentage at which every seed returns the file.
"""

import argparse
import bisect

import matplotlib.pyplot as plt
import numpy as np
import protocols

from semai_jax.dna.ragged import Reads, offsets_of
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

COVERAGES = (3, 5, 10, 15, 20, 30)
# At 30 reads and 1.5 bits a nucleotide, for 95% of trials.
RECORDS = {"DNA-RS": 10.3, "DNA-Aeon": 7.7}


def returns(percent: int, coverage: int, seed: int) -> bool:
    rng = np.random.default_rng([seed, coverage, percent])
    data = rng.bytes(19_456)
    inserts = encode([Entry("file", "raw", b"", [Part(data, 0.08)])], Layout(190)).oligos[:, 20:-20]
    reads = protocols.uniform(rng, inserts - 1, percent / 100, coverage)
    batch = Reads(np.concatenate(reads).astype(np.uint8) + 1, offsets_of(list(map(len, reads))))
    return any(pool.entries[0].parts[0].data == data for pool in decode_run([batch]).decoded.pools)


def withstood(coverage: int, seeds: int) -> int:
    def fails(percent: int) -> bool:
        return not all(returns(percent, coverage, seed) for seed in range(seeds))

    return bisect.bisect_left(range(1, 38), True, key=fails)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    rates = []
    for coverage in COVERAGES:
        rates.append(withstood(coverage, args.seeds))
        print(f"{coverage} reads an oligo: {rates[-1]}% errors", flush=True)

    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    axes.plot(COVERAGES, rates, "o-", label=f"semai, in all of {args.seeds} seeds")
    for (name, rate), marker in zip(RECORDS.items(), "s^", strict=True):
        axes.plot(30, rate, marker, label=f"{name}, {rate}% (Gimpel et al.)")
    axes.set(xlabel="Reads of each oligo", ylabel="Errors withstood (% of bases)", ylim=0, xlim=0)
    axes.set_title("A file of 19 kB at 1.5 bits per nucleotide")
    axes.grid(alpha=0.3)
    axes.legend(loc="center right")
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
