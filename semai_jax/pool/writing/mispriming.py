"""Finds the oligos on which a primer of another pool in the tube could start a copy.

A primer has two sites: its own bases, and their reverse complement. A stretch is near a site if it
differs in at most MISMATCHES bases, or by at most EDITS edits, which allow for a bulge, or if it
has the primer's last END bases exactly, since a polymerase needs only the 3' end to hold.

Such a stretch has a half with at most two mismatches, or with one edit. All those halves are in a
table, so an oligo takes one look-up a base, however many primers there are.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases, from_text
from semai_jax.dna.edits import nearest_match, pattern_masks
from semai_jax.dna.kernels import kernel, over_ranges
from semai_jax.dna.ragged import Indices, offsets_of
from semai_jax.pool.primers import DEFAULT, PAIRS, Primers, on_other_strand

MISMATCHES = 5
EDITS = 3
END = 11

_SIZE, _HALF = 20, 10
_LOW_BITS = (4**_SIZE - 1) // 3  # The lower of each base's two bits.
_ORDERED = [primer for pair in (*PAIRS, DEFAULT) for primer in pair.as_ordered]
_SITES = [*_ORDERED, *map(on_other_strand, _ORDERED)]


class _Table(NamedTuple):
    """A word is bases as two bits each, the first one highest."""

    offsets: NDArray[np.int32]  # For each word of _HALF bases, where its entries start.
    entries: NDArray[np.int16]  # 4 * site + 2 * (which half) + (whether it has at most one edit).
    words: Indices  # Of each site.
    ends: Indices  # The bits of each site's word that are its primer's 3' end.
    masks: NDArray[np.uint64]  # For aligning each site.


def could_misprime(oligos: Bases, own: Primers) -> NDArray[np.bool_]:
    """Which [count, length] oligos are near a shipped primer, other than the two at their ends."""
    spared = np.isin(_SITES, [own.left, own.right])
    table, near = _table(), np.zeros(len(oligos), bool)

    def work(start: int, stop: int) -> None:
        words = np.zeros(oligos.shape[1], np.int64)
        _screen(oligos[start:stop], *table, spared, words, near[start:stop])

    over_ranges(work, len(oligos), 4096)
    return near


@functools.cache
def _table() -> _Table:
    codes = np.stack([from_text(site) for site in _SITES]).astype(np.int64) - A
    halves = codes.reshape(-1, _HALF)
    numbers = 2 * np.arange(len(halves))[:, None]
    # Each key is a word above its entry, so that sorting groups the entries by their words.
    keys = np.concatenate(
        [
            _with_two_mismatches(halves) << 16 | numbers,
            _with_one_edit(halves) << 16 | numbers | 1,
        ],
        axis=None,
    )
    keys.sort()
    keys = keys[np.append(np.diff(keys >> 1) > 0, True)]  # Of equals, one edit has the last word.
    ends = [4**END - 1, 4**END - 1 << 2 * (_SIZE - END)]
    return _Table(
        offsets=offsets_of(np.bincount(keys >> 16, minlength=4**_HALF)).astype(np.int32),
        entries=(keys & 0xFFFF).astype(np.int16),
        words=_words(codes),
        ends=np.repeat(ends, len(_ORDERED)),
        masks=np.stack([pattern_masks(site) for site in _SITES]),
    )


def _words(codes: Indices) -> Indices:
    return codes @ 4 ** np.arange(codes.shape[-1])[::-1]


def _with_two_mismatches(halves: Indices) -> Indices:
    """[count, _HALF] codes -> [count, variants] words."""
    changes = [
        first << 2 * here | second << 2 * there
        for here, there in itertools.combinations(range(_HALF), 2)
        for first, second in itertools.product((1, 2, 3), repeat=2)
    ]
    return _words(halves)[:, None] ^ np.array(changes)


def _with_one_edit(halves: Indices) -> Indices:
    """The same, for the _HALF bases that start where a half with at most one edit does."""
    variants = []
    for place, code in itertools.product(range(_HALF), range(4)):
        before, rest, new = halves[:, :place], halves[:, place:], np.full((len(halves), 1), code)
        substituted, inserted = [before, new, rest[:, 1:]], [before, new, rest[:, :-1]]
        deleted = [before, rest[:, 1:], new]
        variants += [_words(np.hstack(parts)) for parts in (substituted, inserted, deleted)]
    return np.stack(variants, axis=1)


@kernel
def _screen(
    oligos: Bases,
    offsets: NDArray[np.int32],
    entries: NDArray[np.int16],
    sites: Indices,
    ends: Indices,
    masks: NDArray[np.uint64],
    spared: NDArray[np.bool_],
    words: Indices,
    near: NDArray[np.bool_],
) -> None:
    """`words` is room for the word that ends at each base of an oligo."""
    length = oligos.shape[1]
    for row in range(len(oligos)):
        oligo, word = oligos[row], 0
        for place in range(length):
            words[place] = word = (word << 2 | oligo[place] - A) & 4**_SIZE - 1
        for place in range(_HALF - 1, length):
            seed = words[place] & 4**_HALF - 1
            for index in range(offsets[seed], offsets[seed + 1]):
                entry = entries[index]
                site, last = entry >> 2, place if entry & 2 else place + _HALF
                if spared[site]:
                    continue
                if _SIZE - 1 <= last < length:
                    unlike = words[last] ^ sites[site]
                    near[row] |= unlike & ends[site] == 0 or _bases_set(unlike) <= MISMATCHES
                if entry & 1:
                    stretch = oligo[max(last + 1 - _SIZE - EDITS, 0) : last + 1 + EDITS]
                    near[row] |= nearest_match(stretch, masks[site], _SIZE)[0] <= EDITS
            if near[row]:
                break


@kernel
def _bases_set(word: int) -> int:
    """How many bases of a word have a bit set."""
    bits, count = (word | word >> 1) & _LOW_BITS, 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count
