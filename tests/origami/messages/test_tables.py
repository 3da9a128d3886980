import gzip
import json

import numpy as np
import openpyxl
import pytest

from semai_jax.errors import InputError
from semai_jax.origami.messages import tables
from semai_jax.origami.messages.tables import read_table

SITES = [[[0, 1, 0, 0], [1, 0, 0, 1], [0, 0, 1, 1]], [[1, 1, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]]
A, B = "0100 1001 0011", "1100 0001 1010"
FLAT = [",".join(text.replace(" ", "")) for text in (A, B)]
PLAIN = f"file,bits\na.png,{A}\nb.png,{B}\n"
FORMS = {
    "plain": PLAIN,
    "utf-16 with Windows line ends": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "titles and semicolons": f"\ufeffRun 3, bits\n\nx; Bits ;y\n1,5;{A};2\n;;\n2,5;'{B};3\nSum;;5",
    "quotes and comments": f'"bits"\n"{A}"\n# 2 more\nbits\n="{B}"\n',
    "another heading": f"id\tread\n#1\t{A.replace(' ', '')}\n#2\t{B.replace(' ', '/')}\n",
    "no heading": f"{A}\n{B}",
    "upright": "bits\n010 100 001 011\n101 100 001 010\n",
    "lists": "n,bits\n" + "".join(f'{n},"{sites}"\n' for n, sites in enumerate(SITES)),
    "sites with commas": "\n".join(FLAT),
    "a column a site": f"id,{','.join('abcdefghijkl')}\n7,{FLAT[0]}\n8,{FLAT[1]}\n",
    "a report": json.dumps({"images": [{"structures": [{"sites": s} for s in [*SITES, None]]}]}),
}


@pytest.fixture
def table(tmp_path):
    def table(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return table


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_sites(form, table):
    assert read_table(table(FORMS[form]), (3, 4)).tolist() == SITES


def test_a_workbook_is_read_and_its_spelling_gives_the_grid(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["n", "bits"], [1, A], [2, B]:
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx").tolist() == SITES


@pytest.mark.parametrize("cell", ["0.25 1 5e-1 0", "0,25 1 0,5 0", "[0.25, 1.0, 0.5, 0.0]"])
def test_probabilities_are_kept(cell, table):
    sites = read_table(table(f"n;bits\n1;{cell}\n2;01 ?1\n"), (2, 2))
    assert np.array_equal(sites, [[[0.25, 1], [0.5, 0]], [[0, 1], [0.5, 1]]])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "no column named bits"),
        ("file,bits\n", "no rows"),
        (f"bits\n{A}\n0100 1001\n", "line 3: '0100 1001' is not 3x4"),
        ("bits\n010010 010011\n", "is not 3x4"),
        ("bits\n1.001E+10\n", "import that column as text"),
        (f"truth,read\n{A},{B}\n", "several columns"),
        ('{"images": []}', "origami read --grid"),
        ('{"sites": [[0, 1], [1, 0]]}', "read on 2x2 sites"),
    ],
)
def test_a_bad_table_gets_one_clear_line(content, complaint, table):
    with pytest.raises(InputError, match=complaint):
        read_table(table(content), (3, 4))


def test_bad_read_outs_are_skipped_with_a_notice(table, caplog):
    assert read_table(table(PLAIN + "c.png,0100 10"), (3, 4), skip_bad=True).tolist() == SITES
    assert "line 4" in caplog.text


def test_too_many_rows_are_refused(table, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="over 1 read-outs"):
        read_table(table(PLAIN))


@pytest.mark.parametrize("unseen", ["", "?", "NaN", "NA", "#N/A"])
def test_a_sites_own_column_may_say_that_it_was_not_seen(unseen, table):
    sites = read_table(table(f"7,0.25,{unseen},1,0\n8,0,1,1,0\n9,1,1,0,0\n,,,,\n"), (2, 2))
    assert sites.reshape(3, 4).tolist() == [[0.25, 0.5, 1, 0], [0, 1, 1, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize("columns", [11, 13])
def test_too_many_or_too_few_columns_of_sites_are_counted(columns, table):
    lines = [f"{number},{','.join(['0.9'] * columns)}" for number in (1, 2, 3)]
    with pytest.raises(InputError, match=f"{columns} columns of values .* need 12"):
        read_table(table("\n".join(lines)), (3, 4))
