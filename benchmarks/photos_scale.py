"""Wall time, peak memory and quality of storing and retrieving large lossy photos.

python benchmarks/photos_scale.py PHOTOS FOLDER [WIDTHxHEIGHT ...] [--against OTHER/bin/semai]

Each picture is a mosaic of the photographs in PHOTOS at their own resolution, which repeat if they
are too few. It is stored at 0.25 nucleotides per pixel, and retrieved from simulated reads. A small
one goes first, so that nothing is left to compile.
"""

import argparse
import itertools
from pathlib import Path

from PIL import Image
from pool_scale import OURS, run, timed

from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr

SIZES = ["2448x1632", "3072x1536", "6000x4000"]
WARM_UP = "256x256"


def mosaic(photos, size):
    """Rows of photographs, which all lie on their longer side."""
    width, height = map(int, size.split("x"))
    whole, left, top, lowest = Image.new("RGB", (width, height)), 0, 0, height
    for path in itertools.cycle(photos):
        photo = Image.open(path)
        if photo.height > photo.width:
            photo = photo.transpose(Image.Transpose.ROTATE_90)
        whole.paste(photo, (left, top))
        left, lowest = left + photo.width, min(lowest, photo.height)
        if left >= width:
            left, top, lowest = 0, top + lowest, height
        if top >= height:
            return whole


def round_trip(label, program, photo):
    pool, reads, back = (photo.with_name(name) for name in ("pool.fasta", "reads.fastq", "back"))
    timed(label, program, "store", photo, "--out", pool, "--rate", 0.25)
    run(OURS, "simulate", pool, "--out", reads)
    timed(label, program, "retrieve", reads, "--out", back)
    print(f"{label:28}{psnr(read_rgb(photo), read_rgb(back / photo.name)):.3f} dB", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    parser.add_argument("--against", type=Path, help="another installation's `semai`, to time too")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    programs = {"": OURS} | ({", the other": args.against} if args.against else {})
    for size in [WARM_UP, *args.sizes]:
        photo = args.folder / f"{size}.png"
        mosaic(list_pictures(args.photos), size).save(photo, compress_level=1)
        for which, program in programs.items():
            round_trip(size + which, program, photo)


if __name__ == "__main__":
    main()
