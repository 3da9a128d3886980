"""Write the sequencing reads that a laboratory might return for a pool."""

import argparse

from semai_jax.cli._console import add_force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pool", metavar="POOL", help="a FASTA file or table of oligos")
    parser.add_argument("--out", required=True, help="FASTQ, gzipped if it ends in .gz")
    parser.add_argument(
        "--profile",
        metavar="NAME|RUN.json",
        default="paper",
        help="paper, illumina, nanopore, electrochemical, photolithography, decay, or a file from "
        "`semai check --json`. It sets the errors and the next four defaults "
        "(default: %(default)s)",
    )
    for name, about in {
        "--error-rate": "the chance of an error at each base, such as 0.01",
        "--coverage": "the mean reads of an oligo",
        "--dropout": "the chance that an oligo is lost outright",
        "--spread": "the sigma of the oligos' lognormal abundance",
    }.items():
        parser.add_argument(name, type=float, metavar="X", help=about)
    parser.add_argument(
        "--read-length",
        type=int,
        metavar="N",
        help="bases in each read, adapter included (default: the whole molecule, or 150 if paired)",
    )
    parser.add_argument(
        "--paired",
        action="store_true",
        help="read both ends, into two files with _R1 and _R2 added to the name",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add_force(parser)
