"""SemAI-DNA's whole training step, beside the same networks in PyTorch with no channel at all.

python benchmarks/training_step.py   # needs torch

The programs take turns, so that a busy machine slows them alike.
"""

import statistics
import time

import jax
import numpy as np
import torch
from torch import nn

from semai_jax import runtime
from semai_jax.configs import semai
from semai_jax.experiments.codec import CodecTask
from semai_jax.training.devices import Devices

ROUNDS, STEPS = 7, 10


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


def torch_steps(config, batch, layout):
    network = TorchSemAI(config)
    for part in (network.encoder, network.decoder):
        part.to(memory_format=layout)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    tiles = (torch.tensor(batch).permute(0, 3, 1, 2) / 255).contiguous(memory_format=layout)

    def run():
        for _ in range(STEPS):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(tiles, layout), tiles).backward()
            optimizer.step()

    run.parameters = sum(weights.numel() for weights in network.parameters())
    return run


def jax_steps(config, task, batch):
    devices = Devices(config.train.batch_size)
    state, update = devices.init(task, 0), devices.compile_step(task, 0)

    def run():
        nonlocal state
        for step in range(STEPS):
            state, _ = update(state, devices.put(batch), step)
        jax.block_until_ready(state)

    run.parameters = sum(map(np.size, jax.tree.leaves(state["variables"]["params"])))
    return run


def main():
    runtime.keep_freed_memory()  # As the trainer does. PyTorch gains from it too.
    config = semai.get_config()
    config.data.extract = False
    task = CodecTask(config)
    batch = task.batch(0, slice(None))
    programs = {
        f"semai_jax (jax {jax.__version__}), 8 reads and MRS": jax_steps(config, task, batch),
        f"torch {torch.__version__}, no channel": torch_steps(
            config, batch, torch.contiguous_format
        ),
        "the same, channels last": torch_steps(config, batch, torch.channels_last),
    }
    times = {name: [] for name in programs}
    for _ in range(1 + ROUNDS):
        for name, run in programs.items():
            start = time.perf_counter()
            run()
            times[name].append((time.perf_counter() - start) / STEPS * 1000)
    medians = {name: statistics.median(rounds[1:]) for name, rounds in times.items()}
    ours = next(iter(medians.values()))
    for name, median in medians.items():
        size = programs[name].parameters
        print(f"{name:48} {size:,} parameters {median:6.1f} ms {median / ours:5.2f}x our time")


if __name__ == "__main__":
    main()
