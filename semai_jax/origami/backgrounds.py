"""A laboratory's own micrographs as bases: cropped, levelled, and their structure found."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from semai_jax.errors import InputError
from semai_jax.files import read_text
from semai_jax.images.io import Grey, Mask
from semai_jax.origami.artefacts import read_micrograph
from semai_jax.origami.micrographs import HEIGHT, WIDTH

logger = logging.getLogger(__name__)

MAX_ZOOM = 3  # Beyond it, a base's own pixels would be as large as dots.
_LEVELS = (0.22, 0.78)  # Which leaves room for a dark or a bright dot anywhere.
# In heavy grain, a region that covers so little of the frame is a particle or chance.
_SPECK, _HEAVY_GRAIN = 0.2, 0.03

Box = NDArray[np.float64]  # YOLO's centre x, centre y, width and height, as shares of the picture.


class Base(NamedTuple):
    file: Path
    levels: Grey  # [HEIGHT, WIDTH].
    footprint: Mask


def read_bases(paths: Sequence[Path], boxes: bool) -> list[Base]:
    """A base for each picture, or with `boxes`, for each box of those that have a YOLO file."""
    bases, unseen = [], []
    for path in paths:
        picture = read_micrograph(path)
        listing = yolo_file(path) if boxes else None
        for crop, within in _boxed(picture, listing) if listing else [_whole(picture, path)]:
            low, high = np.percentile(crop, [0.5, 99.5])
            if high - low < 1e-4:
                raise InputError(f"{path} is blank, so it has no structure to put dots on")
            levels = np.interp(crop, (low, high), _LEVELS).astype(np.float32)
            footprint = find_structure(levels, within)
            if (grain := _grain(levels)) > _HEAVY_GRAIN:
                levels -= (levels - 0.5) * (1 - _HEAVY_GRAIN / grain)  # Or it would hide the dots.
                if footprint.mean() < _SPECK:
                    footprint = (_from_centre(levels.shape) < 0.7) & ~footprint
                    unseen.append(path)
            bases.append(Base(path, levels, footprint))
    if not bases:
        raise InputError("no base is left; pass --no-boxes to use the whole pictures")
    if unseen:
        logger.warning(
            "no structure stands out from the grain in %d of %d bases, such as %s; "
            "their dots go in the middle",
            *(len(unseen), len(bases), unseen[0]),
        )
    return bases


def find_structure(levels: Grey, within: Mask | bool = True) -> Mask:
    """The central region whose grey differs from the film's, with whatever it encloses."""
    smooth = ndimage.gaussian_filter(levels.astype(np.float32), 1.5)
    rim = np.ones(levels.shape, bool)
    rim[4:-4, 4:-4] = False
    evidence = np.abs(smooth - np.median(smooth[rim]))
    # A few extreme pixels, such as a gold particle's, must not outweigh a wide, faint structure.
    evidence = ndimage.gaussian_filter(np.minimum(evidence, np.percentile(evidence, 97)), 1.5)
    found = ndimage.binary_fill_holes(evidence > threshold_otsu(evidence)) & within
    regions, _ = ndimage.label(found)
    weights = np.exp(-3 * _from_centre(levels.shape)) * found
    return found & (regions == np.bincount(regions.ravel(), weights.ravel()).argmax())


def _from_centre(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The squared distance, which is 1 on the ellipse that touches the sides."""
    y, x = (np.linspace(-1, 1, side) for side in shape)
    return x**2 + y[:, None] ** 2


def _grain(levels: Grey) -> float:
    return float(np.median(np.abs(levels - ndimage.gaussian_filter(levels, 4))))


def _whole(picture: Grey, path: Path) -> tuple[Grey, bool]:
    """As much of a picture as fills the frame, around its structure."""
    picture = np.rot90(picture) if picture.shape[0] > picture.shape[1] else picture
    height, width = picture.shape
    zoom = max(HEIGHT / height, WIDTH / width)
    if zoom > MAX_ZOOM:
        raise InputError(
            f"{path} is too small for the dots: it is {width}x{height}, "
            f"and a base needs {WIDTH // MAX_ZOOM}x{HEIGHT // MAX_ZOOM} pixels"
        )
    image = Image.fromarray(np.ascontiguousarray(picture))
    structure = find_structure(np.asarray(image.resize((WIDTH, WIDTH), Image.Resampling.BILINEAR)))
    y, x = ndimage.center_of_mass(structure) if structure.any() else (0, 0)
    return _crop(image, x * width / WIDTH, y * height / WIDTH, zoom)[0], True


def _boxed(picture: Grey, listing: Path) -> Iterator[tuple[Grey, Mask]]:
    """Each box with as much of its surroundings as fills the frame, and its place in that."""
    height, width = picture.shape
    image, boxes = Image.fromarray(picture), _read_boxes(listing)
    if not boxes:
        logger.warning("%s lists no boxes, so its picture is left out", listing)
    small = 0
    for x, y, across, down in (box * [width, height, width, height] for box in boxes):
        zoom = max(HEIGHT / height, WIDTH / width, min(WIDTH / across, HEIGHT / down))
        if zoom > MAX_ZOOM:
            small += 1
            continue
        crop, left, top = _crop(image, x, y, zoom)
        columns = np.abs(left + np.arange(WIDTH) / zoom - x) <= across / 2
        rows = np.abs(top + np.arange(HEIGHT) / zoom - y) <= down / 2
        yield crop, rows[:, None] & columns
    need = f"a box needs {WIDTH // MAX_ZOOM} pixels across or {HEIGHT // MAX_ZOOM} down"
    if small and small == len(boxes):
        raise InputError(f"the boxes of {listing} are too small for the dots: {need}")
    if small:
        logger.warning("%d boxes of %s are left out: %s", small, listing, need)


def _crop(image: Image.Image, x: float, y: float, zoom: float) -> tuple[Grey, float, float]:
    """The frame as near to centred on a point as it can be, and its left and top."""
    width, height = image.size
    across, down = min(WIDTH / zoom, width), min(HEIGHT / zoom, height)
    left, top = np.clip(x - across / 2, 0, width - across), np.clip(y - down / 2, 0, height - down)
    box = left, top, min(left + across, width), min(top + down, height)
    return np.asarray(image.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC, box)), left, top


def yolo_file(picture: Path) -> Path | None:
    """NAME.txt beside the picture, or in `labels` where the picture is in `images`."""
    parts = picture.absolute().parent.parts
    folders = [picture.parent]
    if "images" in parts[-2:]:
        folders.append(Path(*parts[:-2], *("labels" if p == "images" else p for p in parts[-2:])))
    files = (folder / f"{picture.stem}{end}" for folder in folders for end in (".txt", ".TXT"))
    return next(filter(Path.is_file, files), None)


def _read_boxes(listing: Path) -> list[Box]:
    boxes = []
    for number, line in enumerate(read_text(listing).splitlines(), 1):
        fields = re.findall(r"[^\s,;]+", line)
        if not fields or line.lstrip().startswith("#"):
            continue
        try:
            box = np.array(fields[1:5], float)
        except ValueError:
            box = np.zeros(0)
        is_box = len(box) == 4 and box.min() >= 0 and box.max() <= 1 and box[2:].all()
        if not is_box or len(fields) > 6:  # A sixth is a detector's confidence.
            raise InputError(
                f"line {number} of {listing} is not a YOLO box (class, x, y, width and height, "
                "as shares of the picture); mend it, move the file away, or pass --no-boxes"
            )
        boxes.append(box)
    return boxes
