"""Files -> entries: choosing each file's codec, and checking the options that go with it."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from semai_jax.archive import layered, learned, raw
from semai_jax.archive.names import printable
from semai_jax.archive.photos import KEEP, Keeper, Kept, Photo, StoredPhoto, as_photo
from semai_jax.archive.sources import Source
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, output_file, unique_stems
from semai_jax.images.datasets import SUFFIXES
from semai_jax.images.io import Picture, to_png
from semai_jax.pool.plan import Entry, Layout, added_nucleotides, sizes_of

_log = logging.getLogger(__name__)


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
    outputs: contextlib.ExitStack,
    force: bool,
) -> Packed:
    """Previews are staged in `outputs`, so that they appear only if the pool does."""
    model = _model(codec)
    photos, others = _sort(sources, codec)
    exact = raw.pack(others, loss)
    if not photos:
        return Packed(exact, [], None, None)

    keeper = Keeper(options.keep, options.mask)
    keeper.check_masks(photos)
    paths = options.previews(photos)
    refuse_inputs(paths, sources)
    previews = [outputs.enter_context(output_file(path, force=force)) for path in paths]
    scores: dict[int, StoredPhoto] = {}

    def encoded(number: int, kept: Kept, decoded: Picture) -> None:
        scores[number] = kept.score(decoded)
        if previews:
            previews[number].write_bytes(to_png(decoded))

    if model:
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
    # Raw files come first, so that they keep their names if a photo's PNG would take one.
    return Packed(exact + entries, [scores[n] for n in range(len(photos))], rate, model)


def refuse_inputs(paths: Sequence[Path], sources: Sequence[Source]) -> None:
    """Not even --force writes over a file that is being stored."""
    for path in filter(Path.exists, paths):
        if any(source.path.samefile(path) for source in sources):
            raise InputError(f"{path} is one of the files to store; write elsewhere")


def _model(codec: str | None) -> learned.Model | None:
    if codec is None or codec in (raw.NAME, layered.NAME):
        return None
    if not Path(codec).is_dir():
        raise UsageError(f"there is no codec {codec!r}; use layered, raw or a work directory")
    return learned.Model(codec)


def _sort(sources: Sequence[Source], codec: str | None) -> tuple[list[Photo], list[Source]]:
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
            _log.info("%s, so it is stored raw: bit for bit", printable(str(reason)))
            others.append(source)
    return photos, others
