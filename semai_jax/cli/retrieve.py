"""Get files back from sequencing reads.

Exits with 3 if only some files or parts came back or a pool did not open, and with 1 if none did.
"""

import argparse
from typing import Any

from semai_jax.cli._console import add_force, add_reads
from semai_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reads(parser)
    parser.add_argument("--out", metavar="DIR", help="a folder, or - for one file")
    parser.add_argument("--list", action="store_true", help="show the contents, and write nothing")
    parser.add_argument(
        "--only", action="append", metavar="GLOB", help="a file, a folder or a glob; may repeat"
    )
    parser.add_argument(
        "--primers",
        action="append",
        metavar="LEFT,RIGHT",
        help="a hint, either way round; may repeat",
    )
    parser.add_argument(
        "--codec", metavar="DECODER", help="the folder that `store` wrote for a trained codec"
    )
    parser.add_argument("--avif", action="store_true", help="also write photos as .avif files")
    add_force(parser)
    parser.set_defaults(exit_code=_exit_code)


def _exit_code(report: Any) -> int:
    if report.complete:
        return 0
    if all(file.status == "missing" for file in report.files):
        raise InputError(f"no file came back: {report.first_failure}")
    return 3
