"""One search for pools among raw reads.

Reads with a known pair of primers go to that pair's lane. The others are strays. They are searched
for more primers, and then tried as inserts that have lost theirs. Only if something is still wanted
after that do the slow steps of `salvage` begin.
"""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.ragged import Reads
from semai_jax.pool.decoding import salvage
from semai_jax.pool.decoding.bare import take_bare
from semai_jax.pool.decoding.decode import Backlog, Pacer
from semai_jax.pool.decoding.lanes import Lane
from semai_jax.pool.decoding.ledger import Ledger
from semai_jax.pool.decoding.likeness import SAMPLE, are_diverse_oligos, likeness
from semai_jax.pool.flanks import discover_primers, primers_around
from semai_jax.pool.loose.gathering import take_strands
from semai_jax.pool.primers import DEFAULT, Primers
from semai_jax.pool.trim import clip_adapters, clip_tails, find_primers

_log = logging.getLogger(__name__)

FAIR_SHARE = 0.02  # Of the reads: more must not go unexplained in silence.

_WORTH_SALVAGE = 0.005  # The same, for trying the slow steps.
_FEW = 250  # Strays, which are quicker tried than judged.
_MAX_FOREIGN_BASES = 1 << 28  # Strays that show no sign of a pool are held only up to this.


class Search:
    def __init__(self, ledger: Ledger, first_backlog: int, only: Primers | None = None) -> None:
        """With `only`, every read is known to have those primers, and no others are sought."""
        self.ledger = ledger
        self.pacer = Pacer(ledger, first_backlog)
        self.reads = 0  # Whoever hands them over counts them...
        self.split_off = 0  # ...and those gained by cutting them apart beforehand.
        self.reads_accounted_for = 0  # Unexplained ones, of pools that are reported elsewhere.
        self._is_general = only is None
        self._lanes = [Lane(ledger, only or DEFAULT, first_backlog, oriented=True)]
        self._strays = Backlog()
        self._guests: list[Search] = []  # Finished searches, whose reads it has taken in.
        self._reads_put_out = 0
        self._strays_look_foreign = False

    @property
    def waiting(self) -> int:
        return sum(map(len, self._backlogs))

    @property
    def reads_with_primers(self) -> int:
        own = sum(lane.whole for lane in self._lanes) + _by_size(self._lanes)[0].halves
        primed = own + self._reads_put_out + sum(guest.reads_with_primers for guest in self._guests)
        split_off = self.split_off + sum(lane.split_off for lane in self._all_lanes)
        return min(primed, self.reads + split_off)

    @property
    def commonest_primers(self) -> Primers:
        return _by_size(self._all_lanes)[0].primers

    def take_hint(self, hint: Primers, batch: Reads) -> None:
        """Opens a lane for the reading of the hint that the batch shows, or else for each one."""
        sample, readings = batch.sample(SAMPLE // 4), hint.readings()
        ends = np.array([find_primers(sample, pair).present.all(axis=1).sum() for pair in readings])
        for primers in [readings[ends.argmax()]] if ends.max() > len(sample) / 50 else readings:
            self._open_lane(primers, first=True)

    def take(self, batch: Reads) -> Reads:
        """Gives each lane its reads, and returns the rest."""
        for lane in self._lanes:
            if batch:
                batch = lane.take(batch)
        return batch

    def add_strays(self, strays: Reads) -> None:
        """Ends a batch, and works through what waits if that is due."""
        self._strays.add(strays)
        self.pacer.work_if_due(self.work, lambda: self.waiting, now=self._is_swamped)

    def sift_strays(self, sieve: Callable[[Reads], Reads]) -> None:
        self._strays.add(sieve(self._strays.drain()))

    def work(self, *, last: bool) -> None:
        self._take_loose(last=False)
        for lane in self._lanes:
            lane.work(last=last)
        if len(self._strays) >= (1 if last else self.pacer.first // 16):
            self._absorb_strays()
            if self._is_general:
                for primers in discover_primers(self._strays.reads):
                    if opened := self._open_lane(primers):
                        opened.work(last=last)
                self._take_bare(last)
        self._take_loose(last=False)
        self._rest()

    def salvage(self, mates: tuple[int, int] | None) -> None:
        whole = sum(lane.whole for lane in self._all_lanes)
        halves = sum(lane.halves for lane in self._all_lanes)
        in_parts = halves > 2 * whole + self.reads / 50 or (mates and whole > self.reads / 4)
        for assembling in (True, False) if in_parts else (False, True):
            self._learn_primers()
            self._take_loose(last=True)
            if not self.waiting or not self._wants_more():
                break
            if assembling:
                self._take_pieces(mates)
            else:
                self._take_noisy()
        else:
            self._learn_primers()
            self._take_loose(last=True)
        self._rest()

    def take_in(self, others: Sequence[Search]) -> None:
        """Takes over what they have found, and the reads that they could not explain."""
        self._guests += others
        for other in others:
            self.ledger.take_in(other.ledger)
        if others and len(self._strays) > FAIR_SHARE * self.reads:
            self._absorb_strays()

    def put_out(self, other: Search) -> None:
        """Forgets the pools and the reads of another search."""
        self._guests = [guest for guest in self._guests if guest is not other]
        self._reads_put_out += other.reads_with_primers
        self.ledger.put_out(other.ledger, [guest.ledger for guest in self._guests])

    def undecoded(self) -> Reads:
        """The unexplained reads, if they may matter to any pool."""
        return _joined([] if self.ledger.is_settled else self._backlogs)

    def unexplained_sample(self) -> Reads:
        """With their primers."""
        return self._pieces(_joined(self._all_strays)).sample(5 * SAMPLE)

    def found_primers(self) -> list[Primers]:
        """Any pair matches a few reads by chance, or by sharing one primer with the true pair."""
        least, lanes = self.reads / 400, _by_size(self._lanes)
        proved = [lane for lane in lanes if lane.oriented and lane.whole > lane.halves / 4 + least]
        # Pieces have one primer at most.
        if not proved and not self._guests and lanes[0].halves > 8 * least:
            proved = lanes[:1]
        theirs = [lane for guest in self._guests for lane in guest._lanes]
        return [lane.primers for lane in proved if not any(t.has(lane.primers) for t in theirs)]

    @property
    def _is_swamped(self) -> bool:
        return self._strays_look_foreign and self._strays.bases > _MAX_FOREIGN_BASES

    def _rest(self) -> None:
        if not self._is_general:  # Many others may be waiting for their turn.
            self.ledger.save_memory()

    def _open_lane(self, primers: Primers, *, first: bool = False) -> Lane | None:
        if any(lane.has(primers) for lane in self._all_lanes):
            return None
        lane = Lane(self.ledger, primers, self.pacer.first)
        self._lanes.insert(0 if first else len(self._lanes), lane)
        if self._strays:
            self._strays.add(lane.take(self._strays.drain()))
        return lane

    def _learn_primers(self) -> None:
        """Once a pool has opened, the reads of its known oligos show its true primers."""
        for pool in self.ledger.unfinished() if self._is_general else []:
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

    def _take_loose(self, *, last: bool) -> None:
        if self.ledger.gatherers and self.waiting:
            primers = [lane.primers for lane in self._all_lanes if lane.whole + lane.halves]
            reads = _joined(self._backlogs)
            _drop(self._backlogs, take_strands(self.ledger.gatherers, reads, primers, last=last))

    def _take_bare(self, last: bool) -> None:
        """Tries the strays as inserts on either strand, or drops them if many and foreign."""
        ledger, strays = self.ledger, self._strays.reads
        look_ours = len(strays) < _FEW or likeness(strays.sample(16 * SAMPLE)).is_clear
        have_primers = any(lane.halves > lane.whole + self.reads / 100 for lane in self._lanes)
        self._strays_look_foreign = not (look_ours or have_primers)
        if look_ours:
            before, reads = ledger.progress, clip_adapters(strays)
            _drop([self._strays], take_bare(ledger, reads, self.pacer.first, last=last))
            if ledger.progress > before:
                self._absorb_strays()
        elif self._is_swamped and not last:
            self._strays.add(self._strays.drain().sample(SAMPLE))

    def _wants_more(self) -> bool:
        if not self.ledger.is_settled:
            return True
        return not self.ledger.refused and self.of_other_pools(_WORTH_SALVAGE) > 0

    def of_other_pools(self, least_share: float) -> float:
        """How many reads look like a pool's but are of none that is known, if that is this many."""
        least = least_share * self.reads + self.reads_accounted_for
        # For each read of a loose strand's start, about one of its other end has no address.
        least += 1.5 * sum(gatherer.partial_reads for gatherer in self.ledger.gatherers)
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
        flanked = [lane.flanked() for lane in self._all_lanes]
        return Reads.concatenate([*flanked, Reads(strays.bases, strays.offsets)])

    @property
    def _backlogs(self) -> list[Backlog]:
        return [*(lane.backlog for lane in self._all_lanes), *self._all_strays]

    @property
    def _all_lanes(self) -> list[Lane]:
        return [lane for search in (self, *self._guests) for lane in search._lanes]

    @property
    def _all_strays(self) -> list[Backlog]:
        return [search._strays for search in (self, *self._guests)]

    def _announce(self, step: str) -> None:
        level = logging.INFO if self._is_general else logging.DEBUG
        _log.log(level, "%s reads are left; %s", f"{self.waiting:,}", step)

    def _take_noisy(self) -> None:
        self._announce("comparing them as very noisy ones")
        for lane in self._lanes:
            self._strays.add(lane.take_doubtful(self._strays.drain()))
        # Foreign reads slow the search, and those with primers are less likely to be foreign.
        lanes = [lane.backlog for lane in self._all_lanes]
        if sum(map(len, self._all_strays)) > sum(map(len, lanes)):
            _drop(lanes, salvage.take_noisy(self.ledger, _joined(lanes)))
            if not self._wants_more():
                return
        _drop(self._backlogs, salvage.take_noisy(self.ledger, _joined(self._backlogs)))

    def _take_pieces(self, mates: tuple[int, int] | None) -> None:
        self._announce("assembling them as parts of oligos")
        pieces = self._pieces(clip_tails(clip_adapters(_joined(self._all_strays))))
        lanes = [lane for lane in self._all_lanes if lane.whole + lane.halves]
        primers = [pair for lane in lanes for pair in lane.possible_primers]
        _drop(self._backlogs, salvage.take_pieces(self.ledger, pieces, primers, mates))


def _by_size(lanes: Sequence[Lane]) -> list[Lane]:
    return sorted(lanes, key=lambda lane: -(2 * lane.whole + lane.halves))


def _joined(backlogs: Sequence[Backlog]) -> Reads:
    held = [backlog.reads for backlog in backlogs if backlog]
    return held[0] if len(held) == 1 else Reads.concatenate(held)


def _drop(backlogs: Sequence[Backlog], used: NDArray[np.bool_]) -> None:
    """Takes reads out of the backlogs, given one flag for each read of them all."""
    for backlog in backlogs:
        own, used = used[: len(backlog)], used[len(backlog) :]
        backlog.add(backlog.drain().where(~own))
