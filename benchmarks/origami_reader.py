"""The reader on composed images whose bases it never saw, and on real micrographs.

python benchmarks/origami_reader.py HINGES QUANTUM_DOTS [--weights WORKDIR...] [--parts PART...]

HINGES has micrographs with YOLO boxes and no dots. Each picture in QUANTUM_DOTS shows one particle.
The pictures in DEVELOPMENT guided the design of the reader's training scenes, so they are left out
unless --all is given.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

from semai_jax import origami, runtime
from semai_jax.experiments.origami_gan import Audit, inspect
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_grey
from semai_jax.origami.artefacts import cleaned
from semai_jax.origami.backgrounds import read_bases, yolo_file
from semai_jax.origami.composer import composed
from semai_jax.origami.messages.orientations import orientations
from semai_jax.origami.messages.tables import spell
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.peaks import same_dots
from semai_jax.origami.reader import SHIPPED, Reader

QUANTUM_DOT_RADIUS = 20
HINGE_RADIUS = 1.8  # That of a composed dot, in the pixels of a whole micrograph of hinges.
DEVELOPMENT = {"1", "10", "4Pep-1b-QD_0037_a", "Pep-1b-QD655_0019_a"}
SURE = 0.9


def counts(hinges, crops, weights):
    readers = {source: Reader.load(source) for source in weights}
    for name, bases, dots, count, with_stain in (
        ("the hinges", hinges, DotSettings(), 2000, False),
        ("the hinges and their stain", hinges, DotSettings(), 2000, True),
        ("the quantum-dot crops", crops, DotSettings(), 2000, False),
        ("new procedural bases", [], DotSettings(), 10_000, False),
        ("the same, on a 3x4 grid", [], DotSettings(grid=(3, 4)), 2000, False),
    ):
        images = composed(bases, dots, count, seed=3, with_stain=with_stain).head(count)
        blobs = Audit.of(inspect(images, dots)).labels_right
        print(f"{count:,} composed on {name}: the blob detector {blobs:.2%}")
        as_read = [cleaned(pixels.astype("f4")) / np.float32(255) for pixels in images.pixels]
        for source, reader in readers.items():
            judged = [
                (len(found.dots) == n, same_dots(found.dots, truth), found.confidence)
                for found, n, truth in zip(reader(as_read), images.counts, images.dots, strict=True)
            ]
            counted, placed, confidence = np.transpose(judged)
            sure = confidence > SURE
            print(
                f"  {source}: {counted.mean():.2%} counted right, {placed.mean():.2%} with every "
                f"position; mean confidence {confidence.mean():.2%}; {sure.mean():.2%} over "
                f"{SURE}, of which {1 - counted[sure].mean():.2%} are wrong",
                flush=True,
            )


def micrographs(hinges, crops, weights):
    bases = read_bases(hinges, True)
    for source in weights:
        print(source)
        false = np.array([len(f.dots) for f in Reader.load(source)(b.levels for b in bases)])
        print(f"  {len(false)} hinges as bases: {false.sum()} false dots, in {(false > 0).sum()}")
        for radius in None, HINGE_RADIUS:
            whole = origami.read(hinges, weights=source, radius=radius).images
            found, alone = np.concatenate([boxes_found(image) for image in whole], 1).sum(1)
            print(
                f"  {len(whole)} whole micrographs at radius {radius}: "
                f"{sum(image.dots for image in whole)} false dots; "
                f"{sum(len(image.structures) for image in whole)} structures, "
                f"with {found} of the boxed hinges, {alone} on their own"
            )
        for options in {}, {"radius": QUANTUM_DOT_RADIUS}:
            reading = origami.read(crops, weights=source, **options)
            print("  quantum-dot crops", options, [image.dots for image in reading.images])


def boxes_found(image):
    """For each YOLO box, whether its centre is in a structure's, and in one with no other's."""
    size = read_grey(image.file).shape[::-1]
    centres = np.loadtxt(yolo_file(Path(image.file)), ndmin=2)[:, None, 1:3] * size
    boxes = np.reshape([(s.left, s.top, s.right, s.bottom) for s in image.structures], (-1, 4))
    within = ((boxes[:, :2] <= centres) & (centres <= boxes[:, 2:])).all(-1)
    return within.any(1), (within & (within.sum(0) == 1)).any(1)


def grids(hinges, crops, weights):
    random = np.random.default_rng(3)
    for name, bases, grid, options in (
        ("6x8 patterns in fields of 100 tiles", [], (6, 8), {"count": 3, "field": 100}),
        ("4x6 patterns on the hinges", hinges, (4, 6), {"count": 300}),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            table, out = Path(scratch, "patterns.csv"), Path(scratch, "set")
            table.write_text("\n".join(["bits", *map(spell, random.random((300, *grid)) < 0.5)]))
            origami.compose(bases, out=out, patterns=table, seed=3, **options)
            with (out / "labels.csv").open() as file:
                labels = list(csv.DictReader(file))
            for source in weights:
                images = {i.file: i for i in origami.read(out, grid=grid, weights=source).images}
                pairs = [paired(row, images[row["file"]], grid) for row in labels]
                sites, truth = np.swapaxes(pairs, 0, 1)
                wrong, sure = (sites > 0.5) != truth, np.abs(sites - 0.5) > SURE - 0.5
                print(
                    f"{len(labels)} {name}, {source}: {1 - wrong.any(1).mean():.1%} exact; "
                    f"{wrong.mean():.2%} of sites wrong; {sure.mean():.1%} over {SURE}, "
                    f"of which {wrong[sure].mean():.2%} are wrong",
                    flush=True,
                )


def paired(label, image, grid):
    """The sites read at a label's place, and its true bits in the orientation nearest to them."""
    x, y = float(label.get("centre_x", 1)), float(label.get("centre_y", 1))
    here = [s for s in image.structures if s.left <= x <= s.right and s.top <= y <= s.bottom]
    sites = np.ravel(next((s.sites for s in here if s.sites), np.full(grid, 0.5)))
    forms = np.array(list(label["bits"].replace(" ", "")), int)[orientations(grid)]
    return sites, forms[np.abs(forms - sites).sum(1).argmin()]


def main():
    parts = {part.__name__: part for part in (counts, micrographs, grids)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hinges", type=Path)
    parser.add_argument("quantum_dots", type=Path)
    parser.add_argument("--weights", nargs="+", default=[SHIPPED])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--all", action="store_true", help="with the development pictures")
    args = parser.parse_args()
    runtime.cache_compilations()
    runtime.keep_freed_memory()
    hinges, crops = (
        [path for path in list_pictures(folder) if args.all or path.stem not in DEVELOPMENT]
        for folder in (args.hinges, args.quantum_dots)
    )
    for name in args.parts:
        parts[name](hinges, crops, args.weights)


if __name__ == "__main__":
    main()
