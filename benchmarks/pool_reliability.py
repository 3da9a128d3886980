"""A pool's density, and how often its file returns from lost oligos and from noisy reads.

python benchmarks/pool_reliability.py [density] [loss] [noise] [--trials N] [--seeds N]
"""

import argparse
import dataclasses
import time

import numpy as np

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.simulation.sequencer import draw_copies, sequence
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part, PartSize, plan

NOISE = [(0.002, 3), (0.01, 5), (0.06, 15)]


def random_pool(size, rng):
    data = rng.bytes(size)
    return data, encode([Entry("file.bin", "raw", b"", [Part(data)])])


def returned(decoded, data):
    return [pool.entries[0].parts[0].data for pool in decoded.pools] == [data]


def density(_):
    print("bytes       oligo length   oligos   bits/nt")
    cases = [(size, 280) for size in (1000, 10_000, 100_000, 1_000_000, 10_000_000)]
    for size, length in cases + [(100_000, length) for length in (100, 150, 200, 350)]:
        pool = plan([Entry("file.bin", "raw", b"", [PartSize(size)])], Layout(length))
        nucleotides = pool.oligos * pool.length
        print(f"{size:<12,}{length:<12}{pool.oligos:9,}{8 * size / nucleotides:10.3f}")


def loss(args):
    print("bytes        oligos   exactly 10% lost   each lost at 10%   described at 50%")
    for size in (1, 1000, 10_000, 100_000, 1_000_000):
        rng = np.random.default_rng(size)
        data, pool = random_pool(size, rng)
        inserts = Reads.concatenate(trim(batch, pool.primers).inserts for batch in pool.batches())
        count, trials = len(inserts), args.trials // (1 if size < 100_000 else 5)

        def without(lost, inserts=inserts):
            return decode([inserts.take(np.flatnonzero(~lost))], noisy=False)

        exact = sum(
            returned(without(rng.permutation(count) < round(count / 10)), data)
            for _ in range(trials)
        )
        chance = sum(returned(without(rng.random(count) < 0.1), data) for _ in range(trials))
        described = sum(len(without(rng.random(count) < 0.5).pools) for _ in range(trials))
        cells = "".join(f"{f'{n}/{trials}':>19}" for n in (exact, chance, described))
        print(f"{size:<12,}{count:7,}{cells}", flush=True)


def noise(args):
    print("bytes      errors  coverage   exact   least margin   seconds a seed")
    for size in args.sizes:
        for error_rate, coverage in NOISE:
            profile = dataclasses.replace(
                PROFILES["paper"], error_rate=error_rate, coverage=coverage
            )
            exact, margins, start = 0, [], time.perf_counter()
            for seed in range(args.first_seed, args.first_seed + args.seeds):
                rng = np.random.default_rng([size, coverage, seed])
                data, pool = random_pool(size, rng)
                oligos = Reads.from_dense(pool.oligos)
                reads = sequence(oligos, draw_copies(len(oligos), profile, rng), profile, rng)
                decoded = decode(trim(batch, pool.primers).inserts for batch in reads)
                exact += returned(decoded, data)
                margins += [found.report.margin for found in decoded.pools]
            seconds = (time.perf_counter() - start) / args.seeds
            print(
                f"{size:<11,}{error_rate:<8.1%}{coverage:<9}{exact:4}/{args.seeds}"
                f"{min(margins, default=0):15.1%}{seconds:17.2f}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (density, loss, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int, default=500, help="a fifth as many for large pools")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
        print()
