"""What other libraries take for a part of each feature's job. Each returns a function to time."""

import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from semai_jax.images.datasets import list_pictures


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
