"""The options that describe a sequencing run."""

import argparse


def add_profile(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--profile",
        metavar="NAME|RUN.json",
        default=default,
        help="paper, illumina, nanopore, electrochemical, photolithography, decay, or a file from "
        "`semai check --json` (default: %(default)s)",
    )
    for name, about in {
        "--error-rate": "the chance of an error at each base, such as 0.01",
        "--dropout": "the chance that an oligo is lost outright",
        "--spread": "the sigma of the oligos' lognormal abundance",
    }.items():
        parser.add_argument(name, type=float, metavar="X", help=f"{about} (default: the profile's)")
