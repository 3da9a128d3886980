"""A plain decoder, written from docs/packed-format.md, and bad entries for the real one."""

import bz2
import hashlib
import io
import itertools
import lzma
import random
from pathlib import Path

import imagecodecs
import msgpack
import numpy as np
import pytest
from PIL import Image

from semai_jax.archive import chunking, exact, jpegs, packed
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.images.quality import psnr
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.decoding.recovery import RecoveredEntry, RecoveredPart
from semai_jax.pool.format.description import Label
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Part

GOLDEN = Path(__file__).with_name("golden_packed.fasta")
CAT = "64b6d2e17e051fd9a65db65764bd95aca70d7ce8c126e62ef69d4e3af7639c0e"
METHODS = [
    bytes,
    lzma.decompress,
    bz2.decompress,
    lambda data: imagecodecs.brotli_decode(data, out=2**20),
    imagecodecs.jpegxl_decode_jpeg,
]


def plain_unpack(entry):
    method, size, data = msgpack.unpackb(entry.settings)
    index = METHODS[method](data)
    assert len(index) == size
    chunks, names, counts, steps = msgpack.unpackb(index)
    parts, pieces = iter(entry.parts), []
    for method, count, sizes, check in chunks:
        chunk = METHODS[method](b"".join(next(parts).data for _ in range(count)))
        assert hashlib.sha256(chunk).digest().startswith(check) and len(chunk) == sum(sizes)
        pieces += map(io.BytesIO(chunk).read, sizes)
    numbers = itertools.accumulate(steps)
    return {
        name: b"".join(pieces[next(numbers)] for _ in range(count))
        for name, count in zip(names.split("\0"), counts, strict=True)
    }


def check_golden(files):
    cat, table = files["album/cat.jpg"], "".join(f"{n},{n * n}\n" for n in range(150)).encode()
    assert hashlib.sha256(cat).hexdigest() == CAT
    assert files == {
        "album/cat.jpg": cat,
        "album/copy of cat.jpg": cat,
        "scan.pdf": b"%PDF stream\n" + cat + b"\nendstream",
        "empty": b"",
        "notes/café.txt": b"Kept in DNA, and compressed.\n" * 9,
        "squares.csv": table,
        "backwards.csv": table[::-1],
        "noise.bin": hashlib.shake_128(b"golden").digest(300),
    }


@pytest.fixture(scope="module")
def golden():
    inserts = [oligo[20:-20] for oligo in GOLDEN.read_text().split()[1::2]]
    return decode([Reads.from_texts(inserts)], noisy=False).pools[0]


def test_the_plain_decoder_reads_the_golden_pool(golden):
    check_golden(plain_unpack(golden.entries[0]))
    assert golden.description.label == Label("For Zoë.\nKeep cold.", "album")


def test_the_golden_pool_opens(semai):
    """Pools exist as molecules. If this fails, mend the code: the golden pool never changes."""
    assert "Keep cold." in semai(f"retrieve {GOLDEN} --out back")
    found = [path for path in Path("back").rglob("*") if path.is_file()]
    check_golden({path.relative_to("back").as_posix(): path.read_bytes() for path in found})


def test_the_golden_preview_opens(golden, photograph):
    (png,) = exact.unpack_stand_in(golden.entries[1]).files
    assert psnr(photograph[60:220, 130:322], np.asarray(Image.open(io.BytesIO(png)))) > 22


def jpeg_of(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", **options)
    return file.getvalue()


def words(rng, count):
    return " ".join(f"w{int(rng.paretovariate(0.4))}" for _ in range(count)).encode()


@pytest.mark.parametrize("seed", range(6))
def test_any_files_unpack_by_the_plain_decoder_and_never_grow(seed, photograph):
    rng = random.Random(seed)
    jpeg = jpeg_of(photograph[: rng.randint(8, 200)], progressive=seed % 2, quality=90)
    scraps = [b"", jpeg, jpeg[:-300], b"\xff\xd8\xff", rng.randbytes(20_000), words(rng, 900)]
    scraps.append(jpeg[:2000] + rng.randbytes(5) + jpeg[2005:])
    files = {
        f"{n}.{rng.choice('ab')}": b"".join(rng.choices(scraps, k=rng.randint(0, 3)))
        for n in range(12)
    }
    entry = packed.pack(files, 0.1)
    assert plain_unpack(entry) == files
    assert sum(part.size for part in entry.parts) <= sum(map(len, set(files.values())))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_jpegs_are_found_whole_inside_other_files(photograph, options):
    thumbnail = jpeg_of(photograph[:16, :16])
    jpeg = jpeg_of(photograph, comment=thumbnail, **options)
    data = b"\xff\xd8\xff\x00text" + jpeg + b"\xff\xd9" + jpeg + jpeg[:5000]
    assert [data[found] for found in jpegs.find(data)] == [jpeg, jpeg]


def test_a_copy_with_other_tags_is_not_paid_for_again(photograph):
    files = {f"{n}.jpg": jpeg_of(photograph, comment=f"copy {n}", quality=90) for n in range(3)}
    stored = sum(part.size for part in packed.pack(files, 0.1).parts)
    assert stored < 1.05 * len(files["0.jpg"])


def without_part(entry, lost):
    parts = [
        RecoveredPart(part.size, None, 7) if n == lost else RecoveredPart(part.size, part.data, 0)
        for n, part in enumerate(entry.parts)
    ]
    return RecoveredEntry(*entry[:3], tuple(parts))


def test_a_lost_part_takes_only_the_files_that_need_it(photograph, monkeypatch):
    monkeypatch.setattr(packed, "_PART_BYTES", 4000)
    monkeypatch.setattr("semai_jax.archive.compression._MAX_BROTLI", 0)
    rng = random.Random(0)
    texts = {f"{n:02}.txt": rng.randbytes(1000).hex().encode() * 2 for n in range(20)}
    apart = {"a.bin": rng.randbytes(30_000), "b.bin": rng.randbytes(30_000)}
    files = texts | apart | {"cat.jpg": jpeg_of(photograph)}
    entry, losses = packed.pack(files, 0.1), []
    for lost in range(len(entry.parts)):
        back = packed.extract(without_part(entry, lost), files)
        assert all(part.data in (None, files[name]) for name, part in back.items())
        assert all(part.data or part.more_oligos_needed == 7 for part in back.values())
        losses.append([name for name, part in back.items() if part.data is None])
    assert losses[-3:] == [["cat.jpg"], ["a.bin"], ["b.bin"]]
    # The later the loss in a chunk, the more of its files come back.
    assert losses[0] == list(texts) and 0 < len(losses[-4]) <= 4 < len(losses[2]) < 15


def test_small_files_that_do_not_compress_are_lost_only_with_their_own_part(monkeypatch):
    monkeypatch.setattr(packed, "_PART_BYTES", 1000)
    files = {f"{n}.bin": random.Random(n).randbytes(500) for n in range(10)}
    back = packed.extract(without_part(packed.pack(files, 0.1), 1), files)
    assert [name for name, part in back.items() if part.data is None] == ["2.bin", "3.bin"]


def test_a_full_chunk_is_closed(monkeypatch):
    monkeypatch.setattr(chunking, "_FULL_CHUNK", 1)
    files = {f"{n}.txt": random.Random(n).randbytes(200).hex().encode() for n in range(3)}
    entry = packed.pack(files, 0.1)
    assert len(entry.parts) == 3 and plain_unpack(entry) == files


def declared(chunks, names="a", counts=(1,), steps=(0,), size=None):
    index = msgpack.packb([chunks, names, counts, steps])
    return msgpack.packb([0, size or len(index), index])


BOMB = bz2.compress(bytes(2**22))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (declared([[2, 1, [2**31], b""]]), "over 1,024 MiB"),
        (declared([[2, 1, [2**29], b""]], counts=[3], steps=[0, 0, 0]), "over 1,024 MiB"),
        (declared([[2, 1, [5], b""]], size=2**40), "an index of over 16 MiB"),
        (declared([[9, 1, [5], b""]]), "upgrade semai_jax"),
        (declared([[2, 1, [-5], b""]]), "upgrade semai_jax"),
        (declared([[2, 1, [5], b""]], steps=[-1]), "upgrade semai_jax"),
        (declared([[2, 2, [5], b""]]), "upgrade semai_jax"),
        (declared([[0, 1, [2**29], b""]]), "upgrade semai_jax"),
        (declared([[2, 1, [5], b"wronghash"]]), "failed its hash"),
        (declared([[2, 1, [2**23], b""]]), "failed its hash"),
        (declared([[4, 1, [5], b""]]), "failed its hash"),
        (b"\xc1", "upgrade semai_jax"),
    ],
    ids=itertools.count(),
)
def test_a_malformed_entry_gets_one_line_and_the_others_open(semai, settings, cause):
    entries = [
        Entry("files", "packed", settings, [Part(BOMB)]),
        Entry("b", "raw", b"", [Part(b"b")]),
    ]
    order_format("pool.fasta").write([encode(entries)], Path("pool.fasta"))
    assert cause in semai("retrieve pool.fasta --out back", code=3)
    assert [path.name for path in Path("back").iterdir()] == ["b"]


def test_packed_names_stay_inside_the_folder_and_chunks_inside_their_size(semai):
    entry = Entry("files", "packed", declared([[2, 1, [5], b""]], "../../up"), [Part(BOMB)])
    order_format("pool.fasta").write([encode([entry])], Path("pool.fasta"))
    semai("retrieve pool.fasta --out back")
    assert Path("back/up").read_bytes() == bytes(5)


@pytest.mark.parametrize(("height", "width"), [(64, 64), (40, 256), (300, 400), (123, 9001)])
def test_a_jpegs_declared_size_is_held_to_the_limit(height, width, monkeypatch):
    file = io.BytesIO()
    Image.new("L", (width, height)).save(file, "JPEG")
    jpeg = file.getvalue()
    monkeypatch.setattr(jpegs, "MAX_PIXELS", height * width)
    jxl = jpegs.to_jxl(jpeg, 1)
    assert jpegs.from_jxl(jxl, len(jpeg)) == jpeg
    monkeypatch.setattr(jpegs, "MAX_PIXELS", height * width - 1)
    with pytest.raises(InputError, match="pixels"):
        jpegs.from_jxl(jxl, len(jpeg))
