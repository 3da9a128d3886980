"""Find the sequence behind each cluster of reads.

Writes one line a cluster, which is blank if the cluster has no usable read.
"""

import argparse

import semai_jax
from semai_jax.cli._console import add_force, add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clusters",
        metavar="CLUSTERS",
        help="a line of = opens each cluster, and one read a line follows; may be gzipped",
    )
    parser.add_argument(
        "--length", type=int, required=True, metavar="N", help="bases in each true sequence"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="where to write the sequences")
    add_force(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    report = semai_jax.consensus(args.clusters, args.out, length=args.length, force=args.force)
    if args.json:
        print_json(report)
    else:
        print(f"reads: {report.reads:,}")
        print(f"clusters: {report.clusters:,}, of which {report.empty:,} have no usable read")
    return 0
