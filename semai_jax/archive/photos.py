"""The photographs among the files to store: what to keep of each, and how well it comes back."""

import collections
import dataclasses
import functools
import logging
import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from semai_jax import semantic
from semai_jax.archive.names import printable
from semai_jax.archive.sources import Source
from semai_jax.codecs.photo import av1, layered
from semai_jax.errors import InputError
from semai_jax.files import PathLike
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import Mask, Picture, read_header, read_picture, read_with_extras
from semai_jax.images.painting import coarsen_around
from semai_jax.images.quality import View
from semai_jax.pool.writing.plan import Entry

_log = logging.getLogger(__name__)


class Photo(NamedTuple):
    source: Source
    facts: layered.Facts
    left_out: tuple[str, ...] = ()  # What the file holds and a lossy copy does not.
    may_hold_location: bool = False

    @property
    def pixels(self) -> int:
        return self.facts.height * self.facts.width


@dataclasses.dataclass(frozen=True)
class StoredPhoto:
    """What `retrieve` will give, scored as a viewer shows the original's visible pixels."""

    name: str
    width: int
    height: int
    keep: str
    psnr: float
    ssim: float
    subject_psnr: float | None  # If there is a mask.
    subject_share: float | None  # Of the pixels.
    left_out: list[str] = dataclasses.field(default_factory=list)  # Such as "location".

    def __str__(self) -> str:
        subject = ""
        if self.subject_psnr is not None:
            subject = (
                f", {self.subject_psnr:.2f} dB on the subject's {self.subject_share:.0%} of it"
            )
        kept = {"all": "", "focus": ", background coarse", "subject": ", subject only"}[self.keep]
        return (
            f"{self.name} ({self.width}x{self.height}{kept}): "
            f"PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f}{subject}"
        )


class Packed(NamedTuple):
    """One photo as a codec has encoded it."""

    number: int  # Among the pool's photos.
    entry: Entry
    score: StoredPhoto | None  # These two are None if it is kept exact.
    decoded: Picture | None

    @property
    def psnr(self) -> float:
        """The score that the encoder serves, and that `--psnr` is held to."""
        score = self.score
        if score is None:
            return math.inf
        return score.subject_psnr if score.keep == "focus" and score.subject_psnr else score.psnr


class Kept(NamedTuple):
    """What is stored of one photo."""

    name: str
    keep: str
    original: Picture  # Less its background, if only the subject is kept.
    picture: Picture  # What the codec is given.
    subject: Mask | None
    left_out: tuple[str, ...] = ()

    @property
    def scored(self) -> Mask | None:
        """The pixels that the encoder should serve; None for all."""
        return self.subject if self.keep == "focus" else _visible(self.picture)

    def flattened(self) -> Kept:
        """For a codec that holds only sRGB: a lone subject goes on black, as in the paper."""
        if self.keep != "subject" and self.picture.alpha is not None:
            raise InputError(
                f"{printable(self.name)} has transparency, which a trained codec would lose"
            )

        def flat(picture: Picture) -> Picture:
            shown = self.subject if self.keep == "subject" else None
            colour = semantic.semantic_picture(picture.rgb(), shown)
            return Picture(colour, taken=picture.taken, credits=picture.credits)

        return self._replace(original=flat(self.original), picture=flat(self.picture))

    def score(self, decoded: Picture) -> StoredPhoto:
        original, copy = View(self.original), View(decoded)
        visible, subject = _visible(self.original), self.subject
        height, width, _ = self.original.colour.shape
        return StoredPhoto(
            name=printable(self.name),
            width=width,
            height=height,
            keep=self.keep,
            psnr=original.psnr(copy, visible),
            ssim=original.ssim(copy, visible),
            subject_psnr=None if subject is None else original.psnr(copy, subject),
            subject_share=None if subject is None else float(subject.mean()),
            left_out=list(self.left_out),
        )


@dataclasses.dataclass
class Keeper:
    """Reads photos, and leaves out what the user asked to leave out."""

    keep: str
    masks: dict[Path, Path]  # The user's own, by the photo's path; empty to find the subjects.
    _warned: set[str] = dataclasses.field(default_factory=set, init=False)

    def __call__(self, photo: Photo) -> Kept:
        name, picture = photo.source.name, read_picture(photo.source.path)
        subject = self._subject(photo, picture)
        if subject is not None and picture.alpha is not None:
            subject = subject & (picture.alpha > 0)
        if subject is None or not subject.any():
            if self.keep != "all" and name not in self._warned:  # A photo may be read twice.
                self._warned.add(name)
                _log.warning("%s has no clear subject, so it is kept whole", printable(name))
            return Kept(name, "all", picture, picture, None, photo.left_out)
        kept = picture
        if self.keep == "subject":
            alpha = subject * (np.uint8(255) if picture.alpha is None else picture.alpha)
            picture = kept = dataclasses.replace(picture, alpha=alpha)
        elif self.keep == "focus":
            kept = dataclasses.replace(picture, colour=coarsen_around(picture.colour, subject))
        return Kept(name, self.keep, picture, kept, subject, photo.left_out)

    def _subject(self, photo: Photo, picture: Picture) -> Mask | None:
        if self.masks:
            return _read_mask(self.masks[photo.source.path], photo)
        return None if self.keep == "all" else self._finder(picture.rgb())

    @functools.cached_property
    def _finder(self) -> semantic.SubjectFinder:
        return semantic.SubjectFinder.load()


def find_masks(photos: Sequence[Photo], mask: PathLike) -> dict[Path, Path]:
    """Finds and checks each photo's own mask now, and not after the first have been encoded."""
    if Path(mask).is_dir():
        masks = _match(photos, Path(mask))
    elif len(photos) > 1:
        raise InputError("for several photos, --mask takes a folder with a mask for each")
    else:
        masks = {photos[0].source.path: Path(mask)}
    for photo in photos:
        _read_mask(masks[photo.source.path], photo)
    return masks


def _read_mask(path: Path, photo: Photo) -> Mask:
    mask = semantic.read_mask(path, photo.facts[:2])
    if not mask.any():
        raise InputError(f"the mask {path} marks no subject; paint it white on black")
    return mask


def _match(photos: Sequence[Photo], folder: Path) -> dict[Path, Path]:
    """Each photo's STEM.mask.* or STEM.*. A wrong mask loses the subject, so none is guessed."""
    paths = [photo.source.path for photo in photos]
    own, masks = set(map(Path.resolve, paths)), collections.defaultdict(list)
    for mask in list_pictures(folder):
        if mask.resolve() not in own:
            masks[mask.stem.casefold()].append(mask)
    stems = collections.Counter(path.stem.casefold() for path in paths)
    matches = {}
    for path in paths:
        stem = path.stem.casefold()
        found = masks[f"{stem}.mask"] or masks[stem]
        if not found:
            raise InputError(f"{folder} has no mask for {path}; add {path.stem}.mask.png")
        if stems[stem] > 1 or len(found) > 1:
            raise InputError(
                f"several photos or masks are named {path.stem}; give each its own name"
            )
        matches[path] = found[0]
    return matches


def as_photo(source: Source) -> Photo:
    """Raises InputError, with the reason, if a picture codec cannot hold the file."""
    path = source.path
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file")
    header = read_header(path)
    if header.frames > 1:
        raise InputError(f"{path} has {header.frames} frames")
    if header.unshowable:
        raise InputError(f"{path} has {header.unshowable}")
    if header.deep:
        raise InputError(f"{path} has more than 8 bits a sample")
    picture, extras = read_with_extras(path)
    facts = layered.facts_of(picture)
    if len(picture.profile or b"") > layered.MAX_PROFILE_BYTES:
        raise InputError(
            f"{path} has a colour profile of over {layered.MAX_PROFILE_BYTES >> 20} MiB"
        )
    if not av1.fits(facts.height, facts.width):
        raise InputError(f"{path} has a side of over {av1.MAX_SIDE:,} pixels")
    return Photo(source, facts, extras.left_out, extras.may_hold_location)


def with_suffix(name: str, suffix: str) -> str:
    """The name that a photo comes back under."""
    return name.removesuffix(PurePosixPath(name).suffix) + suffix


def _visible(picture: Picture) -> Mask | None:
    return None if picture.alpha is None else picture.alpha > 0
