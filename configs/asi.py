"""ASI, which picks a picture's subject from SAM's segments.

python -m semai_jax.main --config=configs/asi.py[:paper] --config.data.path=DIR

DIR is VOC2012, or has images/ and masks/. This made the shipped weights: on two cores, about five
minutes of SAM for 700 photographs, once, then a few of training. docs/subjects.md has the scores.
`:paper` uses SAM huge at 1024 pixels with a 32x32 grid, and needs an accelerator.
"""

from semai_jax.experiments.asi import Config
from semai_jax.training.config import TrainSettings, require_variant


def get_config(variant: str = "") -> Config:
    require_variant(variant, "paper")
    train = TrainSettings(steps=2000, batch_size=8, learning_rate=3e-3, checkpoint_every=500)
    config = Config(model="asi", train=train)
    if variant:
        config.sam.model, config.sam.size, config.sam.grid = "facebook/sam-vit-huge", 1024, 32
    return config
