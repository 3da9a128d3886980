"""The `:paper` configs' training steps and SAM, on this machine's GPU, TPU or CPU.

python benchmarks/accelerator.py [NAME[:VARIANT]... sam] [--batch-size N] [--at-once N]

Where PyTorch is installed, SemAI-DNA, ProjGAN and SAM are timed in it too. Nothing is downloaded:
the data and SAM's weights are random, which changes no time. Each program has a process and about
two seconds of steps to itself, so the time goes mostly to compiling the ten JAX programs. With
--at-once, so many are compiled side by side, and then timed one after another.
"""

import argparse
import contextlib
import functools
import importlib
import itertools
import os
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch's data comes from JAX.

from semai_jax import runtime

GANS = [f"origami_gan:paper,{kind}" for kind in ("dcgan", "wgan", "hingegan", "projgan")]
NAMES = ["semai:paper", "djscc:paper", "vaeu_qc:paper", "asi:paper", *GANS, "sam"]
SAM_HUGE = {"hidden_size": 1280, "num_hidden_layers": 32, "num_attention_heads": 16}
SAM_HUGE["global_attn_indexes"] = [7, 15, 23, 31]
SAM_SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
SAM_SMALL |= {"global_attn_indexes": [1], "image_size": 256}
PROMPTS = 64
SECONDS = 2
prepared = {}  # In each program's own process.


def training_step(name, options, library):
    import steps

    config = steps.get_config(name)
    config.train.batch_size = options.batch_size or config.train.batch_size
    config.train.optimizer = "adam"
    task = steps.small_task(config)
    if library == "JAX":
        return steps.jax_step(task, config)
    twin = importlib.import_module("torch_codec" if config.model == "semai" else "torch_gan")
    return twin.make_step(task.batch(0, slice(None)), config, torch_device())


def sam_pass(options, library, dtype):
    """One picture's embedding, and the masks of an 8x8 grid of prompts."""
    from transformers import SamConfig

    vision = SAM_SMALL if options.small_sam else SAM_HUGE
    size = vision.get("image_size", 1024)
    config = SamConfig(vision_config=vision, prompt_encoder_config={"image_size": size})
    return (jax_sam if library == "JAX" else torch_sam)(config, size, dtype)


def jax_sam(config, size, dtype):
    from unittest import mock

    import jax
    import jax.numpy as jnp
    import numpy as np

    from semai_jax.semantic import segments
    from semai_jax.semantic.sam import Sam, cell_centres

    sam, pixels = Sam(config), np.zeros((size, size, 3), np.uint8)
    example = np.zeros((16, 16, 3)), np.zeros((1, 2)), np.zeros(1, int)
    shapes = jax.eval_shape(sam.init, jax.random.key(0), *example)
    values = np.random.default_rng(0).normal(0, 0.02, 100_003).astype(np.float32)

    def weights(like):
        return np.resize(values.astype(jnp.dtype(dtype) if like.ndim > 1 else "f"), like.shape)

    variables = jax.device_put(jax.tree.map(weights, shapes))
    with mock.patch.object(segments, "load_sam", lambda *_: (sam, variables)):
        segmenter = segments.Segmenter(segments.SamSettings(size=size, dtype=dtype))
    points = cell_centres(8).reshape(PROMPTS, 2)
    return lambda: segmenter.prompt(segmenter._embed(variables, pixels), points)


def torch_sam(config, size, dtype):
    import torch
    from transformers import SamModel

    with torch.device(torch_device()):
        network = SamModel(config).to(getattr(torch, dtype)).eval()
        picture = torch.zeros(1, 3, size, size, dtype=network.dtype)
        points = size * torch.rand(1, PROMPTS, 1, 2)
    return torch.inference_mode()(lambda: network(picture, points).pred_masks.cpu())


def torch_device():
    import torch

    torch.backends.cudnn.benchmark = True
    return "cuda" if torch.cuda.is_available() else "cpu"


def prepare(make, library):
    runtime.keep_freed_memory()  # As the trainer does. PyTorch gains from it too.
    prepared[library] = make(library=library)
    prepared[library]()  # Compiles.


def measure(library):
    """The device, and the median milliseconds of a call."""
    import jax

    times = []
    while sum(times) < SECONDS:
        times.append(timeit.timeit(prepared[library], number=1))
    device = jax.devices()[0].device_kind if library == "JAX" else torch_device()
    return device, 1000 * statistics.median(times)


def programs(options):
    """Yields each one's title, the function that makes it, and whether PyTorch has a twin."""
    for name in options.names:
        if name == "sam":
            for dtype in ("bfloat16", "float32"):
                yield f"SAM in {dtype}", functools.partial(sam_pass, options, dtype=dtype), True
        else:
            twin = name.startswith("semai") or name.endswith("projgan")
            yield name, functools.partial(training_step, name, options), twin


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--batch-size", type=int, help="by default, the config's")
    parser.add_argument("--small-sam", action="store_true", help="to try the script on a CPU")
    parser.add_argument("--at-once", type=int, default=1, help="programs to compile side by side")
    options = parser.parse_args()
    runs = [
        (title, make, library)
        for title, make, twin in programs(options)
        for library in (["JAX", "PyTorch"] if twin and find_spec("torch") else ["JAX"])
    ]
    for group in itertools.batched(runs, options.at_once, strict=False):
        with contextlib.ExitStack() as stack:
            processes = [stack.enter_context(ProcessPoolExecutor(1)) for _ in group]
            jobs = [
                process.submit(prepare, make, library)
                for process, (_, make, library) in zip(processes, group, strict=True)
            ]
            for job in jobs:
                job.result()
            for process, (title, _, library) in zip(processes, group, strict=True):
                device, milliseconds = process.submit(measure, library).result()
                print(f"{title:28} {library:8} {milliseconds:9.1f} ms on {device}", flush=True)


if __name__ == "__main__":
    main()
