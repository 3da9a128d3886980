"""Draws docs/subjects.jpg: scikit-image's photographs, then any others, above their subjects.

python benchmarks/subjects_sheet.py OUT.jpg [PHOTO...]
"""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from semai_jax.images.io import read_rgb
from semai_jax.semantic import SubjectFinder, semantic_picture

NAMES = "astronaut camera coffee chelsea rocket coins hubble_deep_field gravel".split()  # noqa: SIM905
CELL, COLUMNS = (220, 165), 4


def main(out, others):
    photos = [np.asarray(Image.fromarray(getattr(data, n)()).convert("RGB")) for n in NAMES]
    photos += map(read_rgb, others)
    finder = SubjectFinder.load()
    sheet = Image.new("RGB", (COLUMNS * CELL[0], 2 * -(-len(photos) // COLUMNS) * CELL[1]), "white")
    for number, pixels in enumerate(photos):
        mask = finder(pixels)
        row, column = divmod(number, COLUMNS)
        for below, view in enumerate([pixels, semantic_picture(pixels, mask)]):
            cell = ImageOps.pad(Image.fromarray(view), (CELL[0] - 4, CELL[1] - 4), color="white")
            if below and mask is None:
                ImageDraw.Draw(cell).text(
                    (108, 80),
                    "no clear subject",
                    "white",
                    anchor="mm",
                    font_size=18,
                    stroke_width=2,
                    stroke_fill="black",
                )
            sheet.paste(cell, (column * CELL[0] + 2, (2 * row + below) * CELL[1] + 2))
    sheet.save(out, quality=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("others", nargs="*")
    main(**vars(parser.parse_args()))
