"""Designs the primer pairs of `semai_jax.pool.primers.PAIRS`, and prints their table.

    python scripts/design_primers.py | diff - semai_jax/pool/primer_pairs.csv

Random candidates are taken in turn, and each is kept if it meets every rule beside those before it.
Pools in tubes depend on the shipped table, so this is a record of its design: never replace it.
It needs primer3-py, of the `dev` extra.
"""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np
import primer3
from rapidfuzz.distance import Hamming, Levenshtein
from rapidfuzz.process import cdist

from semai_jax.dna.bases import A, C, G
from semai_jax.dna.edits import find_pattern
from semai_jax.dna.ragged import Reads
from semai_jax.pool.primers import DEFAULT, on_other_strand

LENGTH = 20
DISTANCE = 9  # Edits between any two primers, on either strand. With 10, it stalls near 57 pairs.
ADAPTER_DISTANCE = 8  # Edits from any stretch of an adapter, on either strand.
SHARED = 9  # No two primers, and no primer and adapter, share this many bases in a row.
SLIDE, SLID_MISMATCHES = 6, 5  # Slid along each other by up to 6 bases, two still differ in 5.
SELF_PAIRED = 5  # No primer holds this many bases in a row and their complement.
MELTING = 55, 60  # In °C, in both buffers.
BUFFERS = (
    {"mv_conc": 50, "dv_conc": 1.5, "dntp_conc": 0.6, "dna_conc": 50},  # Primer3's own, for PCR.
    {"mv_conc": 50, "dv_conc": 0, "dntp_conc": 0, "dna_conc": 250},
)
HAIRPIN_MELTING = 40  # In °C.
DIMER_ENERGY = -9000  # In cal/mol at 37 °C.
ADAPTERS = {
    "P5 and TruSeq read 1": "AATGATACGGCGACCACCGAGATCTACACTCTTTCCCTACACGACGCTCTTCCGATCT",
    "P7": "CAAGCAGAAGACGGCATACGAGAT",
    "TruSeq read 2": "GTGACTGGAGTTCAGACGTGTGCTCTTCCGATCT",
    "Nextera read 1": "TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG",
    "Nextera read 2": "GTCTCGTGGGCTCGGAGATGTGTATAAGAGACAG",
    "Nanopore ligation, kit 14": "TTTTTTTTCCTGTACTTCGTTCAGTTACGTATTGCT",
    "Nanopore ligation, earlier kits": "AATGTACTTCGTTCAGTTACGTATTGCT",
    "Nanopore rapid": "GCTTGGGTGTTTAACCGTTTTCGCATTTATCGTGAAACGCTTTCGCGTTTTTCGTGCGCCGCTTCA",
}

_BATCH = 1 << 14
_ADAPTERS = Reads.from_texts(ADAPTERS.values()).both_strands()


def candidates(seed: int) -> Iterator[list[str]]:
    """Yields batches of random primers with a good composition."""
    generator = np.random.PCG64(seed)
    while True:
        numbers = generator.random_raw(_BATCH)[:, None]
        bases = (numbers >> np.arange(0, 2 * LENGTH, 2, np.uint64) & 3).astype(np.uint8) + A
        strong, repeats = (bases == C) | (bases == G), bases[:, 1:] == bases[:, :-1]
        good = np.isin(strong.sum(axis=1), (9, 10, 11))
        good &= np.isin(strong[:, -5:].sum(axis=1), (1, 2, 3))  # The 3' end holds, but not alone.
        good &= ~(repeats[:, :-2] & repeats[:, 1:-1] & repeats[:, 2:]).any(axis=1)
        good &= ~repeats[:, -1]  # A run at the 3' end would go on into many inserts.
        yield Reads.from_dense(bases[good]).texts()


def words(sequence: str, size: int) -> set[str]:
    return {sequence[start : start + size] for start in range(len(sequence) - size + 1)}


def far_from(primers: list[str], others: list[str]) -> list[str]:
    """Those of the primers that are far from all the others."""
    for start in range(0, len(others), 32):
        distances = cdist(others[start : start + 32], primers, scorer=Levenshtein.distance)
        primers = list(itertools.compress(primers, distances.min(axis=0) >= DISTANCE))
    return primers


def differs_when_slid(primer: str, others: list[str]) -> bool:
    """Or the first bases of many inserts would complete one primer's site from another."""
    return all(
        Hamming.distance(first[shift:], second[:-shift]) >= SLID_MISMATCHES
        for other in [primer, on_other_strand(primer), *others]
        for first, second in ((primer, other), (other, primer))
        for shift in range(1, SLIDE + 1)
    )


def is_good_alone(primer: str) -> bool:
    other_strand = on_other_strand(primer)
    return (
        not words(primer, SELF_PAIRED) & words(other_strand, SELF_PAIRED)
        and Levenshtein.distance(primer, other_strand) >= DISTANCE
        and all(MELTING[0] <= primer3.calc_tm(primer, **salts) <= MELTING[1] for salts in BUFFERS)
        and primer3.calc_hairpin(primer).tm < HAIRPIN_MELTING
        and not len(find_pattern(_ADAPTERS, primer, ADAPTER_DISTANCE - 1)[0])
    )


def forms_no_dimer(primer: str, others: list[str]) -> bool:
    return all(
        primer3.calc_heterodimer(*order).dg > DIMER_ENERGY
        for other in [primer, *others]
        for order in ((primer, other), (other, primer))
    )


def design(seed: int) -> Iterator[str]:
    """Yields primers as they are ordered, from 5' to 3'."""
    chosen = list(DEFAULT.as_ordered)
    strands = [*chosen, *map(on_other_strand, chosen)]
    taken = set().union(*(words(text, SHARED) for text in strands + _ADAPTERS.texts()))
    for batch in candidates(seed):
        known = len(strands)
        for primer in far_from(batch, strands):
            if (
                all(Levenshtein.distance(primer, new) >= DISTANCE for new in strands[known:])
                and not words(primer, SHARED) & taken
                and is_good_alone(primer)
                and differs_when_slid(primer, strands)
                and forms_no_dimer(primer, chosen)
            ):
                chosen.append(primer)
                for strand in (primer, on_other_strand(primer)):
                    strands.append(strand)
                    taken |= words(strand, SHARED)
                yield primer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=96)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    primers = design(arguments.seed)
    print("pair,forward,reverse")
    for number in range(1, arguments.pairs + 1):
        print(number, next(primers), next(primers), sep=",", flush=True)


if __name__ == "__main__":
    main()
