"""Show what a pool holds, and what ordering it takes."""

import argparse
from typing import Any

from semai_jax.cli._console import add_force
from semai_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pool", metavar="POOL", help="the order that store wrote")
    parser.add_argument(
        "--price", type=float, metavar="X", help="the price of one nucleotide, to show the cost"
    )
    parser.add_argument("--primers", metavar="LEFT,RIGHT", help="by default, found from the oligos")
    parser.add_argument(
        "--out", metavar="PAGE.html", help="also write a page to print and keep with the tube"
    )
    add_force(parser)
    parser.set_defaults(exit_code=_exit_code)


def _exit_code(report: Any) -> int:
    if report.faults:
        raise InputError(f"this copy of the pool is faulty: {report.faults[0]}")
    return 0
