"""Write files into a pool of oligos that can be ordered.

Every file returns bit for bit, unless --rate, --psnr, --keep or a picture codec allows loss.
"""

import argparse

from semai_jax import defaults
from semai_jax.cli._console import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, or folders of them")
    parser.add_argument(
        "--out", required=True, help="FASTA, or a name,sequence table if it ends in .csv or .tsv"
    )
    parser.add_argument(
        "--exclude", action="append", metavar="GLOB", help="leave these files out; may repeat"
    )
    parser.add_argument("--note", metavar="TEXT", help="a text for the pool to carry")
    add_force(parser)
    _add_lossy(parser.add_argument_group("lossy copies of pictures"))
    _add_order(parser.add_argument_group("the order"))


def _add_lossy(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--rate",
        type=float,
        metavar="NT_PER_PIXEL",
        help=f"the most for the pictures together; {defaults.DEFAULT_RATE} gives a good photo",
    )
    group.add_argument("--psnr", type=float, metavar="DB", help="a quality, instead of a rate")
    group.add_argument(
        "--keep",
        choices=defaults.KEEP,
        help="focus makes the background coarse, and subject drops it (default: all)",
    )
    group.add_argument(
        "--codec",
        metavar="layered|direct|semai|WORKDIR|raw",
        help="a picture codec; or raw, for exact files with no compression and no previews",
    )
    group.add_argument(
        "--exact", action="append", metavar="GLOB", help="keep these files bit for bit; may repeat"
    )
    group.add_argument("--mask", metavar="FILE", help="your own subject mask, or a folder of them")
    group.add_argument("--preview", metavar="FILE", help="a PNG of the picture that will come back")


def _add_order(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--loss",
        type=float,
        metavar="FRACTION",
        help=f"the share of oligos that may be lost, up to {defaults.MAX_LOSS} "
        f"(default: {defaults.DEFAULT_LOSS})",
    )
    group.add_argument(
        "--oligos",
        type=int,
        metavar="N",
        help="fill a vendor's tier: with better pictures if loss is allowed, or else with parity",
    )
    group.add_argument(
        "--oligo-length",
        type=int,
        metavar="N",
        help=f"{defaults.OLIGO_LENGTHS[0]} to {defaults.OLIGO_LENGTHS[-1]} nt, with the primers "
        f"(default: {defaults.DEFAULT_OLIGO_LENGTH}, or the vendor's limit)",
    )
    group.add_argument("--vendor", metavar="agilent|idt", help="write this vendor's upload file")
    group.add_argument(
        "--primers", metavar="LEFT,RIGHT", help="both as they appear on the written strand"
    )
    group.add_argument(
        "--separate",
        action="store_true",
        help="make each FILE a pool with its own primers, so that PCR can select it",
    )
    group.add_argument(
        "--first-pair",
        type=int,
        metavar="N",
        help="with --separate, the first primer pair that the tube has not used (default: 1)",
    )
