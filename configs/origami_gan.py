"""The origami paper's four GANs, and the layout generator.

python -m semai_jax.main --config=configs/origami_gan.py[:VARIANT] [--config.data.path=DIR]

VARIANT is `dcgan`, `wgan`, `hingegan`, `projgan` (the default) or `layout`. `paper`, alone or as in
`paper,wgan`, has the paper's sizes and schedule, and needs an accelerator. The plain configs take
some minutes on two cores, and `layout` and `projgan` made the shipped generators.
docs/origami-gans.md has the scores.
"""

from semai_jax.errors import require
from semai_jax.experiments.origami_gan import Config
from semai_jax.origami.gans import PAPER_KINDS, GanSettings
from semai_jax.training.config import TrainSettings


def get_config(variant: str = "") -> Config:
    words = set(filter(None, variant.split(",")))
    kind, *others = sorted(words - {"paper"}) or ["projgan"]
    require(
        not others and (kind in PAPER_KINDS or words == {"layout"}),
        f"this config has no variant :{variant}, only :layout, :paper, "
        f"and any of {', '.join(PAPER_KINDS)} alone or after `paper,`",
    )
    config = Config(model="origami_gan", gan=GanSettings(kind))
    config.train = TrainSettings(steps=6000, batch_size=16, learning_rate=4e-3, optimizer="muon")
    if kind == "projgan":
        config.gan.grain = config.gan.marks = True
    if kind == "layout":
        config.gan.latent, config.gan.discriminator_features, config.train.steps = 12, 16, 3000
    if "paper" in words:
        config.data.count = 100_000
        config.gan = GanSettings(kind, 256, 128, blocks=4, latent=128, discriminator_steps=5)
        config.gan.average = 0.999
        config.train = TrainSettings(10_000, 64, 2e-4, final_learning_rate=2e-4, schedule="step")
        if kind == "dcgan":  # It has 25 epochs, with one step of each player.
            config.gan.discriminator_steps = 1
            config.train.steps = 25 * config.data.count // config.train.batch_size
    return config
