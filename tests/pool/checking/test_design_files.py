import gzip

import pytest

from semai_jax.errors import InputError
from semai_jax.pool.checking.design_files import read_design

NAMES = ["first", "café", "<b>3</b>", "DATA", "5"]


def rows(form, oligos, names=NAMES):
    pairs = enumerate(zip(names, oligos, strict=True), 1)
    return "".join(form.format(name=name, dna=dna, n=n) for n, (name, dna) in pairs)


NAMED = {
    "fasta": lambda o: rows(">{name}\n{dna}\n", o),
    "wrapped": lambda o: rows(">{name} len=60\r\n{dna}\r\n\r\n", [f"{t[:9]}\n{t[9:]}" for t in o]),
    "no heading": lambda o: rows("{name},{dna}\n", o).replace(o[0], o[0].lower()),
    "quoted": lambda o: rows('"{name}","a, b","{dna}"\n', o),
    "sheet": lambda o: (
        "\ufeffOrder 7;;\n;;\nNo.;Well;Sequence;Tm;Oligo ID\n"
        + rows("{n};A{n};/5Phos/{dna};7{n},5;{name}\n", [f"{t[:3]} {t[3:]}" for t in o])
        + "Total;;300\n"
    ),
    "agilent": lambda o: "SequenceName\tSequence\tReplication\n" + rows("{name}\t{dna}\t1\n", o),
    "spaces": lambda o: rows("{name}  {dna}\n", o),
}
UNNAMED = {
    "lines": lambda o: rows("{dna}\n", o),
    "column": lambda o: "Sequence\n" + rows("{dna}\n", o),
    "idt": lambda o: "Pool name,Sequence\n" + rows("pool,{dna}\n", o),
}


@pytest.mark.parametrize("form", NAMED | UNNAMED)
def test_every_form_gives_the_same_oligos_and_names(form, lab, tmp_path):
    oligos = lab.pool(5, 20)
    (path := tmp_path / "order").write_bytes(
        gzip.compress((NAMED | UNNAMED)[form](oligos).encode())
    )
    found, names = read_design(path)
    assert found.texts() == oligos
    assert names == (NAMES if form in NAMED else list("12345"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no oligos"),
        ("name,sequence\n", "holds no oligos"),
        ("@r\n{0}\n+\n{0}\n", "holds sequencing reads"),
        (">a\n{0}\n>b\n>c\n{0}\n", "line 3: the oligo has 0 nt"),
        ("a,{0}\nb,{0}X\n", "line 2: the oligo holds 'X'"),
        ("a,{0}\nb,{0}\nc,d,{0}\n", "line 3: its oligo is not in column 2"),
        (">genome\n" + "{0}\n" * 40, "2,400 nt"),
    ],
)
def test_a_faulty_design_is_refused_with_its_line(text, complaint, lab, tmp_path):
    (tmp_path / "order").write_text(text.format(lab.dna(60)))
    with pytest.raises(InputError, match=complaint):
        read_design(tmp_path / "order")
