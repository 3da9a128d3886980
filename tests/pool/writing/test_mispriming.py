"""The screen for pools that share a tube, against a scan of every site at every place."""

import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from semai_jax.dna.ragged import Reads
from semai_jax.pool.format import oligo
from semai_jax.pool.primers import DEFAULT, PAIRS
from semai_jax.pool.writing import screen
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.mispriming import could_misprime
from semai_jax.pool.writing.plan import Entry, Layout, Part, PartSize, nucleotides

ORDERED = [primer for pair in (*PAIRS, DEFAULT) for primer in pair.as_ordered]


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def letters(text):
    return np.frombuffer(text.encode(), np.uint8)


def plainly_near(text, own):
    """The rules that a strand of the oligo breaks."""
    broken = set()
    for strand, spared in zip((text, flip(text)), own.as_ordered, strict=True):
        primers = [primer for primer in ORDERED if primer != spared]
        sites = letters("".join(primers)).reshape(-1, 1, 20)
        if (sites != sliding_window_view(letters(strand), 20)).sum(axis=2).min() <= 5:
            broken.add("mismatches")
        parts = [strand[at : at + size] for size in range(17, 24) for at in range(len(strand))]
        if cdist(primers, parts, scorer=Levenshtein.distance).min() <= 3:
            broken.add("edits")
        if any(primer[-11:] in strand for primer in primers):
            broken.add("end")
    return broken


def damaged(primer, rng):
    """A primer that is just inside or just outside one of the rules."""
    bases, rule = list(primer), rng.choice(["mismatches", "edits", "end"])
    if rule == "end":
        return primer[-rng.choice([10, 11]) :]
    for place in rng.sample(range(20), rng.choice([5, 6] if rule == "mismatches" else [3, 4])):
        other = rng.choice("ACGT".replace(primer[place], ""))
        bases[place] = rng.choice([other, "", other + primer[place]]) if rule == "edits" else other
    return "".join(bases)


def test_the_table_finds_what_a_full_scan_finds():
    rng, own, oligos = random.Random(0), PAIRS[40], []
    for _ in range(500):
        site = rng.choice([str, flip])(damaged(rng.choice(ORDERED), rng))
        filler, place = "".join(rng.choices("ACGT", k=26 - len(site))), rng.randint(0, 6)
        oligos.append(own.left + filler[:place] + site + filler[place:] + own.right)
    broken = [plainly_near(text, own) for text in oligos]
    found = could_misprime(Reads.from_texts(oligos).bases.reshape(len(oligos), -1), own)
    assert found.tolist() == [bool(rules) for rules in broken]
    for rules in (set(), {"mismatches"}, {"edits"}, {"end"}):
        assert broken.count(rules) > 30


@pytest.mark.parametrize("primers", [PAIRS[0], PAIRS[95].turned()])
def test_no_oligo_of_a_group_is_near_another_primer(primers):
    pool = encode([Entry("flat", "raw", b"", [Part(bytes(1500))])], Layout(280, primers))
    assert not any(plainly_near(text, primers) for text in Reads.from_dense(pool.oligos).texts())


@pytest.mark.parametrize("primers", PAIRS[::19])
def test_the_screen_costs_no_density(primers):
    entries = [Entry("file.bin", "raw", b"", [PartSize(100_000)])]
    assert 8 * 100_000 / nucleotides(entries, Layout(280, primers)) > 1.58


def test_the_pass_rate_is_cautious_and_close():
    symbols = np.random.default_rng(0).integers(2, size=(8000, 400), dtype=np.uint8)
    inserts = oligo.write(symbols, np.arange(8000, dtype=np.uint64), oligo.Seal(240, 7, 40))
    share = screen.passes(inserts, PAIRS[3]).mean()
    assert share - 0.07 < screen.pass_rate(240, PAIRS[3]) < share
