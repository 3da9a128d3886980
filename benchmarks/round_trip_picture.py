"""Draws the README's picture, from a real run of store, simulate and retrieve.

python benchmarks/round_trip_picture.py docs/round-trip.png
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import skimage.data
from matplotlib.figure import Figure
from PIL import Image

import semai_jax
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr


def main(out):
    original = skimage.data.chelsea()
    with tempfile.TemporaryDirectory() as folder:
        photo, pool, reads = (Path(folder, name) for name in ("cat.png", "pool.fa", "reads.fq"))
        Image.fromarray(original).save(photo)
        stored = semai_jax.store(photo, pool, rate=0.25)
        semai_jax.simulate(pool, reads)
        back = semai_jax.retrieve(reads, Path(folder, "back"))
        decoded = read_rgb(back.files[0].paths[0])
        oligos, sequenced = pool.read_text().split("\n")[1::2], reads.read_text().split("\n")[1::4]

    figure = Figure((11, 2.55), layout="constrained")
    panels = figure.subplots(1, 4, width_ratios=[3, 2, 2, 3])
    titles = (
        "photo",
        f"store: {stored.oligos} oligos",
        f"simulate: {back.reads:,} noisy reads",
        f"retrieve: {psnr(original, decoded):.1f} dB",
    )
    for panel, title, content in zip(
        panels, titles, (original, oligos, sequenced, decoded), strict=True
    ):
        panel.set_title(title, fontsize=11)
        panel.axis("off")
        if isinstance(content, list):
            text = "\n".join(f"{line[20:44]}…" for line in itertools.islice(content, 20, 33))
            panel.text(0.5, 0.5, text, family="monospace", fontsize=9.5, ha="center", va="center")
        else:
            panel.imshow(content)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    main(**vars(parser.parse_args()))
