"""The search and the alignments, over many clusters on every core."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import PAD, Bases, N
from semai_jax.dna.consensus import pair_hmm
from semai_jax.dna.consensus.beam import Beam, Reals, Search, empty_beam, search
from semai_jax.dna.consensus.error_model import CALM, EVENTS, MATCH_CALM, ErrorModel
from semai_jax.dna.consensus.lanes import Floats, aligned_zeros
from semai_jax.dna.consensus.pair_hmm import FIELDS, ROW, Tracks, forward, lay_out, trace
from semai_jax.dna.kernels import kernel, over_ranges
from semai_jax.dna.ragged import Clusters, Indices, offsets_of


class Effort(NamedTuple):
    width: int  # Hypotheses in the beam.
    margin: float  # Nats that one may fall behind the best...
    errors_per_read: float  # ...and the cost of these, as the reads can all be wrong alike.
    rescored: float  # Strands within this many nats of the best are scored again, in full context.
    any_length: bool = False  # The length given is then only the most.


class Found(NamedTuple):
    strands: Bases  # [clusters, count, length], best first; zeros where there are fewer.
    costs: Reals  # [clusters, count] nats behind the best; infinite where there are fewer.
    strain: Reals  # [clusters] how many nats likelier a strand of another length was.


class _Packed(NamedTuple):
    """`Clusters` as compiled code can take them."""

    bases: Bases
    qualities: NDArray[np.uint8]
    read_offsets: Indices
    members: Indices
    offsets: Indices


class _Way(NamedTuple):
    """Room for `forward`."""

    rows: Floats
    origins: Indices
    scores: Reals


def _pack(clusters: Clusters, start: int, stop: int) -> _Packed:
    reads, offsets = clusters.reads, clusters.offsets[start : stop + 1]
    return _Packed(reads.bases, reads.qualities_or_empty, reads.offsets, clusters.members, offsets)


def _empty_way(reads: int, length: int) -> _Way:
    rows = aligned_zeros((length + 1) * reads * ROW)
    origins = np.zeros((length + 1, reads), np.int64)
    return _Way(rows, origins, np.zeros(3 * reads))


def _step(clusters: Clusters) -> int:
    return min(max(len(clusters) // 4 + 1, 32), 1024)


def copy_majorities(clusters: Clusters, strands: Bases) -> None:
    """Fills in the strands that most of their cluster's reads spell exactly."""

    def work(start: int, stop: int) -> None:
        _copy_majorities(_pack(clusters, start, stop), strands[start:stop])

    over_ranges(work, len(clusters), 1 << 14)


@kernel
def _copy_majorities(clusters: _Packed, strands: Bases) -> None:
    bases, _, read_offsets, members, offsets = clusters
    length = strands.shape[1]
    for cluster in range(len(strands)):
        own = members[offsets[cluster] : offsets[cluster + 1]]
        for first in range((len(own) + 1) // 2):
            ours, copies = bases[read_offsets[own[first]] : read_offsets[own[first] + 1]], 0
            for read in own[first:]:
                theirs = bases[read_offsets[read] : read_offsets[read + 1]]
                if len(ours) == len(theirs) == length:
                    same = True
                    for place in range(length):
                        same &= (ours[place] == theirs[place]) & (ours[place] != N)
                    copies += same
            if 2 * copies > len(own):
                for place in range(length):
                    strands[cluster, place] = ours[place]
                break


def reconstruct(
    clusters: Clusters, length: int, model: ErrorModel, effort: Effort, count: int
) -> Found:
    """Searches each cluster for its `count` likeliest strands."""
    strands = np.zeros((len(clusters), count, length), np.uint8)
    costs = np.full((len(clusters), count), np.inf)
    strain = np.zeros(len(clusters))
    most, longest = int(clusters.sizes.max(initial=1)), int(clusters.lengths.max(initial=0))

    # What an error costs, in nats.
    dissent = -float(np.log1p(-model.causal[:, CALM * EVENTS + MATCH_CALM].mean(dtype=float)))
    perplexity = max(model.perplexity, 2.0)

    def work(start: int, stop: int) -> None:
        _reconstruct(
            _pack(clusters, start, stop),
            (model.causal, model.centred, model.shares, model.quality_odds),
            effort,
            (dissent, perplexity),
            pair_hmm.empty_tracks(most, longest),
            empty_beam(most, length, effort.width, count),
            _empty_way(most, length),
            Found(strands[start:stop], costs[start:stop], strain[start:stop]),
        )

    over_ranges(work, len(clusters), _step(clusters))
    changed = np.flatnonzero((costs[:, 1:] < costs[:, :-1]).any(axis=1))
    order = changed[:, None], np.argsort(costs[changed], axis=1, kind="stable")
    strands[changed], costs[changed] = strands[order], costs[order]
    best = costs[:, :1]
    return Found(strands, costs - np.where(np.isfinite(best), best, 0), strain)


@kernel
def _reconstruct(
    clusters: _Packed,
    model: tuple[Floats, Floats, Floats, Floats],
    effort: Effort,
    prices: tuple[float, float],
    tracks: Tracks,
    beam: Beam,
    way: _Way,
    found: Found,
) -> None:
    bases, qualities, read_offsets, members, offsets = clusters
    causal, centred, shares, quality_odds = model
    dissent, perplexity = prices
    rows, origins, scores = way
    for cluster in range(len(offsets) - 1):
        reads = offsets[cluster + 1] - offsets[cluster]
        if reads == 0:
            continue
        # Hypotheses at different places in the reads compare fairly when a step is worth about
        # nothing on average: the reads together pay for the strand's base and for their errors.
        gain = min(perplexity * 4 ** (1 / reads), 4.0)
        own = members[offsets[cluster] : offsets[cluster + 1]]
        lay_out(tracks, bases, qualities, read_offsets, own, quality_odds, gain)
        strands, costs = found.strands[cluster], found.costs[cluster]
        margin = effort.margin + effort.errors_per_read * dissent * reads
        length, width = strands.shape[1], effort.width
        job = Search(tracks, reads, length, effort.any_length, causal, gain, width, margin, dissent)
        found.strain[cluster] = search(job, beam, strands, costs)
        close = 1
        while close < len(costs) and costs[close] < costs[0] + effort.rescored:
            close += 1
        best_before, best_after = costs[0], np.inf
        for rank in range(close if close > 1 else 0):
            for kind in range(len(shares)):
                forward(tracks, reads, strands[rank], centred[kind], gain, rows, origins, scores)
                for read in range(reads):
                    score, at = scores[read] + np.log(shares[kind]), 2 * reads + read
                    scores[at] = np.logaddexp(scores[at], score) if kind else score
            costs[rank] = 0
            for read in range(reads):
                costs[rank] -= scores[2 * reads + read]
            best_after = min(best_after, costs[rank])
        for rank in range(close if close > 1 else 0):
            costs[rank] += best_before - best_after


class Alignments(NamedTuple):
    events: NDArray[np.int16]  # [room, pair_hmm.FIELDS]
    starts: Indices  # [reads] where each read's events are...
    counts: Indices  # [reads] ...and how many.


def draw_alignments(clusters: Clusters, strands: Bases, model: ErrorModel) -> Alignments:
    """One alignment of each read to its cluster's strand, under a model of one kind of read."""
    length = strands.shape[1]
    starts = offsets_of(clusters.lengths + length)
    drawn = Alignments(
        np.empty((starts[-1], FIELDS), np.int16), starts[:-1], np.zeros(len(starts) - 1, np.int64)
    )
    most, longest = int(clusters.sizes.max(initial=1)), int(clusters.lengths.max(initial=0))

    def work(start: int, stop: int) -> None:
        _draw_alignments(
            _pack(clusters, start, stop),
            strands[start:stop],
            model.centred[0],
            model.quality_odds,
            pair_hmm.empty_tracks(most, longest),
            _empty_way(most, length),
            np.array([start], np.uint64),
            drawn,
        )

    over_ranges(work, len(clusters), _step(clusters))
    return drawn


@kernel
def _draw_alignments(
    clusters: _Packed,
    strands: Bases,
    table: Floats,
    quality_odds: Floats,
    tracks: Tracks,
    way: _Way,
    seed: NDArray[np.uint64],
    drawn: Alignments,
) -> None:
    bases, qualities, read_offsets, members, offsets = clusters
    rows, origins, scores = way
    gain = np.float64(4)  # Then a base of any kind is worth 1, which `trace` relies on.
    for cluster in range(len(offsets) - 1):
        own, strand = members[offsets[cluster] : offsets[cluster + 1]], strands[cluster]
        while len(strand) > 1 and strand[-1] == PAD:
            strand = strand[:-1]
        lay_out(tracks, bases, qualities, read_offsets, own, quality_odds, gain)
        forward(tracks, len(own), strand, table, gain, rows, origins, scores)
        for read in range(len(own)):
            span = slice(read_offsets[own[read]], read_offsets[own[read] + 1])
            events = drawn.events[drawn.starts[offsets[cluster] + read] :]
            drawn.counts[offsets[cluster] + read] = trace(
                read,
                len(own),
                bases[span],
                qualities[span],
                strand,
                table,
                rows,
                origins,
                seed,
                events,
            )
