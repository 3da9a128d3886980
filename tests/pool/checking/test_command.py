import dataclasses
import html
import json
import os
import threading

import pytest

import semai_jax
from semai_jax.cli import main
from semai_jax.dna.ragged import Reads
from semai_jax.pool.checking.page import report_page
from semai_jax.pool.primers import DEFAULT, PAIRS
from semai_jax.pool.simulation.profiles import load_profile
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Layout, Part


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def order(lab, folder, primers=DEFAULT):
    """Writes pool.fasta, and returns its oligos by name."""
    parts = [Part(lab.rng.randbytes(1500), 0.6), Part(lab.rng.randbytes(4000), 0.1)]
    pool = encode([Entry("a", "raw", b"", parts)], Layout(160, primers))
    order_format("pool.fasta").write([pool], folder / "pool.fasta")
    names = [line[1:] for line in (folder / "pool.fasta").read_text().split()[::2]]
    return dict(zip(names, Reads.from_dense(pool.oligos).texts(), strict=True))


def test_the_page_keeps_names_as_text_and_the_json_is_a_profile(lab, folder, capsys):
    oligos, name = lab.pool(60), "<script>alert('x')</script>"
    lines = (f">{n or name}\n{oligo}\n" for n, oligo in enumerate(oligos))
    (folder / "<i>.fasta").write_text("".join(lines))
    reads = (lab.read(oligo, 0.02) for oligo in oligos[1:] for _ in range(lab.rng.randint(3, 20)))
    (folder / "run").mkdir()
    (folder / "run/reads.html.txt").write_text("\n".join(reads))
    command = ["check", "run", "--design", "<i>.fasta", "--out", "run/run.html", "--json"]
    assert main(command) == 0
    (folder / "run.json").write_text(printed := capsys.readouterr().out)
    assert json.loads(printed)["missing_oligos"] == [name]
    assert load_profile("run.json").error_rate == pytest.approx(lab.true_rates()[0], rel=0.03)
    page = (folder / "run/run.html").read_text()
    assert html.escape(name) in page and "<script" not in page and "<i>" not in page
    assert page.count("<svg") == 6

    assert main(command) == 1 and "--force" in capsys.readouterr().err
    os.link("<i>.fasta", "design.html")
    assert main([*command, "--out", "design.html", "--force"]) == 1
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize("primers", [DEFAULT, PAIRS[7]], ids=["default", "of the set"])
def test_without_the_design_the_same_oligos_are_missed(primers, lab, folder):
    oligos = order(lab, folder, primers)
    lost = list(oligos)[3::25]
    reads = [
        lab.read(text, 0.002) for name, text in oligos.items() if name not in lost for _ in "abc"
    ]
    os.mkfifo("pipe")
    writer = threading.Thread(target=(folder / "pipe").write_text, args=["\n".join(reads)])
    writer.start()
    report = semai_jax.check("pipe")
    writer.join()
    assert report.missing_oligos == lost and report.oligos == len(oligos)
    assert report.coverage == pytest.approx(len(reads) / len(oligos))
    assert report.substitution_rate == pytest.approx(lab.true_rates()[0], rel=0.15)


def test_oligos_are_counted_but_not_misnamed_if_their_primers_are_gone(lab, folder):
    oligos = order(lab, folder, PAIRS[7])
    (folder / "reads").write_text("\n".join(text[20:-20] for text in list(oligos.values())[5:] * 2))
    report = semai_jax.check("reads")
    assert (report.oligos_missing, report.missing_oligos) == (5, [])


def test_an_unsolved_pool_gives_only_what_it_can(lab, folder):
    oligos = order(lab, folder)
    kept = [text for text in oligos.values() if lab.rng.random() < 0.7]
    (folder / "reads").write_text("\n".join(lab.read(text, 0.01) for text in kept * 8))
    report = semai_jax.check("reads")
    assert 0 < report.oligos_unknown < report.oligos == len(oligos)
    assert report.spread is None and report.coverage is None and report.verdict.grade == "poor"
    assert report.substitution_rate == pytest.approx(0.01, rel=0.2)
    assert report.missing_oligos and not {oligos[name] for name in report.missing_oligos} & set(
        kept
    )


def test_a_run_of_something_else_gets_a_page_that_says_so(lab, folder, capsys):
    (folder / "reads").write_text("\n".join(lab.pool(50)))
    (folder / "design").write_text("\n".join(lab.pool(50)))
    assert main(["check", "reads", "--out", "a.html"]) == 3
    assert "without its design" in (folder / "a.html").read_text()
    report = semai_jax.check("reads", design="design")
    assert "no read matches" in report.verdict.headline and report.error_rate is None

    names = [f"oligo_{n}" for n in range(1_000_000)]
    large = dataclasses.replace(report, missing_oligos=names, oligos_missing=len(names))
    assert len(report_page(large, "")) < 100_000
