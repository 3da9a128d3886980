"""The slow ways to oligos, for reads that are very noisy or that hold only a part of one."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.neighbours import MAX_READS
from semai_jax.dna.ragged import Clusters, Reads
from semai_jax.pool.assembly import Assembler
from semai_jax.pool.bridges import MAX_GAP, bridges, with_gap_filled
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.inserts import try_candidates
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.decoding.likeness import length_odds, likeness, long_runs
from semai_jax.pool.format.description import MIN_INSERT_LENGTH
from semai_jax.pool.format.runlimit import MAX_LENGTH
from semai_jax.pool.growing import Grown, grow_clusters
from semai_jax.pool.primers import Primers, pair_number
from semai_jax.pool.sorting import sort_reads
from semai_jax.pool.trim import Found, find_primers

_SEED_SIZES = (4, 3, 3, 2, 2)  # In each round, the similar reads that it takes to start a cluster.
_ASSEMBLIES, _ATTEMPTS = 5, 3
_UNLIKELY = 6.0  # Nats behind the likeliest length.
_PROBED = 100  # Sequences that show whether a step is worth going on with.


def take_noisy(ledger: Ledger, inserts: Reads) -> NDArray[np.bool_]:
    """Grows clusters from inserts of either strand. Says which reads it used."""
    used = np.zeros(len(inserts), bool)
    usable = (inserts.lengths > 0.7 * MIN_INSERT_LENGTH) & (inserts.lengths < 1.5 * MAX_LENGTH)
    for round_, least in enumerate(_SEED_SIZES):
        rows, before = np.flatnonzero(usable & ~used)[:MAX_READS], ledger.progress
        chunks = _grow(ledger, inserts.take(rows), least)
        for grown in chunks:
            _try_again(ledger, grown)
        for grown in chunks:
            # A read may be in several clusters, and must be counted once.
            sources, members = np.unique(rows[grown.sources], return_index=True)
            sources, members = sources[~used[sources]], members[~used[sources]]
            reads, owners = grown.clusters.reads.take(members), grown.clusters.owners[members]
            used[sources] = ledger.absorb_by_proxy(reads, grown.sequences.take(owners))
        if ledger.is_settled or (round_ and ledger.progress == before):
            break
    return used


def _grow(ledger: Ledger, inserts: Reads, least: int) -> list[Grown]:
    """Offers each cluster's consensus, and gives up early if they are plainly foreign."""
    chunks, before = [], ledger.progress
    for grown in grow_clusters(inserts, least):
        ledger.search(grown.sequences)
        chunks.append(grown)
        if ledger.progress == before:
            sequences = Reads.concatenate(chunk.sequences for chunk in chunks)
            if len(sequences) > _PROBED and not likeness(sequences).is_clear:
                break
    return chunks


def _try_again(ledger: Ledger, grown: Grown) -> None:
    """Mends the consensus sequences that failed, and tries their clusters' next best."""
    if ledger.is_settled:
        return
    failed = np.flatnonzero(~ledger.resembles_known(grown.sequences))
    clusters, sequences = grown.clusters.take(failed), grown.sequences.take(failed)
    ledger.offer_and_mend(sequences.both_strands(), Trust.CONSENSUS)
    ledger.search(sequences)
    unknown = ~ledger.resembles_known(sequences) & (clusters.sizes > 2)
    for length in ledger.wanted_lengths:
        near = np.flatnonzero(unknown & (np.abs(sequences.lengths - length) <= 3))
        if len(near) and length in ledger.wanted_lengths:
            try_candidates(ledger, clusters.take(near), length, grown.model, either_strand=True)


def take_pieces(
    ledger: Ledger, pieces: Reads, primers: Sequence[Primers], mates: tuple[int, int] | None
) -> NDArray[np.bool_]:
    """Assembles oligos from reads of any part of them. Says which reads it used.

    Args:
      pieces: with what they have of their primers.
      primers: those that may be there. They let a contig with an error or a gap be mended.
      mates: the lengths of mates that were joined without an overlap, if many were.
    """
    used = np.zeros(len(pieces), bool)
    usable = long_runs(pieces) <= 2 + pieces.lengths // 100
    for round_ in range(_ASSEMBLIES):
        # With fewer reads left, shorter overlaps can be trusted.
        assembler, before = Assembler(pieces.where(usable & ~used)), ledger.progress
        for attempt in range(_ATTEMPTS if round_ else 1):
            contigs = assembler.contigs(round_ + _ASSEMBLIES * attempt if attempt else 0)
            ledger.search(contigs)
            unknown = contigs.where(~ledger.resembles_known(contigs)) if primers else contigs
            for pair, own in _for_each_pair(unknown, primers):
                whole, lefts, rights = _by_primers(find_primers(own, pair))
                _mend(ledger, whole, lefts, rights)
                if not attempt:
                    _bridge(ledger, lefts, rights)
                if mates and not attempt:
                    _fill_between(ledger, whole, pair, mates)
            if ledger.is_settled:
                break
        used[~used] = ledger.absorb(pieces.where(~used), anywhere=True)
        if ledger.is_settled or (round_ and ledger.progress == before):
            break
    return used


def _for_each_pair(contigs: Reads, primers: Sequence[Primers]) -> Iterator[tuple[Primers, Reads]]:
    """The contigs that may have each pair. An index tells, for the many shipped ones."""
    shipped = {number - 1: pair for pair in primers if (number := pair_number(pair))}
    yield from ((pair, contigs) for pair in primers if not pair_number(pair))
    if shipped:
        found = sort_reads(contigs)
        by_pair = Clusters.from_labels(found.reads, found.pairs)
        for index in shipped.keys() & np.flatnonzero(by_pair.sizes).tolist():
            yield shipped[index], by_pair[index]


def _by_primers(found: Found) -> tuple[Reads, Reads, Reads]:
    """What lies within the primers, for contigs with both, the left alone and the right alone."""
    inserts, has_left, has_right = found.halves()
    whole = has_left & has_right
    return inserts.where(whole), inserts.where(has_left & ~whole), inserts.where(has_right & ~whole)


def _mend(ledger: Ledger, whole: Reads, lefts: Reads, rights: Reads) -> None:
    """Tries every single edit, also where a contig stops within its far primer."""
    ledger.offer_and_mend(whole, Trust.CONSENSUS)
    for length in ledger.wanted_lengths:
        for size in (length - 1, length, length + 1):
            rows = np.flatnonzero(lefts.lengths >= size)
            ledger.offer_and_mend(lefts.spans(rows, 0, size), Trust.GUESS)
            rows = np.flatnonzero(rights.lengths >= size)
            stops = rights.lengths[rows]
            ledger.offer_and_mend(rights.spans(rows, stops - size, stops), Trust.GUESS)


def _bridge(ledger: Ledger, lefts: Reads, rights: Reads) -> None:
    guessed = _likely_lengths(lefts) if min(len(lefts), len(rights)) > 1 else []
    nothing = Reads.from_texts([""])  # The other half of one that lacks only its last few bases.
    lefts, rights = Reads.concatenate([lefts, nothing]), Reads.concatenate([rights, nothing])
    for length in guessed:
        if not (ledger.pools or ledger.wanted_lengths):
            _guess(ledger, bridges(lefts, rights, length, 0))
    for length in ledger.wanted_lengths:
        _guess(ledger, bridges(lefts, rights, length, MAX_GAP))


def _fill_between(ledger: Ledger, whole: Reads, primers: Primers, mates: tuple[int, int]) -> None:
    """Guesses the few bases that neither mate reached."""
    reach = sum(mates) - len(primers.left) - len(primers.right)
    joined = whole.where(whole.lengths == reach)
    for length in sorted(ledger.wanted_lengths or _likely_lengths(joined)):
        if reach < length <= reach + MAX_GAP:
            for mate in {mate for mate in mates if mate >= len(primers.left)}:
                _guess(ledger, with_gap_filled(joined, mate - len(primers.left), length - reach))


def _likely_lengths(starts: Reads) -> list[int]:
    odds = length_odds(starts)[MIN_INSERT_LENGTH:]
    return (np.flatnonzero(odds > odds.max() - _UNLIKELY) + MIN_INSERT_LENGTH).tolist()


def _guess(ledger: Ledger, guesses: Iterable[Reads]) -> None:
    for inserts in guesses:
        if ledger.is_settled:
            return
        ledger.offer(inserts, Trust.GUESS)
