"""SemAI-DNA's whole training step, beside the same networks in PyTorch with no channel at all.

python benchmarks/training_step.py   # needs torch

Each program has a process of its own, since their thread pools slow each other in a shared one.
"""

import functools
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
import torch
from torch import nn

from semai_jax import runtime
from semai_jax.configs import semai
from semai_jax.experiments.codec import CodecTask
from semai_jax.training.devices import Devices

STEPS = 120


class TorchSemAI(nn.Module):
    """Table II, where each strand stands in for its own four reads."""

    def __init__(self, config):
        super().__init__()
        codec, self.reads = config.codec, config.channel.keep_reads
        self.codec = codec

        def normalised(layer):
            return layer, nn.BatchNorm2d(layer.out_channels), nn.PReLU()

        self.encoder = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1),
            nn.PReLU(),
            *normalised(nn.Conv2d(16, 32, 3, 2, 1, bias=False)),
            *normalised(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            *normalised(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            nn.Conv2d(32, codec.channels, 3, 1, 1),
            nn.Sigmoid(),
        )
        self.branches = nn.ModuleList(
            nn.Conv1d(self.reads, width, size, stride, (size - stride) // 2)
            for stride, size, width in zip(codec.strides, codec.kernels, codec.widths, strict=True)
        )
        self.merge = nn.Sequential(
            nn.PReLU(), nn.Conv1d(sum(codec.widths), codec.merged, 3, 1, 1), nn.PReLU()
        )
        self.decoder = nn.Sequential(
            nn.Conv2d(codec.channels * codec.merged, 32, 3, 1, 1),
            nn.PReLU(),
            *normalised(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            *normalised(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            *normalised(nn.ConvTranspose2d(32, 16, 4, 2, 1, bias=False)),
            nn.ConvTranspose2d(16, 3, 4, 2, 1),
            nn.Sigmoid(),
        )

    def forward(self, tiles, layout):
        levels = 3 * self.encoder(tiles)
        bases = levels + (levels.round() - levels).detach()
        reads = bases.reshape(-1, 1, self.codec.strand_length).expand(-1, self.reads, -1)
        features = [b(reads).repeat_interleave(b.stride[0], -1) for b in self.branches]
        grid = self.merge(torch.cat(features, 1)).reshape(len(tiles), -1, *levels.shape[2:])
        return self.decoder(grid.contiguous(memory_format=layout))


def torch_step(config, batch, channels_last):
    layout = torch.channels_last if channels_last else torch.contiguous_format
    network = TorchSemAI(config)
    for part in (network.encoder, network.decoder):
        part.to(memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    tiles = (torch.tensor(batch).permute(0, 3, 1, 2) / 255).contiguous(memory_format=layout)

    def step(_):
        optimizer.zero_grad()
        nn.functional.mse_loss(network(tiles, layout), tiles).backward()
        optimizer.step()

    return step, sum(weights.numel() for weights in network.parameters())


def jax_step(config, batch, optimizer):
    config.train.optimizer = optimizer
    task, devices = CodecTask(config), Devices(config.train.batch_size)
    state, update = devices.init(task, 0), devices.compile_step(task, 0)

    def step(number):
        nonlocal state
        state, _ = jax.block_until_ready(update(state, devices.put(batch), number))

    return step, sum(map(np.size, jax.tree.leaves(state["variables"]["params"])))


def measure(program, option):
    """The median milliseconds a step, and the number of parameters."""
    runtime.keep_freed_memory()  # As the trainer does. PyTorch gains from it too.
    config = semai.get_config()
    config.data.extract = False
    step, parameters = program(config, CodecTask(config).batch(0, slice(None)), option)
    times = [timeit.timeit(functools.partial(step, number), number=1) for number in range(STEPS)]
    return 1000 * statistics.median(times), parameters


def main():
    programs = {
        f"jax {jax.__version__}, 8 reads and MRS, Adam": (jax_step, "adam"),
        "the same with Muon": (jax_step, "muon"),
        f"torch {torch.__version__}, no channel, Adam": (torch_step, False),
        "the same, channels last": (torch_step, True),
    }
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        results = {name: processes.submit(measure, *p).result() for name, p in programs.items()}
    ours, _ = next(iter(results.values()))
    for name, (median, size) in results.items():
        print(f"{name:42} {size:,} parameters {median:6.1f} ms {median / ours:5.2f}x our time")


if __name__ == "__main__":
    main()
