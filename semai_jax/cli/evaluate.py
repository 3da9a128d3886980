"""Score a codec on pictures, or compare several beside the layered codec and JPEG.

One model gets its PSNR, SSIM and the strands' biology. Several, or --against or --plot, get curves.
"""

import argparse

from semai_jax.cli._console import add_force, folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdir",
        nargs="+",
        metavar="MODEL",
        help="a work directory or a checkpoint; or semai, direct, layered or jpeg",
    )
    parser.add_argument("--images", required=True, metavar="DIR", help="pictures, or VOC2012")
    parser.add_argument("--save", type=folder, metavar="DIR", help="for pictures and strands.fasta")
    parser.add_argument(
        "--rate", type=float, metavar="X", help="nucleotides per pixel, for direct, layered or jpeg"
    )
    parser.add_argument(
        "--subject-psnr", action="store_true", help="score the subject in whole pictures too"
    )
    channel = parser.add_argument_group("the channel")
    channel.add_argument("--profile", metavar="NAME|RUN.json", help="as for `semai simulate`")
    channel.add_argument("--error-rate", type=float, metavar="X", help="errors a base, as 0.01")
    channel.add_argument("--dropout", type=float, metavar="X", help="the share of strands lost")
    channel.add_argument("--coverage", type=float, metavar="X", help="the mean reads of a strand")
    channel.add_argument("--spread", type=float, metavar="X", help="the coverage's lognormal sigma")
    channel.add_argument("--seed", type=int, help="for its random draws")
    trained = parser.add_argument_group("the paper's systems, as in training unless given")
    trained.add_argument("--reads", choices=["mrs", "random", "consensus"], help="what is decoded")
    trained.add_argument("--mode", choices=["tiles", "resize"], help="full size, or one tile")
    trained.add_argument(
        "--extract", action=argparse.BooleanOptionalAction, help="use each subject on black"
    )
    curves = parser.add_argument_group("a comparison")
    curves.add_argument("--against", choices=["rate", "errors", "loss"], help="(default: rate)")
    curves.add_argument("--values", type=float, nargs="+", metavar="X", help="where to measure")
    curves.add_argument("--plot", metavar="FILE", help="a .png, .svg or .pdf file for the curves")
    add_force(parser)
