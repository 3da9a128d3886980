"""Files -> entries: choosing each file's codec, and checking the options that go with it."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.names import printable, safe_names
from semai_jax.archive.photos import KEEP, Keeper, Kept, Photo, StoredPhoto, as_photo, with_suffix
from semai_jax.archive.sources import Source
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, output_file, refuse_overwrite, unique_stems
from semai_jax.images.datasets import SUFFIXES
from semai_jax.images.io import Picture, to_png
from semai_jax.pool.writing.plan import Entry, Layout, added_nucleotides, sizes_of

_log = logging.getLogger(__name__)

_CAMERA_FORMATS = "arw cr2 cr3 dng heic heif jp2 jxl mpo nef orf psd raf rw2"
_OTHER_PICTURES = {f".{suffix}" for suffix in _CAMERA_FORMATS.split()}


@dataclasses.dataclass(frozen=True)
class PhotoOptions:
    """As `store` documents them."""

    rate: float | None
    psnr: float | None
    keep: str
    mask: PathLike | None
    preview: PathLike | None

    def check(self, codec: str | None) -> None:
        if self.rate is not None and self.psnr is not None:
            raise UsageError("give --rate or --psnr, not both")
        for name, value in (("rate", self.rate), ("psnr", self.psnr)):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name} must be a number above 0, not {value:g}")
        if self.keep not in KEEP:
            raise UsageError(f"--keep must be one of {', '.join(KEEP)}, not {self.keep!r}")
        given = [name for name, value in vars(self).items() if value not in (None, "all")]
        if codec == raw.NAME and given:
            raise UsageError(f"--codec raw keeps files bit for bit, so it takes no --{given[0]}")
        if codec not in (None, layered.NAME) and (self.rate or self.psnr):
            raise UsageError(
                "a trained codec has a rate of its own, so it takes no --rate or --psnr"
            )
        if self.preview and Path(self.preview).suffix.lower() in SUFFIXES - {".png"}:
            raise UsageError("--preview is written as PNG; give a name that ends in .png")

    def previews(self, photos: Sequence[Photo]) -> list[Path]:
        """The file for one photo; for several, files named after it, or files in a folder."""
        if self.preview is None:
            return []
        path, stems = Path(self.preview), unique_stems(photo.source.name for photo in photos)
        if path.suffix.lower() != ".png":
            return [path / f"{stem}.png" for stem in stems]
        return [path] if len(photos) == 1 else [path.with_stem(f"{path.stem}.{s}") for s in stems]


class Packed(NamedTuple):
    entries: list[Entry]
    photos: list[StoredPhoto]
    rate: float | None  # The photos' nucleotides per pixel.
    model: learned.Model | None


def pack(
    sources: Sequence[Source],
    codec: str | None,
    options: PhotoOptions,
    layout: Layout,
    loss: float,
    out: PathLike,
    outputs: contextlib.ExitStack,
    force: bool,
) -> Packed:
    """Previews are staged in `outputs`, so that they appear only if the pool does."""
    model = _model(codec)
    photos, others = _sort(sources, codec, options.keep)
    refuse_overwrite(out, force=force, inputs=[source.path for source in others])
    photos = _named_apart(photos, others)
    exact = raw.pack(others, loss)
    if not photos:
        if options.preview:
            _log.warning("no preview is written, since every file comes back exactly")
        return Packed(exact, [], None, None)

    keeper = Keeper(options.keep, options.mask)
    masks = keeper.match_masks(photos)
    paths = options.previews(photos)
    refuse_overwrite(out, *paths, force=force, inputs=[*masks, *(s.path for s in sources)])
    if Path(out).resolve() in map(Path.resolve, paths):
        raise UsageError(f"{out} is named for both the pool and the preview")
    previews = [outputs.enter_context(output_file(path, force=force)) for path in paths]
    scores: dict[int, StoredPhoto] = {}

    def encoded(number: int, kept: Kept, decoded: Picture) -> None:
        scores[number] = kept.score(decoded)
        if previews:
            previews[number].write_bytes(to_png(decoded))

    if model:
        model.warn_of_mismatch(options.keep)
        entries = []
        for number, kept in enumerate(map(keeper, photos)):
            kept = kept.flattened()
            entry, decoded = model.pack(kept.name, kept.picture, loss)
            entries.append(entry)
            encoded(number, kept, decoded)
    else:
        from semai_jax.archive.budget import Packer  # It needs JAX, which is slow to import.

        packer = Packer(photos, exact, layout, loss, keeper, encoded)
        if options.psnr:
            entries = packer.at_psnr(options.psnr)
        else:
            entries = packer.at_rate(options.rate) if options.rate else packer.at_default_rate()
    nucleotides = added_nucleotides(sizes_of(entries), sizes_of(exact), layout)
    rate = nucleotides / sum(photo.pixels for photo in photos)
    return Packed(exact + entries, [scores[n] for n in range(len(photos))], rate, model)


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


def _model(codec: str | None) -> learned.Model | None:
    if codec is None or codec in (raw.NAME, layered.NAME):
        return None
    if codec != "semai" and not Path(codec).is_dir():
        raise UsageError(
            f"there is no codec {codec!r}; use layered, raw, semai or a work directory"
        )
    return learned.Model(codec)


def _sort(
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
    return photos, others
