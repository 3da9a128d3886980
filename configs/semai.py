"""SemAI-DNA: multi-reads screening and the multi-stride decoder.

python -m semai_jax.main --config=configs/semai.py[:paper] [--config.data.path=DIR]

The plain config writes only strands that meet the constraints, and takes under 5 minutes on two
cores. `:paper` rounds to bases, as the paper does. docs/semai.md has the scores.
"""

from semai_jax.experiments.codec import Config, DataSettings, paper_or_plain


def get_config(variant: str = "") -> Config:
    config = paper_or_plain(Config(model="semai", data=DataSettings(extract=True)), variant)
    if not variant:
        # The trellis meets the constraints, which leaves the soft loss nothing to do.
        config.codec.quantiser, config.loss.alpha = "trellis", 0.0
        # These score as well as batches of 32 do, in half the time.
        config.train.batch_size, config.train.weight_decay = 16, 0.06
    return config
