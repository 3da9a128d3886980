"""The likelihood of reads given a strand, summed over alignments within a moving band.

A row holds, after some bases of the strand, the probability of each state at LANES consecutive
places in the read, from the row's `origin` on. The origin moves on by one with each base.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases, N
from semai_jax.dna.consensus.error_model import (
    CALM,
    CONTEXTS,
    DELETE,
    DELETED,
    EVENTS,
    FIRST,
    INSERT,
    INSERTED,
    INSERTS,
    LAST,
    MATCH_CALM,
    MATCH_NOISY,
    NOISY,
    QUALITIES,
    STATES,
    SUBSTITUTE,
    SUBSTITUTES,
)
from semai_jax.dna.consensus.lanes import LANES, Floats, aligned_zeros, load, shift, store, total
from semai_jax.dna.kernels import inlined, subroutine
from semai_jax.dna.ragged import Indices

# A row is its states' lanes, then one more block whose first float is 1 / their sum.
SCALE = STATES * LANES
ROW = SCALE + LANES

# Reads are laid out place by place in tracks: one for each base, then the three quality odds.
_SUBSTITUTION_ODDS, _DELETION_ODDS, _INSERTION_ODDS = range(4, TRACKS := 7)
_MARGIN = LANES

# Any place in the band can be reached at this chance, so that no read can veto a strand.
_JUMP = np.float32(1e-8)
_CENTRE = LANES // 2
_RAMP = np.arange(LANES, dtype=np.float32) - _CENTRE
_CALM, _NOISY, _DELETED, _INSERTED = (state * EVENTS for state in range(STATES))


class Tracks(NamedTuple):
    """One cluster's reads, ready for `advance`."""

    values: Floats  # [reads, TRACKS, stride], flat.
    stride: int
    lengths: Indices  # [reads]
    origins: Indices  # [reads] where each read's band starts now.


def empty_tracks(reads: int, longest: int) -> Tracks:
    stride = (longest + 3 * _MARGIN) // LANES * LANES
    lengths, origins = np.zeros((2, reads), np.int64)
    return Tracks(aligned_zeros(reads * TRACKS * stride), stride, lengths, origins)


@subroutine
def lay_out(
    tracks: Tracks,
    bases: Bases,
    qualities: NDArray[np.uint8],
    offsets: Indices,
    members: Indices,
    quality_odds: Floats,
    gain: float,
) -> None:
    """Fills the tracks. Each base read is worth `gain`, which changes no finished ranking."""
    stride = tracks.stride
    for read in range(len(members)):
        start = offsets[members[read]]
        tracks.lengths[read] = length = offsets[members[read] + 1] - start
        sequence = bases[start : start + length]
        for track in range(TRACKS):
            values = tracks.values[(read * TRACKS + track) * stride + _MARGIN :]
            for place in range(length, length + LANES + 1):
                values[np.uint64(place)] = track >= 4
            if track < 4:
                for place in range(length):
                    base = sequence[place]
                    values[place] = gain * ((base == track + 1) + 0.25 * (base == N))
            elif len(qualities):
                scores, odds = qualities[start:], quality_odds[track - 4]
                for place in range(length):
                    values[place] = odds[np.uint64(min(scores[place], QUALITIES - 1))]
            else:
                for place in range(length):
                    values[place] = 1


@inlined
def context_row(word: int, place: int, length: int, ahead: int) -> int:
    """The table's row for a place in the strand, given the bases up to `ahead` past it."""
    own = word >> 2 * ahead & 3
    return FIRST + own if place == 0 else LAST + own if place == length - 1 else word & CONTEXTS - 1


@inlined
def track_start(tracks: Tracks, read: int) -> int:
    return read * TRACKS * tracks.stride + _MARGIN + min(tracks.origins[read], tracks.lengths[read])


@inlined
def begin(tracks: Tracks, read: int, rows: Floats, row: int) -> None:
    for place in range(SCALE):
        rows[row + place] = 0
    rows[row + _CENTRE] = rows[row + SCALE] = 1
    tracks.origins[read] = -_CENTRE


@inlined
def advance(
    tracks: Tracks,
    read: int,
    rates: Floats,
    gain: float,
    base: int,
    rows: Floats,
    old: int,
    new: int,
) -> float:
    """Extends the strand by `base` (0-3). Returns the factor by which the likelihood changes."""
    values, stride, at = tracks.values, tracks.stride, track_start(tracks, read)
    a, c = load(values, at), load(values, at + stride)
    g, t = load(values, at + 2 * stride), load(values, at + 3 * stride)
    calm, noisy = load(rows, old + CALM * LANES), load(rows, old + NOISY * LANES)
    deleted = load(rows, old + DELETED * LANES)

    inserts = a * rates[INSERTS] + c * rates[INSERTS + 1]
    inserts = inserts + g * rates[INSERTS + 2] + t * rates[INSERTS + 3]
    opened = calm * rates[_CALM + INSERT] + noisy * rates[_NOISY + INSERT]
    inserted = shift(opened * (inserts * load(values, at + _INSERTION_ODDS * stride)), 1)
    # Runs of up to eight inserted bases, by doubling.
    extend = rates[_INSERTED + INSERT] * np.float32(gain / 4)
    inserted = inserted + shift(inserted, 1) * extend
    inserted = inserted + shift(inserted, 2) * (extend * extend)
    inserted = inserted + shift(inserted, 4) * (extend * extend * extend * extend)

    to_calm = calm * rates[_CALM + MATCH_CALM] + noisy * rates[_NOISY + MATCH_CALM]
    to_calm = to_calm + deleted * rates[_DELETED + MATCH_CALM]
    to_calm = to_calm + inserted * rates[_INSERTED + MATCH_CALM]
    to_noisy = noisy * rates[_NOISY + MATCH_NOISY] + deleted * rates[_DELETED + MATCH_NOISY]
    to_noisy = to_noisy + inserted * rates[_INSERTED + MATCH_NOISY]
    changed = calm * rates[_CALM + SUBSTITUTE] + noisy * rates[_NOISY + SUBSTITUTE]
    changed = changed + deleted * rates[_DELETED + SUBSTITUTE]
    changed = changed + inserted * rates[_INSERTED + SUBSTITUTE]
    dropped = calm * rates[_CALM + DELETE] + noisy * rates[_NOISY + DELETE]
    # A poor base makes a gap likelier, but not each base of it: the read would stay there for ever.
    dropped = dropped * load(values, at + _DELETION_ODDS * stride)
    dropped = dropped + deleted * rates[_DELETED + DELETE]
    substitutes = a * rates[SUBSTITUTES] + c * rates[SUBSTITUTES + 1]
    substitutes = substitutes + g * rates[SUBSTITUTES + 2] + t * rates[SUBSTITUTES + 3]
    substitutes = substitutes * load(values, at + _SUBSTITUTION_ODDS * stride)

    scale = rows[np.uint64(old + SCALE)]
    matches = load(values, at + base * stride)
    calm = to_calm * matches * scale
    noisy = (to_noisy * matches + changed * substitutes) * scale + _JUMP
    deleted = shift(dropped, -1) * scale
    store(rows, new + CALM * LANES, calm)
    store(rows, new + NOISY * LANES, noisy)
    store(rows, new + DELETED * LANES, deleted)
    store(rows, new + INSERTED * LANES, inserted)  # Before the base: on the old row's terms.
    factor = total(calm + noisy + deleted)
    rows[np.uint64(new + SCALE)] = np.float32(1) / factor
    return factor


@inlined
def drift(rows: Floats, row: int) -> int:
    """Which way the band must move to keep the row's weight near its middle: -1, 0 or 1."""
    weights = load(rows, row) + load(rows, row + LANES) + load(rows, row + 2 * LANES)
    centre = total(weights * load(_RAMP, 0)) * rows[np.uint64(row + SCALE)]
    return int(centre > 1.5) - int(centre < -1.5)


@inlined
def move_band(rows: Floats, row: int, direction: int) -> None:
    for at in range(row, row + INSERTED * LANES, LANES):
        store(rows, at, shift(load(rows, at), -1) if direction > 0 else shift(load(rows, at), 1))


@subroutine
def finish(tracks: Tracks, read: int, table: Floats, gain: float, rows: Floats, row: int) -> float:
    """The factor for ending the strand here, with the rest of the read inserted."""
    end = tracks.lengths[read] - tracks.origins[read]
    rates, worth = table[FIRST], gain / 4
    calm = noisy = deleted = inserted = 0.0
    for lane in range(min(end, 2 * LANES) + 1):
        opened = calm * rates[_CALM + INSERT] + noisy * rates[_NOISY + INSERT]
        inserted = (opened + inserted * rates[_INSERTED + INSERT]) * worth
        calm = noisy = deleted = 0.0
        if lane < LANES:
            at = row + lane
            calm, noisy, deleted = rows[at], rows[at + LANES], rows[at + 2 * LANES]
    return (calm + noisy + deleted + inserted) * rows[row + SCALE] + _JUMP


@inlined
def _word(strand: Bases, place: int, ahead: int) -> int:
    word = 0
    for at in range(max(place + ahead - 4, 0), place + ahead + 1):
        word = word << 2 | (strand[at] - 1 if at < len(strand) else 0)
    return word


@subroutine
def forward(
    tracks: Tracks,
    reads: int,
    strand: Bases,
    table: Floats,
    gain: float,
    rows: Floats,
    origins: Indices,
    scores: NDArray[np.float64],
) -> None:
    """Writes each read's log likelihood under a centred table to `scores`.

    `rows` [length + 1, reads, ROW] and `origins` [length + 1, reads] keep the way, for `trace`.
    """
    length = len(strand)
    for read in range(reads):
        begin(tracks, read, rows, read * ROW)
        scores[read], scores[reads + read] = 0, 1
    for place in range(length):
        rates = table[context_row(_word(strand, place, 2), place, length, 2)]
        base = strand[place] - 1
        for read in range(reads):
            row = (place * reads + read) * ROW
            direction = drift(rows, row)
            if direction:
                move_band(rows, row, direction)
                tracks.origins[read] += direction
            origins[place, read] = tracks.origins[read]
            factor = advance(tracks, read, rates, gain, base, rows, row, row + reads * ROW)
            tracks.origins[read] += 1
            scores[reads + read] *= factor
            if place % 32 == 31:
                scores[read] += np.log(scores[reads + read])
                scores[reads + read] = 1
    for read in range(reads):
        origins[length, read] = tracks.origins[read]
        ending = finish(tracks, read, table, gain, rows, (length * reads + read) * ROW)
        scores[read] += np.log(scores[reads + read] * ending)


# What `trace` writes about each event.
CAUSAL_ROW, CENTRED_ROW, COLUMN, OUTCOME, QUALITY = range(FIELDS := 5)


@inlined
def _draw(seed: NDArray[np.uint64], w0: float, w1: float, w2: float, w3: float) -> int:
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    point = float(seed[0] >> np.uint64(11)) * 2.0**-53 * (w0 + w1 + w2 + w3)
    return int(point > w0) + int(point > w0 + w1) + int(point > w0 + w1 + w2)


@subroutine
def trace(
    read: int,
    reads: int,
    sequence: Bases,
    qualities: NDArray[np.uint8],
    strand: Bases,
    table: Floats,
    rows: Floats,
    origins: Indices,
    seed: NDArray[np.uint64],
    events: NDArray[np.int16],
) -> int:
    """Draws one alignment from what `forward` kept, as [count, FIELDS] events. Returns the count.

    A drawn alignment gives unbiased rates, where the best one would favour the commoner events.
    """
    length, count, used = len(strand), 0, len(sequence)
    lane = used - origins[length, read]
    if not 0 <= lane < LANES:
        return 0
    at = (length * reads + read) * ROW + lane
    state = _draw(seed, rows[at], rows[at + LANES], rows[at + 2 * LANES], 0.0)
    place = length
    while state == INSERTED or place > 0:
        if state == INSERTED:
            event = INSERT
        elif rows[at + state * LANES] < 2 * _JUMP:
            break
        else:
            place -= 1
            event = DELETE if state == DELETED else MATCH_CALM if state == CALM else MATCH_NOISY
        used -= event != DELETE
        lane = used - origins[place, read]
        if used < 0 or not 0 <= lane < LANES:
            break
        base = sequence[used] if event != DELETE else N
        if event == MATCH_NOISY and base != strand[place] and base != N:
            event = SUBSTITUTE
        row = context_row(_word(strand, place, 2), place, length, 2)
        at = (place * reads + read) * ROW + lane
        state = _draw(
            seed,
            np.float64(rows[at + CALM * LANES] * table[row, _CALM + event]),
            np.float64(rows[at + NOISY * LANES] * table[row, _NOISY + event]),
            np.float64(rows[at + DELETED * LANES] * table[row, _DELETED + event]),
            np.float64(rows[at + reads * ROW + INSERTED * LANES] * table[row, _INSERTED + event]),
        )
        outcome = -1
        if base != N and (event == SUBSTITUTE or (event == INSERT and state != INSERTED)):
            outcome = (SUBSTITUTES if event == SUBSTITUTE else INSERTS) + base - 1
        events[count, CAUSAL_ROW] = context_row(_word(strand, place, 0), place, length, 0)
        events[count, CENTRED_ROW] = row
        events[count, COLUMN] = state * EVENTS + event
        events[count, OUTCOME] = outcome
        events[count, QUALITY] = min(qualities[used], QUALITIES - 1) if used < len(qualities) else 0
        count += 1
    return count
