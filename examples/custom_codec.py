"""Trains SemAI-DNA with an encoder, a decoder, a channel and a loss of your own.

python examples/custom_codec.py runs/custom [--images DIR] [--steps N]

Copy this file, and keep whichever parts you need. The same command resumes.
"""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import skimage.data
import skimage.io

import semai_jax
from semai_jax.codecs.paper.networks import on_grid
from semai_jax.codecs.paper.reading import read_strand
from semai_jax.configs import semai


class PatchEncoder(nn.Module):
    """Tiles to a logit for each base, by a perceptron on each 4x4 patch."""

    channels: int
    features: int = 64

    @nn.compact
    def __call__(self, tiles, train):
        patches = nn.Conv(self.features, (4, 4), strides=4)(tiles / 127.5 - 1)
        return nn.Dense(self.channels)(nn.gelu(patches))


class PatchDecoder(nn.Module):
    """All the reads of a patch's bases, and of its neighbours', to its pixels."""

    tile_size: int
    features: int = 64

    @nn.compact
    def __call__(self, reads, train):
        bases = jnp.where(reads > 0, reads - 2.5, 0).swapaxes(2, 3)  # A missing base says nothing.
        features = nn.Conv(self.features, (3, 3))(on_grid(bases, self.tile_size // 4))
        features = nn.Dropout(0.02, deterministic=not train)(nn.gelu(features))
        return 255 * nn.sigmoid(nn.ConvTranspose(3, (4, 4), strides=(4, 4))(features))


def short_reads(key, strand, error_rate, channel):
    """The usual channel, but each read then loses up to a quarter of its bases, at its end."""
    read_key, cut_key = jax.random.split(key)
    reads = read_strand(read_key, strand, error_rate, channel)
    kept = len(strand) * jax.random.uniform(cut_key, (len(reads), 1), minval=0.75)
    return jnp.where(jnp.arange(len(strand)) < kept, reads, 0)


def absolute_error(tiles, decoded, strands):
    return jnp.abs(decoded - tiles).mean()


def get_config(steps):
    config = semai.get_config()
    config.data.extract = False
    config.codec.tile_size, config.codec.strand_length = 32, 64
    config.channel.dropout = 0.05
    config.train = dataclasses.replace(config.train, steps=steps, batch_size=16, optimizer="adam")
    return config


def get_parts(config):
    return semai_jax.Parts(
        encoder=PatchEncoder(config.codec.channels),
        decoder=PatchDecoder(config.codec.tile_size),
        channel=short_reads,
        loss=absolute_error,
    )


def main(workdir, images=None, steps=1000):
    config = get_config(steps)
    parts = get_parts(config)
    if semai_jax.train_and_evaluate(config, workdir, parts) is None:
        return  # SIGTERM stopped it, and it has saved.

    codec = semai_jax.restore(workdir, parts)
    with tempfile.TemporaryDirectory() as folder:
        skimage.io.imsave(Path(folder, "cat.png"), skimage.data.chelsea())
        for dropout in (0, 0.3):
            scores = semai_jax.evaluate(codec, images or folder, dropout=dropout)
            print(f"{dropout:.0%} of strands lost: {scores.psnr:.2f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workdir", help="for checkpoints and logs")
    parser.add_argument("--images", metavar="DIR", help="pictures to score; by default, a sample")
    parser.add_argument("--steps", type=int, default=1000, metavar="N")
    main(**vars(parser.parse_args()))
