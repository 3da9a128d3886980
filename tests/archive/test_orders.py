"""`inspect`, `simulate` and `plan` on orders: of several pools, and in each vendor's form."""

import collections
import html.parser
import json
import random
from pathlib import Path

import pytest

import semai_jax
from semai_jax.pool.primers import PAIRS, Primers
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Layout, Part

OWN = Primers("ATAATTGGCTCCTGCTTGCA", "AATGTAGGCGGAAAGTGCAA")
HOSTILE = "<script>alert(1)<b>&amp;"
# Each group's file, its size and its primers.
GROUPS = [("album/a.bin", 6000, PAIRS[7]), (HOSTILE, 9000, PAIRS[2]), ("1", 1500, OWN)]


def data_of(size):
    return random.Random(size).randbytes(size)


def other_strand(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.fixture(scope="module")
def pools():
    return [
        encode([Entry(name, "raw", b"", [Part(data_of(size))])], Layout(200, primers))
        for name, size, primers in GROUPS
    ]


@pytest.fixture(autouse=True)
def order(folder, pools):
    order_format("order.fasta").write(pools, Path("order.fasta"))


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = collections.Counter(), []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(("name", "vendor"), [("a.zip", "agilent"), ("a.xlsx", "idt")])
def test_a_vendors_file_is_read_as_the_fasta_is(semai, pools, name, vendor):
    order_format(name, vendor).write(pools, Path(name))
    assert semai(f"inspect {name} --json") == semai("inspect order.fasta --json")
    order_format(name, vendor).write(pools[2:], Path(name))
    semai(f"retrieve {name} --out back")
    assert Path("back/1").read_bytes() == data_of(1500)


def test_inspect_finds_each_group_with_its_primers(semai, pools):
    report = semai("inspect order.fasta --json")
    assert [(g["number"], g["name"], g["primers_to_order"]) for g in report["groups"]] == [
        (number, name.split("/")[0], [primers.left, other_strand(primers.right)])
        for number, (name, _, primers) in enumerate(GROUPS, 1)
    ]
    assert [group["pair"] for group in report["groups"]] == [8, 3, None]
    count = sum(len(pool.oligos) for pool in pools)
    assert (report["oligos"], report["nucleotides"], report["faults"]) == (count, 160 * count, [])


def test_an_altered_primer_or_a_stranger_is_a_fault(semai):
    lines = Path("order.fasta").read_text().split()
    lines[5] = "C" + lines[5][1:]  # The first oligo of the pool with its own primers.
    Path("altered.fasta").write_text("\n".join(lines))
    assert "missing or altered: 1" in semai("inspect altered.fasta", 1)
    assert "not the whole order" in semai("plan altered.fasta", 1)
    Path("more.fasta").write_text(Path("order.fasta").read_text() + ">control\n" + "ACGT" * 40)
    assert "foreign: 1" in semai("inspect more.fasta", 1)


def test_the_tubes_page_has_every_primer_and_keeps_names_as_text(semai):
    semai("inspect order.fasta --out tube.html")
    page = Page("tube.html")
    assert page.texts.count(HOSTILE) == 2 and not page.tags.keys() & {"script", "b", "link", "img"}
    for name, _, primers in GROUPS:
        assert {name, primers.left, other_strand(primers.right)} <= set(page.texts)
    assert "semai retrieve READS --out files" in page.texts
    assert "already exists" in semai("inspect order.fasta --out tube.html", 1)
    assert "must end in .html" in semai("inspect order.fasta --out tube.pdf", 2)


def test_the_note_is_shown_and_stays_text(semai):
    semai_jax.store("data.bin", "noted.csv", note=f"Box 12\n{HOSTILE}")
    assert f"Note         {HOSTILE}" in semai("inspect noted.csv --out tube.html")
    page = Page("tube.html")
    assert f"Box 12\n{HOSTILE}" in page.texts and "script" not in page.tags
    assert "GCTTGTGGATTGACACCAAC" in page.texts  # The usual reverse primer, as it is ordered.


@pytest.mark.parametrize(("wanted", "index"), [("album/", 0), ("2", 1), ("1", 2)])
def test_a_pcr_amplifies_one_group_and_carries_a_little_over(semai, pools, wanted, index):
    options = "--coverage 30 --error-rate 0 --carry-over 0.1 --json"
    report = semai(f"simulate order.fasta --out r.fasta --pcr {wanted} {options}")
    reads, primers = Path("r.fasta").read_text().split()[1::2], GROUPS[index][2]
    own = sum(read[:20] in (primers.left, other_strand(primers.right)) for read in reads)
    chosen = len(pools[index].oligos)
    assert own / chosen == pytest.approx(30, rel=0.1) and report["coverage"] == own / chosen
    others = sum(len(pool.oligos) for pool in pools) - chosen
    assert report["reads_carried_over"] == len(reads) - own
    assert len(reads) - own == pytest.approx(30 * min(chosen, others) / 9, rel=0.2)


def test_a_group_returns_from_its_pcr_at_the_planned_coverage(semai):
    coverage = semai("plan order.fasta --json")["groups"][0]["coverage"]
    semai(f"simulate order.fasta --out r.fq --pcr album --profile illumina --coverage {coverage}")
    semai_jax.retrieve("r.fq", "back")
    assert [path.read_bytes() for path in Path("back").rglob("a.bin")] == [data_of(6000)]


def test_a_plan_is_what_inspect_advises_and_its_costs_add_up(semai):
    report = semai("plan order.fasta --profile nanopore --price 0.001 --read-price 2e3 --json")
    assert (
        report["coverage"] == semai("inspect order.fasta --json")["coverage_to_order"]["nanopore"]
    )
    assert report["coverage"] >= max(group["coverage"] for group in report["groups"])
    best = report["cheapest"]
    assert best["cost"] == min(choice["cost"] for choice in report["choices"] if choice["cost"])
    oligos = 0
    for name, size, primers in GROUPS:
        entry = Entry(name, "raw", b"", [Part(data_of(size), best["loss"])])
        oligos += len(encode([entry], Layout(200, primers)).oligos)
    reads = oligos * best["coverage"] * 0.996
    assert best["oligos"] == oligos
    assert best["cost"] == pytest.approx(0.2 * oligos + 0.002 * reads, abs=0.002)


def test_a_run_with_foreign_reads_needs_more_of_them(semai):
    rates = {"substitution_rate": 0.001, "insertion_rate": 0, "deletion_rate": 0, "spread": 0.5}
    Path("clean.json").write_text(json.dumps(rates))
    Path("mixed.json").write_text(json.dumps(rates | {"usable_share": 0.25}))
    clean = semai("plan order.fasta --profile clean.json --out plan.html --json")
    mixed = semai("plan order.fasta --profile mixed.json --json")
    assert mixed["coverage"] == clean["coverage"]
    assert mixed["reads"] == pytest.approx(4 * clean["reads"], abs=3)
    page = Page("plan.html")
    assert page.tags["svg"] == 2 and HOSTILE in page.texts and "script" not in page.tags


def test_a_plan_says_when_no_coverage_would_do(semai):
    said = semai("plan order.fasta --dropout 0.25")
    assert "No coverage would do" in said and "25.0% of the oligos" in said
    assert "again with --loss 0.26 or more" in said
    assert "No --loss would do" in semai("plan order.fasta --dropout 0.95")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("simulate order.fasta --out r.fq --pcr 4", 1, "no group '4'; use one of 1 (album)"),
        ("simulate order.fasta --out r.fq --carry-over 0.1", 2, "needs --pcr"),
        ("simulate order.fasta --out r.fq --pcr 1 --carry-over 5", 2, "from 0 to 0.5"),
        ("plan order.fasta --price 1", 2, "both --price and --read-price"),
        ("plan order.fasta --price 1 --read-price nan", 2, "a price must be a number"),
        ("plan order.fasta --profile gone.json", 1, "gone.json: No such file"),
    ],
)
def test_bad_options_get_one_line(semai, line, code, message):
    assert message in semai(line, code)
