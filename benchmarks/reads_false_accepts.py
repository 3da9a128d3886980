"""How many wrong sequences pass the oligos' check when every way of guessing is exhausted.

    python benchmarks/reads_false_accepts.py [--seeds 5]

A fifth of each pool is thrown away, so that it cannot be solved and the decoder tries all that it
has. Each sequence that it accepts is compared with the true oligos.
"""

import argparse
import collections
from unittest import mock

import numpy as np
import protocols

from semai_jax.dna.ragged import Reads, offsets_of
from semai_jax.pool.decoding.recovery import Recovery
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part


def noisy(rng, oligos):
    return protocols.uniform(rng, [oligo[20:-20] for oligo in oligos], 0.32)


def decayed(rng, oligos):
    return protocols.decay(rng, oligos)[0]


def measure(size: int, length: int, make_reads, seed: int) -> collections.Counter:
    rng, counts = np.random.default_rng(seed), collections.Counter()
    data = rng.bytes(size)
    oligos = encode([Entry("file", "raw", b"", [Part(data, 0.08)])], Layout(length)).oligos
    truth = {insert.tobytes() for insert in oligos[:, 20:-20]}
    reads = make_reads(rng, (oligos - 1)[rng.random(len(oligos)) > 0.2])
    offer, mend, keep = Recovery.offer, Recovery.mend, Recovery._keep

    def offering(self, inserts, trust):
        counts["tried"] += int((inserts.lengths == length - 40).sum())
        return offer(self, inserts, trust)

    def mending(self, reads):
        counts["tried"] += int((abs(reads.lengths - (length - 40)) <= 1).sum()) * 3 * (length - 40)
        return mend(self, reads)

    def keeping(self, slots, inserts, trust):
        kept = [insert.tobytes() for insert in inserts.reshape(-1, length - 40)]
        counts.update(accepted=len(kept), wrong=sum(insert not in truth for insert in kept))
        return keep(self, slots, inserts, trust)

    batch = Reads(np.concatenate(reads).astype(np.uint8) + 1, offsets_of(list(map(len, reads))))
    with mock.patch.multiple(Recovery, offer=offering, mend=mending, _keep=keeping):
        pools = decode_run([batch]).decoded.pools
    counts["wrong files"] += sum(
        pool.entries[0].parts[0].data not in (None, data) for pool in pools
    )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    for name, case in {"32% errors": (19_456, 190, noisy), "decay": (51_600, 280, decayed)}.items():
        total = collections.Counter()
        for seed in seeds:
            total.update(measure(*case, seed))
        print(name, dict(total), flush=True)


if __name__ == "__main__":
    main()
