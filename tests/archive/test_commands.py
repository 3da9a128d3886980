import gzip
import random
import subprocess
import sys
from pathlib import Path

import pytest
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import semai_jax
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Part

DATA = random.Random(0).randbytes(6000)  # What data.bin holds.
PRIMERS = "ATAATTGGCTCCTGCTTGCA,AATGTAGGCGGAAAGTGCAA"


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def oligos(path="pool.fasta"):
    return Path(path).read_text().split()[1::2]


def other_strand(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize(("error_rate", "coverage"), [(0.002, 3), (0.01, 5), (0.06, 15)])
def test_a_file_returns_from_noisy_reads(semai, error_rate, coverage):
    semai("store data.bin --out pool.fasta")
    run = semai(
        f"simulate pool.fasta --out r.fq.gz --error-rate {error_rate} --coverage {coverage} --json"
    )
    report = semai("retrieve r.fq.gz --out back --json")
    assert tree("back") == {"data.bin": DATA}
    (pool,) = report["pools"]
    assert report["reads"] == run["reads"]
    assert pool["coverage"] == pytest.approx(run["coverage"], rel=0.03)
    assert pool["oligos_missing"] == run["oligos_unread"]
    measured = pool["substitution_rate"] + pool["insertion_rate"] + pool["deletion_rate"]
    assert measured == pytest.approx(error_rate, rel=0.15)


@pytest.mark.parametrize("pool", ["pool.fasta", "pool.CSV", "pool.tsv", "pool.fa.gz"])
def test_awkward_files_return_from_the_pool_itself(semai, pool):
    given = {
        "empty": b"",
        "one": b"\0",
        "a/=1+1.txt": b"first",
        "b/=1+1.txt": b"2nd",
        "d/e/f": b"f",
    }
    for name, data in given.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    assert "stored as =1+1-2.txt" in semai(
        f"store empty one one a/=1+1.txt b/=1+1.txt d --out {pool}"
    )
    semai(f"retrieve {pool} --out back")
    assert tree("back") == {
        "empty": b"",
        "one": b"\0",
        "=1+1.txt": b"first",
        "=1+1-2.txt": b"2nd",
        "d/e/f": b"f",
    }
    if pool == "pool.CSV":
        header, *rows = Path(pool).read_text().splitlines()
        assert header == "name,sequence"
        assert all(row.startswith("semai_") and "=" not in row for row in rows)


def test_inspect_measures_the_oligos_and_finds_their_primers(semai):
    semai(f"store data.bin --out pool.fasta --oligo-length 200 --primers {PRIMERS} --loss 0.2")
    report = semai("inspect pool.fasta --price 0.01 --json")
    count, gc = len(oligos()), [(o.count("G") + o.count("C")) / 200 for o in oligos()]
    assert [(f["name"], f["bytes"], f["loss"]) for f in report["files"]] == [
        ("data.bin", 6000, 0.2)
    ]
    assert (report["oligos"], report["primers"], report["faults"]) == (count, PRIMERS, [])
    assert (report["nucleotides"], report["cost"]) == (160 * count, pytest.approx(2 * count))
    assert report["constraints"] == {
        "longest_run": 3,
        "gc_min": min(gc),
        "gc_max": max(gc),
        "primer_distance": 6,
    }
    assert PRIMERS in semai("retrieve pool.fasta --out back")
    for profile, coverage in report["coverage_to_order"].items():
        semai(f"simulate pool.fasta --out {profile}.fq --profile {profile} --coverage {coverage}")
        semai(f"retrieve {profile}.fq --out {profile} --primers {PRIMERS.lower()}")
        assert tree(profile) == {"data.bin": DATA}

    Path("cut.txt").write_text("\n".join(oligos()[2:]))
    assert "missing or altered: 2" in semai("inspect cut.txt", 1)


def test_simulated_reads_are_seeded_shuffled_anonymous_and_of_both_strands(semai):
    semai("store data.bin --out pool.fasta")
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        semai(f"simulate pool.fasta --out {name}.fq.gz --seed {seed} --dropout 0.3 --coverage 4")
    a, b, c = (Path(f"{name}.fq.gz").read_bytes() for name in "abc")
    assert a == b != c
    lines = gzip.decompress(a).decode().split()
    assert lines[::4] == [f"@read{n + 1}" for n in range(len(lines) // 4)]
    strands = oligos() + [other_strand(oligo) for oligo in oligos()]
    found = [process.extractOne(read, strands, scorer=Levenshtein.distance) for read in lines[1::4]]
    sources = [index % len(oligos()) for *_, index in found]
    assert sum(edits for _, edits, _ in found) / len(found) == pytest.approx(2.8, rel=0.1)
    assert 0.4 < sum(index < len(oligos()) for *_, index in found) / len(found) < 0.6
    assert 0.55 < len(set(sources)) / len(oligos()) < 0.8
    assert sources != sorted(sources)


def test_paired_ends_with_adapters(semai):
    semai("store data.bin --out pool.fasta --oligo-length 130")
    for mate, reads in enumerate([oligos(), map(other_strand, oligos())], 1):
        records = (
            f"@r{n}/{mate}\r\n{read.lower()}agatcggaagagcacacgtc\r\n+\r\n{'F' * 150}\r\n"
            for n, read in enumerate(reads)
        )
        Path(f"R{mate}.fq").write_bytes("".join(records).encode())
    semai("retrieve R1.fq R2.fq --out back")
    assert tree("back") == {"data.bin": DATA}


def test_two_pools_get_a_folder_each(semai):
    first = semai("store data.bin --out one.fasta --json")["pool"]
    Path("data.bin").write_bytes(DATA[::-1])
    second = semai("store data.bin --out two.fasta --json")["pool"]
    semai("retrieve one.fasta two.fasta --out back")
    assert tree("back") == {f"{first}/data.bin": DATA, f"{second}/data.bin": DATA[::-1]}


def test_too_few_reads(semai):
    entries = [Entry("big", "raw", b"", [Part(DATA)]), Entry("safe", "raw", b"", [Part(b"x", 0.5)])]
    order_format("pool.fasta").write([encode(entries)], Path("pool.fasta"))
    Path("half.txt").write_text("\n".join(oligos()[:80]))
    report = semai("retrieve half.txt --out back --json", 3)
    assert tree("back") == {"safe": b"x"}
    assert [file["status"] for file in report["files"]] == ["missing", "whole"]
    needed = report["files"][0]["more_oligos_needed"]
    assert f"big: needs {needed} more oligos" in semai("retrieve half.txt --out no --only big", 1)
    assert not Path("no").exists()
    semai("retrieve half.txt --out some --only safe")
    assert "hold big, safe" in semai("retrieve half.txt --out no --only other", 1)


def test_a_cut_off_gzip_gives_its_reads(semai):
    semai("store data.bin --out pool.fasta")
    semai("simulate pool.fasta --out r.fq.gz --coverage 12")
    data = Path("r.fq.gz").read_bytes()
    Path("r.fq.gz").write_bytes(data[: len(data) * 2 // 3])
    assert "cut off" in semai("retrieve r.fq.gz --out back")
    assert tree("back") == {"data.bin": DATA}


def test_a_hostile_pool_stays_inside_the_folder(semai, tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a\x1b[2Jb"]
    entries = [Entry(name, "raw", b"", [Part(b"x")]) for name in names]
    order_format("pool.fasta").write(
        [encode([*entries, Entry("new", "future", b"", [Part(b"y")])])], Path("pool.fasta")
    )
    said = semai("retrieve pool.fasta --out back", 3) + semai("inspect pool.fasta")
    assert "\x1b" not in said
    assert "no codec 'future'" in said
    assert len(tree("back")) == 3
    assert {path.name for path in tmp_path.iterdir()} == {"back", "data.bin", "pool.fasta"}

    Path("linked").mkdir()
    Path("linked/up").symlink_to(tmp_path / "data.bin")
    assert "through a link" in semai("retrieve pool.fasta --out linked --force", 1)


def test_nothing_is_overwritten_unasked(semai):
    Path("other").write_bytes(b"other")
    semai("store other data.bin --out pool.fasta")
    Path("back").mkdir()
    Path("back/data.bin").write_bytes(b"mine")
    before = tree(".")
    for line in [
        "store other --out pool.fasta",
        "store other --out other --force",
        "simulate pool.fasta --out other",
        "simulate pool.fasta --out pool.fasta --force",
        "retrieve pool.fasta --out back",
        "retrieve pool.fasta --out other --force",
    ]:
        semai(line, 1)
    assert tree(".") == before
    semai("retrieve pool.fasta --out back --force")
    assert tree("back") == {"other": b"other", "data.bin": DATA}


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("store absent --out p", 1, "does not exist"),
        ("store huge --out p", 1, "256 MiB"),
        ("store data.bin --out p --loss 10", 2, "fraction"),
        ("store data.bin --out p --oligo-length 99", 2, "100 to 350"),
        ("store data.bin --out p --primers ACGT", 2, "LEFT,RIGHT"),
        ("inspect data.bin", 1, "data.bin"),
        ("inspect foreign.txt", 1, "not a pool"),
        ("inspect foreign.txt --price -1", 2, "price"),
        ("simulate foreign.txt --out p --error-rate 5", 2, "fraction"),
        ("simulate foreign.txt --out p --coverage nan", 2, "coverage"),
        ("simulate foreign.txt --out p --coverage 1e12", 2, "lower the coverage"),
        ("retrieve foreign.txt --out p", 1, "0 of 2 reads have the primers"),
    ],
)
def test_bad_input_gets_one_line(semai, line, code, message):
    Path("foreign.txt").write_text(f"{'ACGT' * 50}\n{'TTGA' * 50}\n")
    with Path("huge").open("wb") as file:
        file.truncate(2**28 + 1)
    assert message in semai(line, code)
    assert not Path("p").exists()


def test_raw_files_need_no_jax():
    semai_jax.store("data.bin", "pool.fasta")
    script = (
        "import sys, semai_jax as s; s.store('data.bin', 'p.fa'); s.inspect('p.fa');"
        "s.retrieve('pool.fasta', 'back'); sys.exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert tree("back") == {"data.bin": DATA}


def test_a_pool_that_does_not_open_gives_exit_code_3(semai):
    semai("store data.bin --out pool.fasta")
    Path("other").write_bytes(DATA[::-1])
    semai(f"store other --out other.fasta --primers {PRIMERS}")
    semai("simulate other.fasta --out thin.fq --coverage 0.7 --error-rate 0.04")
    assert "did not open" in semai("retrieve pool.fasta thin.fq --out back", 3)
    assert tree("back") == {"data.bin": DATA}
    assert "sequencing reads" in semai("inspect thin.fq", 1)
    assert "too few" in semai("retrieve thin.fq --out none", 1)

    hints = f"--primers {PRIMERS} --primers ACGTCAGTGCAT,GTCATGACCTGA"
    assert len(semai(f"retrieve pool.fasta other.fasta --out both {hints} --json")["pools"]) == 2


@pytest.mark.parametrize(
    ("options", "profile"), [("--loss 0.3", "decay"), ("--oligo-length 140", "photolithography")]
)
def test_damaged_molecules_come_back(semai, options, profile):
    Path("small").write_bytes(DATA[:3000])
    semai(f"store small --out pool.fasta {options}")
    semai(f"simulate pool.fasta --out run.fq --profile {profile} --paired")
    semai("retrieve run_R1.fq run_R2.fq --out back")
    assert tree("back") == {"small": DATA[:3000]}
