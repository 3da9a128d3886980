"""Group raw reads by the oligo that they came from.

Writes one label a read, in the order given: equal for copies of one oligo, and -1 for none.
With `--write clusters`, it writes the groups themselves, for `semai consensus`.
"""

import argparse

from semai_jax.cli._console import add_force, add_reads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reads(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the result")
    parser.add_argument(
        "--write",
        choices=["labels", "clusters"],
        default="labels",
        help="a label a read, or each cluster's trimmed and oriented reads (default: %(default)s)",
    )
    parser.add_argument(
        "--primers",
        metavar="LEFT,RIGHT",
        help="as on the written strand (default: semai's own if found, else compare whole reads)",
    )
    add_force(parser)
