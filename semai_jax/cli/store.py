"""Write files into a pool of oligos that can be ordered."""

import argparse

from semai_jax import defaults
from semai_jax.cli._console import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, or folders of them")
    parser.add_argument(
        "--out", required=True, help="FASTA, or a name,sequence table if it ends in .csv or .tsv"
    )
    parser.add_argument(
        "--codec",
        metavar="layered|raw|semai|WORKDIR",
        help="layered (lossy) for pictures and raw (bit for bit) for the rest, unless given",
    )
    photos = parser.add_argument_group("photos")
    photos.add_argument(
        "--rate",
        type=float,
        metavar="NT_PER_PIXEL",
        help=f"never exceeded (default: {defaults.DEFAULT_RATE})",
    )
    photos.add_argument("--psnr", type=float, metavar="DB", help="a quality, instead of a rate")
    photos.add_argument(
        "--keep",
        choices=defaults.KEEP,
        help="focus makes the background coarse, and subject drops it (default: all)",
    )
    photos.add_argument("--mask", metavar="FILE", help="your own subject mask, or a folder of them")
    photos.add_argument(
        "--preview", metavar="FILE", help="a PNG of the picture that will come back"
    )
    parser.add_argument(
        "--loss",
        type=float,
        metavar="FRACTION",
        help=f"the share of oligos that may be lost, up to {defaults.MAX_LOSS} "
        f"(default: {defaults.DEFAULT_LOSS})",
    )
    parser.add_argument(
        "--oligo-length",
        type=int,
        metavar="N",
        help=f"{defaults.OLIGO_LENGTHS[0]} to {defaults.OLIGO_LENGTHS[-1]} nt, with the primers "
        f"(default: {defaults.DEFAULT_OLIGO_LENGTH})",
    )
    parser.add_argument(
        "--primers", metavar="LEFT,RIGHT", help="both as they appear on the written strand"
    )
    add_force(parser)
