"""The golden direct pool, read as docs/direct-format.md says, and by the package."""

import hashlib
import struct
from pathlib import Path

import msgpack
import numpy as np
import pytest

import semai_jax
from semai_jax.archive import direct, learned
from semai_jax.archive.orders import load_order
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr

# chelsea[60:188, 120:300] at --rate 0.6, with --keep subject and a mask without its top left tile.
GOLDEN = Path(__file__).with_name("golden_direct.fasta")
GOLDEN_PSNR = 30.68
TIERS = [(14, 42, 4, 4), (42, 70, 2, 4), (70, 238, 2, 2)]


def quarters(seed, count):
    return [byte % 4 for byte in hashlib.shake_128(seed).digest(count)]


def address(values, lead):
    bases = [lead] * 3
    for value in values:
        bases.append((value + 1) % 4 if bases[-3:] == [value] * 3 else value)
    return "".join("ACGT"[base] for base in bases[3:])


def slot_contents(tiles, payload):
    """For each slot, the (row, column, channel) at each place; None for a marker."""
    count = len(tiles)
    keys = struct.unpack(f"<{14 * count}I", hashlib.shake_128(b"tiles").digest(56 * count))
    line = [
        (4 * row + cell // 4, 4 * column + cell % 4, channel)
        for channel in range(14)
        for _, (row, column) in sorted(zip(keys[channel * count :], tiles, strict=False))
        for cell in range(16)
    ]
    slots = []
    while line:
        slots.append([line.pop(0) if i % 7 != 3 and line else None for i in range(payload)])
    for start, stop, rows, columns in TIERS:
        patches = sorted(
            (4 * row + down, 4 * column + across)
            for row, column in tiles
            for down in range(0, 4, rows)
            for across in range(0, 4, columns)
        )
        size = rows * columns * (stop - start)
        for step in range(max(1, (2 * size + payload) // (2 * payload))):
            for top, left in patches:
                line = [
                    (top + cell // columns, left + cell % columns, channel)
                    for channel in range(start, stop)
                    for cell in range(rows * columns)
                ]
                slots.append(line[step * payload : (step + 1) * payload])
    return slots


@pytest.fixture(scope="module")
def pool():
    return load_order(GOLDEN).groups[0].pool


@pytest.fixture(scope="module")
def original(photograph):
    pixels = photograph[60:188, 120:300].copy()
    pixels[:64, :64] = 0
    return pixels


def test_the_specification_gives_the_picture(pool, original):
    (entry,) = pool.description.entries
    form, length, lead, key, count, written = struct.unpack_from("<BBB4sII", entry.settings)
    decoder, _, facts, kept = msgpack.unpackb(entry.settings[15:])
    assert (entry.codec, form, msgpack.unpackb(facts), kept) == ("direct", 1, [128, 180], b"\x7c")

    slots = slot_contents([(0, 1), (0, 2), (1, 0), (1, 1), (1, 2)], 240 - length)
    stream = quarters(b"address" + key, count * length)
    numbers = {address(stream[s * length : (s + 1) * length], lead): s for s in range(len(slots))}
    inserts = [line[20:-20] for line in GOLDEN.read_text().split() if line[0] != ">"]
    strands = [insert for insert in inserts if insert[:length] in numbers]
    assert (len(slots), len(strands), len(inserts)) == (count, written, written + 20)

    symbols, trust = np.zeros((2, 8, 12, 238), np.float32)
    for insert in strands:
        slot = numbers[insert[:length]]
        mask = quarters(b"mask" + key + struct.pack("<I", slot), 240 - length)
        for place, base, scramble in zip(slots[slot], insert[length:], mask, strict=False):
            if place:
                symbols[place], trust[place] = ("ACGT".index(base) ^ scramble) - 1.5, 1
    codec = direct.codec_of(learned.decoder_for(decoder, None, direct.SHIPPED))
    inside = np.ones((8, 12), bool)
    inside[:4, :4] = False
    pixels = codec.decode(symbols, trust, inside)[:, :180]
    assert psnr(original, pixels) == pytest.approx(GOLDEN_PSNR, abs=0.02)


def test_the_golden_pool_opens(original, tmp_path):
    (file,) = semai_jax.retrieve(GOLDEN, tmp_path).files
    assert psnr(original, read_rgb(file.paths[0])) == pytest.approx(GOLDEN_PSNR, abs=0.02)
    assert file.expected_psnr == pytest.approx(GOLDEN_PSNR, abs=0.2)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [(0, 2, "upgrade"), (1, 40, "upgrade"), (7, 200, "do not match"), (10, 1, "cannot be")],
)
def test_an_entry_that_cannot_be_is_refused(pool, place, value, message):
    (entry,) = pool.entries
    settings = bytearray(entry.settings)
    settings[place] = value
    restored = direct.survey(entry._replace(settings=bytes(settings)))
    assert not restored.files
    assert message in restored.note
