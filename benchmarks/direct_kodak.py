"""The direct codec's quality, through `store`, raw reads and `retrieve`.

Each picture is a pool of its own, and everything between the primers counts in its rate. A picture
that does not come back is scored as flat grey.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import jax
import numpy as np

import semai_jax
from semai_jax.dna.bases import from_text
from semai_jax.dna.channel import PAPER_MIX, transmit
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr, ssim


class Row(NamedTuple):
    rate: float
    error_rate: float = 0.01
    lost: float = 0
    read_once: bool = False  # Or else 8 times on average, as the profile `paper` has it.

    def __str__(self) -> str:
        reads = "one read each" if self.read_once else "8x"
        return f"{self.rate:g} nt/px, {self.error_rate:.0%} errors, {reads}, {self.lost:.0%} lost"


def rows(rate: float) -> list[Row]:
    if rate != 0.25:
        return [Row(rate)]
    damaged = [Row(rate, lost=lost) for lost in (0, 0.3, 0.6)]
    return damaged + [Row(rate, errors, read_once=True) for errors in (0.01, 0.04)]


read_all = jax.jit(jax.vmap(transmit, (0, 0, None, None, None)), static_argnums=(3, 4))


def read_once(pool: Path, out: Path, error_rate: float, seed: int) -> None:
    """Just one read of each line of the order, with its primers, shuffled and on either strand."""
    lines = [line for line in pool.read_text().splitlines() if not line.startswith(">")]
    oligos = np.stack([from_text(line) for line in lines])
    keys = jax.random.split(jax.random.key(seed), len(oligos))

    reads = Reads.from_dense(
        read_all(keys, oligos, error_rate, PAPER_MIX, oligos.shape[1] + 40).bases
    )
    random = np.random.default_rng(seed)
    texts = reads.take(random.permutation(len(reads)), random.random(len(reads)) < 0.5).texts()
    out.write_text("".join(f"@{n}\n{t}\n+\n{'5' * len(t)}\n" for n, t in enumerate(texts)))


def measure(path: Path, codec: str, rate: float, seed: int, folder: Path) -> list[dict]:
    original, began = read_rgb(path), time.process_time()
    stored = semai_jax.store(path, folder / "pool.fasta", codec=codec, rate=rate)
    seconds, results = time.process_time() - began, []
    for number, row in enumerate(rows(rate)):
        reads = folder / f"{number}.fastq"
        if row.read_once:
            read_once(stored.out, reads, row.error_rate, seed)
        else:
            options = {"error_rate": row.error_rate, "dropout": row.lost, "seed": seed}
            semai_jax.simulate(stored.out, reads, profile="paper", **options)
        copy, expected, began = None, None, time.process_time()
        try:
            (file,) = semai_jax.retrieve(reads, folder / str(number), codec=stored.decoder).files
            if file.paths:
                copy, expected = read_rgb(file.paths[0]), file.expected_psnr
        except InputError:
            pass
        retrieving = time.process_time() - began
        shown = np.full_like(original, 128) if copy is None else copy
        results.append(
            {
                "picture": path.name,
                "row": str(row),
                "rate": stored.nucleotides / original[..., 0].size,
                "came_back": copy is not None,
                "psnr": psnr(original, shown),
                "ssim": ssim(original, shown),
                "expected_psnr": expected,
                "store_cpu_seconds": seconds,
                "retrieve_cpu_seconds": retrieving,
            }
        )
    return results


def summary(results: list[dict]) -> str:
    lines = [
        "| Reads | Highest rate | Came back | PSNR (dB) | SSIM | Error of the expected PSNR (dB, "
        "mean and worst) | CPU seconds to store and to retrieve (medians) |",
        "|---" * 7 + "|",
    ]
    for row in dict.fromkeys(result["row"] for result in results):
        own = [result for result in results if result["row"] == row]
        misses = [abs(r["expected_psnr"] - r["psnr"]) for r in own if r["expected_psnr"]] or [0]
        seconds = (
            np.median([r[f"{job}_cpu_seconds"] for r in own]) for job in ("store", "retrieve")
        )
        cells = [
            row,
            f"{max(r['rate'] for r in own):.4f}",
            f"{sum(r['came_back'] for r in own)} of {len(own)}",
            f"{fmean(r['psnr'] for r in own):.2f}",
            f"{fmean(r['ssim'] for r in own):.3f}",
            f"{fmean(misses):.2f}, {max(misses):.2f}",
            ", ".join(f"{each:.1f}" for each in seconds),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", help="the folder of Kodak's photographs")
    parser.add_argument("--codec", default="direct", help="or a work directory, or layered")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.25, 0.125, 0.0625, 0.5])
    parser.add_argument("--count", type=int, help="measure only the first few pictures")
    parser.add_argument("--json", type=Path, help="a file for each picture's figures")
    options = parser.parse_args()
    results = []
    for rate in options.rates:
        for seed, path in enumerate(list_pictures(options.pictures)[: options.count]):
            with tempfile.TemporaryDirectory() as scratch:
                results += measure(path, options.codec, rate, seed, Path(scratch))
            if options.json:
                options.json.write_text(json.dumps(results, indent=1))
    print(summary(results))


if __name__ == "__main__":
    main()
