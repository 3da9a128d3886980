import random
import zipfile

import openpyxl
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.pool.reads import read_batches

OLIGOS = ["".join(random.Random(seed).choices("ACGT", k=60)) for seed in range(30)]
TABLE = "name\tsequence\r\n" + "".join(f"é{n}\t{text}\r\n" for n, text in enumerate(OLIGOS))


def load(path):
    return Reads.concatenate(read_batches(path)).texts()


def test_a_zipped_table_a_workbook_and_utf16_give_the_same_oligos(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("order/a.tsv", TABLE)
        archive.writestr("__MACOSX/order/._a.tsv", "a Mac's notes")
    workbook = openpyxl.Workbook()
    for number, text in enumerate(OLIGOS):
        workbook.active.append([number, None, text])
    workbook.save(tmp_path / "a.xlsx")
    (tmp_path / "a.txt").write_bytes(TABLE.encode("utf-16"))
    for name in ("a.zip", "a.xlsx", "a.txt"):
        assert load(tmp_path / name) == OLIGOS


@pytest.mark.parametrize("members", [{"a": TABLE, "b": TABLE}, {"a.gz": b"\x1f\x8b\x08"}])
def test_other_zip_archives_are_to_be_unpacked(members, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="unpack it"):
        load(tmp_path / "a.zip")
