"""What `--keep subject` saves with the direct codec, at one rate and with the same masks."""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

import semai_jax
from semai_jax.images.datasets import list_pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", help="a folder of photographs")
    parser.add_argument("masks", help="a folder with a mask of the same name for each")
    parser.add_argument("--count", type=int, default=10, help="of the first pictures")
    options = parser.parse_args()
    paths = list_pictures(options.pictures)[: options.count]
    print(
        "| `--keep` | Oligos | PSNR on the subject (dB) | The subject's share |\n|---|---|---|---|"
    )
    for keep in ("all", "subject"):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "pool.fasta")
            stored = semai_jax.store(paths, out, codec="direct", keep=keep, mask=options.masks)
        quality = fmean(photo.subject_psnr for photo in stored.photos)
        share = fmean(photo.subject_share for photo in stored.photos)
        print(f"| `{keep}` | {stored.oligos:,} | {quality:.2f} | {share:.0%} |")


if __name__ == "__main__":
    main()
