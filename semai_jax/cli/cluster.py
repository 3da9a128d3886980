"""Group raw reads by the oligo that they came from.

Writes one label a read, in the order given: equal for copies of one oligo, and -1 for none.
"""

import argparse

from semai_jax.cli._console import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reads", nargs="+", metavar="READS", help="FASTQ, FASTA or one read a line; may be gzipped"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the labels")
    parser.add_argument(
        "--primers",
        metavar="LEFT,RIGHT",
        help="as on the written strand (default: semai's own if found, else compare whole reads)",
    )
    add_force(parser)
