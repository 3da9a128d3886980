"""Three published tests of DNA storage codecs, simulated apart from our own channel.

`uniform` is the protocol of Gimpel et al.'s codec comparison. `photolithography` and `decay` take
their steps and rates from the dt4dds challenges (Gimpel, Stark, Heckel and Grass 2024).
Sequences are arrays of 0-3 for A, C, G and T.
"""

from pathlib import Path

import numpy as np

LETTERS = np.frombuffer(b"ACGT", np.uint8)
ADAPTER = np.array(["ACGT".index(letter) for letter in "AGATCGGAAGAGC"], np.uint8)
READ_LENGTH = 150
POLYMERASE = 0.0016  # Substitutions a base in 15 cycles of PCR.
SEQUENCER = 0.0018


def read_order(path: Path) -> list[np.ndarray]:
    lines = path.read_bytes().split()[1::2]
    return [np.searchsorted(LETTERS, np.frombuffer(line, np.uint8)) for line in lines]


def write_fastq(reads: list[np.ndarray], path: Path) -> None:
    with path.open("w") as file:
        for number, read in enumerate(reads):
            text = LETTERS[read].tobytes().decode()
            file.write(f"@read{number}\n{text}\n+\n{'F' * len(text)}\n")


def other_strand(strand: np.ndarray) -> np.ndarray:
    return 3 - strand[::-1]


def _bursts(rng, size: int, rate: float, spans: tuple[float, ...]) -> np.ndarray:
    """How many bases the event at each place spans, or 0 where there is none."""
    draws = rng.random(size) / rate
    return np.where(draws < 1, 1 + np.searchsorted(np.cumsum(spans) / sum(spans), draws), 0)


def _struck(rng, size: int, rate: float, spans: tuple[float, ...]) -> np.ndarray:
    places = np.arange(size)
    return np.maximum.accumulate(places + _bursts(rng, size, rate, spans)) > places


def substitute(rng, strand: np.ndarray, rate: float, spans=(1,)) -> np.ndarray:
    struck = _struck(rng, len(strand), rate, spans)
    return (strand + struck * rng.integers(1, 4, len(strand))) % 4


def delete(rng, strand: np.ndarray, rate: float, spans=(1,)) -> np.ndarray:
    return strand[~_struck(rng, len(strand), rate, spans)]


def insert(rng, strand: np.ndarray, rate: float, spans=(1,)) -> np.ndarray:
    places = np.repeat(np.arange(len(strand)), _bursts(rng, len(strand), rate, spans))
    return np.insert(strand, places + 1, rng.integers(4, size=len(places)))


def uniform(rng, oligos, error_rate: float, coverage: int = 30, mix=(0.53, 0.02, 0.45)):
    """The same number of reads of each oligo, on either strand, shuffled."""
    substitution, insertion, deletion = (max(error_rate * share, 1e-12) for share in mix)
    reads = []
    for source in rng.permutation(len(oligos) * coverage) % len(oligos):
        read = delete(rng, oligos[source], deletion)
        # Scaled so that each rate is for a base of the oligo, not for one that was left.
        read = substitute(rng, read, substitution / (1 - deletion))
        read = insert(rng, read, insertion / (1 - deletion))
        reads.append(other_strand(read) if rng.random() < 0.5 else read)
    return reads


def _sources(rng, count: int, copies: int, spread: float) -> np.ndarray:
    abundance = rng.lognormal(0, spread, count)
    return rng.choice(count, count * copies, p=abundance / abundance.sum())


def _mates(rng, molecules) -> tuple[list[np.ndarray], list[np.ndarray]]:
    def read(strand: np.ndarray) -> np.ndarray:
        run_on = np.concatenate([strand, ADAPTER, rng.integers(4, size=READ_LENGTH)])
        return substitute(rng, run_on[:READ_LENGTH], SEQUENCER).astype(np.uint8)

    amplified = [substitute(rng, molecule, POLYMERASE) for molecule in molecules]
    return [read(strand) for strand in amplified], [read(other_strand(s)) for s in amplified]


def photolithography(rng, oligos):
    """200 faulty copies of each oligo with frayed ends, of which 50 are read, as pairs."""
    frayed = np.array([48.8, 11.9, 6.4, 3.4, 2.0, 1.4, 1.2, 1.1, 1.0, 0.9])
    sources = _sources(rng, len(oligos), 200, 0.44)
    drawn = rng.integers(len(sources), size=50 * len(oligos))
    copies = {}
    for copy in np.unique(drawn):
        start, lost = rng.choice(len(frayed), 2, p=frayed / frayed.sum())
        strand = oligos[sources[copy]][start : -lost or None]
        strand = substitute(rng, strand, 0.0212, (84.2, 12.8, 2.3, 0.7))
        strand = delete(rng, strand, 0.0683, (85.6, 10.3, 2.3, 1.9))
        copies[copy] = insert(rng, strand, 0.0136, (92.8, 4.5, 1.3, 1.5))
    return _mates(rng, [copies[copy] for copy in drawn])


def decay(rng, oligos):
    """10 copies of each oligo, broken on each strand, and 30 pairs of reads of the pieces."""
    breaking = 4 * 0.023 * np.array([0.39, 0.049, 0.488, 0.073])
    pieces = []
    for source in _sources(rng, len(oligos), 10, 0.3):
        copy = substitute(rng, oligos[source], POLYMERASE)
        copy = delete(rng, copy, 0.00057, (86, 6.1, 1.8, 1.1, *[0.42] * 12))
        for strand in (copy, other_strand(copy)):
            breaks = np.flatnonzero(rng.random(len(strand)) < breaking[strand])
            # The base at a break is lost.
            for start, stop in zip([0, *breaks + 1], [*breaks, len(strand)], strict=True):
                if rng.random() < (stop - start - 19) / 80:
                    tail = rng.choice([1, 3], rng.integers(6, 9))
                    pieces.append(np.concatenate([strand[start:stop], tail]))
    return _mates(rng, [pieces[n] for n in rng.integers(len(pieces), size=30 * len(oligos))])
