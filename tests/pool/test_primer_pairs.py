"""The shipped pairs, against plain versions of the rules that they were designed to."""

import hashlib
import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from semai_jax.pool.primers import DEFAULT, PAIRS, Primers, pair_number

SCRIPT = Path(__file__).parents[2] / "scripts" / "design_primers.py"
ORDERED = [primer for pair in PAIRS for primer in pair.as_ordered]
WITH_DEFAULT = [*ORDERED, *DEFAULT.as_ordered]


def flip(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def stretches(text, size):
    return [text[start : start + size] for start in range(len(text) - size + 1)]


@pytest.fixture(scope="module")
def primer3():
    return pytest.importorskip("primer3")


@pytest.fixture(scope="module")
def script(primer3):
    return runpy.run_path(str(SCRIPT))


def test_the_pairs_never_change():
    """Pools exist as molecules. If this fails, put the table back."""
    digest = hashlib.sha256(" ".join(map(str, PAIRS)).encode()).hexdigest()
    assert (len(PAIRS), digest[:32]) == (96, "574aba2597cb425c4f2b35b3c794d91b")


def test_the_script_gives_the_first_pairs(script):
    assert list(itertools.islice(script["design"](0), 16)) == ORDERED[:16]


def test_the_reverse_primer_is_ordered_as_the_other_strand():
    assert DEFAULT.as_ordered == ("ACCGACCTTGCTAATGTGAG", "GCTTGTGGATTGACACCAAC")


def test_a_pair_has_its_number_on_either_strand():
    assert [pair_number(pair) for pair in PAIRS] == list(range(1, 97))
    assert pair_number(Primers(flip(PAIRS[6].right), flip(PAIRS[6].left))) == 7
    assert pair_number(DEFAULT) is pair_number(Primers(PAIRS[0].left, PAIRS[1].right)) is None


def test_each_primer_is_balanced_and_does_not_pair_with_itself():
    for primer in ORDERED:
        assert re.fullmatch("[ACGT]{20}", primer)
        assert 9 <= len(re.findall("[GC]", primer)) <= 11
        assert not re.search(r"(.)\1{3}", primer)
        assert not any(flip(stretch) in primer for stretch in stretches(primer, 5))


def test_the_primers_are_far_apart_on_both_strands():
    strands = [*WITH_DEFAULT, *map(flip, WITH_DEFAULT)]
    distances = cdist(strands, strands, scorer=Levenshtein.distance)
    assert distances[~np.eye(len(strands), dtype=bool)].min() >= 9
    words = [word for strand in strands for word in stretches(strand, 9)]
    assert len(set(words)) == len(words)


def test_the_primers_are_far_from_the_adapters(script):
    adapters = [strand(text) for text in script["ADAPTERS"].values() for strand in (str, flip)]
    parts = [part for text in adapters for size in range(12, 29) for part in stretches(text, size)]
    assert cdist(ORDERED, parts, scorer=Levenshtein.distance).min() >= 8


def test_melting_hairpins_and_dimers(primer3):
    for primer in ORDERED:
        assert 55 <= primer3.calc_tm(primer) <= 60
        assert 55 <= primer3.calc_tm(primer, dv_conc=0, dntp_conc=0, dna_conc=250) <= 60
        assert primer3.calc_hairpin(primer).tm < 40
    couples = itertools.combinations_with_replacement(WITH_DEFAULT, 2)
    assert min(primer3.calc_heterodimer(*couple).dg for couple in couples) > -9000
