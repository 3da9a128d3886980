"""ASI, which picks a picture's subject from SAM's segments.

python -m semai_jax.main --config=configs/asi.py --config.data.path=DIR
"""

from semai_jax.experiments.asi import Config
from semai_jax.training.config import TrainSettings, require


def get_config(variant: str = "") -> Config:
    require(variant in ("", "paper"), f"this config has no variant :{variant}, only :paper")
    train = TrainSettings(steps=2000, batch_size=8, learning_rate=3e-3, checkpoint_every=500)
    config = Config(model="asi", train=train)
    if variant:
        config.sam.model, config.sam.size, config.sam.grid = "facebook/sam-vit-huge", 1024, 32
    return config
