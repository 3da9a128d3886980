"""Find each photo's subject, and write NAME.mask.png and NAME.subject.png."""

import argparse

from semai_jax.cli._console import add_force, folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="pictures, or folders of them")
    parser.add_argument("--out", required=True, type=folder, metavar="DIR", help="where to write")
    parser.add_argument("--weights", metavar="WORKDIR", help="an ASI of your own")
    trained = parser.add_argument_group("as ASI was trained, unless given")
    trained.add_argument("--sam", metavar="MODEL", help="SAM's hub name, or a folder with it")
    trained.add_argument("--size", type=int, metavar="PIXELS", help="the square that SAM sees")
    trained.add_argument("--grid", type=int, metavar="N", help="prompts along each side")
    add_force(parser)
