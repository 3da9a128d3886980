"""Find the sequence behind each cluster of reads.

Writes one line a cluster, which is blank if the cluster has no usable read.
"""

import argparse

from semai_jax.cli._console import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clusters",
        metavar="CLUSTERS",
        help="a line of = opens each cluster, and one read a line follows; may be gzipped",
    )
    parser.add_argument(
        "--length", type=int, required=True, metavar="N", help="bases in each true sequence"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the sequences")
    add_force(parser)
