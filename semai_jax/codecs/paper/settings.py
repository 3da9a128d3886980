"""The settings of the paper's three systems. The defaults are Table III's, but for alpha."""

import dataclasses
import math

from semai_jax.codecs.paper.networks import SHRINK
from semai_jax.dna.channel import PAPER_MIX, ErrorMix
from semai_jax.errors import require, require_choice
from semai_jax.training.config import Settings


@dataclasses.dataclass
class CodecSettings(Settings):
    tile_size: int = 64  # H = W.
    rate: float = 0.25  # Nucleotides per pixel: 3R.
    strand_length: int = 256  # s.
    # One entry for each of the decoder's parallel 1-D convolutions, if it has any.
    strides: tuple[int, ...] = (1, 2, 4)
    kernels: tuple[int, ...] = (3, 6, 12)
    widths: tuple[int, ...] = (12, 2, 2)
    merged: int = 4  # Features a base, from the 1-D convolution that follows them.
    features: int = 32  # Of the 2-D convolutions on the latent grid.
    outer_features: int = 16  # Of those at half of the tile's size.
    depth: int = 2  # Convolutions of `features` to `features`, in each of the two networks.
    quantiser: str = "round"  # Or "trellis": the nearest bases that meet the constraints.

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The arguments that the encoder and the decoder share."""
        return self.features, self.outer_features, self.depth

    @property
    def channels(self) -> int:
        """Bases for each cell of the latent grid (c)."""
        return round(self.rate * SHRINK**2)

    @property
    def bases_per_tile(self) -> int:
        """k."""
        return (self.tile_size // SHRINK) ** 2 * self.channels

    def validate(self) -> None:
        require(
            self.tile_size > 0 and self.tile_size % SHRINK == 0,
            f"codec.tile_size must be a multiple of {SHRINK}, not {self.tile_size}",
        )
        require(
            0 < self.channels <= 256 and math.isclose(self.channels, self.rate * SHRINK**2),
            f"codec.rate {self.rate} gives {self.rate * SHRINK**2:g} latent channels; "
            f"it must be a multiple of {1 / SHRINK**2} up to 16, such as 0.125, 0.25 or 0.5",
        )
        require(
            self.strand_length > 0 and self.bases_per_tile % self.strand_length == 0,
            f"codec.strand_length {self.strand_length} does not divide "
            f"a tile's {self.bases_per_tile} bases",
        )
        for name in ("merged", "features", "outer_features"):
            require(getattr(self, name) > 0, f"codec.{name} must be above 0")
        require_choice("codec.quantiser", self.quantiser, "round", "trellis")
        branches = self.strides, self.kernels, self.widths
        require(
            all(isinstance(values, tuple) for values in branches)
            and len({len(values) for values in branches}) == 1
            and all(isinstance(n, int) and n > 0 for values in branches for n in values),
            "codec.strides, codec.kernels and codec.widths need one whole number above 0 "
            "for each branch, such as (1, 2, 4)",
        )
        require(
            all(self.strand_length % stride == 0 for stride in self.strides),
            f"codec.strides {self.strides} must each divide the strand length {self.strand_length}",
        )


@dataclasses.dataclass
class ChannelSettings(Settings):
    error_rate: float = 0.01  # gamma.
    substitution: float = PAPER_MIX.substitution
    insertion: float = PAPER_MIX.insertion
    deletion: float = PAPER_MIX.deletion
    num_reads: int = 8  # v.
    keep_reads: int = 4  # w.
    select: str = "mrs"  # Or "random".
    kmer: int = 7  # K.
    dropout: float = 0.0  # The chance that a strand is lost outright.
    coverage: float = 0.0  # The mean reads of a strand, of which v at most are used. 0 is v.
    spread: float = 0.0  # The sigma of the strands' lognormal abundance.
    bursts: float = 0.0  # The share of errors that span 2 to 4 bases.
    profile: str = ""  # A name, or a file from `semai check --json`, to take the settings from.

    @property
    def mean_reads(self) -> float | None:
        """None if every strand that is not lost gets exactly v reads, as in the paper."""
        return self.coverage or (self.num_reads if self.spread else None)

    @property
    def mix(self) -> ErrorMix:
        return ErrorMix(self.substitution, self.insertion, self.deletion)

    def validate(self) -> None:
        for name in ("error_rate", "dropout", "bursts"):
            value = getattr(self, name)
            require(0 <= value <= 1, f"channel.{name} is a fraction from 0 to 1, not {value}")
        require(
            0 <= self.coverage < math.inf,
            f"channel.coverage must be 0 or more, not {self.coverage}",
        )
        require(0 <= self.spread <= 3, f"channel.spread must be from 0 to 3, not {self.spread}")
        require(sum(self.mix) > 0, "channel.substitution, insertion and deletion are all 0")
        require(
            0 < self.keep_reads <= self.num_reads,
            f"channel.keep_reads (w) is {self.keep_reads}, but must be "
            f"from 1 to channel.num_reads (v), which is {self.num_reads}",
        )
        require_choice("channel.select", self.select, "mrs", "random")
        require(self.kmer > 0, "channel.kmer must be above 0")


@dataclasses.dataclass
class LossSettings(Settings):
    """Weights beside the squared error, which is on the 0-255 scale."""

    alpha: float = 75.0
    window: int = 8  # d.
    variance_weight: float = 10.0
    kl_weight: float = 5.0  # VAEU-QC only.


@dataclasses.dataclass
class PartNames(Settings):
    """Describes a run's custom parts, and is empty for the usual ones. Training fills it in."""

    encoder: str = ""
    decoder: str = ""
    channel: str = ""
    loss: str = ""
