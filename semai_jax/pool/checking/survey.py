"""One pass over a run, which counts each oligo's reads and keeps samples of the reads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.checking.design import Design
from semai_jax.pool.checking.error_rates import ErrorSample
from semai_jax.pool.checking.matching import WHOLE, Matcher, Matches, goes_on
from semai_jax.pool.checking.reservoir import Reservoir
from semai_jax.pool.primers import Primers
from semai_jax.pool.trim import MIN_INSERT, clip_adapters, find_primers

LONGEST_READ = 50_000  # Longer reads are counted as if they had this length.

_SAMPLED_BASES = 4_000_000  # Of the reads that match no oligo.
_SEARCHED_BASES = 50_000_000  # Those bases, times the pairs of primers that are sought in them.
_CLOSE = 0.2  # Edits a base of a pair. Among many pairs, one may fit a little worse by chance.


class Unmatched(NamedTuple):
    """Reads that hold no known oligo. In a large run, a sample divides them."""

    dimers: int
    primed: int  # They have a pair of the primers, and something else between them.
    foreign: int


class Survey:
    """The counts of an oligo that is in the design twice are all at its first row."""

    def __init__(self, design: Design | None, batches: Iterable[Reads]) -> None:
        size = len(design) if design else 0
        self.lengths = np.zeros((2, LONGEST_READ + 1), np.int64)  # Of other reads, and of matched.
        self.copies = np.zeros(size, np.int64)  # A read of several oligos counts for each.
        self.reads = np.zeros((2, size), np.int64)  # Fragments and whole ones, by their best oligo.
        self.tied = 0  # Copies that fit another oligo as well.
        self.errors = ErrorSample(int(design.oligos.lengths.max()) if design else 0)
        self._unmatched = Reservoir(_SAMPLED_BASES, bool)
        matcher = Matcher(design) if design else None
        self.look_alikes = matcher.look_alikes if matcher else 0
        for batch in batches:
            matched = np.zeros(len(batch), np.int64)
            if design and matcher:
                matches = matcher.match(batch)
                matched[matches["read"]] = 1
                self._count(design, matches)
                self.errors.add(batch, matches)
            np.add.at(self.lengths, (matched, np.minimum(batch.lengths, LONGEST_READ)), 1)
            self._keep_unmatched(Reads(batch.bases, batch.offsets), np.flatnonzero(matched == 0))

    def unmatched(self, pairs: Sequence[Primers]) -> Unmatched:
        total, (sample, _, _) = int(self.lengths[0].sum()), self._unmatched.drawn()
        room = _SEARCHED_BASES * len(sample) // (len(pairs) * len(sample.bases) + 1)
        sample = sample.sample(max(room, 1000) if pairs else len(sample))
        clipped = clip_adapters(sample)
        dimers, primed = clipped.lengths < MIN_INSERT, np.zeros(len(sample), bool)
        for pair in pairs:
            found = find_primers(sample, pair)
            has_both = found.present.all(axis=1) & (found.costs.mean(axis=1) <= _CLOSE)
            dimers |= has_both & (found.stops - found.starts < MIN_INSERT)
            primed |= has_both
            # Primers that paired with each other overlap, and leave too few bases for both.
            short = np.flatnonzero(clipped.lengths < len(pair.left) + len(pair.right))
            dimers[short] |= find_primers(clipped.take(short), pair).costs.mean(axis=1) <= _CLOSE
        scale = total / max(len(sample), 1)
        dimer_count, with_either = (round(scale * int(m.sum())) for m in (dimers, dimers | primed))
        return Unmatched(dimer_count, with_either - dimer_count, total - with_either)

    def _count(self, design: Design, matches: Matches) -> None:
        if not len(matches):
            return
        cores = design.cores[matches["oligo"]]
        inside = np.minimum(matches["stop"], cores[:, 1]) - np.maximum(
            matches["start"], cores[:, 0]
        )
        opens = np.flatnonzero(np.concatenate([[True], ~goes_on(matches)]))
        shares = np.add.reduceat(inside / (cores[:, 1] - cores[:, 0]), opens)
        oligos, reads = matches["oligo"][opens], matches["read"][opens]
        np.add.at(self.copies, oligos, 1)
        self.tied += int(matches["tied"][opens].sum())
        best = np.lexsort((-shares, reads))[np.flatnonzero(np.diff(reads, prepend=-1))]
        np.add.at(self.reads, ((shares[best] >= WHOLE).astype(int), oligos[best]), 1)

    def _keep_unmatched(self, batch: Reads, rows: Indices) -> None:
        lengths = np.minimum(batch.lengths[rows], LONGEST_READ)
        self._unmatched.add(
            np.ones(len(rows), np.int64),
            lengths + 32,
            lambda kept: (batch.spans(rows[kept], 0, lengths[kept]), np.zeros(len(kept), bool)),
        )
