"""Find the coverage that an order needs, and the cheapest --loss at your prices."""

import argparse

from semai_jax.cli._console import add_force
from semai_jax.cli._profiles import add_profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pool", metavar="POOL", help="the order that store wrote")
    add_profile(parser, default="illumina")
    parser.add_argument("--price", type=float, metavar="X", help="the price of one nucleotide")
    parser.add_argument(
        "--read-price", type=float, metavar="X", help="the price of a million reads, or pairs"
    )
    parser.add_argument("--out", metavar="PAGE.html", help="also write a web page with plots")
    parser.add_argument("--primers", metavar="LEFT,RIGHT", help="by default, found from the oligos")
    add_force(parser)
