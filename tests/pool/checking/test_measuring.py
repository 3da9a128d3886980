import numpy as np
import pytest

from semai_jax.dna.ragged import Reads
from semai_jax.pool.checking import error_rates, seeds
from semai_jax.pool.checking.design import Design
from semai_jax.pool.checking.evenness import fit_evenness
from semai_jax.pool.checking.matching import Matcher
from semai_jax.pool.checking.report import Fates

ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCA"


def rates(report):
    return [report.substitution_rate, report.insertion_rate, report.deletion_rate]


@pytest.mark.parametrize(
    ("errors", "copies"), [((0.001, 0.0005, 0.0005), 30), ((0.02, 0.05, 0.05), 10)]
)
@pytest.mark.parametrize("adapters", [0, 30])
def test_the_rates_are_those_of_the_errors_that_were_made(errors, copies, adapters, lab):
    oligos = lab.pool(100)
    reads = [lab.dna(adapters) + lab.read(o, *errors) + lab.dna(adapters) for o in oligos * copies]
    report = lab.check(reads, oligos)
    assert rates(report) == pytest.approx(lab.true_rates(), rel=0.05)
    assert report.fates.whole > 0.98 * len(reads) and report.missing_oligos == []


def test_a_sample_stands_for_all_the_reads_wherever_the_bad_ones_are(lab, monkeypatch):
    monkeypatch.setattr(error_rates, "_CELLS", 1_000_000)
    oligos = lab.pool(100)
    reads = oligos * 30 + [lab.read(oligo, 0.03) for oligo in oligos * 10]
    assert lab.check(reads, oligos).error_rate == pytest.approx(lab.true_rates()[0] / 4, rel=0.1)


def test_errors_are_placed_on_the_oligo_as_it_was_ordered(lab):
    oligos = lab.pool(200)
    changed = [o[:30] + lab.flip(o[30]) + o[31:] for o in oligos]
    places = lab.check([lab.read(o) for o in changed + oligos * 3], oligos).errors_by_place
    assert places.substitutions == pytest.approx(0.25 * (np.arange(140) == 30), abs=0.01)


def test_short_ends_are_no_errors_but_a_long_deletion_is(lab):
    oligos = lab.pool(300, 160)
    reads = [lab.read(o[lab.rng.randrange(9) : -lab.rng.randrange(1, 40)]) for o in oligos * 2]
    assert lab.check(reads, oligos).error_rate < 1e-5
    reads = [lab.read(o) for o in oligos * 2 + [o[:80] + o[110:] for o in oligos[:20]]]
    report = lab.check(reads, oligos)
    assert report.deletion_rate == pytest.approx(20 * 30 / (620 * 200), rel=0.1)
    assert report.coverage == pytest.approx(620 / 300)


def test_a_gap_between_all_mates_is_unread_and_not_deleted(lab):
    oligos = lab.pool(100, 240)
    report = lab.check([lab.read(o[:125] + o[-125:]) for o in oligos * 3], oligos)
    assert report.coverage == 3 and report.deletion_rate < 0.002
    assert "middle" in report.verdict.headline


def test_every_read_has_one_fate(lab):
    oligos = lab.pool(200, 150)
    reads = [lab.read(oligo, 0.01) for oligo in oligos[3:] * 2]
    reads += ["".join(lab.read(o, 0.01) + lab.dna(25) for o in oligos[3:8])] * 4
    reads += [lab.read(oligo[40:100]) + ADAPTER + lab.dna(50) for oligo in oligos[10:40]]
    reads += [lab.read(lab.left + lab.right) + ADAPTER + lab.dna(50) for _ in range(10)]
    reads += [lab.read(lab.left[:-3] + lab.right) for _ in range(5)] + [ADAPTER + "G" * 99]
    reads += [lab.read(oligo) for oligo in lab.pool(70, 150)]
    reads += [lab.dna(length) for length in [190] * 500 + [5000, 60_000]] + ["N" * 190]
    report = lab.check(reads, oligos)
    assert report.fates == Fates(398, 30, 0, 16, 70, 503)
    assert report.coverage == pytest.approx((394 + 20 + 30) / 200)
    assert report.usable_share == pytest.approx(428 / len(reads))
    assert report.missing_oligos == ["0", "1", "2"]
    assert sum(report.read_lengths.matched) == 428 and sum(report.read_lengths.other) == 589


@pytest.mark.parametrize(("in_design", "in_reads"), [(True, False), (False, True)])
def test_the_primers_may_be_in_the_design_alone_or_in_the_reads_alone(in_design, in_reads, lab):
    whole = lab.pool(100)
    bare = [oligo[20:-20] for oligo in whole]
    reads = [lab.read(oligo, 0.01, 0.01, 0.01) for oligo in (whole if in_reads else bare) * 10]
    report = lab.check(reads + [lab.left + lab.right] * 9, whole if in_design else bare)
    assert report.fates == Fates(1000, 0, 0, 9, 0, 0)
    assert rates(report) == pytest.approx(lab.true_rates(), rel=0.08)


def variants(lab):
    gene = lab.dna(120)
    return [gene] + [
        gene[:n] + b + gene[n + 1 :] for n in range(120) for b in "ACGT" if b != gene[n]
    ]


DESIGNS = {
    "variants of one gene": lambda lab: [lab.left + gene + lab.right for gene in variants(lab)],
    "pairs that differ late": lambda lab: [o + b + "CAGT" * 4 for o in lab.pool(99) for b in "AC"],
    "tiles": lambda lab: [g[n : n + 100] for g in [lab.dna(2000)] for n in range(0, 1900, 7)],
    "parts of each other": lambda lab: [o[:n] for o in lab.pool(50) for n in (70, 100, 140)],
    "guides": lambda lab: lab.pool(500, 20),
    "mixed lengths": lambda lab: [lab.dna(length) for length in [*range(16, 300, 3), 2000]],
    "one oligo": lambda lab: lab.pool(1),
}


@pytest.mark.parametrize("kind", DESIGNS)
def test_each_clean_read_goes_to_its_own_oligo(kind, lab):
    oligos = DESIGNS[kind](lab)
    matcher = Matcher(Design.of(Reads.from_texts(oligos)))
    matches = matcher.match(Reads.from_texts(map(lab.read, oligos)))
    assert matches["oligo"].tolist() == matches["read"].tolist() == list(range(len(oligos)))
    assert not matches["edits"].any() and not matches["tied"].any()


def test_a_large_designs_sparse_index_finds_noisy_reads(lab, monkeypatch):
    monkeypatch.setattr(seeds, "_MAX_ENTRIES", 20_000)
    oligos = lab.pool(500, 200)
    reads = Reads.from_texts(lab.read(oligo, 0.02, 0.02, 0.02) for oligo in oligos)
    matches = Matcher(Design.of(Reads.from_texts(oligos))).match(reads)
    assert (matches["oligo"] == matches["read"]).all() and len(matches) >= 495


def test_mixed_bases_match_anything_and_prove_nothing(lab):
    oligos = [lab.dna(40) + "N" * 30 + lab.dna(40) for _ in range(200)]
    reads = [lab.read(oligo.replace("N" * 30, lab.dna(30))) for oligo in oligos]
    report = lab.check(reads + [lab.dna(110) for _ in range(500)], oligos)
    assert report.fates == Fates(200, 0, 0, 0, 0, 500) and report.error_rate < 1e-4


def test_duplicates_share_their_reads(lab):
    distinct = lab.pool(50)
    oligos = distinct + distinct[:10]
    report = lab.check([lab.read(o) for o in oligos * 20 if o != distinct[0]], oligos)
    assert report.missing_oligos == ["0", "50"] and report.oligos == 60
    assert report.coverage == pytest.approx(58 * 20 / 60) and report.spread < 0.05


def test_groups_that_were_not_amplified_are_left_out(lab):
    ends = [(lab.dna(20), lab.dna(20)) for _ in range(12)]
    oligos = [left + lab.dna(80) + right for _ in range(30) for left, right in ends]
    chosen = oligos[5::12]
    report = lab.check([lab.read(o) for o in chosen[1:] * 20 + oligos[:12:4] * 9], oligos)
    assert [group.amplified for group in report.groups] == [n == 5 for n in range(12)]
    assert report.groups[5].primers == ",".join(ends[5])
    assert (report.oligos, report.missing_oligos, report.fates.other_groups) == (30, ["5"], 27)

    report = lab.check([lab.read(o) for o in oligos * 5 if o not in chosen], oligos)
    assert "1 of 12 groups had almost no reads" in report.verdict.headline


@pytest.mark.parametrize(
    ("coverage", "spread", "dropout"), [(8, 0.3, 0), (4, 1.3, 0), (30, 0.6, 0.1), (9000, 1, 0.02)]
)
def test_the_spread_is_that_of_the_abundances_without_the_sampling(coverage, spread, dropout):
    rng = np.random.default_rng(0)
    counts = rng.poisson(coverage * rng.lognormal(-(spread**2) / 2, spread, 20_000))
    fit = fit_evenness(counts * (rng.random(len(counts)) >= dropout))
    assert fit.spread == pytest.approx(spread, rel=0.04)
    assert fit.dropout == pytest.approx(dropout, abs=0.01)
    assert fit.spread_error < 0.03


def test_advice_follows_the_data(lab):
    oligos = lab.pool(600, 40)
    counts = np.random.default_rng(0).poisson(3, 600)
    thin = str(lab.check(list(np.repeat(oligos, counts)), oligos))
    assert "Chance can explain" in thin and "depends" not in thin
    lost = str(lab.check(list(np.repeat(oligos[:500], counts[:500] + 9)), oligos))
    assert "would not find" in lost and "place in the order" in lost
    once = lab.check(oligos[:100], oligos)
    assert once.spread is None and not once.is_profile and "too few to tell" in str(once)


def test_errors_in_bursts_keep_their_kinds(lab):
    def read(oligo):
        pieces = [oligo[n : n + 2] for n in range(0, len(oligo), 2)]
        for n, piece in enumerate(pieces):
            if (draw := lab.rng.random()) < 0.07:
                pieces[n], lab.made["deletion"] = "", lab.made["deletion"] + 2
            elif draw < 0.1:
                pieces[n] = "".join(lab.rng.choice("ACGT".replace(base, "")) for base in piece)
                lab.made["substitution"] += 2
        lab.made["bases"] += len(oligo)
        return "".join(pieces)

    oligos = lab.pool(100)
    report = lab.check([read(oligo) for oligo in oligos * 6], oligos)
    assert rates(report) == pytest.approx(lab.true_rates(), rel=0.1, abs=0.002)
