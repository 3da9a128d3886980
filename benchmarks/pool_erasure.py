"""Our erasure code beside RaptorQ (`pip install raptorq`), on 54-byte symbols with 10% lost."""

import argparse
import timeit

import numpy as np
import raptorq

from semai_jax.pool.format.erasure import interpolate

WORDS = 27


def compare(needed):
    rng = np.random.default_rng(0)
    written = needed * 8 // 7
    kept = rng.permutation(written)[: written * 9 // 10]
    data = rng.integers(2**16, size=(needed, WORDS), dtype=np.uint16)

    def ours():
        symbols = interpolate(np.arange(needed), data, written, 16)
        return interpolate(kept[:needed], symbols[kept[:needed]], written, 16)[:needed].tobytes()

    def theirs():
        encoder = raptorq.Encoder.with_defaults(data.tobytes(), 2 * WORDS)
        packets = encoder.get_encoded_packets(written - needed)
        decoder = raptorq.Decoder.with_defaults(data.nbytes, 2 * WORDS)
        return next(filter(None, (decoder.decode(packets[index]) for index in kept)))

    assert ours() == theirs() == data.tobytes()
    mine, peer = (min(timeit.repeat(run, number=1, repeat=5)) for run in (ours, theirs))
    print(f"{needed:7,}{1000 * mine:11.1f}{1000 * peer:14.1f}{peer / mine:8.1f}x")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("symbols  ours (ms)  RaptorQ (ms)   ratio, to encode and then decode")
    for count in (200, 2000, 20_000):
        compare(count)
