"""Writing files so that none is overwritten unasked, or left half written."""

import codecs
import contextlib
import operator
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from isal import igzip

from semai_jax.errors import SCRATCH_PREFIX, InputError, naming

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_scratch_folders: set[Path] = set()


def as_paths(given: Paths) -> list[Path]:
    """Files to read. The text "-" is standard input, and "./-" is a file of that name."""
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [Path("/dev/stdin" if path == "-" else path) for path in paths]


def is_stdout(output: PathLike) -> bool:
    return output in ("-", "/dev/stdout")


def lies_in(path: PathLike, folder: PathLike) -> bool:
    """Whether it is that folder or below it, by any links. `Path.resolve` fails on a loop."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def read_text(path: Path) -> str:
    """A small text file, as editors and spreadsheets save it."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", "replace")


def format_suffix(path: Path) -> str:
    """Such as ".csv" for pool.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def create(path: Path) -> Iterator[IO[bytes] | igzip.IGzipFile]:
    """Opens a file to write, gzipped if its name ends in .gz."""
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        # With no name or time in the header, the same content gives the same bytes.
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as zipped:
            yield zipped


def refuse_overwrite(
    *outputs: PathLike, force: bool, inputs: Paths = (), streams: bool = True
) -> None:
    """Call before slow work. Not even `force` writes over an input, by any of its names.

    With `streams`, a pipe or a device counts as free, since it will be written to and not replaced.
    """
    files = {}
    for output in outputs:
        if is_stdout(output) and sys.stdout is None:
            raise InputError("standard output is closed")
        path = Path("/dev/stdout" if is_stdout(output) else output)
        if not os.path.lexists(path):
            continue
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file to write")
        is_stream = is_stdout(output) or (streams and (path.is_fifo() or path.is_char_device()))
        if not (force or is_stream):
            raise InputError(f"{path} already exists; choose another name, or pass --force")
        if path.is_file():
            files[_identity(path)] = output
    for path in as_paths(inputs) if files else []:
        if path.is_file() and _identity(path) in files:
            raise InputError(f"{files[_identity(path)]} is also an input; write elsewhere")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def scratch_folder(output: PathLike) -> Iterator[Path]:
    """A hidden folder on the disk that `output` will be on. It goes however the block ends."""
    path = Path(output).absolute()
    nearest = path if path.is_dir() else next(filter(Path.exists, path.parents))
    with contextlib.ExitStack() as stack:
        # These signals would end the process on the spot, unless its owner handles them.
        in_main_thread = threading.current_thread() is threading.main_thread()
        for stop in (signal.SIGTERM, signal.SIGHUP):
            if in_main_thread and signal.getsignal(stop) is signal.SIG_DFL:
                signal.signal(stop, _remove_scratch_and_exit)
                stack.callback(signal.signal, stop, signal.SIG_DFL)
        place = Path(tempfile.gettempdir()) if is_stdout(output) else nearest
        scratch = place / f"{SCRATCH_PREFIX}{os.urandom(8).hex()}"
        _scratch_folders.add(scratch)
        stack.callback(_scratch_folders.remove, scratch)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        with naming(output):
            scratch.mkdir(0o700)
            yield scratch


def _remove_scratch_and_exit(number: int, _: object) -> None:
    """An exception would not do: Python drops one that lands in a garbage collector's callback."""
    for folder in list(_scratch_folders):
        with contextlib.suppress(OSError):  # Once it is renamed, other threads cannot add to it.
            shutil.rmtree(folder.rename(f"{folder}-stopped"))
    os._exit(128 + number)


@contextlib.contextmanager
def output_file(output: PathLike, *, force: bool) -> Iterator[Path]:
    """Yields a scratch path of the same name, which becomes `output` if the block succeeds."""
    refuse_overwrite(output, force=force)
    path = Path(output)
    if path.exists() and not path.is_file() and not is_stdout(output):
        with naming(path):
            yield path  # A device or a pipe is written to, never replaced.
        return
    with scratch_folder(output) as scratch:
        yield (staged := scratch / path.name)
        if is_stdout(output):
            with staged.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
        else:
            refuse_overwrite(path, force=force)
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(path)


@contextlib.contextmanager
def output_folder(
    folder: PathLike, names: Sequence[str], *, force: bool, inputs: Paths = ()
) -> Iterator[Path]:
    """Yields a scratch folder. If the block succeeds, those of `names` in it move to `folder`."""
    folder = Path(folder)
    if folder.is_dir():
        paths = [folder / name for name in names]
        refuse_overwrite(*paths, force=force, inputs=inputs, streams=False)
    elif folder.exists():
        raise InputError(f"{folder} is a file; give the name of a folder to write in")
    with scratch_folder(folder) as scratch:
        yield scratch
        moving = {scratch / name: folder / name for name in names if (scratch / name).exists()}
        refuse_overwrite(*moving.values(), force=force)
        for parent in {path.parent for path in moving.values()}:
            parent.mkdir(parents=True, exist_ok=True)
        for path in reversed(moving.values()):  # If this is cut short, old and new do not mix.
            path.unlink(missing_ok=True)
        for staged, path in moving.items():
            shutil.move(staged, path)


def unique_stems(paths: Iterable[PathLike]) -> list[str]:
    """A name for each file's outputs."""
    return numbered_apart([Path(path).stem for path in paths])


def numbered_apart(
    names: Sequence[str],
    marked: Callable[[str, str], str] = operator.add,
    reserved: Iterable[str] = (),
) -> list[str]:
    """Marks a name with -2, -3, ... if it is reserved or came before, in any letter case."""
    own = {name.casefold() for name in names}
    taken = {name.casefold() for name in reserved}
    numbers: dict[str, int] = {}
    result = []
    for wanted in names:
        name, key = wanted, wanted.casefold()
        # A numbered name also keeps clear of the names that later files have by right.
        while name.casefold() in taken or (name != wanted and name.casefold() in own):
            numbers[key] = numbers.get(key, 1) + 1
            name = marked(wanted, f"-{numbers[key]}")
        taken.add(name.casefold())
        result.append(name)
    return result
