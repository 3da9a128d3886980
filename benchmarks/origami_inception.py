"""Our Inception-v3 beside timm's in PyTorch, and our Fréchet distance beside SciPy's matrix root.

python benchmarks/origami_inception.py   # needs torch and timm
"""

import argparse
import time

import numpy as np
import scipy.linalg
import timm
import torch

from semai_jax import runtime
from semai_jax.origami.composer import composed
from semai_jax.origami.generation import Generator
from semai_jax.origami.inception import SIDE, WEIGHTS, Inception
from semai_jax.origami.micrographs import DotSettings
from semai_jax.origami.scores import frechet

IMAGES = 64


def reference():
    model = timm.create_model(f"hf-hub:{WEIGHTS}", pretrained=True, num_classes=0).eval()
    model.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def features(pictures):
        grey = torch.tensor(pictures)[:, None]
        squares = torch.nn.functional.interpolate(grey, (SIDE, SIDE), mode="bilinear")
        colours = (2 * squares - 1).expand(-1, 3, -1, -1)
        colours = colours.contiguous(memory_format=torch.channels_last)
        return np.concatenate([model(batch) for batch in colours.split(8)])

    return features


def by_scipy(first, second):
    a, b = (np.cov(features, rowvar=False) for features in (first, second))
    apart = ((first.mean(0, float) - second.mean(0, float)) ** 2).sum()
    return apart + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)


def main():
    runtime.keep_freed_memory()
    sets = composed([], DotSettings(), IMAGES, 1), Generator.load().images(IMAGES)
    pictures = np.concatenate([each.head(IMAGES).pixels for each in sets]) / np.float32(255)
    programs = {"timm": reference(), **{d: Inception(dtype=d) for d in ("float32", "bfloat16")}}
    features = {}
    for name, program in programs.items():
        program(pictures[:8])
        began = time.perf_counter()
        features[name] = program(pictures)
        speed = len(pictures) / (time.perf_counter() - began)
        error = np.linalg.norm(features[name] - features["timm"]) / np.linalg.norm(features["timm"])
        fid = frechet(*np.split(features[name], 2))
        print(f"{name:9} {speed:5.1f} images a second, relative error {error:.1e}, FID {fid:.4f}")
    print(f"FID of timm's features by SciPy: {by_scipy(*np.split(features['timm'], 2)):.4f}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
