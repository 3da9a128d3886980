"""How often the decoder recovers an oligo, measured on a small pool at many depths of reading.

Some of that pool's oligos are withheld. It can then never be solved, so the decoder does all that
it can, as in a run that only just succeeds.
"""

import dataclasses
import functools
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.cache import Cache, digest
from semai_jax.defaults import OLIGO_LENGTHS
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.decoding.decode import Decoded, decode
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import oligo, runlimit
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.simulation.library import Library, prepare
from semai_jax.pool.simulation.plain import plain_reads
from semai_jax.pool.simulation.profiles import PROFILES, Profile, reads_per_oligo
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import Pool, encode
from semai_jax.pool.writing.plan import Entry, Layout, Part
lazy from semai_jax.pool.simulation import sequencer

# The trials that `inspect` needs most often, so that it does not wait for the decoder to compile.
# scripts/run_trials.py writes them, and a test holds them to today's decoder.
SHIPPED = Path(__file__).with_name("trials.json")

_DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 32, 45, 64, 90)
_DECAY_DEPTHS = (8, 12, 19, 32, 90)
_SPARE = 1.15  # The pool's size, over the oligos that are read.
# Up to this error rate, the decoder's slow steps would take most of the time and add few oligos.
_CLUSTERED_WELL = 0.08


class _Effort(NamedTuple):
    """What one depth gets."""

    reads: int
    fewest_oligos: int
    most_oligos: int


_QUICK, _SLOW, _PIECES = _Effort(1600, 30, 500), _Effort(500, 16, 100), _Effort(8000, 150, 250)


class Outcome(NamedTuple):
    """An oligo's depth is its count of reads or, where strands break, the run's coverage."""

    depth: int
    tried: int
    recovered: int


def measure(length: int, profile: Profile) -> list[Outcome]:
    """The outcomes for inserts of this length, from the least depth up. They are cached.

    Lost oligos and foreign reads are left out.
    """
    errors = _errors_of(profile)
    for row in json.loads(SHIPPED.read_text()):
        if (row["length"], _errors_of(PROFILES[row["profile"]])) == (length, errors):
            return [Outcome(*outcome) for outcome in row["outcomes"]]
    name = digest(_source_digest().encode(), repr((length, errors)).encode())
    stored = Cache("trials").fetch(name, lambda: json.dumps(run_trial(length, errors)).encode())
    return [Outcome(*outcome) for outcome in json.loads(stored)]


def _errors_of(profile: Profile) -> Profile:
    # Unless strands break, an oligo's count of reads says all that the spread could.
    spread = profile.spread if profile.decay else 0
    return dataclasses.replace(profile, coverage=1, spread=spread, dropout=0, usable_share=1)


@functools.cache
def _source_digest() -> str:
    """Another decoder may recover other oligos."""
    package = Path(__file__).parents[2]
    files = [
        file for folder in ("dna", "pool") for file in sorted((package / folder).rglob("*.py"))
    ]
    return digest(*(file.read_bytes() for file in files))


def run_trial(length: int, profile: Profile) -> list[Outcome]:
    """Tries greater depths only if the likely ones leave some oligos unrecovered."""
    profile, rng = _errors_of(profile), np.random.default_rng(0)
    if profile.decay:
        return _try(length, profile, _DECAY_DEPTHS, rng)
    likely = max(6, 1.5 * reads_per_oligo(profile.error_rate, length))
    outcomes = _try(length, profile, [depth for depth in _DEPTHS if depth <= likely], rng)
    for limit in (2 * likely, _DEPTHS[-1]):
        depths = [depth for depth in _DEPTHS if outcomes[-1].depth < depth <= limit]
        if depths and outcomes[-1].recovered < outcomes[-1].tried:
            outcomes += _try(length, profile, depths, rng)
    return outcomes


def _try(
    length: int, profile: Profile, depths: Sequence[int], rng: np.random.Generator
) -> list[Outcome]:
    """Decodes one run that has oligos of all these depths, as an uneven pool would."""
    is_easy = profile.error_rate <= _CLUSTERED_WELL and not profile.molecules
    effort = _QUICK if is_easy else _PIECES if profile.decay else _SLOW
    counts = np.clip(effort.reads // np.array(depths), effort.fewest_oligos, effort.most_oligos)
    pool = _random_pool(length, int(_SPARE * counts.sum()), rng)
    oligos = Reads.from_dense(pool.oligos)
    in_head, addresses = _addresses(pool)
    chosen = rng.permutation(np.flatnonzero(~in_head))[: counts.sum()]
    rows = np.split(chosen, np.cumsum(counts)[:-1])

    batches = [oligos.where(in_head)]  # The description is given, so that the pool opens.
    for depth, own in zip(depths, rows, strict=True):
        batches += _reads(oligos.take(own), depth, profile, rng)
    reads = Reads.concatenate(batches)
    reads = reads.take(rng.permutation(len(reads)))
    (decoded,) = (_decode_quickly if is_easy else _decode_fully)(reads, pool.primers).pools
    found = np.isin(addresses, decoded.addresses_found)
    return [
        Outcome(depth, len(own), int(found[own].sum()))
        for depth, own in zip(depths, rows, strict=True)
    ]


def _random_pool(length: int, oligos: int, rng: np.random.Generator) -> Pool:
    """At least so many oligos, none of them to spare, with the usual primers or what fits."""
    excess = max(0, length + len(DEFAULT.left) + len(DEFAULT.right) - OLIGO_LENGTHS[-1])
    primers = Primers(DEFAULT.left[excess // 2 :], DEFAULT.right[(excess + 1) // 2 :])
    whole = max(length + len(primers.left) + len(primers.right), OLIGO_LENGTHS[0])
    layout = Layout(whole, primers)
    size = oligos * (runlimit.capacity(layout.insert_length) - 32) // 8
    return encode([Entry("trial", "raw", b"", [Part(rng.bytes(size), loss=0)])], layout)


def _addresses(pool: Pool) -> tuple[NDArray[np.bool_], Indices]:
    """Which oligos hold the description, and the addresses of the others."""
    inserts = Reads.from_dense(pool.oligos[:, len(pool.primers.left) : -len(pool.primers.right)])
    head, body = spec.head_seal(0), spec.body_seal(pool.identity, pool.description)
    in_head = oligo.locate(inserts, head.key, head.tag_bits) >> 32 == pool.identity
    return in_head, oligo.locate(inserts, body.key, body.tag_bits).astype(np.int64)


def _reads(oligos: Reads, depth: int, profile: Profile, rng: np.random.Generator) -> list[Reads]:
    owners = np.repeat(np.arange(len(oligos)), depth)
    if not profile.molecules:
        return [plain_reads(oligos.take(owners), profile, rng)]
    run = profile.overridden(coverage=depth)
    if profile.decay:
        library = prepare(oligos, sequencer.draw_copies(len(oligos), run, rng), run, rng)
    else:
        molecules = round(profile.molecules)
        pieces = prepare(oligos, np.full(len(oligos), molecules), run, rng).pieces
        library = Library(owners * molecules + rng.integers(molecules, size=len(owners)), pieces)
    return [reads for (reads,) in sequencer.read_library(oligos, library, run, rng)]


def _decode_quickly(reads: Reads, primers: Primers) -> Decoded:
    """The steps of `retrieve` up to the clusters' next best sequences."""
    return decode([trim(reads, primers).inserts])


def _decode_fully(reads: Reads, primers: Primers) -> Decoded:
    """All the steps, but not their notices, which would seem to be about the user's own pool."""
    log = logging.getLogger("semai_jax.pool.decoding")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return decode_run([reads], [primers]).decoded
    finally:
        log.setLevel(level)
