import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from semai_jax.dna.bases import A, from_text, to_text
from semai_jax.dna.drift import ErrorRates
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.loose import writing
from semai_jax.pool.loose.directory import Directory
from semai_jax.pool.loose.format import Roster
from semai_jax.pool.loose.gathering import Gatherer, take_strands
from semai_jax.pool.loose.reading import chances_of_bases
from semai_jax.pool.primers import DEFAULT
from semai_jax.pool.writing import screen

ROSTER = Roster(16, lead=3, key=b"test", slots=2000, written=400)


@pytest.mark.parametrize("edits", [0, 1, 2])
def test_an_address_is_found_through_as_many_edits_as_are_allowed(edits):
    addresses, random = ROSTER.addresses()[:150], np.random.default_rng(edits)
    texts = []
    for address in addresses:
        text = to_text(address) + "ACGTAC"
        for _ in range(random.integers(4)):
            place, base = random.integers(15), random.choice(["", *"ACGT"])
            text = text[:place] + base + text[place + random.integers(2) :]
        texts.append(text)
    distances = [
        min(Levenshtein.distance(to_text(address), text[:end]) for end in range(12, 21))
        for address, text in zip(addresses, texts, strict=True)
    ]
    found = Directory([addresses]).find(Reads.from_texts(texts), edits)
    np.testing.assert_array_equal(found, np.where(np.less_equal(distances, edits), range(150), -1))


def test_foreign_reads_are_not_taken_for_strands():
    foreign = np.random.default_rng(0).integers(1, 5, (20_000, 80), dtype=np.uint8)
    gatherer = Gatherer([ROSTER], 80)
    taken = take_strands([gatherer], Reads.from_dense(foreign), [], last=True)
    assert taken.sum() == gatherer.gathered(ROSTER, ErrorRates(0, 0, 0)).reads <= 4


def test_a_strand_that_is_like_a_primer_or_all_one_base_is_mended():
    slots = np.arange(2)
    wanted = np.tile(from_text("ACGTTGCA" * 28), (2, 1))
    wanted[0, 100:120], wanted[1] = from_text(DEFAULT.left), A
    wanted[0, 102:120:4] = wanted[0, 102:120:4] % 4 + 1
    assert screen.primer_distance(wanted[:1], DEFAULT.left) <= 5
    costs = (ROSTER.spellings(slots, 224) != wanted[..., None]).astype(np.float32)
    written, inserts = writing.write(ROSTER, slots, costs, DEFAULT)
    assert written.tolist() == [0, 1]
    assert screen.passes(inserts, DEFAULT).all()
    np.testing.assert_array_equal(inserts[:, :16], ROSTER.addresses()[:2])


def test_more_reads_give_more_and_are_trusted_as_they_deserve():
    random = np.random.default_rng(0)
    strands = random.integers(1, 5, (80, 120), dtype=np.uint8)

    def noisy(strand):
        kept = strand[random.random(len(strand)) > 0.01]
        places = np.flatnonzero(random.random(len(kept)) < 0.01)
        return to_text(np.insert(kept, places, random.integers(1, 5, len(places))))

    right = []
    for depth in (1, 2, 5):
        clusters = Clusters.from_texts([[noisy(s) for _ in range(depth)] for s in strands])
        chances = chances_of_bases(clusters, 0 * strands, ErrorRates(0, 0.01, 0.01))
        right.append(np.mean(chances.argmax(-1) + A == strands))
        assert chances.max(-1).mean() == pytest.approx(right[-1], abs=0.06)
    assert right[0] + 0.03 < right[1] < 0.99 < right[2]
