"""The vote, against the sequences that its reads were made from."""

import numpy as np
import pytest

from semai_jax.dna.consensus.voting import vote
from semai_jax.dna.ragged import Clusters

LENGTH = 120


def random_text(rng, length=LENGTH):
    return "".join(rng.choice(list("ACGT"), length))


def damaged(text, places, rng):
    """With a substitution, a deletion, or one or two inserted bases at each place."""
    for place in sorted(places, reverse=True):
        other = "ACGT"[("ACGT".index(text[place]) + 1) % 4]
        edits = [other, "", other + text[place], text[place] + other + "T"]
        text = text[:place] + rng.choice(edits) + text[place + 1 :]
    return text


def voted(clusters):
    sequences, owners, is_first = vote(Clusters.from_texts(clusters), LENGTH)
    assert owners[is_first].tolist() == list(range(len(clusters)))
    return np.array(sequences.texts()), owners, is_first


@pytest.mark.parametrize("size", [3, 4, 5])
def test_a_majority_undoes_errors_that_no_two_reads_share(size):
    rng = np.random.default_rng(size)
    truths = [random_text(rng) for _ in range(1500)]
    places = [*range(0, LENGTH - 12, 12), LENGTH - 1]
    clusters = [
        [damaged(truth, own, rng) for own in np.array_split(rng.permutation(places), size)]
        for truth in truths
    ]
    sequences, _, is_first = voted(clusters)
    assert np.mean(sequences[is_first] == truths) > 0.99


def test_the_truth_is_among_the_ties_of_two_reads():
    rng = np.random.default_rng(0)
    truths = [random_text(rng) for _ in range(300)]
    clusters = [[damaged(t, [0, 60], rng), damaged(t, [30, LENGTH - 1], rng)] for t in truths]
    sequences, owners, is_first = voted(clusters)
    assert {len(sequence) for sequence in sequences[~is_first]} == {LENGTH}
    assert np.mean([truth in sequences[owners == n] for n, truth in enumerate(truths)]) > 0.98


def test_strangers_have_no_vote_and_ties_are_bounded():
    rng = np.random.default_rng(0)
    truth = random_text(rng)
    strangers = [random_text(rng, LENGTH + 1), random_text(rng, 400), "A"]
    far = "".join("N" if place % 6 == 0 else base for place, base in enumerate(truth))
    sequences, owners, _ = voted([[*strangers, truth], [truth], [truth, far]])
    assert sequences[owners < 2].tolist() == [truth, truth]
    assert np.count_nonzero(owners == 2) == 256
