"""A laboratory's own micrographs as bases: cropped, levelled, and their structure found."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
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
from semai_jax.origami.masks import read_mask
from semai_jax.origami.micrographs import HEIGHT, WIDTH
from semai_jax.origami.stain import film_level, without_stain

logger = logging.getLogger(__name__)

MAX_ZOOM = 3  # Beyond it, a base's own pixels would be as large as dots.
_LEVELS = (0.22, 0.78)  # Which leaves room for a dark or a bright dot anywhere.
# In heavy grain, a region that covers so little of the frame is a particle or chance.
_SPECK, _HEAVY_GRAIN = 0.2, 0.03
_FRINGE = 8  # Pixels of faint stain beyond an outline.

Box = NDArray[np.float64]  # YOLO's centre x, centre y, width and height, as shares of the picture.


class Base(NamedTuple):
    file: Path
    levels: Grey  # [HEIGHT, WIDTH].
    footprint: Mask  # The structure.
    outline: Mask  # The structure with any stain that is pooled around it.

    @property
    def pool(self) -> Mask:
        """The outline, out to where its stain fades away. A grid needs that much room."""
        if (self.footprint == self.outline).all():
            return self.outline
        return np.asarray(ndimage.distance_transform_edt(~self.outline) <= _FRINGE)


def read_bases(
    paths: Sequence[Path], boxes: bool, masks: Mapping[Path, Path] | None = None
) -> list[Base]:
    """A base for each picture, or with `boxes`, for each box of those that have a YOLO file.

    The structure of a picture in `masks` is the white of its mask.
    """
    bases, unseen = [], []
    for path in paths:
        layers = [read_micrograph(path)]
        if masks and path in masks:
            layers.append(read_mask(masks[path], layers[0].shape).astype(np.float32))
        listing = yolo_file(path) if boxes else None
        for (crop, *mask), within in _boxed(layers, listing) if listing else [_whole(layers, path)]:
            low, high = np.percentile(crop, [0.5, 99.5])
            if high - low < 1e-4:
                raise InputError(f"{path} is blank, so it has no structure to put dots on")
            levels = np.interp(crop, (low, high), _LEVELS).astype(np.float32)
            if mask:
                footprint = outline = (mask[0] > 0.5) & within
            else:
                outline = find_structure(levels, within)
                footprint = without_stain(levels, outline)
            if (grain := _grain(levels)) > _HEAVY_GRAIN:
                levels -= (levels - 0.5) * (1 - _HEAVY_GRAIN / grain)  # Or it would hide the dots.
                if outline.mean() < _SPECK and not mask:
                    footprint = outline = (_from_centre(levels.shape) < 0.7) & ~outline
                    unseen.append(path)
            bases.append(Base(path, levels, footprint, outline))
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
    evidence = np.abs(smooth - film_level(smooth))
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


def _whole(layers: list[Grey], path: Path) -> tuple[list[Grey], bool]:
    """As much of a picture, and of any mask, as fills the frame around its structure."""
    if layers[0].shape[0] > layers[0].shape[1]:
        layers = [np.rot90(layer) for layer in layers]
    height, width = layers[0].shape
    zoom = max(HEIGHT / height, WIDTH / width)
    if zoom > MAX_ZOOM:
        raise InputError(
            f"{path} is too small for the dots: it is {width}x{height}, "
            f"and a base needs {WIDTH // MAX_ZOOM}x{HEIGHT // MAX_ZOOM} pixels"
        )
    images = [Image.fromarray(np.ascontiguousarray(layer)) for layer in layers]
    small = np.asarray(images[-1].resize((WIDTH, WIDTH), Image.Resampling.BILINEAR))
    structure = small > 0.5 if len(layers) > 1 else find_structure(small)
    y, x = ndimage.center_of_mass(structure) if structure.any() else (0, 0)
    return _crop(images, x * width / WIDTH, y * height / WIDTH, zoom)[0], True


def _boxed(layers: list[Grey], listing: Path) -> Iterator[tuple[list[Grey], Mask]]:
    """Each box with as much of its surroundings as fills the frame, and its place in that."""
    height, width = layers[0].shape
    images, boxes = [Image.fromarray(layer) for layer in layers], _read_boxes(listing)
    if not boxes:
        logger.warning("%s lists no boxes, so its picture is left out", listing)
    small = 0
    for x, y, across, down in (box * [width, height, width, height] for box in boxes):
        zoom = max(HEIGHT / height, WIDTH / width, min(WIDTH / across, HEIGHT / down))
        if zoom > MAX_ZOOM:
            small += 1
            continue
        crops, left, top = _crop(images, x, y, zoom)
        columns = np.abs(left + np.arange(WIDTH) / zoom - x) <= across / 2
        rows = np.abs(top + np.arange(HEIGHT) / zoom - y) <= down / 2
        yield crops, rows[:, None] & columns
    need = f"a box needs {WIDTH // MAX_ZOOM} pixels across or {HEIGHT // MAX_ZOOM} down"
    if small and small == len(boxes):
        raise InputError(f"the boxes of {listing} are too small for the dots: {need}")
    if small:
        logger.warning("%d boxes of %s are left out: %s", small, listing, need)


def _crop(
    images: list[Image.Image], x: float, y: float, zoom: float
) -> tuple[list[Grey], float, float]:
    """The frame as near to centred on a point as it can be, and its left and top."""
    width, height = images[0].size
    across, down = min(WIDTH / zoom, width), min(HEIGHT / zoom, height)
    left, top = np.clip(x - across / 2, 0, width - across), np.clip(y - down / 2, 0, height - down)
    box = left, top, min(left + across, width), min(top + down, height)
    crops = [image.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC, box) for image in images]
    return [np.asarray(crop) for crop in crops], left, top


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
