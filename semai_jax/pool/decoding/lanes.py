"""The reads of a run that have one pair of primers."""

import functools

import numpy as np

from semai_jax.dna.edits import find_pattern
from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding.decode import Backlog
from semai_jax.pool.decoding.inserts import (
    Step,
    take_in_clusters,
    take_inserts,
    take_passing,
    take_singly,
)
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.primers import Primers
from semai_jax.pool.trim import find_primers, split

_PROBED = 64  # Reads of each batch that show whether many hold several oligos.
# A sweep saves memory and costs time. It waits until the backlog has grown by this factor, and is
# this many times the first.
_GROWTH, _WORTH_SWEEPING = 1.3, 8


class Lane:
    """Cuts inserts out of raw reads, and holds those that are unexplained."""

    def __init__(
        self, ledger: Ledger, primers: Primers, first_backlog: int, *, oriented: bool = False
    ) -> None:
        """Unless `oriented`, the primers may be those of the other strand."""
        self.primers = primers
        self.backlog = Backlog()
        self.whole = 0  # Reads that had both primers...
        self.halves = 0  # ...and only one.
        self.split_off = 0  # Reads gained by cutting those of several oligos apart.
        self._ledger = ledger
        self._first_backlog = first_backlog
        self.oriented = oriented
        self._may_be_adapters = not oriented  # Which are joined to an insert either way round.
        self._swept = 0  # The reads that the last sweep left.
        self._sought: set[object] = set()  # The pools and heads that it knew of.

    @property
    def possible_primers(self) -> list[Primers]:
        """As they may be on the written strand."""
        return [self.primers] + ([] if self.oriented else [self.primers.turned()])

    def take(self, batch: Reads) -> Reads:
        """Keeps the inserts of the reads that have both primers, and returns the other reads."""
        found = find_primers(self._split(batch), self.primers)
        self.split_off += len(found.batch) - len(batch)
        present = found.present
        whole = present[:, 0] & present[:, 1]
        self.halves += int((present[:, 0] != present[:, 1]).sum())
        self._add(found.whole(whole))
        return found.batch.where(~whole)

    def take_doubtful(self, strays: Reads) -> Reads:
        """Like `take`, for a run so noisy that many reads' primers were passed over."""
        if not self.whole or len(self.backlog) < self.whole / 2:
            return strays
        found = find_primers(strays, self.primers)
        likely = found.likely
        if likely.sum() > 5 * self.whole:
            return strays
        self._add(found.whole(likely))
        return strays.where(~likely)

    def work(self, *, last: bool) -> None:
        if not self.oriented:
            self._orient(last)
        if self.oriented:
            if self._is_streaming and self._ledger.pools:
                self._sweep()
            self.backlog.add(self._work_through(self.backlog.drain(), last))
        if last and self._may_be_adapters and self._ledger.unfinished():
            turned = self._work_through(self.backlog.drain().other_strand(), last)
            self.backlog.add(turned.other_strand())

    def flanked(self) -> Reads:
        """The backlog, with the primers put back on."""
        inserts = self.backlog.reads
        ends = Reads.from_texts([self.primers.left, self.primers.right])
        left, right = (ends.take(np.full(len(inserts), side)) for side in (0, 1))
        return Reads.joined(left, Reads(inserts.bases, inserts.offsets), right)

    def has(self, primers: Primers) -> bool:
        """Whether these are its primers, on either strand, or the inner ends of them."""
        own = Reads.from_texts([f"{self.primers.left}NNNNNNNN{self.primers.right}"]).both_strands()
        inner = f"{primers.left[-12:]}AAAAAAAA{primers.right[:12]}"
        return len(find_pattern(own, inner, 8 + 2)[0]) > 0

    def _work_through(self, inserts: Reads, last: bool) -> Reads:
        return inserts.where(~take_inserts(self._ledger, inserts, self._first_backlog, last=last))

    @property
    def _is_streaming(self) -> bool:
        """In a large run each read is tried as it comes, so that few of them have to be held."""
        return self.oriented and self.whole > self._first_backlog

    def _add(self, inserts: Reads) -> None:
        if self._is_streaming:
            self.backlog.add(self._try_singly(inserts))
            if self._is_due_a_sweep():
                self._sweep()
        elif self.whole > self._first_backlog:
            self._orient_by(inserts)
        else:
            self.backlog.add(self._ledger.unexplained(inserts))
        self.whole += len(inserts)

    def _try_singly(self, inserts: Reads) -> Reads:
        return inserts.where(~take_passing(self._ledger, inserts)) if inserts else inserts

    def _orient_by(self, inserts: Reads) -> None:
        """Tries new inserts on both strands. The lane turns to the one that gives an oligo."""
        for turned in (False, True):
            before = self._ledger.progress
            rest = self._try_singly(inserts.other_strand() if turned else inserts)
            if self._ledger.progress > before or len(rest) < len(inserts):
                self.oriented = True
                if turned:
                    self.primers = self.primers.turned()
                    self.backlog.sift(Reads.other_strand)
                self.backlog.add(rest)
                return
        self.backlog.add(inserts)

    def _is_due_a_sweep(self) -> bool:
        if not self._ledger.pools:
            return False
        least = max(_GROWTH * self._swept, _WORTH_SWEEPING * self._first_backlog)
        return not self._sought or len(self.backlog) > least

    def _sweep(self) -> None:
        """Drops the reads of oligos found since, and tries the rest against any new pool."""
        ledger = self._ledger
        sought = {*ledger.pools, *ledger.heads.leads()}
        self.backlog.sift(ledger.unexplained if sought <= self._sought else self._try_singly)
        self._sought, self._swept = sought, len(self.backlog)

    def _split(self, batch: Reads) -> Reads:
        probe = batch.sample(_PROBED)
        if len(split(probe, self.primers)) > len(probe):
            return split(batch, self.primers)
        long = batch.lengths > 1.4 * min(np.median(probe.lengths), 400)
        if not long.any():
            return batch
        return Reads.concatenate([batch.where(~long), split(batch.where(long), self.primers)])

    def _orient(self, last: bool) -> None:
        """Tries both strands, with ever more effort, until one gives an oligo."""
        ledger = self._ledger
        easy, hard = (functools.partial(take_in_clusters, last=final) for final in (False, True))
        steps: list[Step] = [take_singly, easy, hard] if last else [take_singly, easy]
        for step in steps:
            for _ in range(2):
                inserts, before = self.backlog.drain(), ledger.progress
                rest = inserts.where(~step(ledger, inserts))
                if ledger.progress > before or len(rest) < len(inserts):
                    self.oriented = True
                    self.backlog.add(rest)
                    return
                self.primers = self.primers.turned()
                self.backlog.add(inserts.other_strand())
