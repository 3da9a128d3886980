"""Before files are packed: choosing each file's codec, and checking its options."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TypeGuard

from semai_jax.archive import layered, raw
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import Photo, as_photo, with_suffix
from semai_jax.archive.sources import Source
from semai_jax.defaults import KEEP
from semai_jax.errors import InputError, UsageError, require, require_choice
from semai_jax.files import PathLike, is_stdout, unique_stems
from semai_jax.images.datasets import SUFFIXES

_log = logging.getLogger(__name__)

_CAMERA_FORMATS = "arw cr2 cr3 dng heic heif jp2 jxl mpo nef orf psd raf rw2"
_OTHER_PICTURES = {f".{suffix}" for suffix in _CAMERA_FORMATS.split()}


def check_options(
    codec: str | None,
    *,
    rate: float | None,
    psnr: float | None,
    keep: str,
    **files: PathLike | None,
) -> None:
    require(rate is None or psnr is None, "give --rate or --psnr, not both")
    for name, value in (("rate", rate), ("psnr", psnr)):
        if value is not None:
            require(0 < value < math.inf, f"--{name} must be a number above 0, not {value:g}")
    require_choice("--keep", keep, *KEEP)
    if codec == raw.NAME:
        for name, option in {"rate": rate, "psnr": psnr, "keep": keep, **files}.items():
            unused = option in (None, "all")
            require(unused, f"--codec raw keeps files bit for bit, so it takes no --{name}")
    elif is_trained(codec):
        known = codec == "semai" or Path(codec).is_dir()
        require(known, f"there is no codec {codec!r}; use layered, raw, semai or a work directory")
        require(not (rate or psnr), "a trained codec has its own rate; drop --rate and --psnr")


def is_trained(codec: str | None) -> TypeGuard[str]:
    return codec not in (None, raw.NAME, layered.NAME)


def preview_paths(preview: PathLike, photos: Sequence[Photo]) -> list[Path]:
    """The file for one photo; for several, files named after it, or files in a folder."""
    path, stems = Path(preview), unique_stems(photo.source.name for photo in photos)
    if is_stdout(preview) or path.suffix.lower() in SUFFIXES - {".png"}:
        raise UsageError("--preview is written as PNG; give a name that ends in .png")
    if not photos:
        _log.warning("no preview is written, since every file comes back exactly")
    if path.suffix.lower() != ".png":
        return [path / f"{stem}.png" for stem in stems]
    return [path] if len(photos) == 1 else [path.with_stem(f"{path.stem}.{s}") for s in stems]


def sort_files(
    sources: Sequence[Source], codec: str | None, keep: str
) -> tuple[list[Photo], list[Source]]:
    """The files for a picture codec, and those that go as they are."""
    if codec == raw.NAME:
        return [], list(sources)
    photos, others = [], []
    for source in sources:
        try:
            photos.append(as_photo(source))
        except InputError as reason:
            if codec:
                raise InputError(f"{reason}, so only --codec raw can store it") from None
            if keep != "all" and source.path.suffix.lower() in SUFFIXES | _OTHER_PICTURES:
                raise InputError(
                    f"{reason}, so --keep {keep} cannot leave out its background"
                ) from None
            _log.info(
                "%s, so it is stored raw: bit for bit, metadata and all", printable(str(reason))
            )
            others.append(source)
    return _named_apart(photos, others), others


def _named_apart(photos: list[Photo], others: Sequence[Source]) -> list[Photo]:
    """Renames a photo whose PNG would take another file's name, as x.jpg would beside x.png."""
    pngs_first = sorted(photos, key=lambda photo: not photo.source.name.lower().endswith(".png"))
    wanted = [with_suffix(photo.source.name, ".png") for photo in pngs_first]
    given = safe_names([*(source.name for source in others), *wanted])[len(others) :]
    renamed = {}
    for photo, png, free in zip(pngs_first, wanted, given, strict=True):
        if free != png:
            name = with_suffix(free, PurePosixPath(photo.source.name).suffix)
            _log.warning("%s is stored as %s", printable(str(photo.source.path)), name)
            renamed[photo] = photo._replace(source=photo.source._replace(name=name))
    return [renamed.get(photo, photo) for photo in photos]
