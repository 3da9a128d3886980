"""Show what a pool holds, and what ordering it takes."""

import argparse

import semai_jax
from semai_jax.cli._console import add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pool", metavar="POOL", help="the FASTA file or table that store wrote")
    parser.add_argument(
        "--price", type=float, metavar="X", help="the price of one nucleotide, to show the cost"
    )
    parser.add_argument("--primers", metavar="LEFT,RIGHT", help="by default, found from the oligos")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    report = semai_jax.inspect(args.pool, price=args.price, primers=args.primers)
    (print_json if args.json else print)(report)
    return 0
