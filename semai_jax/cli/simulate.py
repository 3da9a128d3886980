"""Write the sequencing reads that a laboratory might return for a pool."""

import argparse

from semai_jax.cli._console import add_force
from semai_jax.cli._profiles import add_profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pool", metavar="POOL", help="a FASTA file or table of oligos")
    parser.add_argument("--out", required=True, help="FASTQ, gzipped if it ends in .gz")
    add_profile(parser, default="paper")
    parser.add_argument(
        "--coverage",
        type=float,
        metavar="X",
        help="the mean reads of an oligo (default: the profile's)",
    )
    parser.add_argument(
        "--read-length",
        type=int,
        metavar="N",
        help="bases in each read, adapter included (default: the whole molecule, or 150 if paired)",
    )
    parser.add_argument(
        "--paired",
        action="store_true",
        help="read both ends, into two files with _R1 and _R2 added to the name",
    )
    parser.add_argument(
        "--pcr", metavar="GROUP", help="amplify one group of the order, by its name or its number"
    )
    parser.add_argument(
        "--carry-over",
        type=float,
        metavar="X",
        help="with --pcr, the share of the reads that are of other groups (default: 0.05)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_force(parser)
