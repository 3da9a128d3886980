"""What every command shares: results on stdout, notices and one-line errors on stderr."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from semai_jax.errors import InputError, describe


def add_command(commands: Any, name: str, about: str) -> argparse.ArgumentParser:
    """Adds a subcommand: `semai origami read` calls `semai_jax.origami.read`."""
    summary = about.partition("\n")[0]
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=about)
    parser.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print the report as JSON"
    )
    parser.set_defaults(function=".".join(parser.prog.split()[1:]))
    return parser


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing output files")


def folder(name: str) -> str:
    """The type of an option that names a folder to write in."""
    if name == "-":
        raise argparse.ArgumentTypeError("a folder cannot be standard output")
    return name


def run_guarded(command: Callable[[], int]) -> int:
    """Runs a command with the library's notices shown, and turns a failure into one line."""
    notices = logging.getLogger("semai_jax")
    handler = logging.StreamHandler(sys.stderr)
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    notices.propagate = False
    try:
        return command()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:  # Its reader, such as `head`, has had enough.
        return 141
    except OSError as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        notices.removeHandler(handler)
        notices.propagate = True
        try:
            print(end="", flush=True)
        except OSError:  # Python would try once more as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
