"""Failures that the user can mend. Commands print them as one line, with no traceback."""


class InputError(Exception):
    """A file, folder or model cannot be used. The message names it and the cause."""

    exit_code = 1


class UsageError(InputError):
    """A setting is impossible, whatever the files hold."""

    exit_code = 2
