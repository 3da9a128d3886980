"""The models that the paper compares (Table III), ours, and what is measured of each."""

import dataclasses
import importlib
from collections.abc import Sequence
from typing import NamedTuple

from semai_jax.dna.constraints import Biology
from semai_jax.experiments.codec import Config

RATES = (0.125, 0.25, 0.375, 0.5)
KEPT_READS = (2, 4, 8)
TRAINING_ERRORS = 0.01
ERROR_RATES = (0.0, 0.005, TRAINING_ERRORS, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12, 0.16)


class Model(NamedTuple):
    system: str
    rate: float = 0.25
    keep_reads: int = 4
    select: str = "mrs"
    seed: int = 0

    @property
    def name(self) -> str:
        return f"{self.system}-rate{self.rate}-w{self.keep_reads}-{self.select}-seed{self.seed}"

    def config(self, data: str, test_data: str, steps: int) -> Config:
        file = "semai" if self.system == "trellis" else self.system
        config = importlib.import_module(f"semai_jax.configs.{file}").get_config("paper")
        if self.system == "trellis":
            config.codec.quantiser, config.loss.alpha = "trellis", 0.0
        config.seed, config.codec.rate = self.seed, self.rate
        config.channel.keep_reads, config.channel.select = self.keep_reads, self.select
        config.data.path, config.data.test_path = data, test_data
        config.train.steps, config.train.checkpoint_every = steps, 2500
        return config


SEMAI = Model("semai")
SEMAI_WITHOUT_MRS = Model("semai", select="random")
DJSCC = Model("djscc", select="random")
VAEU_QC = Model("vaeu_qc", keep_reads=1, select="random")
TRELLIS = Model("trellis")  # Ours: SemAI-DNA with the trellis in place of the soft loss.
SYSTEMS = {
    "SemAI-DNA": SEMAI,
    "DJSCC-DNA": DJSCC,
    "VAEU-QC": VAEU_QC,
    "SemAI-DNA with the trellis": TRELLIS,
}
DIRECT = "The direct codec"


def choices_of_reads() -> list[Model]:
    return [m._replace(keep_reads=w) for w in KEPT_READS for m in (SEMAI, SEMAI_WITHOUT_MRS)]


def models(seeds: int, rates: Sequence[float]) -> list[Model]:
    """The headline pair comes first."""
    wanted = [model._replace(seed=seed) for seed in range(seeds) for model in (SEMAI, DJSCC)]
    wanted += choices_of_reads()
    wanted += [model._replace(rate=rate) for rate in rates for model in SYSTEMS.values()]
    return list(dict.fromkeys(wanted))


class Quality(NamedTuple):
    psnr: float
    ssim: float
    subject_psnr: float  # NaN if no picture has a clear subject.


@dataclasses.dataclass(frozen=True)
class Measurements:
    losses: dict[int, float]  # By step.
    quality: Quality  # At the error rate of training.
    by_error_rate: list[Quality]  # For ERROR_RATES; at the headline rate only.
    consensus: list[Quality]  # Likewise, from the consensus of all reads; for SEMAI only.
    biology: Biology
    composition: list[float]  # The shares of A, C, G and T.
    parameters: int
    seconds: dict[str, float]  # To encode, read and decode one picture, by the choice of reads.


@dataclasses.dataclass(frozen=True)
class DirectMeasurements:
    """On whole pictures, through `store`, raw reads and `retrieve`."""

    by_rate: list[Quality]  # For the results' rates, at the others' error rate of training.
    by_error_rate: list[Quality]  # For ERROR_RATES, at the headline rate.


@dataclasses.dataclass(frozen=True)
class Results:
    steps: int
    batch_size: int
    training_pictures: int
    test_pictures: int
    seeds: int
    rates: list[float]
    device: str
    finder_parameters: int  # Of SAM and ASI.
    finder_seconds: float
    models: dict[Model, Measurements]
    direct: DirectMeasurements

    def over_seeds(self, model: Model) -> list[Measurements]:
        return [self.models[model._replace(seed=seed)] for seed in range(self.seeds)]
