"""Seconds a photo, beside transformers' SamModel with torch. Loading and compiling are left out.

python benchmarks/subjects_speed.py   # needs torch

Torch is timed on its forward passes alone, without the filters or the masks at full size.
"""

import argparse
import os
import tempfile
import time

import jax
import numpy as np
import torch
from skimage import data
from transformers import SamModel

from semai_jax import runtime
from semai_jax.semantic import SubjectFinder
from semai_jax.semantic.sam import cell_centres, normalise
from semai_jax.semantic.segments import SamSettings, Segmenter, squeeze

SIZE, BATCH = 1024, 16


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def torch_sam(dtype):
    network = SamModel.from_pretrained(SamSettings.model, dtype=getattr(torch, dtype)).eval()

    @torch.inference_mode()
    def segment(photo, grid):
        picture = torch.tensor(np.asarray(normalise(squeeze(photo, SIZE))), dtype=network.dtype)
        embedding = network.get_image_embeddings(picture.permute(2, 0, 1)[None])
        for points in torch.tensor(cell_centres(grid) * SIZE).reshape(-1, 1, 2).split(BATCH):
            network(image_embeddings=embedding, input_points=points[None])

    return segment


def main():
    runtime.keep_freed_memory()  # It helps both programs.
    print(f"jax {jax.__version__}, torch {torch.__version__}")
    photos = data.astronaut(), data.coffee(), data.chelsea(), data.rocket()

    print("Identical work: 1024 px, an 8x8 grid; the faster of two turns")
    for dtype in ("bfloat16", "float32"):
        theirs, ours = torch_sam(dtype), Segmenter(SamSettings(size=SIZE, grid=8, dtype=dtype))
        ours(photos[0])
        turns = [(seconds(theirs, photo, 8), seconds(ours, photo)) for photo in photos[1:3]]
        slow, fast = np.min(turns, axis=0)
        print(f"  {dtype:9} torch {slow:.2f}, ours {fast:.2f}: {slow / fast:.1f}x", flush=True)

    print("The usual way (float32, 1024 px, a 32x32 grid) and our default, from pixels to mask")
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["SEMAI_CACHE"] = empty_cache
        finder = SubjectFinder.load()
        finder(photos[0])
        fast = np.mean([seconds(finder, photo) for photo in photos[1:]])
        cached = np.mean([seconds(finder, photo) for photo in photos[1:]])
    slow = seconds(theirs, photos[1], 32)
    print(
        f"  torch {slow:.1f}, ours {fast:.2f}: {slow / fast:.0f}x; ours again, cached, {cached:.3f}"
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
