"""The `semai` command.

Each subcommand is a module here, named after the public function that it calls. Its docstring is
its help, and `add_arguments(parser)` declares that function's arguments. Those that the user leaves
out keep the function's defaults. The function is imported last, which keeps `--help` instant.
"""

import argparse
import dataclasses
import importlib
import json
import operator
import pkgutil
import sys
from collections.abc import Sequence
lazy from importlib.metadata import version

import semai_jax
from semai_jax import runtime
from semai_jax.cli._console import (
    Parser,
    add_command,
    add_process_options,
    run_guarded,
    set_up_process,
)
from semai_jax.errors import naming
lazy from semai_jax.files import is_stdout


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("semai", version("semai_jax"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="semai", description="Store photographs and files in DNA.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    add_process_options(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            command = importlib.import_module(f"{__name__}.{module.name}")
            command.add_arguments(add_command(commands, module.name, command.__doc__ or ""))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded(lambda: _run(build_parser().parse_args(argv)))


def _run(args: argparse.Namespace) -> int:
    """A command may set two more defaults: `keep_memory`, and `exit_code` to judge its report."""
    options = {name: value for name, value in vars(args).items() if value is not None}
    as_json, exit_code = options.pop("json", False), options.pop("exit_code", lambda report: 0)
    set_up_process(options.pop("threads", None), options.pop("quiet", False))
    if options.pop("keep_memory", False):
        runtime.keep_freed_memory()
    function = operator.attrgetter(options.pop("function"))(semai_jax)
    report = function(**options)
    text = json.dumps(dataclasses.asdict(report), indent=2, default=str) if as_json else report
    with naming("standard output"):
        print(text, file=sys.stderr if is_stdout(options.get("out", "")) else None, flush=True)
    return int(exit_code(report))
