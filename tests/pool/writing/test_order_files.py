import collections
import csv
import gzip
import random
import re
import zipfile

import pytest

from semai_jax.errors import UsageError
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Layout, Part


def pool_of(seed, length=200):
    data = random.Random(seed).randbytes(6000)
    return encode([Entry("=1+1", "raw", b"", [Part(data)])], Layout(length))


def texts(pool):
    return ["".join(" ACGT"[base] for base in oligo) for oligo in pool.oligos]


@pytest.fixture(scope="module")
def pools():
    return [pool_of(seed) for seed in range(4)]


def written(pools, path, vendor=None):
    order_format(path, vendor).write(pools, path)
    return path


@pytest.mark.parametrize("name", ["a.fasta", "a.FA", "a.fna.gz", "a.txt", "a", "-"])
def test_fasta_keeps_a_lone_pool_in_its_order(pools, tmp_path, name):
    data = written(pools[:1], tmp_path / name).read_bytes()
    lines = (gzip.decompress(data) if name.endswith(".gz") else data).decode().splitlines()
    assert lines[1::2] == texts(pools[0])
    assert lines[2] == f">semai_{pools[0].identity:08x}_2"


def test_agilent_gets_a_zipped_table_of_three_columns(pools, tmp_path):
    path = written(pools[:1], tmp_path / "a.zip", "Agilent")
    with zipfile.ZipFile(path) as archive:
        (member,) = archive.namelist()
        heading, *rows = csv.reader(archive.read(member).decode().splitlines())
    assert member.endswith(".csv") and heading == ["SequenceName", "Sequence", "Replication"]
    assert [row[1:] for row in rows] == [[text, "1"] for text in texts(pools[0])]
    assert len({row[0] for row in rows}) == len(rows)
    assert written(pools[:1], tmp_path / "b.zip", "agilent").read_bytes() == path.read_bytes()


def test_idt_gets_all_the_pools_under_one_name(pools, tmp_path):
    heading, *rows = csv.reader(written(pools, tmp_path / "a.csv", "idt").read_text().splitlines())
    assert heading == ["Pool name", "Sequence"] and len({row[0] for row in rows}) == 1
    assert sorted(row[1] for row in rows) == sorted(text for p in pools for text in texts(p))

    with zipfile.ZipFile(written(pools, tmp_path / "a.xlsx", "idt")) as workbook:
        parts = "".join(workbook.read(name).decode() for name in workbook.namelist())
    assert parts.count("<row ") == len(rows) + 1 and "Pool name" in parts
    assert re.findall(">([ACGT]{200})<", parts) == [row[1] for row in rows]


def test_a_stretch_or_a_pattern_of_an_order_costs_each_pool_its_share(pools, tmp_path):
    _, *rows = csv.reader(written(pools, tmp_path / "a.csv").read_text().splitlines())
    owners = [int(name.split("_")[1], 16) for name, _ in rows]
    assert owners[:4] == [pool.identity for pool in pools]
    for pool in pools:
        own = [row[1] for row, owner in zip(rows, owners, strict=True) if owner == pool.identity]
        assert own == texts(pool)
    for lost in (owners[100:200], owners[::4], owners[1::8]):
        assert max(collections.Counter(lost).values()) < 0.45 * len(lost)


@pytest.mark.parametrize(
    ("name", "vendor", "message"),
    [
        ("a.xlsx", None, "cannot be written as .xlsx; .* --vendor idt"),
        ("a.docx.gz", None, "cannot be written as .docx"),
        ("a.csv", "agilent", "must end in .zip, not .csv"),
        ("a.csv.gz", "idt", "must end in .xlsx or .csv, not .gz"),
        ("a.csv", "acme", "'acme' is not known; use agilent or idt"),
    ],
)
def test_an_unknown_format_is_refused(name, vendor, message):
    with pytest.raises(UsageError, match=message):
        order_format(name, vendor)


def test_a_vendor_is_sent_no_oligo_over_its_limit(tmp_path):
    assert [order_format("-", name).longest for name in (None, "agilent", "idt")] == [
        None,
        230,
        350,
    ]
    with pytest.raises(UsageError, match="at most 230 nt, not 231"):
        written([pool_of(0, 231)], tmp_path / "a.zip", "agilent")
    assert not list(tmp_path.iterdir())
