"""The insert between an oligo's primers: a scrambled symbol, and a tag that places and checks it.

The tag is the oligo's shuffled address XOR a hash of the rest. Undoing it on a damaged read, or a
read of another pool, gives a random number, far outside the addresses in use. Every tag bit that
the address does not need is therefore a check bit.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import A, Bases
from semai_jax.dna.kernels import inlined, kernel, over_ranges
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.pool.format import runlimit

Addresses = NDArray[np.uint64]

NO_ADDRESS = np.uint64(2**64 - 1)
_PRIME_BITS, _PRIME_GAP = 53, 111
_PRIME = 2**_PRIME_BITS - _PRIME_GAP  # A whole insert's residues add up within 64 bits.
# Each place value modulo 2**64 and modulo the prime: all that a check needs of a number. They run
# from the highest place down, as an insert does, and end in zeros for the bases past its end.
_LOWS, _RESIDUES = (
    np.array([value % modulus for value in runlimit.PLACE_VALUES[-2::-1]] + [0, 0], np.uint64)
    for modulus in (2**64, _PRIME)
)
_BIT_RESIDUES = np.array(
    [pow(2, bit, _PRIME) for bit in range(runlimit.capacity(runlimit.MAX_LENGTH))], np.uint64
)
_FACTORS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_INVERSES = tuple(np.uint64(pow(int(factor), -1, 2**64)) for factor in reversed(_FACTORS))


class Seal(NamedTuple):
    """What a family of inserts has in common, and a reader must know to check one."""

    length: int
    key: int
    tag_bits: int


def write(symbols: NDArray[np.uint8], addresses: Addresses, seal: Seal) -> Bases:
    """Turns [count, symbol_bits] bits into [count, seal.length] inserts."""
    bits = _noise(addresses, seal)
    body = bits[:, seal.tag_bits :]
    body[:, : symbols.shape[1]] ^= symbols
    residues = np.einsum("ij,j", body, _BIT_RESIDUES[seal.tag_bits : bits.shape[1]]) % _PRIME
    tags = _shuffle(addresses, seal.tag_bits, _INVERSES) ^ _mix(residues ^ np.uint64(seal.key))
    bits[:, : seal.tag_bits] = _unpack(tags[:, None], seal.tag_bits)
    return runlimit.spell(bits, seal.length)


def read(inserts: Bases, addresses: Addresses, seal: Seal, symbol_bits: int) -> NDArray[np.uint8]:
    """Undoes `write`, for inserts that passed the check."""
    bits = runlimit.parse(inserts) ^ _noise(addresses, seal)
    return bits[:, seal.tag_bits : seal.tag_bits + symbol_bits]


def locate(inserts: Reads, key: int, tag_bits: int) -> Addresses:
    """The address that each insert claims, taken at its own length."""
    addresses = np.full(len(inserts), NO_ADDRESS)
    _locate(inserts.bases, inserts.offsets, np.uint64(key), tag_bits, addresses)
    return addresses


def find_windows(
    sequences: Reads, seal: Seal, mask: int, most: int
) -> tuple[Indices, Indices, Indices]:
    """Tries every stretch of `seal.length` or more bases as an insert.

    Returns:
      The sequence, start and stop of each whose address has no bit of `mask` set, up to `most` for
      one sequence.
    """
    found = np.zeros((len(sequences), most, 2), np.int64)
    check = (np.uint64(seal.key), seal.tag_bits, seal.length, np.uint64(mask))

    def work(start: int, stop: int) -> None:
        offsets = sequences.offsets[start : stop + 1]
        _find_windows(sequences.bases, offsets, *check, found[start:stop])

    over_ranges(work, len(sequences), 64)
    rows, ranks = np.nonzero(found[..., 1])
    return rows, found[rows, ranks, 0], found[rows, ranks, 1]


def repair(
    reads: Reads, seal: Seal, first: int, wanted: NDArray[np.bool_], known_bits: int = 64
) -> tuple[Indices, Bases, Addresses]:
    """Looks for the one edit that gives each sequence a wanted address.

    Args:
      reads: inserts that failed the check.
      seal: how to check a trial.
      first: the address that `wanted` starts at.
      wanted: which addresses to accept. The fewer, the rarer a false repair.
      known_bits: only so many of an address's lowest bits are held to `wanted`.

    Returns:
      Which reads could be mended, their [count, seal.length] inserts, and their addresses.
    """
    mask = np.uint64(2**known_bits - 1)
    check = (np.uint64(seal.key), seal.tag_bits, np.uint64(first), mask, wanted)

    def work(start: int, stop: int) -> tuple[Indices, Bases, Addresses]:
        inserts = np.empty((stop - start, seal.length), np.uint8)
        addresses = np.full(stop - start, NO_ADDRESS)
        offsets = reads.offsets[start : stop + 1]
        room = np.zeros(seal.length + 5, np.uint8), np.empty((4, seal.length), np.uint64)
        _repair(reads.bases, offsets, *check, *room, inserts, addresses)
        rows = np.flatnonzero(addresses != NO_ADDRESS)
        return start + rows, inserts[rows], addresses[rows]

    pieces = over_ranges(work, len(reads), 2048) or [work(0, 0)]
    rows, inserts, addresses = map(np.concatenate, zip(*pieces, strict=True))
    return rows, inserts, addresses


def _noise(addresses: Addresses, seal: Seal) -> NDArray[np.uint8]:
    """Makes the inserts of even an all-zero file unlike one another, as clustering needs."""
    bits = runlimit.capacity(seal.length)
    seeds = _mix(_mix(addresses) ^ np.uint64(seal.key))
    return _unpack(_mix(seeds[:, None] + np.arange(-(-bits // 64), dtype=np.uint64)), bits)


def _unpack(words: NDArray[np.uint64], bits: int) -> NDArray[np.uint8]:
    return np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=bits, bitorder="little")


@numba.extending.register_jitable
def _mix(value: Any) -> Any:
    """SplitMix64's output function, on an array or, in compiled code, on one number."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * _FACTORS[0]
    value = (value ^ (value >> np.uint64(27))) * _FACTORS[1]
    return value ^ (value >> np.uint64(31))


@numba.extending.register_jitable
def _shuffle(value: Any, bits: int, factors: tuple[np.uint64, ...]) -> Any:
    """Permutes numbers of this many bits, or an error in a tag would give a nearby address."""
    mask, shift = NO_ADDRESS >> np.uint64(64 - bits), np.uint64((bits + 1) // 2)
    value = (value ^ (value >> shift)) * factors[0] & mask
    value = (value ^ (value >> shift)) * factors[1] & mask
    return value ^ (value >> shift)


@inlined
def _fold(value: np.uint64) -> np.uint64:
    """A number under twice the prime that has the same residue. A division would not vectorise."""
    high = value >> np.uint64(_PRIME_BITS)
    return (value & np.uint64(2**_PRIME_BITS - 1)) + high * np.uint64(_PRIME_GAP)


@inlined
def _address(low: np.uint64, residue: np.uint64, key: np.uint64, tag_bits: int) -> np.uint64:
    """From an insert's number, given modulo 2**64 and (unreduced) modulo the prime."""
    prime, mask = np.uint64(_PRIME), NO_ADDRESS >> np.uint64(64 - tag_bits)
    body = _fold(residue + prime + prime - _fold(low & mask))
    body = body - prime if body >= prime else body
    return _shuffle((low ^ _mix(body ^ key)) & mask, tag_bits, _FACTORS)


@inlined
def _digit(before: np.uint8, base: np.uint8) -> np.uint64:
    return np.uint64((np.int64(base) - np.int64(before) - 1) & 3)


@kernel
def _locate(
    bases: Bases, offsets: Indices, key: np.uint64, tag_bits: int, addresses: Addresses
) -> None:
    for row in range(len(addresses)):
        read = bases[offsets[row] : offsets[row + 1]]
        top = runlimit.MAX_LENGTH - len(read)
        if top < 0 or len(read) == 0:
            continue
        digit = _digit(np.uint8(A), read[0])
        low, residue = digit * _LOWS[top], digit * _RESIDUES[top]
        for at in range(len(read) - 1):
            digit, place = _digit(read[at], read[at + 1]), np.uint64(top + at + 1)
            low += digit * _LOWS[place]
            residue += digit * _RESIDUES[place]
        addresses[row] = _address(low, residue, key, tag_bits)


@kernel
def _find_windows(
    bases: Bases,
    offsets: Indices,
    key: np.uint64,
    tag_bits: int,
    shortest: int,
    mask: np.uint64,
    found: Indices,
) -> None:
    for row in range(len(found)):
        read, count = bases[offsets[row] : offsets[row + 1]], 0
        for stop in range(shortest, len(read) + 1):
            # The sums of the digits after the first, which alone depends on the window's start.
            low, residue = np.uint64(0), np.uint64(0)
            for length in range(1, min(stop, runlimit.MAX_LENGTH) + 1):
                start, top = stop - length, runlimit.MAX_LENGTH - length
                if length >= shortest and count < found.shape[1]:
                    first = _digit(np.uint8(A), read[start])
                    sums = low + first * _LOWS[top], residue + first * _RESIDUES[top]
                    if _address(sums[0], sums[1], key, tag_bits) & mask == 0:
                        found[row, count, 0], found[row, count, 1] = start, stop
                        count += 1
                digit = _digit(read[start - 1], read[start])
                low += digit * _LOWS[top]
                residue += digit * _RESIDUES[top]


@kernel
def _repair(
    bases: Bases,
    offsets: Indices,
    key: np.uint64,
    tag_bits: int,
    first: np.uint64,
    mask: np.uint64,
    wanted: NDArray[np.bool_],
    padded: Bases,
    sums: NDArray[np.uint64],
    inserts: Bases,
    addresses: Addresses,
) -> None:
    """A trial is the read up to `at`, then one base, then the rest of the read.

    In a read that is one too long, that base stands for two. All the places are tried in loops with
    no branch, which compile to SIMD.
    """
    length = inserts.shape[1]
    lows = _LOWS[runlimit.MAX_LENGTH - length :]
    residues = _RESIDUES[runlimit.MAX_LENGTH - length :]
    padded[0] = A  # What an insert's first digit is a step from.
    for row in range(len(inserts)):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        surplus = size - length
        if abs(surplus) > 1:
            continue
        for at in range(size):
            padded[at + 1] = bases[np.uint64(start + at)]
        rest = padded[2 + surplus :]  # From the base after the trial's own.

        # The digits before the edit, less the rest's up to it. Adding all the rest's completes it.
        low = residue = rest_low = rest_residue = np.uint64(0)
        for at in range(length):
            sums[0, at], sums[1, at] = low - rest_low, residue - rest_residue
            digit, later = _digit(padded[at], padded[at + 1]), _digit(rest[at], rest[at + 1])
            low += digit * lows[at]
            residue += digit * residues[at]
            rest_low += later * lows[at + 2]
            rest_residue += later * residues[at + 2]

        # A trial's base is so many steps from the base that it replaces, or else that it follows.
        beside = padded[min(surplus + 1, 1) :]
        for step in range(4):
            # Past the first place, the other steps give no edit, two, or a neighbour's trial.
            places = length if (step == 0) == (surplus == 1) else 1
            for at in range(places):
                base = np.uint8(beside[at] + step)
                digit, later = _digit(padded[at], base), _digit(base, rest[at])
                sums[2, at] = sums[0, at] + rest_low + digit * lows[at] + later * lows[at + 1]
                residue = sums[1, at] + rest_residue + digit * residues[at]
                sums[3, at] = residue + later * residues[at + 1]
            in_range = np.uint64(0)
            for at in range(places):  # Joined to the loop above, it would need AVX-512 for SIMD.
                sums[2, at] = address = _address(sums[2, at], sums[3, at], key, tag_bits)
                in_range += np.uint64((address - first) & mask < np.uint64(len(wanted)))
            for at in range(places if in_range else 0):
                claim = (sums[2, at] - first) & mask
                if claim < np.uint64(len(wanted)) and wanted[claim]:
                    addresses[row] = sums[2, at]
                    for place in range(length):
                        inserts[row, place] = padded[place + 1] if place < at else rest[place - 1]
                    inserts[row, at] = (beside[at] + step - A & 3) + A
                    break
            if addresses[row] != NO_ADDRESS:
                break
