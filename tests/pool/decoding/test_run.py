"""Raw reads in every state, made by plain Python that shares nothing with the product's channel."""

import itertools
import random

import numpy as np
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding import decode, inserts, search
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.reads import RunTally
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

OWN = Primers("CATGCCTAGGATCGTTACAG", "GACTTGCAGTACCGTAGTCA")
OTHER = Primers("TGACGCATTCAGGCTATCAG", "CTGAAGTCGCTTAGACGTCA")
ILLUMINA = Primers("ACACGACGCTCTTCCGATCT", "AGATCGGAAGAGCACACGTC")
NANOPORE_ADAPTER = "TTTTCCTGTACTTCGTTCAGTTACGTATTGCT"


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


class Lab:
    def __init__(self):
        self.rng, self.files = random.Random(0), []

    def dna(self, length):
        return "".join(self.rng.choices("ACGT", k=length))

    def pool(self, size=2000, length=280, primers=DEFAULT, loss=0.1):
        self.files.append(self.rng.randbytes(size))
        entry = Entry("file", "raw", b"", [Part(self.files[-1], loss)])
        return Reads.from_dense(encode([entry], Layout(length, primers)).oligos).texts()

    def noisy(self, text, rate, kinds):
        def damaged(base):
            kind = self.rng.choice(kinds)
            other = self.rng.choice("ACGT".replace(base, ""))
            return {"s": other, "i": base + self.dna(1), "d": ""}[kind]

        return "".join(damaged(base) if self.rng.random() < rate else base for base in text)

    def read(self, molecules, rate=0.01, coverage=8, kinds="sid"):
        turns = (self.rng.choice([str, flip])(text) for text in molecules * coverage)
        return [self.noisy(text, rate, kinds) for text in turns]

    def broken(self, reads, chance, tail=""):
        pieces = []
        for read in reads:
            cuts = [place for place in range(len(read)) if self.rng.random() < chance]
            pieces += [read[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, None], strict=True)]
        tails = (self.rng.choices(tail, k=self.rng.randint(6, 8)) if tail else "" for _ in pieces)
        return [piece + "".join(next(tails)) for piece in pieces if len(piece) > 25]

    def decode(self, reads, hints=(), tally=None):
        reads = self.rng.sample(reads, len(reads))
        batches = (Reads.from_texts(reads[at : at + 500]) for at in range(0, len(reads), 500))
        return decode_run(batches, hints, tally)

    def decode_mates(self, molecules, length):
        """As `read_batches` hands over mates that do not overlap."""
        tally = RunTally()
        tally.add_pairs(len(molecules), np.full((len(molecules), 2), length))
        return self.decode([text[:length] + text[-length:] for text in molecules], tally=tally)

    def got_everything(self, result):
        back = [pool.entries[0].parts[0].data for pool in result.decoded.pools]
        return set(back) == set(self.files) and not result.decoded.unreadable


@pytest.fixture
def lab():
    return Lab()


def bare(oligos):
    return [oligo[20:-20] for oligo in oligos]


def concatemers(lab, oligos, each):
    molecules = lab.read(oligos, 0, 12)
    lab.rng.shuffle(molecules)
    return ["".join(molecules[at : at + each]) for at in range(0, len(molecules), each)]


def barcoded(lab, oligos):
    barcodes = [NANOPORE_ADAPTER + lab.dna(32) for _ in range(3)]
    tagged = zip(lab.read(oligos, 0, 12), itertools.cycle(barcodes))
    return lab.read([barcode + text + flip(barcode)[:40] for text, barcode in tagged], 0.06, 1)


RUNS = {
    "own primers": lambda lab: lab.read(lab.pool(primers=OWN)),
    "own primers, in the order itself": lambda lab: lab.pool(10, primers=OWN),
    "own primers, behind adapters and molecular barcodes": lambda lab: lab.read(
        [NANOPORE_ADAPTER + lab.dna(10) + oligo for oligo in lab.pool(primers=OWN) * 15], 0.05, 1
    ),
    "short primers": lambda lab: lab.read(
        lab.pool(primers=Primers("ACGTCAGTGCAT", "GTCATGACCTGA"))
    ),
    "primers that end alike, as Illumina's adapters do": lambda lab: lab.read(
        lab.pool(5000, primers=ILLUMINA), 0.08, 20
    ),
    "adapters in place of primers": lambda lab: lab.read(
        [NANOPORE_ADAPTER + text + OWN.right for text in lab.read(bare(lab.pool(5000)), 0, 12)],
        0.06,
        1,
    ),
    "one adapter at both ends": lambda lab: lab.read(
        [
            NANOPORE_ADAPTER + text + flip(NANOPORE_ADAPTER)[:13]
            for text in bare(lab.pool(9000, 200))
        ],
        0.06,
        12,
    ),
    "three pairs of primers": lambda lab: lab.read(
        lab.pool() + lab.pool(primers=OWN) + lab.pool(300, 150, OTHER)
    ),
    "one primer shared": lambda lab: lab.read(
        lab.pool() + lab.pool(primers=Primers(DEFAULT.left, OWN.right))
    ),
    "twenty lengths": lambda lab: lab.read(
        [oligo for length in range(150, 190, 2) for oligo in lab.pool(100, length)], 0.03, 8
    ),
    "no primers": lambda lab: lab.read(bare(lab.pool()), 0.05, 12),
    "no primers, one read each": lambda lab: lab.read(bare(lab.pool()), 0, 1),
    "stubs of primers": lambda lab: lab.read([oligo[14:-15] for oligo in lab.pool()]),
    "with and without primers": lambda lab: lab.read(lab.pool() + bare(lab.pool())),
    "dimers": lambda lab: lab.read(concatemers(lab, lab.pool(500, 120), 2), 0.03, 1),
    "concatemers": lambda lab: lab.read(concatemers(lab, lab.pool(primers=OWN), 9), 0.04, 1),
    "no far primer": lambda lab: [oligo[:150] for oligo in lab.pool(length=170) * 2],
    "single ends": lambda lab: [read[:150] for read in lab.read(lab.pool(), 0.005, 14)],
    "single ends that only touch": lambda lab: [
        read[:150] for read in lab.read(lab.pool(length=300), 0, 12)
    ],
    "single ends that outrun the oligo": lambda lab: [
        (read + "AGATCGGAAGAGC" + lab.dna(50))[:150] for read in lab.read(bare(lab.pool(500, 120)))
    ],
    "broken": lambda lab: lab.broken(lab.read(lab.pool(primers=OWN), 0.003, 14), 0.015),
    "broken, with tails and no primers": lambda lab: lab.broken(
        lab.read(bare(lab.pool(loss=0.3)), 0.003, 25), 0.015, tail="CT"
    ),
    "broken and noisy": lambda lab: lab.broken(lab.read(lab.pool(), 0.05, 40), 0.006),
    "among foreign reads": lambda lab: (
        lab.read(bare(lab.pool(1000, 190)), 0.2, 25) + [lab.dna(150) for _ in range(8000)]
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_every_file_comes_back(lab, name):
    assert lab.got_everything(lab.decode(RUNS[name](lab)))


@pytest.mark.parametrize("kinds", ["sd", "sid", "s", "siii", "sddd"])
@pytest.mark.parametrize("cut", [bare, list])
def test_a_quarter_of_the_bases_may_be_wrong(lab, kinds, cut):
    result = lab.decode(lab.read(cut(lab.pool(1500, 190)), 0.25, 30, kinds))
    assert lab.got_everything(result)
    report = result.decoded.pools[0].report
    assert report.coverage == pytest.approx(30, rel=0.1)
    assert report.error_rate == pytest.approx(0.25, abs=0.035)


@pytest.mark.parametrize(
    "hint",
    [
        (OWN.left, OWN.right),
        (OWN.left, flip(OWN.right)),
        (flip(OWN.right), OWN.left),
        (flip(OWN.right), flip(OWN.left)),
        (OWN.right, OWN.left),
    ],
)
def test_a_hint_may_be_given_any_way_round(lab, hint, monkeypatch):
    monkeypatch.setattr(search, "discover_primers", lambda reads: [])
    result = lab.decode(lab.read(lab.pool(primers=OWN), 0.03), [OTHER, Primers(*hint)])
    assert lab.got_everything(result)
    assert result.primers == [OWN]


def test_a_hint_finds_a_pool_that_is_a_tiny_part_of_the_run(lab, monkeypatch):
    monkeypatch.setattr(search, "discover_primers", lambda reads: [])
    batches = [[lab.dna(60) for _ in range(500)], lab.read(lab.pool(100, primers=OWN), 0.05, 15)]
    result = decode_run(map(Reads.from_texts, batches), [Primers(OWN.left, flip(OWN.right))])
    assert lab.got_everything(result)
    assert result.primers == [OWN]


def test_a_noisy_pool_does_not_hide_one_that_did_not_open(lab):
    ours, other = lab.read(lab.pool(), 0.1, 20), lab.read(lab.pool(10_000, primers=OWN), 0.1, 1)
    assert lab.decode(ours + other).decoded.unreadable


def test_only_the_true_primers_are_reported_behind_barcodes(lab):
    result = lab.decode(barcoded(lab, lab.pool(5000, primers=OWN)))
    assert lab.got_everything(result)
    assert result.primers == [OWN]


def test_pools_are_found_while_the_reads_stream_past(lab, monkeypatch):
    monkeypatch.setattr(decode, "FIRST_BACKLOG", 1000)
    reads = lab.read(lab.pool(primers=OWN) + bare(lab.pool()) + lab.pool(), 0.01, 40)
    result = lab.decode(reads)
    assert lab.got_everything(result)
    assert sum(pool.report.reads for pool in result.decoded.pools) == len(reads)
    assert set(result.primers) == {OWN, DEFAULT}


@pytest.mark.parametrize("primers", [DEFAULT, OWN, OWN.turned()], ids=["default", "own", "turned"])
def test_a_large_run_is_decoded_as_it_comes_though_no_read_is_exact(lab, monkeypatch, primers):
    monkeypatch.setattr(decode, "FIRST_BACKLOG", 200)
    oligos = lab.pool(100_000, primers=primers)
    reads = lab.read(oligos * 3, 0, 1)
    places = (lab.rng.randrange(40, 240) for _ in reads)
    reads = [
        read[:at] + lab.noisy(read[at], 1, "sid") + read[at + 1 :]
        for read, at in zip(reads, places, strict=True)
    ]
    monkeypatch.setattr(inserts, "take_in_clusters", lambda _, r, last: np.zeros(len(r), bool))
    monkeypatch.setattr(search.Search, "salvage", lambda *_: None)
    result = lab.decode(reads)
    assert lab.got_everything(result) and result.primers == [primers]
    assert result.decoded.pools[0].report.reads == len(reads)


def test_foreign_reads_are_not_held_without_end(lab, monkeypatch):
    monkeypatch.setattr(decode, "FIRST_BACKLOG", 1000)
    monkeypatch.setattr(search, "_MAX_FOREIGN_BASES", 400_000)
    monkeypatch.setattr(search, "SAMPLE", 400)
    held, discover = [], search.discover_primers
    monkeypatch.setattr(search, "discover_primers", lambda r: held.append(len(r)) or discover(r))
    reads = lab.read(lab.pool(primers=OWN), 0.01, 20) + [lab.dna(200) for _ in range(20_000)]
    assert lab.got_everything(lab.decode(reads))
    assert max(held) < 3000


def test_a_few_bases_between_the_mates_are_guessed(lab):
    assert lab.got_everything(lab.decode_mates(lab.read(lab.pool(length=303), 0.001), 150))


def test_broken_strands_are_not_reported_as_deletions(lab):
    result = lab.decode(lab.broken(lab.read(lab.pool(), 0.004, 20, "s"), 0.015, tail="CT"))
    report = result.decoded.pools[0].report
    assert report.partial_share > 0.8
    assert report.substitution_rate == pytest.approx(0.004, abs=0.001)
    assert report.deletion_rate + report.insertion_rate < 0.001


@pytest.mark.parametrize("primers", [DEFAULT, OWN, None])
def test_a_pool_that_does_not_open_is_reported(lab, primers):
    ours, other = lab.pool(), lab.pool(10_000, primers=primers or DEFAULT)
    result = lab.decode(lab.read(ours) + lab.read(other if primers else bare(other), 0.04, 1))
    (unreadable,) = result.decoded.unreadable
    assert "look like another pool's" in unreadable.reason


def test_foreign_reads_are_not_taken_for_a_pool(lab):
    genome, amplicon = lab.dna(5000), "ACGTTGCATG" + "".join(lab.rng.choices(["AC", "GT"], k=130))
    starts = lab.rng.choices(range(4700), k=1000)
    foreign = [genome[at : at + 280] for at in starts] + [amplicon] * 300
    foreign += [DEFAULT.left + lab.dna(240) + DEFAULT.right for _ in range(500)]
    assert lab.got_everything(
        lab.decode(lab.read(lab.pool(), 0.1, 15) + lab.read(foreign, 0.01, 1))
    )


FAILURES = {
    "too short, at 36 nt": lambda lab: [read[:36] for read in lab.read(lab.pool())],
    "80 nt of each oligo": lambda lab: [
        read[:100] for read in lab.read(lab.pool(10_000), 0.001, 6)
    ],
    "broken into pieces": lambda lab: lab.broken(lab.read(lab.pool(10_000), 0.003, 1), 0.02),
    "as dimers of primers are": lambda lab: [DEFAULT.left + DEFAULT.right] * 100,
    "a code that is not ours": lambda lab: lab.read(
        [text[::-1] for text in lab.pool(20_000)], 0, 4
    ),
    "look foreign": lambda lab: [lab.dna(280) for _ in range(1000)],
    "sequence more": lambda lab: lab.read(lab.pool(10_000), 0.06, 1),
    "very noisy": lambda lab: lab.read(bare(lab.pool(length=190)), 0.5, 20),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_the_cause_is_named_when_nothing_returns(lab, cause):
    result = lab.decode(FAILURES[cause](lab))
    assert not any(pool.entries[0].parts[0].data for pool in result.decoded.pools)
    assert cause in result.cause.explanation


@pytest.mark.parametrize(("length", "mates"), [(280, 125), (330, 150), (200, 75)])
def test_the_bases_that_mates_never_read_are_counted(lab, length, mates):
    result = lab.decode_mates(lab.read(lab.pool(20_000, length), 0.001, 3), mates)
    assert result.cause.kind == "too short"
    assert f" {length - 2 * mates} nt of each oligo were never read" in result.cause.explanation


@pytest.mark.parametrize("reads", [[""], ["ACGT"], ["N" * 240] * 50, ["A" * 240, "AC" * 900] * 30])
def test_reads_of_no_pool(lab, reads):
    result = lab.decode(reads)
    assert result.decoded == ([], [])
    assert result.cause.kind in ("too short", "foreign")
