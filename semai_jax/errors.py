"""Failures that the user can mend. Commands print them as one line, with no traceback."""

import contextlib
import os
from collections.abc import Iterator

SCRATCH_PREFIX = ".semai-"


class InputError(Exception):
    """A file, folder or model cannot be used. The message names it and the cause."""

    exit_code = 1


class UsageError(InputError):
    """A setting is impossible, whatever the files hold."""

    exit_code = 2


class UnavailableError(InputError):
    """Pretrained weights are neither on this computer nor within reach."""


class UnknownFormError(InputError):
    """A pool's entry does not parse, which after its hash has passed means that it is newer."""

    def __init__(self) -> None:
        super().__init__("it is in a form that this version does not know; upgrade semai_jax")


def require(condition: object, message: str) -> None:
    if not condition:
        raise UsageError(message)


def require_choice(key: str, value: str, *choices: str) -> None:
    require(value in choices, f"{key} must be one of {', '.join(choices)}, not {value!r}")


@contextlib.contextmanager
def naming(output: object) -> Iterator[None]:
    """Blames the user's output for a failed write, which names no file or only a scratch one."""
    try:
        yield
    except OSError as error:
        if error.errno and SCRATCH_PREFIX in str(error.filename or SCRATCH_PREFIX):
            raise OSError(error.errno, os.strerror(error.errno), str(output)) from error
        raise


def describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
