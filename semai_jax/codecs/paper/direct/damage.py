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
from semai_jax.dna.bases import A
from semai_jax.dna.channel import PAPER_MIX, sequence
from semai_jax.dna.drift import MAX_DRIFT, ErrorRates, Floats, base_chances
from semai_jax.errors import require
from semai_jax.training.config import Settings

_RATES = 6  # Error rates in the stock.
_STOCK = 256  # Strands at each.


@dataclasses.dataclass
class DamageSettings(Settings):
    """Each crop is read well, or loses strands, or has one read of each strand."""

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
    random: np.random.Generator, shape: tuple[int, ...], lost: float = 0, error_rate: float = 0
) -> Damage:
    """Damage to every symbol of a grid of cells, from one read of each strand that is not lost."""
    (rows, columns, _), tiers = shape, []
    for tier in (COARSE, *DETAIL):
        patches = rows // tier.rows, columns // tier.columns
        # A coarse strand has one channel of each of many tiles, so those fail apart.
        piece = tier.cells if tier is COARSE else USUAL_PAYLOAD
        count = np.prod(patches) * (tier.stop - tier.start) * tier.cells // piece
        stock = _stock(error_rate, tier is COARSE).reshape(3, -1, piece)
        pieces = stock[:, random.integers(stock.shape[1], size=count)]
        pieces *= random.random((count, 1)) >= lost
        grid = pieces.reshape(3, *patches, -1, tier.rows, tier.columns)
        tiers.append(grid.transpose(0, 1, 4, 2, 5, 3).reshape(3, rows, columns, -1))
    return Damage(*np.concatenate(tiers, -1))


def draw_any(
    random: np.random.Generator, shape: tuple[int, ...], settings: DamageSettings
) -> Damage:
    """Damage of a random kind and strength."""
    kind = random.random()
    if kind < settings.losing:
        return draw(random, shape, lost=settings.most_lost * random.random() ** 0.6)
    if kind < settings.losing + settings.read_once:
        rate = settings.highest_error_rate * random.choice(np.geomspace(0.1, 1, _RATES))
        return draw(random, shape, lost=0.4 * random.random() ** 4, error_rate=float(rate))
    return draw(random, shape)


@functools.lru_cache(4 * _RATES)
def _stock(error_rate: float, coarse: bool) -> Floats:
    """[3, strands, symbols]: the fields of `Damage`, for random strands that were read once."""
    marked = markers(USUAL_PAYLOAD) & coarse
    if not error_rate:
        return np.array([1, 0, 1], np.float32)[:, None, None].repeat(np.sum(~marked), 2)
    levels = np.random.default_rng(0).integers(4, size=(_STOCK, USUAL_PAYLOAD), dtype=np.uint8)
    reads = np.asarray(_read_once(levels + A, error_rate))
    rates = ErrorRates(*(error_rate * share for share in PAPER_MIX))
    chances = base_chances(reads, (levels + A) * marked, rates)
    expected, trust = belief(chances)
    gain = (4 * np.take_along_axis(chances, levels[..., None], -1)[..., 0] - 1) / 3
    return np.stack([gain, expected - gain * LEVELS[levels], trust])[..., ~marked].copy()


@jax.jit
def _read_once(strands: jax.Array, error_rate: float) -> jax.Array:
    def read(key: jax.Array, strand: jax.Array) -> jax.Array:
        return sequence(key, strand, 1, error_rate, read_length=len(strand) + MAX_DRIFT).bases[0]

    return jax.vmap(read)(jax.random.split(jax.random.key(0), len(strands)), strands)
