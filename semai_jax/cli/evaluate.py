"""Score a trained codec on pictures: PSNR, SSIM and the strands' biology."""

import argparse

from semai_jax.cli._console import add_force, folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdir", help="a work directory, a checkpoint, or semai for the shipped one"
    )
    parser.add_argument("--images", required=True, metavar="DIR", help="pictures, or VOC2012")
    parser.add_argument("--save", type=folder, metavar="DIR", help="for pictures and strands.fasta")
    trained = parser.add_argument_group("as in training, unless given")
    trained.add_argument("--error-rate", type=float, metavar="X", help="errors a base, as 0.01")
    trained.add_argument("--reads", choices=["mrs", "random", "consensus"], help="what is decoded")
    trained.add_argument("--mode", choices=["tiles", "resize"], help="full size, or one tile")
    trained.add_argument(
        "--extract", action=argparse.BooleanOptionalAction, help="use each subject on black"
    )
    parser.add_argument(
        "--subject-psnr", action="store_true", help="score the subject in whole pictures too"
    )
    parser.add_argument("--seed", type=int, help="for the channel")
    add_force(parser)
