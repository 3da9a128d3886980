"""Every feature as a whole command and through the Python API, beside a baseline.

python benchmarks/features.py PHOTOS [FEATURE...]   # needs torch, timm and pyabpoa

PHOTOS is a folder of at least 24 photographs of about 768x512. Each feature starts with empty
caches, apart from the hub's downloads. What is cached by content is forgotten before every run.
"""

import argparse
import gzip
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import semai_jax
from semai_jax.images.datasets import list_pictures

IN_PYTHON = """
import shutil, sys, time
began = time.perf_counter()
import semai_jax
from semai_jax import runtime
runtime.cache_compilations()
if "origami" in sys.argv[1] or "train" in sys.argv[1]:  # As those commands do.
    runtime.keep_freed_memory()
for _ in range(int(sys.argv[2])):
    for name in sys.argv[3:]:
        shutil.rmtree(name, ignore_errors=True)
    exec(sys.argv[1])
    print(time.perf_counter() - began)
    began = time.perf_counter()
"""
FORGOTTEN = ["out", "cache/segments", "cache/outlines", "cache/inception"]


class Case(NamedTuple):
    size: str
    command: str
    call: str
    baseline: object  # A function of no arguments.


def pixels_of(folder):
    return [np.asarray(Image.open(path)) for path in list_pictures(folder)]


def avif(path, decode):
    def encode():
        Image.open(path).save(file := io.BytesIO(), "AVIF", quality=40, speed=3)
        return file

    if not decode:
        return encode
    Image.open(path).save(file := io.BytesIO(), "AVIF", quality=40, speed=9)
    return lambda: Image.open(file).save(io.BytesIO(), "PNG", compress_level=3)


def gzipped(path):
    return lambda: gzip.compress(Path(path).read_bytes(), 1)


def regzipped(path):
    text = gzip.decompress(Path(path).read_bytes())
    return lambda: gzip.compress(text, 1)


def parsed(path):
    return lambda: gzip.decompress(Path(path).read_bytes()).split(b"\n")[1::4]


def abpoa(path):
    import pyabpoa

    clusters = [text.split() for text in Path(path).read_text().split("=\n")[1:]]
    aligner = pyabpoa.msa_aligner()
    return lambda: [aligner.msa(reads, out_cons=True, out_msa=False) for reads in clusters]


def pngs(count):
    pixels = pixels_of("micrographs100")[0]

    def write():
        with tempfile.TemporaryDirectory(dir=".") as folder:
            for number in range(count):
                Image.fromarray(pixels).save(f"{folder}/{number}.png")

    return write


def blob_log(folder):
    from skimage.feature import blob_log

    return lambda: [blob_log(pixels, 2, 3, 3, threshold=0.11) for pixels in pixels_of(folder)]


def ssims(folder):
    from skimage.metrics import structural_similarity

    options = {"channel_axis": 2, "gaussian_weights": True}
    return lambda: [structural_similarity(p, p // 2, **options) for p in pixels_of(folder)]


def timm_features(*folders):
    from origami_inception import reference

    model = reference()
    return lambda: [model(np.stack(pixels_of(f)) / np.float32(255)) for f in folders]


def sam_encoder(count):
    import torch
    from transformers import SamModel

    model = SamModel.from_pretrained("facebook/sam-vit-base", dtype=torch.bfloat16).eval()
    blank = torch.zeros(1, 3, 1024, 1024, dtype=torch.bfloat16)
    embed = torch.inference_mode()(model.get_image_embeddings)
    return lambda: [embed(blank) for _ in range(count)]


def torch_steps(count):
    from steps import get_config, small_task
    from torch_codec import make_step

    config = get_config("semai")
    step = make_step(small_task(config).batch(0, slice(None)), config, "cpu")
    return lambda: [step() for _ in range(count)]


def prepare(photos):
    """Makes the inputs in the current folder."""
    random = np.random.default_rng(11)
    for count in (1, 12):
        Path(f"photos{count}").mkdir()
        for path in photos[-count:]:
            shutil.copy(path, f"photos{count}")
    wide = [Image.open(path).convert("RGB").resize((768, 512)) for path in photos[:12]]
    wide[6].save("small.png")
    Image.fromarray(np.vstack([np.hstack(wide[n : n + 4]) for n in (0, 4, 8)])).save("large.png")
    for name, size in ("small", 30_000), ("large", 3_000_000):
        Path(f"{name}.bin").write_bytes(random.bytes(size))
        semai_jax.store(f"{name}.bin", f"{name}.fasta")
        semai_jax.simulate(f"{name}.fasta", f"{name}.fastq.gz", coverage=6)
    for count in (200, 10_000):
        strands = random.integers(4, size=(count, 1, 150)).repeat(8, 1)
        strands = (strands + (random.random(strands.shape) < 0.02)) % 4
        letters = np.where(random.random(strands.shape) < 0.02, "", np.array(list("ACGT"))[strands])
        clusters = ("=\n" + "".join("".join(r) + "\n" for r in c) for c in letters.tolist())
        Path(f"clusters{count}.txt").write_text("".join(clusters))
    for count in (16, 100, 3000):
        semai_jax.origami.compose(count=count, out=f"micrographs{count}", seed=count)


def features():
    """Each one's baseline and its cases. A case is made only when it is asked for."""

    def store(name, size, rate=None):
        command = f"store {name} --out out/p.fa" + (f" --rate {rate}" if rate else "")
        return size, command, f"store('{name}', 'out/p.fa', rate={rate})"

    def retrieve(name, size):
        return size, f"retrieve {name} --out out", f"retrieve('{name}', 'out')"

    def photo_reads(name):
        semai_jax.simulate(f"{name}.png.fasta", f"{name}.png.fastq.gz", force=True)
        return f"{name}.png.fastq.gz"

    def sets(action):
        for n in (100, 10_000):
            command, call = f"--count {n} --out out", f"(count={n}, out='out')"
            yield f"{n:,} images", f"origami {action} {command}", f"origami.{action}{call}", pngs(n)

    def training(steps):
        flags = f"--config.train.steps={steps} --config.data.extract=False --workdir=out"
        setup = (
            "from semai_jax.configs.semai import get_config; "
            f"c = get_config(); c.train.steps, c.data.extract = {steps}, False; "
        )
        call = f"{setup}semai_jax.train_and_evaluate(c, 'out')"
        return f"{steps} steps", f"--config=configs/semai.py {flags}", call, torch_steps(steps)

    pictures, files = {"small": "0.4 MP", "large": "4.7 MP"}, {"small": "30 kB", "large": "3 MB"}
    return {
        "store a photo": (
            "One AVIF encoding by Pillow at speed 3",
            ((*store(f"{n}.png", s, 0.25), avif(f"{n}.png", False)) for n, s in pictures.items()),
        ),
        "retrieve a photo": (
            "AVIF to PNG by Pillow",
            ((*retrieve(photo_reads(n), s), avif(f"{n}.png", True)) for n, s in pictures.items()),
        ),
        "store a file": (
            "gzip -1 of the pool",
            ((*store(f"{n}.bin", s), gzipped(f"{n}.fasta")) for n, s in files.items()),
        ),
        "inspect": (
            "gzip -1 of the pool",
            (
                (s, f"inspect {n}.fasta", f"inspect('{n}.fasta')", gzipped(f"{n}.fasta"))
                for n, s in files.items()
            ),
        ),
        "simulate": (
            "gzip -1 of the reads",
            (
                (
                    s,
                    f"simulate {n}.fasta --coverage 6 --out out/r.fq.gz",
                    f"simulate('{n}.fasta', 'out/r.fq.gz', coverage=6)",
                    regzipped(f"{n}.fastq.gz"),
                )
                for n, s in files.items()
            ),
        ),
        "retrieve a file": (
            "Unzipping and splitting the reads",
            ((*retrieve(f"{n}.fastq.gz", s), parsed(f"{n}.fastq.gz")) for n, s in files.items()),
        ),
        "cluster": (
            "Unzipping and splitting the reads",
            (
                (
                    s,
                    f"cluster {n}.fastq.gz --out out/l.txt",
                    f"cluster('{n}.fastq.gz', 'out/l.txt')",
                    parsed(f"{n}.fastq.gz"),
                )
                for n, s in files.items()
            ),
        ),
        "consensus": (
            "abPOA",
            (
                (
                    f"{n:,} clusters",
                    f"consensus clusters{n}.txt --length 150 --out out/s.txt",
                    f"consensus('clusters{n}.txt', length=150, out='out/s.txt')",
                    abpoa(f"clusters{n}.txt"),
                )
                for n in (200, 10_000)
            ),
        ),
        "extract": (
            "SAM's encoder alone, by transformers in bfloat16",
            (
                (
                    f"{n} photos",
                    f"extract photos{n} --out out",
                    f"extract('photos{n}', 'out')",
                    sam_encoder(n),
                )
                for n in (1, 12)
            ),
        ),
        "evaluate": (
            "SSIM alone, by scikit-image",
            (
                (
                    f"{n} photos",
                    f"evaluate semai --images photos{n}",
                    f"evaluate('semai', 'photos{n}')",
                    ssims(f"photos{n}"),
                )
                for n in (1, 12)
            ),
        ),
        "train": ("The steps alone in PyTorch, with no channel", map(training, (10, 400))),
        "origami compose": ("Writing as many PNGs by Pillow", sets("compose")),
        "origami generate": ("Writing as many PNGs by Pillow", sets("generate")),
        "origami read": (
            "scikit-image's blob_log, for one polarity",
            (
                (
                    f"{n:,} images",
                    f"origami read micrographs{n}",
                    f"origami.read('micrographs{n}')",
                    blob_log(f"micrographs{n}"),
                )
                for n in (100, 3000)
            ),
        ),
        "origami score": (
            "timm's features alone",
            (
                (
                    f"{n} and 16 images",
                    f"origami score micrographs{n} --against others",
                    f"origami.score('micrographs{n}', 'others')",
                    timm_features(f"micrographs{n}", "others"),
                )
                for n in (16, 100)
            ),
        ),
    }


def run(arguments):
    """The seconds, peak megabytes and output of a new process."""
    for name in FORGOTTEN:
        shutil.rmtree(name, ignore_errors=True)
    cache = {"SEMAI_CACHE": "cache", "NUMBA_CACHE_DIR": "cache/numba"}
    cache["JAX_COMPILATION_CACHE_DIR"] = "cache/xla"
    environment = os.environ | {name: str(Path(path).resolve()) for name, path in cache.items()}
    began = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "--format=%M", *arguments],
        env=environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - began, int(result.stderr.split()[-1]) / 1000, result.stdout


def measure(case, first):
    program = [sys.executable, "-m", "semai_jax.main"] if "--config" in case.command else ["semai"]
    command = [*program, *case.command.split()]
    call = case.call if "semai_jax." in case.call else f"semai_jax.{case.call}"
    cold = run(command)[0] if first else None
    later, memory, _ = run(command)
    if case.command.startswith("store") and ".png" in case.command:
        shutil.copy("out/p.fa", f"{case.command.split()[1]}.fasta")
    output = run([sys.executable, "-c", IN_PYTHON, call, "2" if first else "1", *FORGOTTEN])[2]
    calls = [*map(float, output.split()), None]
    began = time.perf_counter()
    case.baseline()
    return [cold, later, *calls[:2], time.perf_counter() - began], memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("features", nargs="*", help="the beginnings of their names; by default all")
    args = parser.parse_args()
    photos = list_pictures(args.photos.resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare(photos)
        semai_jax.origami.compose(count=16, out="others")
        print(f"`semai --help`: {run(['semai', '--help'])[0]:.2f} s\n")
        columns = "Feature, Input, First ever, Command, First call, Next call, Baseline, MB"
        print("|", columns.replace(",", " |"), "| The baseline is |\n" + "|---" * 9 + "|")
        for name, (baseline, cases) in features().items():
            if name.startswith(tuple(args.features) or ""):
                shutil.rmtree("cache", ignore_errors=True)
                for number, case in enumerate(Case(*fields) for fields in cases):
                    times, memory = measure(case, first=number == 0)
                    cells = ["" if t is None else f"{t:.{2 if t < 1 else 1}f}" for t in times]
                    row = [name, case.size, *cells, f"{memory:.0f}", baseline]
                    if number:
                        row[0] = row[-1] = ""
                    print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
