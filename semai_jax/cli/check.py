"""Show how a sequencing run went: its errors, its coverage, and where its reads went.

What --json prints is a profile for `simulate` and `plan`. Exits with 3 if the reads give none.
"""

import argparse

from semai_jax.cli._console import add_force, add_reads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reads(parser)
    parser.add_argument(
        "--design",
        metavar="POOL",
        help="the oligos that were ordered, of any pool (default: those that the reads decode to)",
    )
    parser.add_argument("--out", metavar="PAGE", help="a web page to write, such as run.html")
    add_force(parser)
    parser.set_defaults(exit_code=lambda report: 0 if report.is_profile else 3)
