"""SemAI-DNA: multi-reads screening and the multi-stride decoder.

python -m semai_jax.main --config=configs/semai.py[:paper] [--config.data.path=DIR]

The plain config takes under 5 minutes on two cores. docs/semai.md has the scores.
"""

from semai_jax.experiments.codec import Config, DataSettings, paper_or_plain


def get_config(variant: str = "") -> Config:
    return paper_or_plain(Config(model="semai", data=DataSettings(extract=True)), variant)
