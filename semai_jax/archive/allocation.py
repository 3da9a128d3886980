"""How many bytes a pool's photos may take, and how they share them."""

import bisect
import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from semai_jax.pool.format.description import MAX_BYTES
from semai_jax.pool.writing.plan import Entry, Layout, PartSize, added_nucleotides, plan

# A smaller picture needs far more bytes a pixel for the same quality, so it adds this many pixels'
# worth to what is shared by need.
_SMALL_PIXELS = 2**15
_DB_PER_LOG_SIZE = 4.5  # What a photo gains when its bytes grow by a factor of e.
_PART_RECORD_BYTES = 11
_DESCRIPTION_LOSS = 0.5

Curve = Sequence[tuple[int, float]]  # The bytes and PSNR of each known encoding of a picture.


@dataclasses.dataclass(frozen=True)
class Budget:
    """The limits on a pool. Its other entries count toward the oligos, and not toward the rate."""

    rate: float | None
    oligos: int | None
    pixels: int
    others: Sequence[Entry]
    layout: Layout

    def rate_of(self, entries: Iterable[Entry]) -> float:
        return added_nucleotides(list(entries), self.others, self.layout) / self.pixels

    def oligos_of(self, entries: Iterable[Entry]) -> int:
        return plan([*self.others, *entries], self.layout).oligos

    def allows(self, entries: Iterable[Entry]) -> bool:
        entries = list(entries)
        if self.oligos is not None and self.oligos_of(entries) > self.oligos:
            return False
        return self.rate is None or self.rate_of(entries) <= self.rate

    def room(self, entries: Mapping[int, Entry], growing: int) -> int:
        """The most bytes that one entry's last part can grow by; -1 if they are over already."""
        entry, grown = entries[growing], dict(entries)
        *kept, last = entry.parts

        def over(extra: int) -> bool:
            grown[growing] = entry._replace(parts=[*kept, PartSize(last.size + extra, last.loss)])
            return not self.allows(grown.values())

        held = sum(part.size for entry in (*self.others, *entries.values()) for part in entry.parts)
        limits = [(MAX_BYTES - held) / 2, 4 * self.pixels + 2**16]
        if self.rate is not None:
            limits.append(self.rate * self.pixels / 4)
        if self.oligos is not None:
            limits.append(self.oligos * self.layout.insert_length / 4)
        return bisect.bisect_left(range(int(min(limits))), True, key=over) - 1


def cost(entry: Entry) -> float:
    """An entry's bytes with their parity, by which two forms of one picture are compared."""
    described = len(entry.settings) + _PART_RECORD_BYTES * len(entry.parts)
    parts = sum(part.size / (1 - part.loss) for part in entry.parts)
    return parts + described / (1 - _DESCRIPTION_LOSS)


def assured_shares(pixels: Mapping[int, int], room: int) -> dict[int, int]:
    """Each picture's bytes by its pixels. Small pictures leave some over, for `lift_worst`."""
    claimed = sum(max(count, _SMALL_PIXELS) for count in pixels.values())
    return {number: room * count // claimed for number, count in pixels.items()}


def plain_shares(pixels: Mapping[int, int], room: int) -> dict[int, int]:
    """The same, where too little is over to be worth a survey: the small pictures keep it."""
    return assured_shares({n: max(count, _SMALL_PIXELS) for n, count in pixels.items()}, room)


def lift_worst(sizes: Mapping[int, int], curves: Mapping[int, Curve], spare: int) -> dict[int, int]:
    """Adds `spare` bytes to the sizes, so that the lowest PSNR is as high as it can be."""

    def lifted(psnr: float) -> dict[int, int]:
        return {n: max(size, _size_for(psnr, curves[n])) for n, size in sizes.items()}

    total, low, high = sum(sizes.values()) + spare, 0.0, 200.0
    for _ in range(24):
        middle = (low + high) / 2
        if sum(lifted(middle).values()) <= total:
            low = middle
        else:
            high = middle
    return lifted(low) if low else dict(sizes)


def _size_for(psnr: float, curve: Curve) -> int:
    """Interpolates between a picture's encodings, and goes on beyond them as photos do."""
    sizes, scores = np.transpose(sorted(curve))
    scores = np.maximum.accumulate(scores)
    beyond = psnr - np.clip(psnr, scores[0], scores[-1])
    return int(math.exp(np.interp(psnr, scores, np.log(sizes)) + beyond / _DB_PER_LOG_SIZE))
