"""The reader on composed images whose bases it never saw, and on real micrographs.

python benchmarks/origami_reader.py HINGES QUANTUM_DOTS [--weights WORKDIR]

HINGES has micrographs with YOLO boxes and no dots. Each picture in QUANTUM_DOTS shows one particle.
"""

import argparse
from pathlib import Path

import numpy as np

from semai_jax import origami
from semai_jax.experiments.origami_gan import Audit, inspect
from semai_jax.experiments.origami_reader import verdicts
from semai_jax.images.datasets import list_pictures
from semai_jax.origami.artefacts import cleaned
from semai_jax.origami.backgrounds import read_bases
from semai_jax.origami.composer import composed
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.reader import SHIPPED, Reader

QUANTUM_DOT_RADIUS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hinges", type=Path)
    parser.add_argument("quantum_dots", type=Path)
    parser.add_argument("--weights", default=SHIPPED)
    args = parser.parse_args()
    reader, hinges = Reader.load(args.weights), list_pictures(args.hinges)

    for name, bases, dots, count in (
        ("new procedural bases", [], DotSettings(), 10_000),
        ("the same, on a 3x4 grid", [], DotSettings(grid=(3, 4)), 2000),
        ("the hinges", hinges, DotSettings(), 2000),
        ("the quantum-dot crops", list_pictures(args.quantum_dots), DotSettings(), 2000),
    ):
        images = composed(bases, dots, count, seed=3).head(count)
        as_read = images._replace(pixels=np.stack(list(map(cleaned, images.pixels.astype("f4")))))
        counted, placed = np.mean(verdicts(reader, as_read), 0)
        blobs = Audit.of(inspect(images, dots)).labels_right
        print(
            f"{count:,} composed on {name}: {counted:.2%} counted right, "
            f"{placed:.2%} with every position; the blob detector {blobs:.2%}"
        )

    counts = np.array([len(f.dots) for f in reader(b.levels for b in read_bases(hinges, True))])
    print(f"{len(counts)} hinges as bases: {counts.sum()} false dots, in {(counts > 0).sum()}")
    whole = [image.dots for image in origami.read(args.hinges, weights=args.weights).images]
    print(f"{len(whole)} whole micrographs of hinges: {sum(whole)} false dots")
    for options in {}, {"radius": QUANTUM_DOT_RADIUS}:
        reading = origami.read(args.quantum_dots, weights=args.weights, **options)
        print("quantum-dot crops", options, [image.dots for image in reading.images])


if __name__ == "__main__":
    main()
