"""Trains a model and evaluates it. The same command resumes an interrupted run.

python -m semai_jax.main --config=configs/NAME.py[:paper] [--workdir=DIR] [--config.KEY=VALUE]

--threads=N uses at most N cores, and --quiet hides progress and notices.
"""

import functools
import importlib.machinery
import importlib.resources
import os
import re
import signal
import sys
import types
from pathlib import Path

from absl import app, flags
from ml_collections import config_flags

import semai_jax
from semai_jax import runtime
from semai_jax.cli._console import (
    Parser,
    add_process_options,
    hide_notices,
    run_guarded,
    set_up_process,
)
from semai_jax.errors import UsageError, require
from semai_jax.training.config import Config, as_json, flatten, require_setting


@functools.cache
def _read_config(source: str) -> Config:
    """Runs FILE[:VARIANT]. config_flags' own loader needs a method that Python 3.15 removed."""
    file, *variant = source.split(":", 1)
    require(Path(file).is_file(), f"no config file {file}")
    loader = importlib.machinery.SourceFileLoader("config_file", file)
    module = sys.modules[loader.name] = types.ModuleType(loader.name)
    module.__file__ = file
    loader.exec_module(module)
    config = module.get_config(*variant)
    if not isinstance(config, Config):
        raise UsageError(f"get_config() in {file} does not return a config")
    return config


_CONFIG = config_flags.DEFINE_config_dataclass(
    "config", Config(), "A config file, such as configs/semai.py", parse_fn=_read_config
)
flags.FLAGS["config"].default_as_str = None  # Or --help would offer the empty config.
_WORKDIR = flags.DEFINE_string("workdir", None, "For checkpoints and logs; runs/NAME by default")
_COORDINATOR = flags.DEFINE_string("coordinator", None, "The first process's ADDRESS:PORT")
_PROCESSES = flags.DEFINE_integer("num_processes", None, "How many processes train together")
_PROCESS = flags.DEFINE_integer("process_id", None, "Which of them this is, from 0")
_DETECT = flags.DEFINE_bool("detect_cluster", False, "Ask a TPU pod or Slurm for those three")


def _with_shipped_configs(argv: list[str]) -> list[str]:
    """Outside a checkout, configs/NAME.py means the file of that name in the package."""

    def found(argument: str) -> str:
        named = re.fullmatch(r"(--config=)?configs/(\w+\.py)(:.*)?", argument)
        if not named or Path("configs", named[2]).exists():
            return argument
        shipped = Path(str(importlib.resources.files("semai_jax.configs")), named[2])
        return f"{named[1] or ''}{shipped}{named[3] or ''}" if shipped.exists() else argument

    return list(map(found, argv))


def _check_keys(argv: list[str]) -> None:
    """Names a mistyped key, which config_flags reports obscurely."""
    names = [argument.partition("=")[0] for argument in argv]
    if "--config" not in names:
        return
    index = names.index("--config")
    source = argv[index].partition("=")[2] or "".join(argv[index + 1 : index + 2])
    file = source.partition(":")[0]
    known = dict(flatten(as_json(_read_config(source))))
    for key in (name.removeprefix("--config.") for name in names if name.startswith("--config.")):
        require_setting(file, key.partition("[")[0], known)


def parse_flags(argv: list[str]) -> None:
    app.define_help_flags()
    try:
        _check_keys(argv)
        rest = flags.FLAGS(argv)[1:]
    except (flags.Error, config_flags.config_flags.FlagOrderError, TypeError, ValueError) as error:
        raise UsageError(str(error).strip().splitlines()[-1]) from error
    require(not rest, f"unexpected {' '.join(rest)}; a setting is --config.KEY=VALUE")
    require(_CONFIG.present, "name a config, such as --config=configs/semai.py")


def _leave(*_: object) -> None:
    """Exits at once, since a process that exits in the usual way waits for the others."""
    os.write(2, b"stopped with nothing to save; the same command goes on\n")
    os._exit(0)


def main() -> int:
    # These come first, since reading the other flags runs the config file, which imports JAX.
    parser = Parser("python -m semai_jax.main", add_help=False, allow_abbrev=False)
    add_process_options(parser)
    options, others = parser.parse_known_args()
    set_up_process(**vars(options))
    runtime.keep_freed_memory()
    parse_flags(_with_shipped_configs([sys.argv[0], *others]))
    from semai_jax.training import hosts  # JAX reads the cache's place as it is imported.

    hosts.connect(_COORDINATOR.value, _PROCESSES.value, _PROCESS.value, _DETECT.value)
    signal.signal(signal.SIGTERM, _leave)  # While it trains, the loop listens instead, and saves.
    if not hosts.is_first():
        hide_notices()
    config_file = config_flags.get_config_filename(flags.FLAGS["config"]).partition(":")[0]
    workdir = _WORKDIR.value or Path("runs", Path(config_file).stem)
    evaluation = semai_jax.train_and_evaluate(_CONFIG.value, workdir)
    if evaluation is not None and hosts.is_first():
        print(evaluation)
    return 0


if __name__ == "__main__":
    sys.exit(run_guarded(main))
