"""How near `check` comes to the rates and the spread that a run was simulated with.

    python benchmarks/check_accuracy.py [--first-seed 1000] [--no-design] [--oligo-length 280]

Each row is a new random file of 100 kB, read 30 times over. The truth is what the simulator was
asked for, so each figure's error includes the luck of that run's draws.
"""

import argparse
import itertools

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.checking.measuring import against_decoded, against_design
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.primers import DEFAULT
from semai_jax.pool.simulation.profiles import Profile
from semai_jax.pool.simulation.sequencer import draw_copies, sequence
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

RATES = (0.002, 0.01, 0.03, 0.06, 0.12)
MIXES = {"paper": (17, 40, 43), "illumina": (59, 6, 35), "synthesis": (53, 2, 45)}
SPREADS = (0.3, 0.6, 1.0, 1.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--no-design", action="store_true")
    parser.add_argument("--oligo-length", type=int, default=280)
    parser.add_argument("--rates", type=float, nargs="+", default=RATES)
    parser.add_argument("--mixes", nargs="+", choices=MIXES, default=list(MIXES))
    args = parser.parse_args()
    print("Errors | Mix | Spread | Off by (%): substitutions, insertions, deletions, spread | Used")
    worst = np.zeros(4)
    for number, (rate, mix) in enumerate(itertools.product(args.rates, args.mixes)):
        rng, spread = np.random.default_rng(args.first_seed + number), SPREADS[number % 4]
        # Without the design the pool must decode, so it has parity to spare.
        entry = Entry("file", "raw", b"", [Part(rng.bytes(100_000), 0.4)])
        oligos = Reads.from_dense(encode([entry], Layout(args.oligo_length, DEFAULT)).oligos)
        profile = Profile(rate, MIXES[mix], coverage=30, spread=spread, dropout=0.01)
        batches = list(sequence(oligos, draw_copies(len(oligos), profile, rng), profile, rng))
        if args.no_design:
            report = against_decoded(batches, decode_run(batches))
        else:
            report = against_design(batches, oligos, [str(n) for n in range(len(oligos))])
        found = report.substitution_rate, report.insertion_rate, report.deletion_rate, report.spread
        truth = [*(rate * share / sum(MIXES[mix]) for share in MIXES[mix]), spread]
        off = 100 * (np.array(found, float) / truth - 1)
        worst = np.maximum(worst, np.abs(off))
        cells = " ".join(f"{value:+5.1f}" for value in off)
        used = report.usable_share or 0
        print(f"{rate:6.1%} | {mix:9} | {spread} | {cells} | {used:.2%}", flush=True)
    print("Worst:", " ".join(f"{value:.1f}%" for value in worst))


if __name__ == "__main__":
    main()
