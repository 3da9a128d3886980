"""DJSCC-DNA, the paper's baseline: one 1-D convolution over four unscreened reads.

python -m semai_jax.main --config=configs/djscc.py[:paper] [--config.data.path=DIR]

The plain config takes under 5 minutes on two cores. docs/semai.md has the scores.
"""

from semai_jax.codecs.paper.settings import ChannelSettings, CodecSettings
from semai_jax.experiments.codec import Config, paper_or_plain


def get_config(variant: str = "") -> Config:
    config = Config(
        model="djscc",
        codec=CodecSettings(strides=(), kernels=(), widths=(), merged=1),
        channel=ChannelSettings(select="random"),
    )
    return paper_or_plain(config, variant)
