"""Bases as numbers: A, C, G, T are 1 to 4, as the paper's decoder takes them."""

import numpy as np
from numpy.typing import NDArray

Bases = NDArray[np.uint8]

PAD = 0  # Past the end of a read.
A, C, G, T = 1, 2, 3, 4
N = 5  # A base that the sequencer could not call.

LETTER_OF_BASE = np.frombuffer(b"-ACGTN", np.uint8)
BASE_OF_LETTER = np.full(256, N, np.uint8)
BASE_OF_LETTER[list(b"ACGTacgt")] = [A, C, G, T] * 2
COMPLEMENT = np.array([PAD, T, G, C, A, N], np.uint8)


def from_text(text: str | bytes) -> Bases:
    """Reads letters of either case. Anything but A, C, G and T becomes N."""
    letters = text.encode() if isinstance(text, str) else text
    return BASE_OF_LETTER[np.frombuffer(letters, np.uint8)]


def to_text(bases: Bases) -> str:
    """Spells one sequence, without its padding."""
    return LETTER_OF_BASE[bases[bases != PAD]].tobytes().decode()


def reverse_complement(bases: Bases) -> Bases:
    """The other strand, along the last axis."""
    return COMPLEMENT[bases[..., ::-1]]
