"""The `semai` command.

Each subcommand is a module here. Its docstring is its help, `add_arguments(parser)` declares its
options, and `run(args)` calls the library, prints, and returns the exit code. These modules reach
the library through `semai_jax`'s lazy names, which keeps `--help` instant.
"""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence
from typing import NoReturn

from semai_jax import runtime
from semai_jax.cli._console import run_guarded
from semai_jax.errors import UsageError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="semai", description="Store photographs and files in DNA.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(__path__):
        if module.name.startswith("_"):
            continue
        command = importlib.import_module(f"{__name__}.{module.name}")
        about = command.__doc__ or ""
        subparser = commands.add_parser(module.name, help=about.split("\n")[0], description=about)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def parse_and_run() -> int:
        args = build_parser().parse_args(argv)
        runtime.cache_compilations()
        return int(args.run(args))

    return run_guarded(parse_and_run)
