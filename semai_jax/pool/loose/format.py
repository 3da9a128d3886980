"""What is in a loose strand for ever: its address, its scrambling, and the roster of them."""

import contextlib
import hashlib
import struct
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from semai_jax.dna.bases import A, Bases
from semai_jax.dna.limits import MAX_RUN
from semai_jax.dna.ragged import Indices
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.pool.format.description import Description

CODEC = "direct"  # The entries of this codec own loose strands.
FORM = 1
HEAD_COPIES = 5  # One read of each copy gives a consensus, which a lone noisy read cannot.
KEY_BYTES = 4
ADDRESS_LENGTHS = range(16, 25)
MAX_SLOTS = 2**22  # In one pool.

_SPARSITY = 2**20  # At least so many words of an address's length for each address.
_FIELDS = struct.Struct(f"<BBB{KEY_BYTES}sII")


class Roster(NamedTuple):
    """The start of an entry's settings, which is all that it takes to find the entry's strands."""

    address_length: int
    lead: int  # The left primer's last base, which no address starts with.
    key: bytes
    slots: int  # The addresses.
    written: int  # Those of them that have a strand.

    def to_bytes(self) -> bytes:
        return _FIELDS.pack(FORM, self.address_length, self.lead - A, *self[2:])

    @classmethod
    def parse(cls, settings: bytes) -> tuple[Roster, bytes]:
        """Also returns the rest of the settings."""
        if len(settings) < _FIELDS.size or settings[0] != FORM:
            raise UnknownFormError
        _, address_length, lead, key, slots, written = _FIELDS.unpack_from(settings)
        if address_length not in ADDRESS_LENGTHS or lead > 3:
            raise UnknownFormError
        if not 0 < written <= slots <= MAX_SLOTS:
            raise InputError(f"it declares {written:,} of {slots:,} strands, which cannot be")
        return cls(address_length, lead + A, key, slots, written), settings[_FIELDS.size :]

    def addresses(self) -> Bases:
        """[slots, address_length]."""
        stream = _stream(b"address" + self.key, self.slots * self.address_length)
        bases = stream.reshape(self.slots, -1) + np.uint8(A)
        last, run = np.full(self.slots, self.lead), np.full(self.slots, MAX_RUN)
        for column in bases.T:
            stuck = (column == last) & (run == MAX_RUN)
            column[stuck] = column[stuck] % 4 + A
            last, run = column, np.where(column == last, run + 1, 1)
        return bases

    def spellings(self, slots: Indices, payload: int) -> Bases:
        """[slots, payload, 4] the base that stands for each of the four values at each place.

        Scrambling makes the strands of a flat picture balanced, and unlike each other.
        """
        seeds = (b"mask" + self.key + slot.to_bytes(4, "little") for slot in slots.tolist())
        masks = np.array([_stream(seed, payload) for seed in seeds], np.uint8)
        return (masks.reshape(-1, payload, 1) ^ np.arange(4, dtype=np.uint8)) + np.uint8(A)


def rosters_of(description: Description) -> dict[int, Roster]:
    """By the entry's number, for those entries whose loose strands can be read."""
    rosters: dict[int, Roster] = {}
    room = MAX_SLOTS
    for number, entry in enumerate(description.entries):
        with contextlib.suppress(InputError):  # It is reported when the entry is opened.
            if entry.codec == CODEC:
                roster, _ = Roster.parse(entry.settings)
                first = next(iter(rosters.values()), roster)
                if roster.slots <= room and roster.address_length == first.address_length:
                    rosters[number], room = roster, room - roster.slots
    return rosters


def head_copies(codecs: Iterable[str]) -> int:
    """How often each oligo of the head is written, in a pool with entries of these codecs."""
    return HEAD_COPIES if CODEC in codecs else 1


def ordered_oligos(description: Description) -> int:
    """The lines of a pool's order: its coded oligos, the head's copies and the loose strands."""
    copies = head_copies(entry.codec for entry in description.entries)
    strands = sum(roster.written for roster in rosters_of(description).values())
    return description.oligos + (copies - 1) * description.streams[0].oligos + strands


def address_length(slots: int) -> int:
    """For a pool with this many addresses in all."""
    return next(length for length in ADDRESS_LENGTHS if 4**length >= slots * _SPARSITY)


def _stream(seed: bytes, count: int) -> Bases:
    """Values from 0 to 3."""
    return np.frombuffer(hashlib.shake_128(seed).digest(count), np.uint8) & np.uint8(3)
