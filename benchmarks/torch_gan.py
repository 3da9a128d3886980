"""ProjGAN's training step in PyTorch, channels last.

Like ours, it keeps an average generator, and reuses the last fakes for the generator's step.
"""

import copy

import torch
from torch import nn
from torch.nn import functional as F

from semai_jax.origami.gans import BLOCKS, GAIN

LAYOUT = torch.channels_last


def conv(inputs, outputs, size=3, bias=True):
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias)


class ConditionalNorm(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.norm, self.table = nn.BatchNorm2d(size, affine=False), nn.Embedding(10, 2 * size)

    def forward(self, x, labels):
        scale, bias = self.table(labels)[..., None, None].chunk(2, 1)
        return F.relu(torch.addcmul(bias, self.norm(x), scale))


class Up(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.norms = nn.ModuleList(ConditionalNorm(size) for _ in range(2))
        self.convs = nn.ModuleList(conv(size, size, side, False) for side in (3, 3, 1))

    def forward(self, x, labels):
        hidden = self.convs[0](F.interpolate(self.norms[0](x, labels), scale_factor=2))
        skip = F.interpolate(self.convs[2](x), scale_factor=2)
        return self.convs[1](self.norms[1](hidden, labels)) + skip


class Generator(nn.Module):
    def __init__(self, gan):
        super().__init__()
        size, cell = gan.generator_features, 2 ** (BLOCKS - gan.blocks)
        self.seed = nn.Linear(gan.latent, 54 * size, bias=False)
        self.blocks = nn.ModuleList(Up(size) for _ in range(gan.blocks))
        self.last = nn.Sequential(
            nn.BatchNorm2d(size), nn.ReLU(), conv(size, cell**2), nn.PixelShuffle(cell)
        )

    def forward(self, latents, labels):
        x = self.seed(latents).view(len(latents), -1, 6, 9).contiguous(memory_format=LAYOUT)
        for block in self.blocks:
            x = block(x, labels)
        return torch.tanh(self.last(x)[..., 3:93, 4:139] / GAIN)


class Down(nn.Module):
    def __init__(self, inputs, size, first, halves):
        super().__init__()
        self.main = nn.Sequential(
            nn.Identity() if first else nn.ReLU(), conv(inputs, size), nn.ReLU(), conv(size, size)
        )
        self.skip = nn.Identity()
        if halves:
            self.main.append(nn.AvgPool2d(2))
            self.skip = nn.Sequential(nn.AvgPool2d(2), conv(inputs, size, 1, False))

    def forward(self, x):
        return self.main(x) + self.skip(x)


class Discriminator(nn.Module):
    def __init__(self, gan):
        super().__init__()
        size, self.cell = gan.discriminator_features, 2 ** (BLOCKS - gan.blocks)
        self.blocks = nn.Sequential(
            *(
                Down(size if n else self.cell**2, size, n == 0, n < gan.blocks)
                for n in range(BLOCKS)
            )
        )
        self.score, self.table = nn.Linear(size, 1), nn.Embedding(10, size)

    def forward(self, images, labels):
        cells = F.pixel_unshuffle(F.pad(GAIN * images, (4, 5, 3, 3), "replicate"), self.cell)
        pooled = F.relu(self.blocks(cells.contiguous(memory_format=LAYOUT))).sum((2, 3))
        return self.score(pooled)[:, 0] + (self.table(labels) * pooled).sum(1)


def make_step(batch, config, device):
    gan = config.gan
    generator, judge = (
        kind(gan).to(device, memory_format=LAYOUT) for kind in (Generator, Discriminator)
    )
    for layer in list(judge.modules()):
        if hasattr(layer, "weight"):
            nn.utils.spectral_norm(layer)
    average = copy.deepcopy(generator).requires_grad_(False)
    optimizers = [torch.optim.Adam(n.parameters(), 2e-4, (0.0, 0.9)) for n in (generator, judge)]

    def descend(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def step():
        reals = torch.tensor(batch.pixels, device=device) / 127.5 - 1
        classes = torch.tensor(batch.counts, device=device).long() - 1
        judge.requires_grad_(True)
        for turn, (real, labels) in enumerate(zip(reals.unbind(1), classes.T, strict=True), 1):
            with torch.set_grad_enabled(turn == gan.discriminator_steps):
                fake = generator(torch.randn(len(real), gan.latent, device=device), labels)
            both = torch.cat([real[:, None], fake.detach()])
            on_real, on_fake = judge(both, labels.repeat(2)).chunk(2)
            descend(optimizers[1], F.relu(1 - on_real).mean() + F.relu(1 + on_fake).mean())
        judge.requires_grad_(False)
        descend(optimizers[0], loss := -judge(fake, labels).mean())
        for mean, weights in zip(average.parameters(), generator.parameters(), strict=True):
            mean.lerp_(weights.detach(), 1 - gan.average)
        return loss.item()  # Waits for the device.

    return step
