"""The slow ways to oligos, for reads that are very noisy or that hold only a part of one."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.neighbours import MAX_READS
from semai_jax.dna.ragged import Reads
from semai_jax.pool.assembly import Assembler
from semai_jax.pool.bridges import MAX_GAP, bridges, with_gap_filled
from semai_jax.pool.decoding.heads import Trust
from semai_jax.pool.decoding.inserts import try_candidates
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.decoding.likeness import could_be_oligos, long_runs
from semai_jax.pool.format.description import MIN_INSERT_LENGTH
from semai_jax.pool.format.runlimit import MAX_LENGTH
from semai_jax.pool.growing import Grown, grow_clusters
from semai_jax.pool.primers import Primers
from semai_jax.pool.trim import find_primers

_SEED_SIZES = (4, 3, 3, 2, 2)  # In each round, the similar reads that it takes to start a cluster.
_ASSEMBLIES, _ATTEMPTS = 5, 3
_PROBED = 256  # Sequences that show whether a step is worth going on with.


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
    chunks, before, clusters, plausible = [], ledger.progress, 0, 0
    for grown in grow_clusters(inserts, least):
        ledger.search(grown.sequences)
        chunks.append(grown)
        clusters += len(grown.clusters)
        plausible += int(could_be_oligos(grown.sequences).sum())
        if clusters > _PROBED and plausible < clusters / 50 and ledger.progress == before:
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
            for pair in primers:
                _mend(ledger, contigs, pair, mates if round_ < 2 else None, bridging=not attempt)
            if ledger.is_settled:
                break
        used[~used] = ledger.absorb(pieces.where(~used), anywhere=True)
        if ledger.is_settled or (round_ and ledger.progress == before):
            break
    return used


def _mend(
    ledger: Ledger, contigs: Reads, primers: Primers, mates: tuple[int, int] | None, bridging: bool
) -> None:
    found = find_primers(contigs.where(~ledger.resembles_known(contigs)), primers)
    inserts, has_left, has_right = found.halves()
    whole = inserts.where(has_left & has_right)
    ledger.offer_and_mend(whole.both_strands(), Trust.CONSENSUS)
    lefts, rights = inserts.where(has_left & ~has_right), inserts.where(has_right & ~has_left)
    for length in ledger.wanted_lengths:  # A contig may stop within its far primer.
        for halves, from_end in ((lefts, False), (rights, True)):
            for size in (length - 1, length, length + 1):
                rows = np.flatnonzero(halves.lengths >= size)
                starts = (halves.lengths[rows] - size) * from_end
                windows = halves.spans(rows, starts, starts + size)
                ledger.offer_and_mend(windows.both_strands(), Trust.GUESS)
    if not bridging:
        return

    nothing = Reads.from_texts([""])  # The other half of one that lacks only its last few bases.
    lefts, rights = (Reads.concatenate([halves, nothing]) for halves in (lefts, rights))
    if not ledger.pools:
        _guess(ledger, bridges(lefts, rights, None), until_found=True)
    for length in ledger.wanted_lengths:
        _guess(ledger, bridges(lefts, rights, length))
    if mates:
        flanks = len(primers.left), len(primers.right)
        joined = whole.where(whole.lengths == sum(mates) - sum(flanks))
        for gap in range(1, MAX_GAP + 1):
            if not ledger.pools or sum(mates) - sum(flanks) + gap in ledger.wanted_lengths:
                for joint in set(mates):
                    for _ in range(1 if ledger.pools else 2):
                        _guess(ledger, with_gap_filled(joined, joint - flanks[0], gap))


def _guess(ledger: Ledger, guesses: Iterable[Reads], until_found: bool = False) -> None:
    for inserts in guesses:
        ledger.offer(inserts.both_strands(), Trust.GUESS)
        if ledger.is_settled or (until_found and ledger.pools):
            return
