"""Whether lossy copies look right in Chromium, a colour-managed viewer that is not ours.

python benchmarks/photos_viewer.py PICTURES... --out FOLDER [--psnr 36]   # needs chromium

Each picture is stored and retrieved. Chromium shows both files on white and on black, and the worse
PSNR is printed beside the one that `store` reported. FOLDER/sheet.png has each pair side by side.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from pillow_heif import register_heif_opener

import semai_jax
from semai_jax.images.quality import psnr

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    "--force-color-profile=srgb",
]
CELL = 240


def showable(path, scratch):
    """Chromium reads neither TIFF nor HEIC. Their samples and profile go into a PNG unchanged."""
    with Image.open(path) as image:
        if image.format not in ("TIFF", "HEIF"):
            return path.resolve(), ImageOps.exif_transpose(image).size
        across, down = image.info.get("dpi", (1, 1))
        size = (
            round(image.width * max(1, down / across)),
            round(image.height * max(1, across / down)),
        )
        copy = scratch / f"{len(list(scratch.iterdir()))}.png"
        image.save(copy)
        return copy, size


def show(paths):
    """Each picture as Chromium shows it in sRGB: on white, and to the right of that on black."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        files = [showable(Path(path), scratch) for path in paths]
        tops = np.cumsum([0, *(height for _, (_, height) in files)]).tolist()
        page = "".join(
            f'<img src="{file.as_uri()}" width={width} height={height} style="position: absolute; '
            f'top: {top}px; left: {left}px; background: {colour}">'
            for (file, (width, height)), top in zip(files, tops, strict=False)
            for left, colour in ((0, "white"), (width, "black"))
        )
        (scratch / "page.html").write_text(f"<!doctype html>{page}")
        widest = max(width for _, (width, _) in files)
        command = [shutil.which("chromium") or "chromium", *FLAGS]
        command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command += [f"--user-data-dir={scratch}/profile", f"--screenshot={scratch}/shot.png"]
        command += [f"--window-size={2 * widest},{tops[-1] + 200}", f"file://{scratch}/page.html"]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        shot = np.asarray(Image.open(scratch / "shot.png").convert("RGB"))
    places = zip(files, tops, strict=False)
    return [np.hsplit(shot[top : top + h, : 2 * w], 2) for (_, (w, h)), top in places]


def contact_sheet(labels, pairs):
    sheet = Image.new("RGB", (8 * CELL, -(-len(pairs) // 4) * (CELL + 20)), "silver")
    for number, (label, pair) in enumerate(zip(labels, pairs, strict=True)):
        left, top = number % 4 * 2 * CELL, number // 4 * (CELL + 20)
        ImageDraw.Draw(sheet).text((left + 2, top + 4), label, "black", font_size=14)
        for side, (on_white, _) in enumerate(pair):
            small = ImageOps.contain(Image.fromarray(on_white), (CELL - 4, CELL - 4))
            sheet.paste(small, (left + side * CELL, top + 20))
    return sheet


def main(pictures, out, target):
    register_heif_opener()
    paths = [file for path in pictures for file in (sorted(path.glob("*")) or [path])]
    out.mkdir(parents=True, exist_ok=True)
    report = semai_jax.store(paths, out / "pool.fasta", psnr=target, force=True)
    shutil.rmtree(out / "back", ignore_errors=True)
    semai_jax.retrieve(out / "pool.fasta", out / "back")
    reported = {photo.name: photo.psnr for photo in report.photos}
    copies = [
        out / "back" / (f"{path.stem}.png" if path.name in reported else path.name)
        for path in paths
    ]
    pairs, labels = list(zip(show(paths), show(copies), strict=True)), []
    for path, copy, pair in zip(paths, copies, pairs, strict=True):
        if path.name in reported:
            seen = min(map(psnr, *pair, strict=True))
            outcome = f"{reported[path.name]:.2f} dB reported, {seen:.2f} dB seen"
        else:
            outcome = "exact" if path.read_bytes() == copy.read_bytes() else "CHANGED"
        labels.append(f"{path.name}: {outcome}")
        print(labels[-1])
    contact_sheet(labels, pairs).save(out / "sheet.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--psnr", dest="target", type=float, default=36)
    main(**vars(parser.parse_args()))
