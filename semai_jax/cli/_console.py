"""What every command shares: results on stdout, notices and one-line errors on stderr."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from semai_jax import runtime
from semai_jax.errors import InputError, UsageError, describe

_NOTICES = logging.getLogger("semai_jax")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def add_process_options(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments of `set_up_process`. They may come before or after a subcommand."""
    group = parser.add_argument_group("every command", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--threads", type=_positive, metavar="N", help="use at most N cores (default: all)"
    )
    group.add_argument(
        "--quiet", action="store_true", help="hide progress and notices, but not warnings or errors"
    )


def set_up_process(threads: int | None = None, quiet: bool = False) -> None:
    """Call it before importing NumPy or JAX, which read these settings once."""
    runtime.limit_threads(threads)
    runtime.cache_compilations()
    if quiet:
        hide_notices()


def hide_notices() -> None:
    """Progress bars follow the same level."""
    _NOTICES.setLevel(logging.WARNING)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


def add_command(commands: Any, name: str, about: str) -> argparse.ArgumentParser:
    """Adds a subcommand: `semai origami read` calls `semai_jax.origami.read`."""
    summary = about.partition("\n")[0]
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=about)
    parser.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print the report as JSON"
    )
    add_process_options(parser)
    parser.set_defaults(function=".".join(parser.prog.split()[1:]))
    return parser


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing output files")


def add_reads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reads",
        nargs="+",
        metavar="READS",
        help="files or folders of FASTQ, BAM, FASTA or tables, or - for standard input",
    )


def folder(name: str) -> str:
    """The type of an option that names a folder to write in."""
    if name == "-":
        raise argparse.ArgumentTypeError("a folder cannot be standard output")
    return name


def run_guarded(command: Callable[[], int]) -> int:
    """Runs a command with the library's notices shown, and turns a failure into one line."""
    handler, level = logging.StreamHandler(sys.stderr), _NOTICES.level
    _NOTICES.addHandler(handler)
    _NOTICES.setLevel(logging.INFO)
    _NOTICES.propagate = False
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
        _NOTICES.removeHandler(handler)
        _NOTICES.setLevel(level)
        _NOTICES.propagate = True
        try:
            print(end="", flush=True)
        except OSError:  # Python would try once more as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
