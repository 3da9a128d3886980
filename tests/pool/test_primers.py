import re

import pytest

from semai_jax.errors import UsageError
from semai_jax.pool.primers import DEFAULT, primers_or_default


def test_the_default_primers_never_change():
    assert str(DEFAULT) == "ACCGACCTTGCTAATGTGAG,GTTGGTGTCAATCCACAAGC"


def test_the_default_primers_are_balanced_and_pair_with_nothing():
    ordered = [DEFAULT.left, DEFAULT.other_strand[0]]
    complements = "-".join([DEFAULT.other_strand[1], DEFAULT.right])
    for primer in ordered:
        assert sorted(primer) == sorted("ACGT" * 5)
        assert not re.search(r"(.)\1\1", primer)
        assert not any(primer[i : i + 4] in complements for i in range(17))


def test_parsing_forgives_case_and_spaces():
    assert primers_or_default(f" {DEFAULT.left.lower()}, {DEFAULT.right}\n") == DEFAULT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DEFAULT.left, "as LEFT,RIGHT"),
        (f"ACGT,{DEFAULT.right}", "left primer has 4 bases"),
        (f"{DEFAULT.left},{DEFAULT.right}N", "right primer holds 'N'"),
        (f"{DEFAULT.left},{DEFAULT.other_strand[1]}", "reverse complement"),
    ],
)
def test_bad_primers_are_refused_with_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        primers_or_default(text)


def test_primers_may_be_a_pair():
    assert primers_or_default((DEFAULT.left, DEFAULT.right.lower())) == DEFAULT
    with pytest.raises(UsageError, match="two primers"):
        primers_or_default((DEFAULT.left,))
