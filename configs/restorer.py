"""The layered codec's restoring network.

python -m semai_jax.main --config=configs/restorer.py[:shipped] [--config.data.path=DIR]

The plain config takes about 2 minutes on two cores. `:shipped` made the shipped weights; its
model card is semai_jax/weights/restorer/README.md.
"""

from semai_jax.experiments.restorer import Config
from semai_jax.training.config import TrainSettings, require_variant


def get_config(variant: str = "") -> Config:
    require_variant(variant, "shipped")
    train = TrainSettings(steps=1000, batch_size=8, learning_rate=3e-3, optimizer="muon")
    if variant:
        train.steps, train.learning_rate, train.weight_decay = 32_000, 2e-3, 0.03
    return Config(model="restorer", train=train)
