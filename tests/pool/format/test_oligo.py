import itertools
import re

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.ragged import Reads
from semai_jax.errors import UsageError
from semai_jax.pool.format import oligo, runlimit
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.writing import screen
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

GC_RICH = Primers("GCCGTGCACGGACCTGAGGG", "CCCAGCGGTCGCATGCCGTC")
LOPSIDED = Primers("ACGTTCAGGTCA", "TTTCGTCGGCAGCGTCAGATGTGTATAAGAGACAG")


def single_edits(text):
    for at in range(len(text) + 1):
        yield from (text[:at] + base + text[at:] for base in "ACGT")
        yield from (text[:at] + base + text[at + 1 :] for base in [*"ACGTN", ""])


def nearest_stretch(primer, text):
    row = [0] * (len(text) + 1)
    for i, base in enumerate(primer, 1):
        above, row = row, [i]
        for j, letter in enumerate(text):
            row.append(min(above[j] + (base != letter), above[j + 1] + 1, row[j] + 1))
    return min(row)


def test_place_values_count_the_sequences_without_a_long_run():
    for length in range(7):
        texts = ("A" + "".join(bases) for bases in itertools.product("ACGT", repeat=length))
        valid = sum(not re.search(r"(.)\1{3}", text) for text in texts)
        assert runlimit.PLACE_VALUES[length] == valid


@pytest.mark.parametrize("length", [50, 61, 240, 350])
def test_numbers_survive_spelling(length):
    bits = np.random.default_rng(0).integers(2, size=(300, runlimit.capacity(length)), dtype="u1")
    bits[0], bits[1] = 0, 1
    bases = runlimit.spell(bits, length)
    np.testing.assert_array_equal(runlimit.parse(bases), bits)
    assert not any(re.search(r"(.)\1{3}", text) for text in Reads.from_dense(bases).texts())


@pytest.mark.parametrize("seal", [oligo.Seal(240, 2**32 + 5, 35), oligo.Seal(60, 0, 64)])
def test_every_single_edit_fails_the_check_and_is_repaired(seal):
    addresses = np.array([77], np.uint64)
    insert = oligo.write(np.ones((1, 40), np.uint8), addresses, seal)
    (text,) = Reads.from_dense(insert).texts()
    # An N counts as an A, rightly or not.
    edited = Reads.from_texts({e for e in single_edits(text) if e.replace("N", "A") != text})
    assert oligo.locate(Reads.from_dense(insert), seal.key, seal.tag_bits) == 77
    assert oligo.locate(edited, seal.key, seal.tag_bits).min() > 1000

    rows, inserts, found = oligo.repair(edited, seal, 70, np.ones(10, bool))
    assert len(rows) == len(edited)
    assert (found == 77).all()
    assert oligo.read(inserts, found, seal, 40).all()


def test_an_edit_at_either_end_is_repaired_whatever_the_bases_there():
    seal, addresses = oligo.Seal(57, 3, 48), np.arange(200, dtype=np.uint64)
    texts = Reads.from_dense(oligo.write(np.zeros((200, 8), np.uint8), addresses, seal)).texts()
    assert {text[0] for text in texts} == {text[-1] for text in texts} == set("ACGT")
    edits = [lambda text: text[1:], lambda text: text[:-1]]
    edits += [f"{base}{{}}".format for base in "ACGT"] + [f"{{}}{base}".format for base in "ACGT"]
    for edit in edits:
        reads = Reads.from_texts(list(map(edit, texts)))
        _, inserts, _ = oligo.repair(reads, seal, 0, np.ones(200, bool))
        assert Reads.from_dense(inserts).texts() == texts


def test_repair_takes_only_wanted_addresses():
    seal = oligo.Seal(100, 9, 40)
    inserts = oligo.write(np.zeros((3, 8), np.uint8), np.arange(3, dtype=np.uint64), seal)
    rows, _, found = oligo.repair(Reads.from_dense(inserts[:, 1:]), seal, 0, np.arange(3) != 1)
    assert rows.tolist() == found.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("length", "primers"),
    [
        (280, DEFAULT),
        (100, DEFAULT),
        (101, DEFAULT),
        (350, GC_RICH),
        (130, GC_RICH),
        (100, LOPSIDED),
    ],
)
@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_every_oligo_keeps_the_constraints(length, primers, byte):
    pool = encode([Entry("flat", "raw", b"", [Part(byte * 6000)])], Layout(length, primers))
    oligos = Reads.from_dense(pool.oligos).texts()
    assert len(set(oligos)) == len(oligos)
    for text in oligos:
        assert re.fullmatch(f"{primers.left}[ACGT]+{primers.right}", text)
        assert len(text) == length
        assert not re.search(r"(.)\1{3}", text)
        assert 45 * length <= 100 * len(re.findall("[GC]", text)) <= 55 * length
    inserts = pool.oligos[:, len(primers.left) : -len(primers.right)]
    for primer in (primers.left, primers.right, *primers.other_strand):
        assert screen.primer_distance(inserts, primer).min() > screen.primer_clearance(primer)
    texts = Reads.from_dense(inserts).texts()
    assert min(map(Levenshtein.normalized_distance, texts, texts[1:], strict=False)) > 0.3


@pytest.mark.parametrize("primer", [DEFAULT.left, DEFAULT.left * 3])
def test_primer_distance_matches_dynamic_programming(primer):
    inserts = np.random.default_rng(1).integers(1, 5, (12, 90), np.uint8)
    inserts[0, 9:27] = Reads.from_texts([primer[:9] + primer[11:20]]).bases
    expected = [nearest_stretch(primer, text) for text in Reads.from_dense(inserts).texts()]
    assert screen.primer_distance(inserts, primer).tolist() == expected


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [("ACGTAAAACGTCAGTC", DEFAULT.right, "run over 3"), ("GC" * 12, "CGGCCG" * 4, "balanced")],
)
def test_primers_that_rule_out_the_constraints_are_refused(left, right, message):
    with pytest.raises(UsageError, match=message):
        encode([Entry("a", "raw", b"", [Part(b"a")])], Layout(100, Primers(left, right)))
