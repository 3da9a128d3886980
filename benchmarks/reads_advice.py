"""How often `retrieve` is right about whether more sequencing would help.

    python benchmarks/reads_advice.py [--thin] [--failures 200] [--first-seed 0]

Each seed draws a profile, a spread of 0.3 to 1.5 and a dropout of 0 to 30%, and reads a pool of
100 kB at between half and all of the profile's coverage. With --thin, pools have 10, 30 or 100 kB,
and coverages go down to one read an oligo. If the file does not come back, a new run with 20 times
the coverage gives the truth. Its oligos are as uneven as before, but others drop out.
"""

import argparse
import collections
import dataclasses
import itertools

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.simulation.sequencer import draw_copies, sequence
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Part

USUAL = {"illumina": (4, 8), "paper": (4, 8), "nanopore": (15, 30)}
THIN = {"illumina": (1, 8), "paper": (2, 12), "nanopore": (5, 20)}
PLENTY = 40  # Reads of one oligo. More would only make the deep run slow.


def outcome(data: bytes, oligos: Reads, profile, seed: int, most: int | None = None):
    """Whether the file came back, and the advice."""
    rng = np.random.default_rng(seed)
    copies = draw_copies(len(oligos), profile, rng).clip(0, most)
    run = decode_run(sequence(oligos, copies, profile, rng))
    for pool in run.decoded.pools:
        return pool.entries[0].parts[0].data == data, pool.report.more_sequencing_would_help
    return False, True if run.cause.kind == "too few" else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thin", action="store_true")
    parser.add_argument("--failures", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    sizes, coverages = ((10_000, 30_000, 100_000), THIN) if args.thin else ((100_000,), USUAL)
    table: collections.Counter = collections.Counter()
    for seed in itertools.count(args.first_seed):
        if table.total() == args.failures:
            break
        rng = np.random.default_rng([seed, 1])
        size, name = int(rng.choice(sizes)), str(rng.choice(list(coverages)))
        profile = dataclasses.replace(
            PROFILES[name],
            coverage=float(np.exp(rng.uniform(*np.log(coverages[name])))),
            spread=rng.uniform(0.3, 1.5),
            dropout=rng.uniform(0, 0.3),
        )
        data = rng.bytes(size)
        oligos = Reads.from_dense(encode([Entry("file", "raw", b"", [Part(data)])]).oligos)
        complete, advice = outcome(data, oligos, profile, seed)
        if not complete:
            deeper = dataclasses.replace(profile, coverage=20 * profile.coverage)
            solved, _ = outcome(data, oligos, deeper, seed, PLENTY)
            table[solved, advice] += 1
            print(
                f"{seed:4} {size:7} {name:9} {profile.coverage:4.1f}x, spread {profile.spread:.2f},"
                f" dropout {profile.dropout:.3f}: advice {advice}, solved {solved}",
                flush=True,
            )
    print("20 times the reads | would help | cannot tell | would not help")
    for solved in (True, False):
        counts = " | ".join(f"{table[solved, advice]:10}" for advice in (True, None, False))
        print(f"{'solve it' if solved else 'do not':18} | {counts}")
    print(f"given and right: {(table[True, True] + table[False, False]) / table.total():.1%}")


if __name__ == "__main__":
    main()
