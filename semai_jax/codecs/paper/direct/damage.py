"""What lost strands and single reads do to a picture's symbols, as training meets it.

Strands are scrambled, so a read's errors do not depend on what its strand holds. A stock of random
strands therefore goes through the channel once, and every step draws its damage from that stock.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import numpy as np

from semai_jax.codecs.paper.direct.layout import (
    COARSE,
    DETAIL,
    LEVELS,
    USUAL_PAYLOAD,
    belief,
    markers,
)
from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.dna.bases import A
from semai_jax.dna.channel import ErrorMix, transmit
from semai_jax.dna.drift import MAX_DRIFT, ErrorRates, Floats, base_chances
from semai_jax.errors import require
from semai_jax.training.config import Settings

_RATES = 6  # Error rates in the stock.
_STOCK = 256  # Strands at each.
_RIGHT = np.array([1, 0, 1], np.float32)[:, None, None]  # The fields of `Damage`, where it is none.
_USUAL = ChannelSettings()
_DEVIATIONS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(48)  # To average over a normal.


@dataclasses.dataclass
class DamageSettings(Settings):
    """Each crop loses strands, or has one read of each strand, or else meets the channel."""

    losing: float = 0.35  # The share of crops that lose strands.
    most_lost: float = 0.75  # They lose up to this share of them, and more often many than few.
    read_once: float = 0.12  # The share of crops with single reads.
    highest_error_rate: float = 0.05  # Of those reads. The lowest is a tenth of it.

    def validate(self) -> None:
        require(self.losing + self.read_once <= 1, "damage.losing and read_once add up to over 1")
        require(self.most_lost <= 1, f"damage.most_lost is a fraction, not {self.most_lost}")
        require(self.highest_error_rate <= 0.2, "damage.highest_error_rate must be at most 0.2")


class Damage(NamedTuple):
    """The decoder gets `gain * symbols + noise`, and `trust`. All have the symbols' shape."""

    gain: Floats
    noise: Floats
    trust: Floats


def draw(
    random: np.random.Generator,
    shape: tuple[int, ...],
    lost: float = 0,
    error_rate: float = 0,
    *,
    once: float = 1,
    channel: ChannelSettings = _USUAL,
) -> Damage:
    """Damage to every symbol of a grid of cells.

    Args:
      random: for the draws.
      shape: the grid's rows, columns and channels.
      lost: the share of the strands that have no read.
      error_rate: of a single read.
      once: the share of the other strands that have one read. The rest come back right.
      channel: for its kinds of errors.
    """
    (rows, columns, _), tiers = shape, []
    for tier in (COARSE, *DETAIL):
        patches = rows // tier.rows, columns // tier.columns
        # A coarse strand has one channel of each of many tiles, so those fail apart.
        piece = tier.cells if tier is COARSE else USUAL_PAYLOAD
        count = np.prod(patches) * (tier.stop - tier.start) * tier.cells // piece
        stock = _stock(error_rate, channel.mix, channel.bursts, coarse=tier is COARSE)
        stock = stock.reshape(3, -1, piece)
        pieces = stock[:, random.integers(stock.shape[1], size=count)]
        if once < 1:
            pieces[:, random.random(count) >= once] = _RIGHT
        pieces *= random.random((count, 1)) >= lost
        grid = pieces.reshape(3, *patches, -1, tier.rows, tier.columns)
        tiers.append(grid.transpose(0, 1, 4, 2, 5, 3).reshape(3, rows, columns, -1))
    return Damage(*np.concatenate(tiers, -1))


def draw_any(
    random: np.random.Generator,
    shape: tuple[int, ...],
    settings: DamageSettings,
    channel: ChannelSettings,
) -> Damage:
    """Damage of a random kind and strength, or else what the channel does."""
    kind = random.random()
    if kind < settings.losing:
        return draw(random, shape, lost=settings.most_lost * random.random() ** 0.6)
    if kind < settings.losing + settings.read_once:
        rate = settings.highest_error_rate * random.choice(np.geomspace(0.1, 1, _RATES))
        return draw(random, shape, 0.4 * random.random() ** 4, float(rate), channel=channel)
    lost, once = _scarcity(channel)
    return draw(random, shape, lost, channel.error_rate if once else 0, once=once, channel=channel)


def _scarcity(channel: ChannelSettings) -> tuple[float, float]:
    """The share of the strands with no read, and the share of the others with one."""
    if channel.mean_reads is None:
        return channel.dropout, 0
    means = channel.mean_reads * np.exp(channel.spread * _DEVIATIONS - channel.spread**2 / 2)
    none, one = np.average([np.exp(-means), means * np.exp(-means)], 1, _WEIGHTS).tolist()
    return 1 - (1 - channel.dropout) * (1 - none), one / max(1 - none, 1e-12)


@functools.lru_cache(4 * _RATES)
def _stock(error_rate: float, mix: ErrorMix, bursts: float, *, coarse: bool) -> Floats:
    """[3, strands, symbols]: the fields of `Damage`, for random strands that were read once."""
    marked = markers(USUAL_PAYLOAD) & coarse
    if not error_rate:
        return _RIGHT.repeat(np.sum(~marked), 2)
    levels = np.random.default_rng(0).integers(4, size=(_STOCK, USUAL_PAYLOAD), dtype=np.uint8)
    reads = np.asarray(_read_once(levels + A, error_rate, mix, bursts))
    rates = ErrorRates(*(error_rate * share / sum(mix) for share in mix))
    chances = base_chances(reads, (levels + A) * marked, rates)
    expected, trust = belief(chances)
    gain = (4 * np.take_along_axis(chances, levels[..., None], -1)[..., 0] - 1) / 3
    return np.stack([gain, expected - gain * LEVELS[levels], trust])[..., ~marked].copy()


@functools.partial(jax.jit, static_argnames=("mix", "bursts"))
def _read_once(strands: jax.Array, error_rate: float, mix: ErrorMix, bursts: float) -> jax.Array:
    def read(key: jax.Array, strand: jax.Array) -> jax.Array:
        return transmit(key, strand, error_rate, mix, len(strand) + MAX_DRIFT, bursts).bases

    return jax.vmap(read)(jax.random.split(jax.random.key(0), len(strands)), strands)
