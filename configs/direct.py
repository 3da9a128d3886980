"""The direct codec, whose strands are the oligos.

python -m semai_jax.main --config=configs/direct.py[:shipped] [--config.data.path=DIR]

The plain config is a short trial. `:shipped` made the shipped weights, in about half an hour of one
core; its model card is semai_jax/weights/direct/README.md. docs/direct.md has the scores.
"""

from semai_jax.experiments.direct import Config
from semai_jax.training.config import TrainSettings, require_variant


def get_config(variant: str = "") -> Config:
    require_variant(variant, "shipped")
    train = TrainSettings(steps=800, batch_size=16, learning_rate=3e-3, optimizer="muon")
    if variant:
        train.steps, train.batch_size, train.weight_decay = 8000, 24, 0.05
    return Config(model="direct", train=train)
