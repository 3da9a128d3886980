"""Run the SemAI-DNA paper's experiments, and draw its figures and tables.

It trains 25 models, and the same command resumes.
"""

import argparse

from semai_jax.cli._console import add_force, folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DIR", help="a folder of pictures, or VOC2012")
    parser.add_argument("--out", required=True, type=folder, metavar="DIR", help="where to write")
    parser.add_argument("--steps", type=int, metavar="N", help="for each model (default: 100,000)")
    parser.add_argument("--seeds", type=int, metavar="N", help="for the headline pair (default: 3)")
    parser.add_argument(
        "--rates", type=float, nargs="+", metavar="X", help="(default: 0.125 0.25 0.375 0.5)"
    )
    parser.add_argument("--test-data", metavar="DIR", help="by default, held out of the data")
    parser.add_argument("--examples", metavar="DIR", help="pictures for Figure 12")
    parser.add_argument(
        "--direct", metavar="WORKDIR", help="the direct codec to score (default: the shipped one)"
    )
    add_force(parser)
    parser.set_defaults(keep_memory=True)
