from fractions import Fraction

import jax
import numpy as np
import pytest

from semai_jax.dna.bases import from_text
from semai_jax.dna.read_selection import screen


def algorithm_1(reads, k, w, K):
    """The paper's pseudocode, line by line, on strings. Also says if the K-mers were needed."""
    v = len(reads)
    X = [[read[j] if j < len(read) else None for j in range(k)] for read in reads]
    Q = [[-v] * k for _ in range(v)]
    q = [0] * v
    for i in range(v):
        for j in range(k):
            if X[i][j] is not None:
                Q[i][j] = [row[j] for row in X].count(X[i][j])
        q[i] = Fraction(sum(Q[i]), k)
    b = sorted(range(v), key=lambda i: -q[i])
    unbroken = b[:w]
    if w < v and q[b[w - 1]] == q[b[w]]:
        p = [i for i in range(v) if q[i] == q[b[w - 1]]]
        X2 = [
            [None if None in row[j : j + K] else row[j : j + K] for j in range(k - K + 1)]
            for row in X
        ]
        Q2 = [[-v] * (k - K + 1) for _ in range(v)]
        q2 = {}
        for i in p:
            for j in range(k - K):
                if X2[i][j] is not None:
                    Q2[i][j] = [row[j] for row in X2].count(X2[i][j])
            q2[i] = Fraction(sum(Q2[i]), k - K + 1)
        rescreened = iter(sorted(p, key=lambda i: -q2[i]))
        b = [next(rescreened) if i in p else i for i in b]
    return b[:w], b[:w] != unbroken


def noisy_copy(rng, strand):
    read = list(strand)
    for _ in range(rng.integers(3)):
        place = rng.integers(len(read) + 1)
        kind = rng.choice(["substitute", "insert", "delete", "cut"], p=[0.7, 0.12, 0.12, 0.06])
        span = {"substitute": 1, "insert": 0, "delete": 1, "cut": len(read)}[kind]
        read[place : place + span] = rng.choice(list("ACGT"), int(kind in ("substitute", "insert")))
    return "".join(read)


@pytest.mark.parametrize(
    ("v", "w", "k", "K"),
    [(8, 4, 32, 7), (8, 2, 14, 3), (8, 8, 20, 7), (5, 1, 40, 12), (8, 4, 256, 7), (3, 2, 7, 7)],
)
def test_agrees_with_algorithm_1(v, w, k, K):
    rng = np.random.default_rng([v, w, k])
    strands = ["".join(rng.choice(list("ACGT"), k)) for _ in range(300 if k < 100 else 60)]
    clusters = [[noisy_copy(rng, strand) for _ in range(v)] for strand in strands]
    padded = [[np.pad(from_text(read), (0, k))[:k] for read in reads] for reads in clusters]
    ours = jax.jit(jax.vmap(lambda reads: screen(reads, w, K)))(np.array(padded))

    expected, kmers_decided = zip(*(algorithm_1(reads, k, w, K) for reads in clusters), strict=True)
    assert ours.tolist() == list(expected)
    lengths = [len(read) for reads in clusters for read in reads]
    assert min(lengths) < k < max(lengths)
    assert any(kmers_decided) == (w < v and k > K)
