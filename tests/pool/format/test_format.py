"""A plain decoder, written from docs/pool-format.md with none of the package's code."""

import collections
import functools
import hashlib
import io
import random
from pathlib import Path

import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

GOLDEN = Path(__file__).with_name("golden.fasta")
F1, F2 = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
POLYNOMIALS = dict(
    enumerate([0x11D, 0x211, 0x409, 0x805, 0x1053, 0x201B, 0x4443, 0x8003, 0x1100B], 8)
)
W = [1, 4, 16]
for _ in range(350):
    W.append(3 * sum(W[-3:]))


def mix(x):
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * F1 % 2**64
    x = (x ^ x >> 27) * F2 % 2**64
    return x ^ x >> 31


def open_insert(insert, key, width):
    values = ["ACGT".index(letter) for letter in "A" + insert]
    n = len(insert)
    number = sum((values[i + 1] - values[i] - 1) % 4 * W[n - 1 - i] for i in range(n))
    tag = number % 2**width
    address = tag ^ mix((number - tag) % (2**53 - 111) ^ key) % 2**width
    shift = (width + 1) // 2
    for factor in (F1, F2):
        address = (address ^ address >> shift) * factor % 2**width
    address ^= address >> shift
    seed = mix(mix(address) ^ key)
    noise = sum(mix(seed + j) << 64 * j for j in range(11))
    return address, (number ^ noise) >> width


@functools.cache
def tables(m):
    exp = [1]
    for _ in range(2**m - 2):
        exp.append(exp[-1] << 1 ^ (POLYNOMIALS[m] if exp[-1] >> (m - 1) else 0))
    return exp, {value: power for power, value in enumerate(exp)}


def block_bits(symbols, m, w, k):
    """Lagrange interpolation at points 0 to k - 1."""
    exp, log = tables(m)
    points, bits = list(symbols)[:k], 0
    assert len(points) == k
    for x in range(k):
        for point in [x] if x in points else points:
            weight = sum(log[x ^ other] - log[point ^ other] for other in points if other != point)
            for j in range(w):
                if word := symbols[point] >> m * j & 2**m - 1:
                    bits ^= exp[(weight + log[word]) % len(exp)] << m * (x * w + j)
    return bits


def stream_bytes(blocks, m, w, k):
    bits = sum(block_bits(block, m, w, k) << i * m * w * k for i, block in enumerate(blocks))
    size = len(blocks) * m * w * k // 8
    return (bits % 256**size).to_bytes(size, "little")


def plain_decode(inserts):
    groups = collections.defaultdict(dict)
    for address, symbol in (open_insert(insert, 0, 64) for insert in inserts):
        groups[address >> 32, address >> 16 & 0xFFFF][address & 0xFFFF] = symbol
    (identity, k), symbols = max(groups.items(), key=lambda group: len(group[1]))
    head = stream_bytes([symbols], 16, (W[len(inserts[0])].bit_length() - 1 - 64) // 16, k)
    assert hashlib.sha256(head).digest()[:4] == identity.to_bytes(4, "big")
    file = io.BytesIO(head)

    def varint():
        (byte,) = file.read(1)
        return byte if byte < 128 else byte - 128 + 128 * varint()

    def many(item):
        return [item() for _ in range(varint())]

    def counted():
        return file.read(varint())

    def part():
        return varint(), varint(), file.read(8)

    version, _, width = file.read(3)
    assert (version, varint()) == (1, len(inserts[0]))
    file.read(6)
    codes = many(lambda: [varint() for _ in range(7)])
    codecs = many(counted)
    entries = many(lambda: (counted(), codecs[varint()], counted(), many(part)))
    counted()

    body = dict(open_insert(insert, 2**32 + identity, width) for insert in inserts)
    streams, first = [file], 0
    for _, m, w, count, k, _, span in codes:
        starts = range(first, first + count * span, span)
        blocks = [{x: body[at + x] for x in range(span) if at + x in body} for at in starts]
        streams.append(io.BytesIO(stream_bytes(blocks, m, w, k)))
        first += count * span
    result = []
    for name, codec, settings, parts in entries:
        data = [streams[stream].read(size) for stream, size, _ in parts]
        assert [hashlib.sha256(d).digest()[:8] for d in data] == [digest for *_, digest in parts]
        result.append((name.decode(), codec.decode(), settings, data))
    return result


def pattern(size):
    return hashlib.shake_128(b"golden").digest(size)


GOLDEN_ENTRIES = [
    Entry("zeros.bin", "raw", b"", [Part(bytes(300))]),
    Entry("notes/café.txt", "raw", b"", [Part(b"Kept in DNA.\n")]),
    Entry("empty", "raw", b"", [Part(b"")]),
    Entry("layers", "example", b"\x01\x02", [Part(pattern(40), 0.4), Part(pattern(900))]),
]


def contents(entries):
    return [(*entry[:3], [part.data for part in entry.parts]) for entry in entries]


def golden_inserts():
    return [oligo[20:-20] for oligo in GOLDEN.read_text().split()[1::2]]


def test_the_plain_decoder_reads_the_golden_pool_with_oligos_missing():
    inserts = golden_inserts()
    assert plain_decode(inserts) == contents(GOLDEN_ENTRIES)
    assert plain_decode(inserts[4:]) == contents(GOLDEN_ENTRIES)


def test_the_golden_pool_still_opens():
    """Pools exist as molecules. If this fails, mend the code: the golden pool never changes."""
    (pool,) = decode([Reads.from_texts(golden_inserts())]).pools
    assert contents(pool.entries) == contents(GOLDEN_ENTRIES)


def test_the_writer_gives_the_golden_pool():
    assert (
        Reads.from_dense(encode(GOLDEN_ENTRIES).oligos).texts() == GOLDEN.read_text().split()[1::2]
    )


@pytest.mark.parametrize(("length", "size"), [(100, 700), (117, 2600), (203, 1500), (350, 3000)])
def test_the_plain_decoder_reads_other_layouts(length, size):
    rng = random.Random(length)
    entries = [Entry("a", "x", b"s", [Part(rng.randbytes(size)), Part(rng.randbytes(500), 0.3)])]
    inserts = Reads.from_dense(encode(entries, Layout(length)).oligos[:, 20:-20]).texts()
    assert plain_decode(rng.sample(inserts, len(inserts) * 93 // 100)) == contents(entries)
