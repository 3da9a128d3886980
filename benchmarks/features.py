"""Every feature as a whole command and through the Python API, beside a baseline.

python benchmarks/features.py PHOTOS [FEATURE...]   # needs torch, timm and pyabpoa

PHOTOS is a folder of at least 24 photographs of about 768x512. Each feature starts with empty
caches, apart from the hub's downloads. What is cached by content is forgotten before every run.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

import feature_baselines as others
import numpy as np
from PIL import Image

import semai_jax
from semai_jax import runtime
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
PICTURES, FILES = {"small": "0.4 MP", "large": "4.7 MP"}, {"small": "30 kB", "large": "3 MB"}
GRID = 6, 8
GROUPS, MESSAGES = (3, 48), {40: 2, 400: 10}  # A message's bytes, and its fields of 100 tiles.


class Case(NamedTuple):
    size: str
    command: list[str]
    call: str
    baseline: object  # A function of no arguments, or None.


def flag(key, value):
    if isinstance(value, tuple):
        value = "x".join(map(str, value))
    return f"--{key}" if value is True else f"--{key}={value}"


def case(size, name, given=None, baseline=None, **options):
    """The command and the call that do the same, since their options have the same names."""
    inputs = [given] if isinstance(given, str) else given or []
    flags = [flag(key, value) for key, value in options.items()]
    call = f"semai_jax.{name}(*{[given] if given else []}, **{options})"
    return Case(size, ["semai", *name.split("."), *inputs, *flags], call, baseline)


def training(steps):
    flags = f"--config.train.steps={steps} --config.data.extract=False --workdir=out"
    command = [sys.executable, "-m", "semai_jax.main", "--config=configs/semai.py", *flags.split()]
    call = (
        "from semai_jax.configs.semai import get_config; "
        f"c = get_config(); c.train.steps, c.data.extract = {steps}, False; "
        "semai_jax.train_and_evaluate(c, 'out')"
    )
    return Case(f"{steps} steps", command, call, others.torch_steps(steps))


def evaluation(count):
    folder = f"photos{count}"
    command = ["semai", "evaluate", "semai", "--images", folder]
    call = f"semai_jax.evaluate('semai', '{folder}')"
    return Case(f"{count} photos", command, call, others.ssims(folder))


def reads_of(given, name, **options):
    """Stores the input and simulates its reads, unless that has been done."""
    if not Path(reads := f"{name}.fastq.gz").exists():
        semai_jax.store(given, f"{name}.fasta", **options)
        semai_jax.simulate(f"{name}.fasta", reads, coverage=6)
    return reads


def groups(count):
    return [f"groups/{number}.bin" for number in range(count)]


def tube(count):
    return reads_of(groups(count), f"tube{count}", separate=True)


def fields(size):
    """Micrographs of a message of so many bytes."""
    if not Path(folder := f"fields{size}").exists():
        semai_jax.origami.store(f"message{size}.bin", GRID, table := f"patterns{size}.csv")
        semai_jax.origami.compose(count=MESSAGES[size], out=folder, patterns=table, field=100)
    return folder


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
        reads_of(f"{name}.bin", name)
    Path("groups").mkdir()
    for path in groups(max(GROUPS)):
        Path(path).write_bytes(random.bytes(10_000))
    for size in MESSAGES:
        Path(f"message{size}.bin").write_bytes(random.bytes(size))
    for count in (200, 10_000):
        strands = random.integers(4, size=(count, 1, 150)).repeat(8, 1)
        strands = (strands + (random.random(strands.shape) < 0.02)) % 4
        letters = np.where(random.random(strands.shape) < 0.02, "", np.array(list("ACGT"))[strands])
        clusters = ("=\n" + "".join("".join(r) + "\n" for r in c) for c in letters.tolist())
        Path(f"clusters{count}.txt").write_text("".join(clusters))
    for count in (16, 100, 3000):
        semai_jax.origami.compose(count=count, out=f"micrographs{count}", seed=count)
    semai_jax.origami.compose(count=16, out="others")


def pool_features():
    """Yields each one's name, what its baseline is, and its cases, which are made when asked."""
    order, unzipping = "out/pool.fasta", "Unzipping and splitting the reads"
    yield (
        "store a photo",
        "One AVIF encoding by Pillow at speed 3",
        (
            case(size, "store", f"{n}.png", others.avif(f"{n}.png", False), out=order, rate=0.25)
            for n, size in PICTURES.items()
        ),
    )
    yield (
        "retrieve a photo",
        "AVIF to PNG by Pillow",
        (
            case(
                size,
                "retrieve",
                reads_of(f"{n}.png", f"{n}-photo", rate=0.25),
                others.avif(f"{n}.png", True),
                out="out",
            )
            for n, size in PICTURES.items()
        ),
    )
    yield (
        "store a direct picture",
        "",
        (
            case(size, "store", f"{n}.png", out=order, codec="direct")
            for n, size in PICTURES.items()
        ),
    )
    yield (
        "retrieve a direct picture",
        "",
        (
            case(size, "retrieve", reads_of(f"{n}.png", f"{n}-direct", codec="direct"), out="out")
            for n, size in PICTURES.items()
        ),
    )
    yield (
        "store a file",
        "gzip -1 of the pool",
        (
            case(size, "store", f"{n}.bin", others.gzipped(f"{n}.fasta"), out=order)
            for n, size in FILES.items()
        ),
    )
    yield (
        "store separate groups",
        "",
        (case(f"{n} of 10 kB", "store", groups(n), out=order, separate=True) for n in GROUPS),
    )
    yield (
        "inspect",
        "gzip -1 of the pool",
        (
            case(size, "inspect", f"{n}.fasta", others.gzipped(f"{n}.fasta"))
            for n, size in FILES.items()
        ),
    )
    yield (
        "plan",
        "",
        (case(size, "plan", f"{n}.fasta", profile="nanopore") for n, size in FILES.items()),
    )
    yield (
        "simulate",
        "gzip -1 of the reads",
        (
            case(
                size,
                "simulate",
                f"{n}.fasta",
                others.regzipped(f"{n}.fastq.gz"),
                out="out/reads.fq.gz",
                coverage=6,
            )
            for n, size in FILES.items()
        ),
    )
    for name, function, options in (
        ("retrieve a file", "retrieve", {"out": "out"}),
        ("check without a design", "check", {"out": "out/run.html"}),
        ("cluster", "cluster", {"out": "out/labels.txt"}),
    ):
        yield (
            name,
            unzipping,
            (
                case(size, function, f"{n}.fastq.gz", others.parsed(f"{n}.fastq.gz"), **options)
                for n, size in FILES.items()
            ),
        )
    yield (
        "check with a design",
        "",
        (
            case(size, "check", f"{n}.fastq.gz", out="out/run.html", design=f"{n}.fasta")
            for n, size in FILES.items()
        ),
    )
    yield (
        "retrieve a whole tube",
        "",
        (case(f"{n} of 10 kB", "retrieve", tube(n), out="out") for n in GROUPS),
    )
    yield (
        "consensus",
        "abPOA",
        (
            case(
                f"{n:,} clusters",
                "consensus",
                f"clusters{n}.txt",
                others.abpoa(f"clusters{n}.txt"),
                length=150,
                out="out/strands.txt",
            )
            for n in (200, 10_000)
        ),
    )


def model_features():
    yield (
        "extract",
        "SAM's encoder alone, by transformers in bfloat16",
        (
            case(f"{n} photos", "extract", f"photos{n}", others.sam_encoder(n), out="out")
            for n in (1, 12)
        ),
    )
    yield "evaluate", "SSIM alone, by scikit-image", map(evaluation, (1, 12))
    yield "train", "The steps alone in PyTorch, with no channel", map(training, (10, 400))
    for action in "compose", "generate":
        yield (
            f"origami {action}",
            "Writing as many PNGs by Pillow",
            (
                case(f"{n:,} images", f"origami.{action}", None, others.pngs(n), count=n, out="out")
                for n in (100, 10_000)
            ),
        )
    yield (
        "origami read",
        "scikit-image's blob_log, for one polarity",
        (
            case(
                f"{n:,} images",
                "origami.read",
                f"micrographs{n}",
                others.blob_log(f"micrographs{n}"),
            )
            for n in (100, 3000)
        ),
    )
    yield (
        "origami score",
        "timm's features alone",
        (
            case(
                f"{n} and 16 images",
                "origami.score",
                f"micrographs{n}",
                others.timm_features(f"micrographs{n}", "others"),
                against="others",
            )
            for n in (16, 100)
        ),
    )
    yield (
        "origami store",
        "",
        (
            case(
                f"{n} bytes", "origami.store", f"message{n}.bin", grid=GRID, out="out/patterns.csv"
            )
            for n in MESSAGES
        ),
    )
    yield (
        "origami retrieve",
        "",
        (
            case(
                f"{100 * count:,} tiles",
                "origami.retrieve",
                fields(n),
                grid=GRID,
                out="out/message",
            )
            for n, count in MESSAGES.items()
        ),
    )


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
    cold = run(case.command)[0] if first else None
    later, memory, _ = run(case.command)
    output = run([sys.executable, "-c", IN_PYTHON, case.call, "2" if first else "1", *FORGOTTEN])[2]
    calls = [*map(float, output.split()), None]
    baseline = timeit.timeit(case.baseline, number=1) if case.baseline else None
    return [cold, later, *calls[:2], baseline], memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("features", nargs="*", help="the beginnings of their names; by default all")
    args = parser.parse_args()
    runtime.cache_compilations()
    photos = list_pictures(args.photos.resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare(photos)
        print(f"`semai --help`: {run(['semai', '--help'])[0]:.2f} s\n")
        columns = "Feature, Input, First ever, Command, First call, Next call, Baseline, MB"
        print("|", columns.replace(",", " |"), "| The baseline is |\n" + "|---" * 9 + "|")
        for name, baseline, cases in itertools.chain(pool_features(), model_features()):
            if name.startswith(tuple(args.features) or ""):
                shutil.rmtree("cache", ignore_errors=True)
                for number, case in enumerate(cases):
                    times, memory = measure(case, first=number == 0)
                    cells = ["" if t is None else f"{t:.{2 if t < 1 else 1}f}" for t in times]
                    row = [name, case.size, *cells, f"{memory:.0f}", baseline]
                    if number:
                        row[0] = row[-1] = ""
                    print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
