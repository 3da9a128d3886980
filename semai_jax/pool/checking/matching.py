"""Finding which oligos a read holds: whole or in part, on either strand, among any other bases.

Words of the read vote for oligos, and the leaders are aligned. Most reads have one leader after
thirty bases, and are not looked at further. What the alignment leaves over is searched in turn.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.kernels import inlined, kernel, over_ranges, subroutine
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.checking import seeds as seeding
from semai_jax.pool.checking.design import Design
from semai_jax.pool.checking.extension import CHANCE_BASE, DIAGONALS, Alignment, extended, score
from semai_jax.pool.checking.seeds import CROWDED, Seeds, list_words

WHOLE = 0.8  # A read with less of its oligo's core is a fragment.

# `start` and `stop` are in the oligo. The read's are as it was sequenced, even if it is `flipped`.
# A match is `tied` if another oligo fits as well.
_FIELDS = "read", "oligo", "flipped", "start", "stop", "read_start", "read_stop", "edits", "tied"
MATCH = np.dtype([(name, np.int32) for name in _FIELDS])
Matches = NDArray[np.void]

_CANDIDATE = np.dtype(
    [
        ("key", np.int32),  # An oligo, and a strand.
        ("slot", np.int32),
        ("place", np.int32),  # Its latest word's, in the oligo and then in the read.
        ("at", np.int32),
        ("anchor", np.int32),  # The same for the word that an alignment would grow from.
        ("anchor_at", np.int32),
        ("covered", np.int32),  # The bases of the read that its words cover.
        ("votes", np.int32),  # Its rare words, and then its crowded ones.
        ("common", np.int32),
    ]
)

_FALSE_MATCHES = 1e-5  # For each foreign read.
_BLOCK = 24  # Words that are looked up together, so that their waits for memory overlap.
_RIVAL, _LEADER = 5, 12  # Bases covered beyond one word.
_MAX_CANDIDATES, _SLOTS = 1 << 13, 1 << 14
_MAX_TRIALS, _MAX_FAILURES = 8, 3
_PATIENCE = 24
_OVERLAP = 12  # Two stretches of one oligo may seem to share this many bases.
_LEFT_OVER = 32  # Fewer bases are not searched.


class _Rules(NamedTuple):
    least_score: float
    longest: int
    has_open_bases: bool


class _Scratch(NamedTuple):
    candidates: NDArray[np.void]
    slots: NDArray[np.int16]  # A hash table of candidates' numbers, from 1.
    words: Indices
    front: Indices
    stretches: Indices
    seed: Indices  # [1]


class _Choice(NamedTuple):
    points: float  # 0 for none.
    key: int
    found: Alignment
    tied: bool


class Matcher:
    def __init__(self, design: Design) -> None:
        self._seeds, self.look_alikes = seeding.index(design)
        longest = int(design.oligos.lengths.max())
        chances = 2 * len(design.oligos.bases) * longest / _FALSE_MATCHES
        self._rules = _Rules(math.log(chances, CHANCE_BASE), longest, design.has_open_bases)

    def match(self, reads: Reads) -> Matches:
        """Every match, by read and then by place in it."""

        def work(start: int, stop: int) -> Matches:
            offsets = reads.offsets[start : stop + 1]
            matches = np.empty(stop - start + (offsets[-1] - offsets[0]) // _LEFT_OVER, MATCH)
            scratch = _Scratch(
                candidates=np.empty(_MAX_CANDIDATES, _CANDIDATE),
                slots=np.zeros(_SLOTS, np.int16),
                words=np.empty((_BLOCK, 5), np.int64),
                front=np.empty(DIAGONALS, np.int64),
                stretches=np.empty((256, 3), np.int64),
                seed=np.array([start]),
            )
            count = _match_all(self._seeds, self._rules, reads.bases, offsets, scratch, matches)
            matches["read"][:count] += start
            return matches[:count]

        matches = np.concatenate(over_ranges(work, len(reads), 1024) or [work(0, 0)])
        places = reads.offsets[matches["read"]] + matches["read_start"]
        return matches.take(np.argsort(places, kind="stable"))


def between(matches: Matches) -> tuple[Indices, Indices, Indices]:
    """From each match to the next: where in the oligo a gap starts, its bases, and the read's."""
    before, after = matches[:-1], matches[1:]
    starts = np.where(after["flipped"], after["stop"], before["stop"])
    stops = np.where(after["flipped"], before["start"], after["start"])
    return starts, stops - starts, after["read_start"] - before["read_stop"]


def goes_on(matches: Matches) -> NDArray[np.bool_]:
    """Whether each match but the first takes up the one before, after a gap or a bad stretch."""
    same = (matches[field][:-1] == matches[field][1:] for field in ("read", "oligo", "flipped"))
    return np.all([between(matches)[1] >= -_OVERLAP, *same], axis=0)


@kernel
def _match_all(
    seeds: Seeds, rules: _Rules, bases: Bases, offsets: Indices, scratch: _Scratch, matches: Matches
) -> int:
    count, stretches = 0, scratch.stretches  # Each has its bounds, and how far it was searched.
    for row in range(len(offsets) - 1):
        waiting = _push(stretches, 0, 0, offsets[row + 1] - offsets[row], 0)
        while waiting and count < len(matches):
            waiting -= 1
            low, high, searched = (
                stretches[waiting, 0],
                stretches[waiting, 1],
                stretches[waiting, 2],
            )
            stretch = bases[offsets[row] + low : offsets[row] + high]
            choice, searched = _search(seeds, rules, stretch, searched, scratch)
            if not choice.points:
                if searched + seeds.word <= len(stretch):
                    waiting = _push(stretches, waiting, low, high, searched)
                continue
            found, flipped, match = choice.found, choice.key & 1, matches[count]
            first = high - found.read_stop if flipped else low + found.read_start
            last = first + found.read_stop - found.read_start
            match["read"], match["oligo"], match["flipped"] = row, choice.key >> 1, flipped
            match["start"], match["stop"] = found.start, found.stop
            match["read_start"], match["read_stop"] = first, last
            match["edits"], match["tied"] = found.edits, choice.tied
            count += 1
            for start, stop in ((last, high), (low, first)):
                if stop - start >= _LEFT_OVER and waiting < len(stretches):
                    waiting = _push(stretches, waiting, start, stop, 0)
    return count


@inlined
def _push(stretches: Indices, waiting: int, low: int, high: int, searched: int) -> int:
    stretches[waiting, 0], stretches[waiting, 1], stretches[waiting, 2] = low, high, searched
    return waiting + 1


@inlined
def _search(
    seeds: Seeds, rules: _Rules, read: Bases, at: int, scratch: _Scratch
) -> tuple[_Choice, int]:
    """The best match with words in about two oligos' length from `at`, and where that ends."""
    horizon, words = at + 2 * rules.longest, scratch.words
    count, rivals, leader, tried = 0, 0, -1, False
    choice = _no_choice()
    while at < horizon and at + seeds.word <= len(read) and not choice.points:
        listed = list_words(seeds, read, at, min(at + _BLOCK + seeds.word - 1, len(read)), 1, words)
        at += _BLOCK
        for n in range(listed):
            words[n, 2], words[n, 3] = seeds.starts[words[n, 0]], seeds.starts[words[n, 0] + 1]
        for n in range(listed):  # Only to fetch each bucket from memory.
            words[n, 4] = seeds.entries[min(words[n, 2], len(seeds.entries) - 1)]
        for n in range(listed):
            crowded = words[n, 3] - words[n, 2] > CROWDED
            rivals += 2 * crowded
            for entry in seeds.entries[words[n, 2] : words[n, 2] + 2 if crowded else words[n, 3]]:
                flipped = (entry ^ words[n, 1]) & 1
                number, count = _enrol(scratch, count, entry >> seeds.place_bits + 1 << 1 | flipped)
                candidate = scratch.candidates[number]
                before = candidate["covered"] - seeds.word
                place = entry >> 1 & (1 << seeds.place_bits) - 1
                _vote(candidate, place, words[n, 1] >> 1, crowded, seeds.word)
                beyond = candidate["covered"] - seeds.word
                rivals += before < _RIVAL <= beyond
                if leader < 0 and beyond >= _LEADER + seeds.stride:
                    leader, horizon = number, max(horizon, at + rules.longest)
        if leader >= 0 and rivals == 1 and not tried:
            choice, tried = _align(seeds, rules, read, scratch.candidates[leader], scratch), True
            core = seeds.cores[choice.key >> 1]
            covered = min(choice.found.stop, core[1]) - max(choice.found.start, core[0])
            if covered < WHOLE * (core[1] - core[0]):
                choice = _no_choice()
    for number in range(count):
        scratch.slots[scratch.candidates[number]["slot"]] = 0
    if not choice.points:
        choice = _best(seeds, rules, read, scratch.candidates[:count], scratch)
    return choice, at


@inlined
def _no_choice() -> _Choice:
    return _Choice(0.0, 0, Alignment(0, 0, 0, 0, 0), False)


@inlined
def _enrol(scratch: _Scratch, count: int, key: int) -> tuple[int, int]:
    """A candidate's number, and how many there now are. The last place is reused when all fill."""
    slot = key * 0x9E3779B1 >> 12 & _SLOTS - 1
    while scratch.slots[slot]:
        if scratch.candidates[scratch.slots[slot] - 1]["key"] == key:
            return scratch.slots[slot] - 1, count
        slot = slot + 1 & _SLOTS - 1
    candidate = scratch.candidates[count]
    candidate["key"], candidate["slot"] = key, slot
    candidate["covered"] = candidate["votes"] = candidate["common"] = 0
    if count == _MAX_CANDIDATES - 1:
        return count, count
    scratch.slots[slot] = count + 1
    return count, count + 1


@inlined
def _vote(candidate: np.void, place: int, at: int, crowded: bool, word: int) -> None:
    """A word adds to those before it only if about as many bases lie between them in both."""
    gap = at - candidate["at"]
    moved = candidate["place"] - place if candidate["key"] & 1 else place - candidate["place"]
    if not candidate["covered"] or abs(moved - gap) > 3 + gap // 6:
        if candidate["covered"] >= word + _RIVAL:
            return
        candidate["covered"] = candidate["votes"] = candidate["common"] = 0
        gap = word
    # A word that is out of line may be chance, so it does not displace several as the anchor.
    if moved == gap or candidate["covered"] <= word:
        candidate["anchor"], candidate["anchor_at"] = place, at
    candidate["place"], candidate["at"] = place, at
    candidate["covered"] += min(gap, word)
    candidate["votes"] += not crowded
    candidate["common"] += crowded


@inlined
def _best(
    seeds: Seeds, rules: _Rules, read: Bases, candidates: NDArray[np.void], scratch: _Scratch
) -> _Choice:
    """Aligns the candidate with most crowded words, and then those with most rare ones."""
    best, ties, failures = _no_choice(), 0, 0
    for trial in range(_MAX_TRIALS + 1):
        leader, most = -1, 0
        for number in range(len(candidates)):
            votes = candidates[number]["votes"] if trial else candidates[number]["common"]
            if votes > most:
                leader, most = number, votes
        if leader < 0:
            continue
        choice = _align(seeds, rules, read, candidates[leader], scratch)
        candidates[leader]["votes"] = 0
        if not choice.points:
            failures += 1
            if failures == _MAX_FAILURES:
                break
        elif choice.points > best.points:
            best, ties = choice, 1
        elif choice.points == best.points:
            ties += 1
            if _draw(scratch.seed) % ties == 0:  # Such reads are dealt evenly among their oligos.
                best = choice
    return _Choice(best.points, best.key, best.found, ties > 1)


@inlined
def _draw(seed: Indices) -> int:
    seed[0] = (seed[0] * 1103515245 + 12345) & 2**31 - 1
    return seed[0] >> 16


@subroutine
def _align(
    seeds: Seeds, rules: _Rules, read: Bases, candidate: np.void, scratch: _Scratch
) -> _Choice:
    """The core must match by itself, since foreign reads may have the primers too."""
    key, place = int(np.int64(candidate["key"])), int(np.int64(candidate["anchor"]))
    row, flipped = key >> 1, key & 1 == 1
    oligo = seeds.bases[seeds.offsets[row] : seeds.offsets[row + 1]]
    core = seeds.cores[row, 0], seeds.cores[row, 1]
    at = int(np.int64(candidate["anchor_at"]))
    if flipped:
        at = len(read) - seeds.word - at
    patience = min(candidate["covered"], _PATIENCE)
    found = Alignment(place, place, at, at, 0)
    found = extended(found, oligo, core, read, flipped, patience, scratch.front)
    if _points(found, oligo, rules) < min(rules.least_score, 0.6 * (core[1] - core[0])):
        return _no_choice()
    found = extended(found, oligo, (0, len(oligo)), read, flipped, _PATIENCE, scratch.front)
    points = _points(found, oligo, rules)
    possible = min(len(oligo), max(len(read), core[1] - core[0]))
    if points < min(rules.least_score, 0.85 * possible):
        return _no_choice()
    # Where one oligo is a part of another, a read of just that part is of the shorter one.
    return _Choice(points + 0.25 * (found.stop - found.start == len(oligo)), key, found, False)


@inlined
def _points(found: Alignment, oligo: Bases, rules: _Rules) -> float:
    """A base that was ordered as a mixture matches anything, and so proves nothing."""
    points = score(found)
    for place in range(found.start, found.stop if rules.has_open_bases else 0):
        points -= oligo[place] == N
    return points
