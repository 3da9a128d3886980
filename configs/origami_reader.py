"""The network that finds dots and structures, trained on synthetic images alone.

python -m semai_jax.main --config=configs/origami_reader.py [--config.data.path=DIR]

This made the shipped reader, in about 7 minutes on one core. docs/origami.md has the scores.
"""

from semai_jax.experiments.origami_reader import Config, DataSettings
from semai_jax.origami.reader import ReaderSettings
from semai_jax.training.config import TrainSettings


def get_config() -> Config:
    train = TrainSettings(steps=6500, batch_size=16, learning_rate=5e-3, optimizer="muon")
    train.weight_decay = 0.03
    data = DataSettings(count=20_000, scenes=0.92)
    return Config(model="origami_reader", data=data, train=train, reader=ReaderSettings(context=32))
