"""What `--keep subject` saves: nucleotides for the subject's PSNR that `--keep all` gives it.

python benchmarks/photos_subject.py PHOTOS

Each photo is stored whole at a rate of 0.25, and then as its subject alone, at the PSNR that the
whole picture's subject reached. The masks are SAM's and ASI's. Pool sizes are exact, for a pool of
each photo and for one pool of them all. A photo with no clear subject is kept whole both times.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import semai_jax
from semai_jax import semantic
from semai_jax.images.datasets import list_pictures
from semai_jax.images.io import Picture, read_rgb, to_png
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.primers import DEFAULT
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.plan import Entry, PartSize, nucleotides

RATE = 0.25


def entry_in(pool, losses=(0.433, 0.1)):
    inserts = (trim(batch, DEFAULT).inserts for batch in read_batches(pool))
    (entry,) = decode(inserts, noisy=False).pools[0].entries
    return Entry(
        *entry[:3], [PartSize(p.size, x) for p, x in zip(entry.parts, losses, strict=True)]
    )


def main(photos):
    finder, folder = semantic.SubjectFinder.load(), Path(tempfile.mkdtemp())
    pool, mask = folder / "pool.fasta", folder / "mask.png"
    entries, scores = [], []
    for path in list_pictures(photos):
        subject = finder(read_rgb(path))
        if subject is None:
            semai_jax.store(path, pool, rate=RATE, force=True)
            entries.append([entry_in(pool)] * 2)
            continue
        mask.write_bytes(to_png(Picture(subject * np.uint8(255))))
        whole = semai_jax.store(path, pool, rate=RATE, mask=mask, force=True).photos[0].subject_psnr
        first = entry_in(pool)
        report = semai_jax.store(path, pool, mask=mask, keep="subject", psnr=whole, force=True)
        entries.append([first, entry_in(pool)])
        scores.append([whole, report.photos[0].subject_psnr])

    print("Subject PSNR, all and subject:", np.mean(scores, 0).round(2), "on", len(scores))
    together = [nucleotides(column) for column in zip(*entries, strict=True)]
    apart = np.array([[nucleotides([entry]) for entry in pair] for pair in entries])
    for name, (whole, subject) in {"One pool": together, "A pool each": apart.sum(0)}.items():
        print(f"{name}: {whole:,} against {subject:,} nucleotides, {subject / whole:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    main(**vars(parser.parse_args()))
