"""VAEU-QC, the paper's other baseline: a quantised VAE in a constrained code, with no errors.

python -m semai_jax.main --config=configs/vaeu_qc.py[:paper] [--config.data.path=DIR]

The plain config takes under 5 minutes on two cores. docs/semai.md has the scores.
"""

from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.experiments.codec import Config, paper_or_plain


def get_config(variant: str = "") -> Config:
    noise_free = ChannelSettings(error_rate=0.0, num_reads=1, keep_reads=1, select="random")
    return paper_or_plain(Config(model="vaeu_qc", channel=noise_free), variant)
