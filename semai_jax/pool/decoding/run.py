"""A sequencing run's raw reads -> entries, whatever their primers and their state.

Reads with a known pair of primers go to that pair's lane. The others are strays. They are searched
for more primers, and then tried as inserts that have lost theirs. Only if something is still wanted
after that do the slow steps of `salvage` begin.
"""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding import decode, salvage
from semai_jax.pool.decoding.bare import take_bare
from semai_jax.pool.decoding.causes import Cause, Evidence, cause_of_failure
from semai_jax.pool.decoding.decode import Backlog, Decoded
from semai_jax.pool.decoding.lanes import Lane
from semai_jax.pool.decoding.ledger import Ledger, UnreadablePool
from semai_jax.pool.decoding.likeness import SAMPLE, are_diverse_oligos, likeness
from semai_jax.pool.flanks import discover_primers, primers_around
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.reads.tally import RunTally
from semai_jax.pool.trim import clip_adapters, clip_tails, find_primers

_log = logging.getLogger(__name__)

FAIR_SHARE = 0.02  # Of the reads: more must not go unexplained in silence.

_WORTH_SALVAGE = 0.005  # The same, for trying the slow steps.
_FEW = 250  # Strays, which are quicker tried than judged.
_MAX_FOREIGN_BASES = 1 << 28  # Strays that show no sign of a pool are held only up to this.


class DecodedRun(NamedTuple):
    decoded: Decoded
    reads: int
    reads_with_primers: int  # A read of several oligos counts once for each.
    primers: list[Primers]  # The pairs that were found, as on the written strand if that is known.
    cause: Cause | None  # Why not everything came back.


def decode_run(
    batches: Iterable[Reads], hints: Sequence[Primers] = (), tally: RunTally | None = None
) -> DecodedRun:
    """Finds every pool among raw reads, and recovers all that it can of each.

    Args:
      batches: from `read_batches`.
      hints: primers that may be there, in either order and on either strand.
      tally: what `read_batches` fills in.
    """
    run, limit = _Run(), decode.FIRST_BACKLOG
    for batch in batches:
        for hint in hints:
            run.take_hint(hint, batch)
        hints = ()
        run.sort(batch)
        if run.waiting >= limit or run.is_swamped:
            run.work(last=False)
            limit = decode.next_limit(run.ledger, limit, run.waiting)
    run.work(last=True)
    tally = tally or RunTally()
    mates = tally.mate_lengths if tally.pairs_joined > tally.pairs / 4 else None
    run.salvage(mates)
    return run.result(mates)


class _Run:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self._lanes = [Lane(self.ledger, DEFAULT, oriented=True)]
        self._strays = Backlog()
        self._reads = 0
        self._strays_look_foreign = False

    @property
    def waiting(self) -> int:
        return len(self._strays) + sum(len(lane.backlog) for lane in self._lanes)

    @property
    def is_swamped(self) -> bool:
        return self._strays_look_foreign and self._strays.bases > _MAX_FOREIGN_BASES

    def take_hint(self, hint: Primers, batch: Reads) -> None:
        """Opens a lane for the reading of the hint that the batch shows, or else for each one."""
        sample, readings = batch.sample(SAMPLE // 4), hint.readings()
        ends = np.array([find_primers(sample, pair).present.all(axis=1).sum() for pair in readings])
        for primers in [readings[ends.argmax()]] if ends.max() > len(sample) / 50 else readings:
            self._open_lane(primers, first=True)

    def sort(self, batch: Reads) -> None:
        self._reads += len(batch)
        for lane in self._lanes:
            if batch:
                batch = lane.take(batch)
        self._strays.add(batch)

    def work(self, *, last: bool) -> None:
        for lane in self._lanes:
            lane.work(last=last)
        if len(self._strays) < (1 if last else decode.FIRST_BACKLOG // 16):
            return
        self._absorb_strays()
        for primers in discover_primers(self._strays.reads):
            if opened := self._open_lane(primers):
                opened.work(last=last)
        self._take_bare(last)

    def salvage(self, mates: tuple[int, int] | None) -> None:
        whole = sum(lane.whole for lane in self._lanes)
        halves = sum(lane.halves for lane in self._lanes)
        in_parts = halves > 2 * whole + self._reads / 50 or (mates and whole > self._reads / 4)
        for assembling in (True, False) if in_parts else (False, True):
            self._learn_primers()
            if not self.waiting or not self._wants_more():
                return
            if assembling:
                self._take_pieces(mates)
            else:
                self._take_noisy()
        self._learn_primers()

    def result(self, mates: tuple[int, int] | None) -> DecodedRun:
        ledger = self.ledger
        decoded = decode.result(ledger, _joined(self._backlogs if ledger.unfinished() else []))
        if ledger.is_settled and not ledger.refused:
            # Short pieces with an error cannot be traced, and would pass for another pool's.
            reports = [pool.report for pool in decoded.pools]
            untraced = max(report.partial_share * (0.1 + report.error_rate) for report in reports)
            if count := self._of_other_pools(FAIR_SHARE + untraced):
                reason = (
                    f"about {count:,.0f} reads look like another pool's, which did not open; "
                    "they may be too few, or in a code that is not ours"
                )
                decoded.unreadable.append(UnreadablePool(None, reason))
        lanes = sorted(self._lanes, key=lambda lane: -(2 * lane.whole + lane.halves))
        primed = sum(lane.whole for lane in lanes) + lanes[0].halves
        primed = min(primed, self._reads + sum(lane.split_off for lane in lanes))
        cause = None
        if not ledger.is_settled:
            evidence = Evidence(
                reads=self._reads,
                reads_with_primers=primed,
                pools=[pool.report for pool in decoded.pools],
                sample=self._pieces(self._strays.reads).sample(5 * SAMPLE),
                primers=lanes[0].primers,
                mates=mates,
                has_head=bool(ledger.heads.unopened),
            )
            cause = cause_of_failure(evidence)
        return DecodedRun(
            decoded=decoded,
            reads=self._reads,
            reads_with_primers=primed,
            primers=self._found_primers(lanes),
            cause=cause,
        )

    def _found_primers(self, lanes: list[Lane]) -> list[Primers]:
        """Any pair matches a few reads by chance, or by sharing one primer with the true pair."""
        least = self._reads / 400
        proved = [lane for lane in lanes if lane.oriented and lane.whole > lane.halves / 4 + least]
        if not proved and lanes[0].halves > 8 * least:  # Pieces have one primer at most.
            proved = lanes[:1]
        return [lane.primers for lane in proved]

    def _open_lane(self, primers: Primers, *, first: bool = False) -> Lane | None:
        if any(lane.has(primers) for lane in self._lanes):
            return None
        lane = Lane(self.ledger, primers)
        self._lanes.insert(0 if first else len(self._lanes), lane)
        if self._strays:
            self._strays.add(lane.take(self._strays.drain()))
        return lane

    def _learn_primers(self) -> None:
        """Once a pool has opened, the reads of its known oligos show its true primers."""
        for pool in self.ledger.unfinished():
            primers = primers_around((pool.inserts[read.slot], read.read) for read in pool.sample)
            if primers and (lane := self._open_lane(primers)):
                for other in self._lanes[:-1]:  # It may have cut the reads further out.
                    if waiting := len(other.backlog):
                        other.backlog.add(lane.take(other.backlog.drain()))
                        if len(other.backlog) < waiting / 2:
                            other.whole = 0
                lane.work(last=True)

    def _absorb_strays(self) -> None:
        """Counts and drops those of known oligos, unless a sample shows that there are none."""
        if self.ledger.resembles_known(self._strays.reads.sample(SAMPLE)).any():
            self._strays.add(self.ledger.unexplained(self._strays.drain(), anywhere=True))

    def _take_bare(self, last: bool) -> None:
        """Tries the strays as inserts on either strand, or drops them if many and foreign."""
        ledger, strays = self.ledger, self._strays.reads
        look_ours = len(strays) < _FEW or likeness(strays.sample(16 * SAMPLE)).is_clear
        have_primers = any(lane.halves > lane.whole + self._reads / 100 for lane in self._lanes)
        self._strays_look_foreign = not (look_ours or have_primers)
        if look_ours:
            before = ledger.progress
            _drop([self._strays], take_bare(ledger, clip_adapters(strays), last=last))
            if ledger.progress > before:
                self._absorb_strays()
        elif self.is_swamped and not last:
            self._strays.add(self._strays.drain().sample(SAMPLE))

    def _wants_more(self) -> bool:
        if not self.ledger.is_settled:
            return True
        return not self.ledger.refused and self._of_other_pools(_WORTH_SALVAGE) > 0

    def _of_other_pools(self, least_share: float) -> float:
        """How many reads look like a pool's but are of none that is known, if that is this many."""
        least = least_share * self._reads
        if self.waiting <= least:
            return 0
        sample = _joined(self._backlogs).sample(SAMPLE)
        scale = self.waiting / len(sample)

        def count(reads: Reads) -> float:
            found = likeness(reads)
            return scale * found.reads if found.is_clear and scale * found.reads > least else 0

        if not count(sample):
            return 0
        sample = sample.where(~self.ledger.resembles_known(sample))
        sample = sample.where(~self.ledger.are_noisy_copies(sample))
        return count(sample) if are_diverse_oligos(sample) else 0

    def _pieces(self, strays: Reads) -> Reads:
        flanked = [lane.flanked() for lane in self._lanes]
        return Reads.concatenate([*flanked, Reads(strays.bases, strays.offsets)])

    @property
    def _backlogs(self) -> list[Backlog]:
        return [*(lane.backlog for lane in self._lanes), self._strays]

    def _take_noisy(self) -> None:
        _log.info("%s reads are left; comparing them as very noisy ones", f"{self.waiting:,}")
        for lane in self._lanes:
            self._strays.add(lane.take_doubtful(self._strays.drain()))
        # Foreign reads slow the search, and those with primers are less likely to be foreign.
        lanes = self._backlogs[:-1]
        if len(self._strays) > sum(map(len, lanes)):
            _drop(lanes, salvage.take_noisy(self.ledger, _joined(lanes)))
            if not self._wants_more():
                return
        _drop(self._backlogs, salvage.take_noisy(self.ledger, _joined(self._backlogs)))

    def _take_pieces(self, mates: tuple[int, int] | None) -> None:
        _log.info("%s reads are left; assembling them as parts of oligos", f"{self.waiting:,}")
        pieces = self._pieces(clip_tails(clip_adapters(self._strays.reads)))
        lanes = [lane for lane in self._lanes if lane.whole + lane.halves]
        primers = [pair for lane in lanes for pair in lane.possible_primers]
        _drop(self._backlogs, salvage.take_pieces(self.ledger, pieces, primers, mates))


def _joined(backlogs: Sequence[Backlog]) -> Reads:
    held = [backlog.reads for backlog in backlogs if backlog]
    return held[0] if len(held) == 1 else Reads.concatenate(held)


def _drop(backlogs: Sequence[Backlog], used: NDArray[np.bool_]) -> None:
    """Takes reads out of the backlogs, given one flag for each read of them all."""
    for backlog in backlogs:
        own, used = used[: len(backlog)], used[len(backlog) :]
        backlog.add(backlog.drain().where(~own))
