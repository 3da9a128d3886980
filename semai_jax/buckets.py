"""Folders in cloud buckets, such as `gs://BUCKET/PATH`, through orbax's path library."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
from etils import epath
from etils.epath.backend import fsspec_backend

from semai_jax.errors import InputError, first_line
from semai_jax.files import PathLike, output_file
from semai_jax.runtime import cache_folder

_TRANSFERS = 32


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def open_path(path: PathLike) -> epath.Path:
    """A path that may be in a bucket, checked to be within reach."""
    try:
        opened = epath.Path(os.fspath(path))
    except KeyError:
        raise InputError(f"{path} is in no known kind of bucket, such as gs://") from None
    if is_remote(path):
        try:
            # gcsfs would keep each listing for ever, and so miss what other programs write.
            listings = fsspec_backend.fs(opened).dircache
            listings.use_listings_cache = False
            listings.clear()
            opened.exists()
        except ImportError as error:
            raise InputError(f"{path} needs the extra `gcs`: {error}") from error
        except Exception as error:  # Each cloud's library has its own kinds.
            raise InputError(f"{path} cannot be reached: {first_line(error)}") from error
    return opened


def on_disk(folder: PathLike) -> PathLike:
    """A local folder itself, or an up-to-date copy of a bucket's folder in the cache."""
    if not is_remote(folder):
        return folder
    source = open_path(folder)
    if not source.is_dir():
        raise InputError(f"no folder {folder}")
    copy = cache_folder() / "buckets" / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
    copy.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(copy.with_suffix(".lock")):  # A host may run several processes.
        current = download(source, copy)
        for path in set(copy.rglob("*")) - current:
            if path.is_file():
                path.unlink()
    return copy


def download(source: epath.Path, target: Path) -> set[Path]:
    """Fetches the files that `target` lacks or has another version of. Returns all of them."""

    def fetch_if_file(child: epath.Path) -> bool:
        copy, facts = target / child.name, child.stat()
        if facts.is_directory:
            return False
        held = copy.stat() if copy.exists() else None
        if held is None or (held.st_size, int(held.st_mtime)) != (facts.length, facts.mtime):
            with output_file(copy, force=True) as scratch:
                scratch.write_bytes(child.read_bytes())
                os.utime(scratch, (facts.mtime, facts.mtime))
        return True

    children = {child for child in source.iterdir() if not child.name.startswith(".")}
    # Google's console makes a folder as an empty object, which is listed as if it were inside it.
    children.discard(source)
    if not (source / source.name).exists():
        children.discard(source / source.name)
    with ThreadPoolExecutor(_TRANSFERS) as transfers:
        are_files = list(transfers.map(fetch_if_file, children))
    copies: set[Path] = set()
    for child, is_file in zip(children, are_files, strict=True):
        copies |= {target / child.name} if is_file else download(child, target / child.name)
    return copies


def upload(source: Path, target: epath.Path, last: str = "") -> None:
    """Copies a folder's files. The one named `last` arrives only after all the others have."""
    names = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
    for name in sorted(names, key=lambda name: name == last):
        (target / name).write_bytes((source / name).read_bytes())
