"""The layered codec on a test set, through simulated reads, beside other codecs. Draws the plots.

python benchmarks/photos_kodak.py PHOTOS FOLDER [--paper WORKDIR]   # needs imagecodecs

Results are kept in FOLDER, so a second run does only what is missing.
"""

import argparse
import io
import json
import shutil
from pathlib import Path

import imagecodecs
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import semai_jax
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr, ssim

RATES = (0.25, 0.125, 0.5)
LOSSES = (0, 0.09, 0.12, 0.25, 0.4, 0.45, 0.5)
# The other codecs get JPEG DNA's reported density with 10% parity, and pay for no description.
BITS_PER_NUCLEOTIDE = 1.83 * 0.9


def pillow(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, **options)
    return file.tell(), np.asarray(Image.open(file))


def jpeg_xl(pixels, distance):
    data = imagecodecs.jpegxl_encode(pixels, distance=distance, effort=5)
    return len(data), imagecodecs.jpegxl_decode(data)


OTHERS = {
    "JPEG": (
        lambda p, q: pillow(p, format="JPEG", quality=q, optimize=True),
        [2, 5, 9, 16, 30, 55, 80, 92],
    ),
    "JPEG XL": (jpeg_xl, [25, 15, 9, 5.5, 3.2, 1.8, 0.9]),
    "AVIF": (lambda p, q: pillow(p, format="AVIF", quality=q), [3, 15, 27, 40, 55, 70, 85]),
    "AVIF, tuned for PSNR": (
        lambda p, q: pillow(
            p, format="AVIF", quality=q, subsampling="4:4:4", advanced={"tune": "psnr"}
        ),
        [5, 20, 35, 50, 65, 82],
    ),
}


def other_codec(paths, encode, settings):
    """Mean [PSNR, SSIM] at each rate, interpolated for each picture against the log of its size."""
    scores = []
    for pixels in map(read_rgb, paths):
        sizes, copies = zip(*(encode(pixels, setting) for setting in settings), strict=True)
        rates = np.log(8 * np.array(sizes) / BITS_PER_NUCLEOTIDE / pixels[..., 0].size)
        curves = [[score(pixels, copy) for copy in copies] for score in (psnr, ssim)]
        scores.append([np.interp(np.log(RATES), rates, curve) for curve in curves])
    return np.mean(scores, 0).T.tolist()


def through_reads(paths, pool, dropout=0.0):
    """Sequences a pool at 1% errors and 8x, and scores the photos that come back."""
    reads, back = pool.with_suffix(".fastq"), pool.with_suffix(".back")
    shutil.rmtree(back, ignore_errors=True)
    semai_jax.simulate(pool, reads, error_rate=0.01, coverage=8, dropout=dropout, force=True)
    try:
        whole = semai_jax.retrieve(reads, back).complete
    except semai_jax.InputError:
        whole = False
    reads.unlink()
    copies = {path: back / f"{path.stem}.png" for path in paths}
    pairs = [(read_rgb(path), read_rgb(copy)) for path, copy in copies.items() if copy.exists()]
    scores = {f.__name__: np.mean([f(*pair) for pair in pairs]) for f in (psnr, ssim) if pairs}
    return {"photos": len(pairs), "whole": whole, **scores}


def layered(paths, pool, rate):
    nucleotides = semai_jax.store(paths, pool, rate=rate, force=True).nucleotides
    pixels = sum(read_rgb(path)[..., 0].size for path in paths)
    return {"rate": nucleotides / pixels, **through_reads(paths, pool)}


def plot(folder, ours, others, paper, losses):
    figure, axes = plt.subplots(1, 3, figsize=(13.5, 4.2), layout="constrained")
    order = np.argsort(RATES)
    for column, (key, label) in enumerate([("psnr", "PSNR (dB)"), ("ssim", "SSIM")]):
        points = [(ours[index]["rate"], ours[index][key]) for index in order]
        axes[column].plot(*zip(*points, strict=True), "ko-", label="layered", linewidth=2)
        for name, scores in others.items():
            axes[column].plot(np.sort(RATES), np.array(scores)[order, column], ".--", label=name)
        if paper:
            axes[column].plot(paper["rate"], paper[key], "m*", ms=11, label="SemAI-DNA (the paper)")
        axes[column].set(xscale="log", xlabel="Nucleotides per pixel", ylabel=label)
        axes[column].set_xticks(RATES, map(str, RATES))
        axes[column].minorticks_off()
    axes[0].legend(loc="upper left", fontsize=8)
    back = [(100 * loss, result["psnr"]) for loss, result in losses.items() if result["photos"]]
    axes[2].plot(*zip(*back, strict=True), "ko", label="all photos back")
    gone = [100 * loss for loss, result in losses.items() if not result["photos"]]
    axes[2].plot(gone, [20] * len(gone), "rx", label="none back")
    axes[2].set(xlabel="Oligos lost (%), at 0.25 nucleotides per pixel", ylabel="PSNR (dB)")
    axes[2].legend(fontsize=8)
    for axis in axes:
        axis.grid(alpha=0.3)
    figure.savefig(folder / "photos.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paper", help="the work directory of a trained SemAI codec")
    parser.add_argument("--only", default="", help="measure only what starts with this")
    args = parser.parse_args()
    paths, folder = list_pictures(args.photos), args.folder
    folder.mkdir(parents=True, exist_ok=True)

    def measured(name, function, *arguments):
        file = folder / f"{name}.json"
        if not name.startswith(args.only):
            return None
        if not file.exists():
            file.write_text(json.dumps(function(*arguments)))
        print(name, file.read_text(), flush=True)
        return json.loads(file.read_text())

    def paper_codec():
        scores = semai_jax.evaluate(args.paper, args.photos, mode="tiles", extract=False)
        return {"rate": scores.rate, "psnr": scores.psnr, "ssim": scores.ssim}

    def alone():
        results = [layered([path], folder / "alone.fasta", RATES[0]) for path in paths]
        return {key: np.mean([result[key] for result in results]) for key in results[0]}

    pools = {rate: folder / f"pool-{rate}.fasta" for rate in RATES}
    ours = [measured(f"pool {rate}", layered, paths, pools[rate], rate) for rate in RATES]
    losses = {x: measured(f"lost {x}", through_reads, paths, pools[RATES[0]], x) for x in LOSSES}
    measured("alone", alone)
    others = {name: measured(f"other {name}", other_codec, paths, *c) for name, c in OTHERS.items()}
    paper = args.paper and measured("paper", paper_codec)
    if not args.only:
        plot(folder, ours, others, paper, losses)


if __name__ == "__main__":
    main()
