"""Store messages in DNA origami, and compose, generate, score and read its micrographs."""

import argparse
import functools
import re
from collections.abc import Callable
from typing import Any

from semai_jax.cli._console import add_command, add_force, folder
from semai_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    action = functools.partial(add_command, actions)
    parser.set_defaults(keep_memory=True)

    compose = action("compose", "Paste dots on base micrographs, and write PNGs and labels.csv.")
    compose.add_argument(
        "bases", nargs="*", metavar="BASE", help="pictures or folders; procedural if none"
    )
    _add_set_options(compose)
    compose.add_argument("--polarity", choices=["either", "dark", "bright"], help="of the dots")
    compose.add_argument(
        "--boxes",
        action=argparse.BooleanOptionalAction,
        help="crop by the YOLO boxes in NAME.txt, where there is one (the default)",
    )
    compose.add_argument(
        "--mask", metavar="PATH", help="white where dots may go; for several bases, a folder"
    )
    compose.add_argument(
        "--with-stain", action="store_true", help="let dots lie on the stain around a structure"
    )
    compose.add_argument(
        "--field", type=int, metavar="N", help="put N structures in each image, at random angles"
    )

    generate = action("generate", "Draw images from a generator, and write PNGs and labels.csv.")
    generate.add_argument("workdir", nargs="?", help="a trained GAN; the shipped one if none")
    _add_set_options(generate)

    score = action("score", "FID and KID against real images, beside the real-against-real floor.")
    score.add_argument("images", metavar="DIR", help="the generated images")
    score.add_argument("--against", required=True, metavar="DIR", help="the real images")
    score.add_argument("--weights", metavar="MODEL", help="Inception-v3's hub name, or a folder")
    score.add_argument("--dtype", choices=["bfloat16", "float32"], help="of Inception's products")

    read = action("read", "Find structures in micrographs and read their dots, as JSON.")
    read.add_argument("images", nargs="+", metavar="DIR", help="folders, or pictures")
    read.add_argument(
        "--grid", type=_pair("x", "3x4"), metavar="ROWSxCOLUMNS", help="fit these sites to each"
    )
    _add_reader_options(read)
    read.add_argument(
        "--overlay", type=folder, metavar="DIR", help="for ringed dots, in NAME.dots.png"
    )
    add_force(read)
    read.set_defaults(json=True)

    store = action("store", "Turn a small file into patterns of dots, one for each origami.")
    store.add_argument("file", metavar="FILE", help="the message, or - for standard input")
    _add_message_options(store, "a CSV table of the patterns")
    store.add_argument(
        "--loss", type=float, metavar="FRACTION", help="of the patterns, that may go unread (0.2)"
    )

    retrieve = action("retrieve", "Get a file back from its origami, or say what is lacking.")
    retrieve.add_argument(
        "readouts", nargs="+", metavar="PICTURES_OR_TABLE", help="tables have a column named bits"
    )
    _add_message_options(retrieve, "where to write the message")
    retrieve.add_argument("--only", metavar="ID", help="which message, if several are mixed")
    _add_reader_options(retrieve)
    retrieve.set_defaults(exit_code=_fail_unless_complete)


def _add_reader_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="WORKDIR", help="a reader of your own")
    parser.add_argument(
        "--radius", type=float, metavar="PIXELS", help="of your dots, if not 2.5 to 4"
    )


def _add_message_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument(
        "--grid", required=True, type=_pair("x", "6x8"), metavar="ROWSxCOLUMNS", help="of the sites"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help=f"{out}, or -")
    add_force(parser)


def _fail_unless_complete(report: Any) -> int:
    if not report.complete:
        raise InputError(f"no file came back: {report.lacks}")
    return 0


def _add_set_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, required=True, metavar="N", help="how many images")
    parser.add_argument("--out", required=True, type=folder, metavar="DIR", help="where to write")
    parser.add_argument(
        "--dots", type=_pair("-", "3 or 1-10"), metavar="N[-M]", help="the classes (1-10)"
    )
    parser.add_argument(
        "--grid", type=_pair("x", "3x4"), metavar="ROWSxCOLUMNS", help="put dots on bit sites"
    )
    parser.add_argument(
        "--patterns", metavar="TABLE", help="draw the patterns in its bits column, in turn"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="the same one gives the same images")
    add_force(parser)


def _pair(joiner: str, example: str) -> Callable[[str], tuple[int, int]]:
    def parse(text: str) -> tuple[int, int]:
        if not (numbers := re.fullmatch(rf"(\d+)(?:{joiner}(\d+))?", text.lower())):
            raise argparse.ArgumentTypeError(f"{text} is not like {example}")
        return int(numbers[1]), int(numbers[2] or numbers[1])

    return parse
