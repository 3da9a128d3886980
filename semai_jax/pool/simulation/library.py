"""What is in the tube: molecules of each oligo, whole or in pieces, and which of them get read."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, G
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import UsageError
from semai_jax.pool.simulation.profiles import Decay, Profile

MAX_DECAYING_BASES = 1_000_000_000

_MISSING_BASES = np.arange(1, 10)
_MISSING_ODDS = 0.55**_MISSING_BASES  # So 84% of the ragged ends lack 1 to 3 bases.
_MOLECULES_AT_ONCE = 4096

# A stretch of a molecule, by its places in the oligo as written.
PIECE = np.dtype(
    [
        ("oligo", np.int32),
        ("molecule", np.int32),  # Pieces of one molecule share its errors of synthesis.
        ("start", np.int16),
        ("stop", np.int16),
        ("flipped", np.bool_),  # Whether it is of the other strand, if the strands came apart.
    ]
)


@dataclasses.dataclass(frozen=True)
class Library:
    """Read i is of piece `order[i]`. With no pieces, it is of a new molecule of that oligo."""

    order: NDArray[np.integer]
    pieces: NDArray[np.void] | None

    @property
    def oligo_of_read(self) -> NDArray[np.integer]:
        return self.order if self.pieces is None else self.pieces["oligo"][self.order]


def after_pcr(amplified: NDArray[np.bool_], carry_over: float) -> NDArray[np.float64]:
    """The amount of each oligo, where an amplified one has 1.

    The others make up `carry_over` of the whole. If they are the fewer, they make up less, since
    none of them can be more abundant than it would be among as many as were amplified.
    """
    chosen = np.count_nonzero(amplified)
    crowding = chosen / max(chosen, len(amplified) - chosen)
    return np.where(amplified, 1, crowding * carry_over / (1 - carry_over))


def prepare(oligos: Reads, copies: Indices, profile: Profile, rng: np.random.Generator) -> Library:
    """Damages the molecules as the profile says, and draws the reads in random order."""
    sources = np.repeat(np.arange(len(oligos), dtype=np.int32), copies)
    if profile.molecules is None:
        rng.shuffle(sources)
        return Library(sources, None)
    pieces = np.zeros(len(sources), PIECE)
    pieces["oligo"], pieces["molecule"] = sources, np.arange(len(sources))
    lengths = oligos.lengths[sources]
    pieces["start"] = np.minimum(_missing(len(sources), profile.ragged, rng), lengths)
    pieces["stop"] = np.maximum(
        lengths - _missing(len(sources), profile.ragged, rng), pieces["start"]
    )
    if profile.decay:
        if lengths.sum() > MAX_DECAYING_BASES:
            raise UsageError(f"over {MAX_DECAYING_BASES:,} bases would decay; use a smaller pool")
        parts = np.array_split(pieces, len(pieces) // _MOLECULES_AT_ONCE + 1)
        pieces = np.concatenate([_decayed(oligos, part, profile.decay, rng) for part in parts])
    # Amplification lets a piece be read any number of times.
    reads = rng.poisson(len(oligos) * (1 - profile.dropout) * profile.coverage)
    return Library(rng.integers(max(len(pieces), 1), size=reads if len(pieces) else 0), pieces)


def _missing(count: int, ragged: float, rng: np.random.Generator) -> Indices:
    """The bases that one end of each molecule lacks."""
    missing = rng.choice(_MISSING_BASES, count, p=_MISSING_ODDS / _MISSING_ODDS.sum())
    return missing * (rng.random(count) < ragged)


def _decayed(
    oligos: Reads, molecules: NDArray[np.void], decay: Decay, rng: np.random.Generator
) -> NDArray[np.void]:
    """Breaks both strands of each molecule, and keeps the pieces that pass the size selection."""
    strands = np.repeat(molecules, 2)
    strands["flipped"][1::2] = True
    origins = oligos.offsets[strands["oligo"]]
    written = oligos.cut(
        origins + strands["start"], origins + strands["stop"], np.zeros(len(strands), bool)
    )
    # Where the written strand has a pyrimidine, the other has a purine.
    is_purine = np.isin(written.bases, (A, G)) != np.repeat(strands["flipped"], written.lengths)
    chance = 2 * decay.breaks * np.where(is_purine, decay.at_purines, 1 - decay.at_purines)
    breaks = np.flatnonzero(rng.random(len(chance)) < chance)

    starts = np.sort(np.concatenate([written.offsets[:-1], breaks + 1]))
    stops = np.sort(np.concatenate([breaks, written.offsets[1:]]))
    kept = rng.random(len(starts)) < np.interp(stops - starts, decay.selection, (0, 1))
    starts, stops = starts[kept], stops[kept]
    strand = np.searchsorted(written.offsets, starts, side="right") - 1
    pieces = strands[strand]
    pieces["start"] += starts - written.offsets[strand]
    pieces["stop"] = pieces["start"] + stops - starts
    return pieces
