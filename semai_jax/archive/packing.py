"""Before files are packed: whether loss is allowed, and which files it applies to."""

import dataclasses
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

from semai_jax.archive import direct, layered, learned, raw
from semai_jax.archive.names import printable
from semai_jax.archive.photos import Photo, as_photo
from semai_jax.archive.sources import Selection, Source
from semai_jax.defaults import KEEP
from semai_jax.errors import InputError, UsageError, require, require_choice
from semai_jax.files import PathLike, is_stdout, unique_stems
from semai_jax.images.datasets import SUFFIXES
from semai_jax.pool.writing.plan import check_loss

_log = logging.getLogger(__name__)

_CAMERA_FORMATS = "arw cr2 cr3 dng heic heif hif jp2 jxl mpo nef orf psd raf rw2 x3f"
# TIFF, on which most cameras build their raw files; JPEG; PNG; and HEIC or AVIF.
_PICTURE_OPENING = re.compile(rb"II\*\0|MM\0\*|\xff\xd8\xff|\x89PNG|(?s:....)ftyp(hei|mif|avi)")
_PICTURES = SUFFIXES | {f".{suffix}" for suffix in _CAMERA_FORMATS.split()}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How files are to be stored, as the options of `store` say."""

    codec: str | None
    rate: float | None
    psnr: float | None
    keep: str
    loss: float

    @property
    def allows_loss(self) -> bool:
        asks_for_codec = self.codec not in (None, raw.NAME)
        return asks_for_codec or bool(self.rate or self.psnr) or self.keep != "all"

    @property
    def trained_codec(self) -> str | None:
        return None if self.codec in (raw.NAME, layered.NAME) else self.codec

    def check(self, **files: PathLike | None) -> None:
        """`files` are the other options that only a picture codec takes."""
        rate, psnr, codec = self.rate, self.psnr, self.trained_codec
        require(rate is None or psnr is None, "give --rate or --psnr, not both")
        for name, value in (("rate", rate), ("psnr", psnr)):
            if value is not None:
                require(0 < value < math.inf, f"--{name} must be a number above 0, not {value:g}")
        require_choice("--keep", self.keep, *KEEP)
        check_loss(self.loss)
        if self.codec == raw.NAME:
            for name, option in {"rate": rate, "psnr": psnr, "keep": self.keep, **files}.items():
                unused = option in (None, "all")
                require(unused, f"--codec raw keeps files bit for bit, so it takes no --{name}")
        elif codec is not None:
            require(
                codec in ("semai", direct.NAME) or (codec and Path(codec).is_dir()),
                f"there is no codec {codec!r}; use layered, direct, raw, semai or a work directory",
            )

    def load_model(self) -> learned.Model | None:
        """The trained codec, if one is asked for."""
        if not self.trained_codec:
            return None
        model = learned.Model(self.trained_codec)
        if model.is_direct:
            require(not self.psnr, "the direct codec takes --rate or --oligos, and not --psnr")
        else:
            fixed = not (self.rate or self.psnr)
            require(fixed, "a trained codec has its own rate; drop --rate and --psnr")
        return model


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
    sources: Sequence[Source], recipe: Recipe, exact: Selection
) -> tuple[list[Photo], list[Source]]:
    """The files for a picture codec, and those that stay exact."""
    photos, others = [], []
    for source in sources:
        photo = None if source in exact or not recipe.allows_loss else _photo(source, recipe)
        if photo:
            photos.append(photo)
        else:
            others.append(source)
    return photos, others


def _photo(source: Source, recipe: Recipe) -> Photo | None:
    try:
        return as_photo(source)
    except InputError as reason:
        if not _looks_like_a_picture(source.path):
            return None
        if recipe.keep != "all":
            raise InputError(
                f"{reason}, so --keep {recipe.keep} cannot leave out its background; "
                "name it with --exact or --exclude"
            ) from None
        if recipe.codec:
            raise InputError(f"{reason}, so only --exact or --codec raw can store it") from None
        _log.warning("%s, so it is kept exact, metadata and all", printable(str(reason)))
        return None


def _looks_like_a_picture(path: Path) -> bool:
    if path.suffix.lower() in _PICTURES:
        return True
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return bool(_PICTURE_OPENING.match(file.read(12)))
