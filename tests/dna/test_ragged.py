import numpy as np

from semai_jax.dna.ragged import Clusters, Reads


def test_reads_keep_their_order_and_empty_ones():
    reads = Reads.from_texts(["acgt", "", "GGN"])
    assert reads.texts() == ["ACGT", "", "GGN"]
    assert reads.take([2, -3, 1]).texts() == ["GGN", "ACGT", ""]
    assert Reads.from_dense([[1, 2, 0], [0, 0, 0], [4, 4, 3]]).texts() == ["AC", "", "TTG"]


def test_a_flipped_span_reverses_its_qualities_too():
    plain = Reads.from_texts(["AACGN"])
    reads = Reads(plain.bases, plain.offsets, np.arange(5, dtype=np.uint8))
    cut = reads.cut(np.array([1, 0]), np.array([5, 2]), np.array([True, False]))
    assert cut.texts() == ["NCGT", "AA"]
    assert cut.qualities.tolist() == [4, 3, 2, 1, 0, 1]


def test_joining_marks_missing_qualities_as_unknown():
    plain = Reads.from_texts(["AC"])
    scored = Reads(plain.bases, plain.offsets, np.array([7, 9], np.uint8))
    assert Reads.concatenate([plain, scored, plain]).qualities.tolist() == [0, 0, 7, 9, 0, 0]
    assert Reads.concatenate([plain, plain]).qualities is None
    assert len(Reads.concatenate([])) == 0


def test_clusters_from_labels_leave_out_the_unlabelled():
    clusters = Clusters.from_labels(Reads.from_texts("ACGTN"), [2, -1, 0, 2, 0])
    assert [clusters[i].texts() for i in range(3)] == [["G", "N"], [], ["A", "T"]]
    assert clusters.take([2, 1, 2]).members.tolist() == [0, 3, 0, 3]
