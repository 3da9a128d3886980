"""SemAI-DNA's training step in PyTorch, channels last, with no channel at all."""

import torch
from torch import nn

LAYOUT = torch.channels_last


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

    def forward(self, tiles):
        levels = 3 * self.encoder(tiles)
        bases = levels + (levels.round() - levels).detach()
        reads = bases.reshape(-1, 1, self.codec.strand_length).expand(-1, self.reads, -1)
        features = [b(reads).repeat_interleave(b.stride[0], -1) for b in self.branches]
        grid = self.merge(torch.cat(features, 1)).reshape(len(tiles), -1, *levels.shape[2:])
        return self.decoder(grid.contiguous(memory_format=LAYOUT))


def make_step(batch, config, device):
    network = TorchSemAI(config).to(device)
    for part in (network.encoder, network.decoder):
        part.to(memory_format=LAYOUT)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)

    def step():
        tiles = torch.tensor(batch, device=device).permute(0, 3, 1, 2) / 255
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(network(tiles), tiles)
        loss.backward()
        optimizer.step()
        return loss.item()  # Waits for the device.

    return step
