"""A simulated sequencing run: a library's molecules, through the one DNA channel."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from semai_jax.dna.bases import PAD, Bases, C, T, from_text
from semai_jax.dna.channel import ErrorMix, Read, transmit
from semai_jax.dna.ragged import Indices, Reads, offsets_of
from semai_jax.errors import UsageError
from semai_jax.images.tiles import rounded_up
from semai_jax.pool.simulation.library import Library, prepare
from semai_jax.pool.simulation.profiles import Profile

# Illumina's TruSeq adapters, as the first and the second mate meet them.
ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCA", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"

MAX_READS = 200_000_000
MAX_MOLECULES = 50_000_000
_BATCH = 4096
_WIDTH_STEP = 96  # Strands are padded to a multiple of this, so that few shapes are compiled.


class _Errors(NamedTuple):
    rate: float
    mix: ErrorMix
    bursts: float = 0


def draw_copies(
    oligos: int,
    profile: Profile,
    rng: np.random.Generator,
    amounts: NDArray[np.float64] | float = 1,
) -> Indices:
    """How many molecules each oligo has. Unless the profile limits them, each is read once.

    `amounts` scales what the profile gives each oligo.
    """
    total = oligos * np.mean(amounts)
    if total * profile.coverage > MAX_READS:
        raise UsageError(f"that would be over {MAX_READS:,} reads; lower the coverage")
    if total * (profile.molecules or 0) > MAX_MOLECULES:
        raise UsageError(f"that would be over {MAX_MOLECULES:,} molecules; use a smaller pool")
    abundance = amounts * rng.lognormal(-(profile.spread**2) / 2, profile.spread, oligos)
    copies = rng.poisson((profile.molecules or profile.coverage) * abundance)
    return copies * (rng.random(oligos) >= profile.dropout)


def sequence(
    oligos: Reads, copies: Indices, profile: Profile, rng: np.random.Generator
) -> Iterator[Reads]:
    """Yields noisy reads of whole molecules, of either strand, in random order."""
    library = prepare(oligos, copies, profile, rng)
    return (reads for (reads,) in read_library(oligos, library, profile, rng))


def read_library(
    oligos: Reads,
    library: Library,
    profile: Profile,
    rng: np.random.Generator,
    *,
    read_length: int | None = None,
    paired: bool = False,
) -> Iterator[tuple[Reads, ...]]:
    """Yields batches of reads, or of first and second mates. With no length, reads are whole."""
    width = int(oligos.lengths.max())
    everything = _Errors(profile.error_rate, ErrorMix(*profile.mix), profile.bursts)
    miscalls = _Errors(miscall_rate(profile), ErrorMix(1.0, 0.0, 0.0))
    synthesis = _without(everything, miscalls.rate)
    shares_errors = paired or library.pieces is not None
    molecule_seed = _seed(rng) if library.pieces is not None else 0
    for start in range(0, len(library.order), _BATCH):
        chosen = library.order[start : start + _BATCH]
        flipped = rng.random(len(chosen)) < 0.5
        if library.pieces is None:
            strands = oligos.cut(oligos.offsets[chosen], oligos.offsets[chosen + 1], flipped)
            errors = synthesis if shares_errors or read_length else everything
            molecules = _noisy(strands, width, errors, _seed(rng))
        else:
            pieces = library.pieces[chosen]
            molecules = _synthesised(oligos, pieces, width, synthesis, molecule_seed)
            molecules = _turned(molecules, pieces["flipped"] if profile.decay else flipped)
            if profile.decay:
                molecules = _joined(molecules, _tails(len(molecules), profile.decay.tail, rng))
        if not (shares_errors or read_length):
            yield (molecules,)
            continue
        ends = [molecules]
        if paired:
            ends.append(_turned(molecules, np.ones(len(molecules), bool)))
        if read_length:
            ends = [_cycles(end, ADAPTERS[mate], read_length, rng) for mate, end in enumerate(ends)]
        longest = max(int(molecules.lengths.max()), width) if read_length is None else read_length
        yield tuple(_noisy(end, longest, miscalls, _seed(rng)) for end in ends)


def miscall_rate(profile: Profile) -> float:
    """The errors a base that the sequencer adds, which two mates do not share."""
    return profile.rates[0] * profile.miscalled


def _without(errors: _Errors, miscalls: float) -> _Errors:
    rate = errors.rate - miscalls
    if rate <= 0:
        return errors._replace(rate=0.0)
    substitution = errors.mix.substitution - sum(errors.mix) * miscalls / errors.rate
    return _Errors(rate, errors.mix._replace(substitution=max(substitution, 0.0)), errors.bursts)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _turned(reads: Reads, flipped: NDArray[np.bool_]) -> Reads:
    return reads.cut(reads.offsets[:-1], reads.offsets[1:], np.ascontiguousarray(flipped))


def _joined(heads: Reads, tails: Reads) -> Reads:
    """Each head followed by its tail."""
    by_turns = np.arange(2 * len(heads)).reshape(2, -1).T.ravel()
    parts = Reads.concatenate([heads, tails]).take(by_turns)
    return Reads(parts.bases, offsets_of(heads.lengths + tails.lengths))


def _tails(count: int, lengths: tuple[int, int], rng: np.random.Generator) -> Reads:
    offsets = offsets_of(rng.integers(*lengths, size=count, endpoint=True))
    return Reads(rng.choice(np.array([C, T], np.uint8), offsets[-1]), offsets)


def _cycles(molecules: Reads, adapter: str, length: int, rng: np.random.Generator) -> Reads:
    """The first `length` bases. Past its molecule, a read has the adapter and then random bases."""
    beyond = rng.integers(1, 5, (len(molecules), length), np.uint8)
    beyond[:, : len(adapter)] = from_text(adapter)[:length]
    whole = _joined(molecules, Reads.from_dense(beyond))
    return whole.cut(whole.offsets[:-1], whole.offsets[:-1] + length, np.zeros(len(whole), bool))


def _noisy(strands: Reads, longest: int, errors: _Errors, seed: int) -> Reads:
    reads = _through_channel(strands, longest, errors, seed, None)
    return Reads.from_dense(np.asarray(reads.bases)[: len(strands)])


def _synthesised(
    oligos: Reads, pieces: NDArray[np.void], longest: int, errors: _Errors, seed: int
) -> Reads:
    """Cuts each piece from its molecule, whose number alone decides its errors."""
    numbers = np.pad(pieces["molecule"], (0, _BATCH - len(pieces)))
    molecules = _through_channel(oligos.take(pieces["oligo"]), longest, errors, seed, numbers)
    bases, origin = (np.asarray(values)[: len(pieces)] for values in molecules)
    # An inserted base stays with the base before it.
    place = np.maximum.accumulate(np.maximum(origin, 0), axis=1)
    inside = (pieces["start"][:, None] <= place) & (place < pieces["stop"][:, None])
    return Reads.from_dense(np.where(inside, bases, PAD))


def _through_channel(
    strands: Reads, longest: int, errors: _Errors, seed: int, numbers: NDArray[np.int32] | None
) -> Read:
    width = rounded_up(longest, _WIDTH_STEP)
    # Eight standard deviations more than the insertions to expect, so that no read is cut.
    insertions = width * errors.rate
    read_length = width + 32 * math.ceil((insertions + 8 * math.sqrt(insertions) + 1) / 32)
    dense: Bases = np.full((_BATCH, width), PAD, np.uint8)
    dense[: len(strands)][np.arange(width) < strands.lengths[:, None]] = strands.bases
    return _transmit(seed, numbers, dense, errors.rate, errors.mix, read_length, errors.bursts)


@functools.partial(jax.jit, static_argnames=("read_length", "bursts"))
def _transmit(
    seed: int,
    numbers: Array | None,
    strands: Array,
    error_rate: float,
    mix: ErrorMix,
    read_length: int,
    bursts: float,
) -> Read:
    """Strands of equal `numbers` get equal errors. With none, each has its own, and no origins."""
    key = jax.random.key(seed)
    read = jax.vmap(
        functools.partial(
            transmit, error_rate=error_rate, mix=mix, read_length=read_length, bursts=bursts
        )
    )
    if numbers is None:
        reads = read(jax.random.split(key, len(strands)), strands)
        return reads._replace(origin=reads.origin[:0])
    return read(jax.vmap(jax.random.fold_in, (None, 0))(key, numbers), strands)
