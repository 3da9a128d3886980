import gzip
import json
import random

import numpy as np
import pytest

from semai_jax.cli import main
from semai_jax.dna.consensus import best_sequences
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.read_tools import read_clusters

_rng = random.Random(0)
FIRST, SECOND, FOREIGN = ("".join(_rng.choices("ACGT", k=80)) for _ in range(3))
OTHER = Primers("ATAATTGGCTCCTGCTTGCA", "AATGTAGGCGGAAAGTGCAA")


@pytest.fixture
def run(tmp_path):
    def run(command, text, *options):
        (tmp_path / "in").write_bytes(gzip.compress(text.encode()))
        out = tmp_path / "out"
        code = main([command, str(tmp_path / "in"), "--out", str(out), *options])
        return code, out.read_text().splitlines() if out.exists() else None

    return run


@pytest.mark.parametrize(
    ("left", "right", "options", "last"),
    [
        (DEFAULT.left, DEFAULT.right, [], "-1"),
        (OTHER.left, OTHER.right, ["--primers", str(OTHER)], "-1"),
        (OTHER.left, OTHER.right, [], "2"),
        ("", "", [], "2"),
    ],
)
def test_cluster_labels_each_read(run, left, right, options, last):
    first, second = (left + insert + right for insert in (FIRST, SECOND))
    flipped = first[::-1].translate(str.maketrans("ACGT", "TGCA"))
    reads = [first, second, flipped, second[:40] + second[41:], FOREIGN]
    assert run("cluster", "\n".join(reads), *options) == (0, ["0", "1", "0", "1", last])


def test_cluster_says_when_the_primers_are_wrong(run, capsys):
    assert run("cluster", FIRST, "--primers", str(OTHER)) == (1, None)
    assert "no read holds the primers" in capsys.readouterr().err


def test_consensus_writes_a_line_for_each_cluster_even_an_empty_one(run, capsys):
    damaged = [FIRST[:9] + FIRST[10:], FIRST[:40] + "T" + FIRST[40:], FIRST[:70] + "N" + FIRST[71:]]
    text = "\ufeff" + "\r\n".join(["====", *damaged, "", "====", "====", SECOND.lower()])
    assert run("consensus", text, "--length", "80", "--json") == (0, [FIRST, "", SECOND])
    assert json.loads(capsys.readouterr().out) == {"clusters": 3, "reads": 4, "empty": 1}
    assert run("consensus", FOREIGN, "--length", "80") == (1, [FIRST, "", SECOND])
    assert run("consensus", FOREIGN, "--length", "80", "--force") == (0, [FOREIGN])


@pytest.mark.parametrize(
    ("text", "length", "code", "cause"),
    [
        (f"==\n{FIRST}", "40", 1, "about 80 bases"),
        (f"==\n{FIRST}", "0", 2, "length must be"),
        (f"==\n>name\n{FIRST}", "80", 1, "line 2"),
        ("==\n", "80", 1, "no reads"),
    ],
)
def test_consensus_refuses_bad_input(run, capsys, text, length, code, cause):
    assert run("consensus", text, "--length", length) == (code, None)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(("depth", "floor"), [(4, 0.66), (6, 0.89), (10, 0.96)])
def test_real_nanopore_clusters(shared, depth, floor):
    folder = shared / "reads/nanopore-clusters"
    clusters = read_clusters(folder / "clusters.txt.gz")
    deep = np.flatnonzero(clusters.sizes >= depth)
    groups = Clusters.from_texts([clusters[i].texts()[:depth] for i in deep])
    found = Reads.from_dense(best_sequences(groups, 110)).texts()
    assert np.mean(np.array((folder / "centers.txt").read_text().split())[deep] == found) >= floor


@pytest.mark.parametrize(("left", "right"), [(DEFAULT.left, DEFAULT.right), ("", "")])
def test_consensus_reads_the_clusters_that_cluster_writes(run, left, right):
    reads = []
    for copy in range(5):
        for insert in (FIRST, SECOND):
            read = left + insert[: 20 + 9 * copy] + insert[21 + 9 * copy :] + right
            reads.append(read[::-1].translate(str.maketrans("ACGT", "TGCA")) if copy % 2 else read)
    code, lines = run("cluster", "\n".join(reads), "--write", "clusters")
    assert (code, len(lines)) == (0, 12)
    assert run("consensus", "\n".join(lines), "--length", "80", "--force") == (0, [FIRST, SECOND])


def test_cluster_does_not_overwrite_a_file_in_the_folder_that_it_reads(tmp_path, capsys):
    (reads := tmp_path / "reads.txt").write_text(FIRST)
    assert main(["cluster", str(tmp_path), "--out", str(reads), "--force"]) == 1
    assert "also an input" in capsys.readouterr().err


def test_a_wrong_length_is_refused_before_any_search(run, monkeypatch, capsys):
    monkeypatch.setattr("semai_jax.pool.read_tools.best_sequences", None)
    assert run("consensus", FIRST, "--length", "800") == (1, None)
    assert "about 80 bases" in capsys.readouterr().err
