"""Finding pools: collecting head oligos until a description can be read from them."""

import collections
import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.dna.bases import Bases
from semai_jax.dna.ragged import Reads
from semai_jax.pool.format import description as spec
from semai_jax.pool.format import erasure, oligo
from semai_jax.pool.format.blocks import Block, to_bytes
from semai_jax.pool.format.description import Stream
from semai_jax.pool.format.oligo import Addresses

_MAX_LEADS = 16  # Each costs a pass over the reads.
_SMALL_HEAD, _FIRST_POINTS = 8, 128  # Chance seldom claims so small a head and so early a point.
# An address with none of these bits is among the first 256 of a head under 256.
_EARLY = 0xFF00FF00


class Trust(enum.IntEnum):
    """How an oligo was obtained. The more trials it took, the likelier it passed by chance."""

    NONE = 0
    GUESS = 1
    REPAIRED = 2
    CANDIDATE = 3
    CONSENSUS = 4
    EXACT = 5


class HeadName(NamedTuple):
    """What each oligo of one head claims."""

    length: int
    identity: int
    needed: int

    @property
    def first(self) -> int:
        return spec.head_address(self.identity, self.needed)


class Head(NamedTuple):
    name: HeadName
    data: bytes
    points: NDArray[np.int64]  # Those that were read.


class HeadFinder:
    """A head oligo has no check of its own. Its address is believed when another agrees with it."""

    def __init__(self) -> None:
        self._inserts: dict[HeadName, dict[int, Bases]] = collections.defaultdict(dict)
        self._opened: set[HeadName] = set()
        self._changed: dict[HeadName, None] = {}  # Since the last attempt to open them, in order.
        self._guesses: set[HeadName] = set()  # Claimed once, among so many trials that some must.

    @property
    def unopened(self) -> dict[HeadName, int]:
        """Heads that are surely there, and how many more oligos each needs."""
        return {
            name: max(1, name.needed - len(inserts))
            for name, inserts in self._inserts.items()
            if len(inserts) > 1 and name not in self._opened
        }

    @property
    def confirmed(self) -> int:
        """How many oligos have been found of heads that are surely there."""
        return sum(len(inserts) for inserts in self._inserts.values() if len(inserts) > 1)

    def leads(self, length: int | None = None) -> list[HeadName]:
        """Heads worth a repair: the unopened, and small ones that a lone oligo claims."""
        return [
            name
            for name, inserts in self._inserts.items()
            if length in (None, name.length)
            and name not in self._opened
            and (len(inserts) > 1 or self._is_likely(name))
        ]

    def hunt(self, sequences: Reads) -> None:
        """Looks for head oligos of any length, anywhere in the sequences."""
        seal = spec.head_seal(spec.MIN_INSERT_LENGTH)
        windows = sequences.spans(*oligo.find_windows(sequences, seal, _EARLY, 8))
        self.offer(windows, Trust.GUESS)

    def offer(self, inserts: Reads, trust: Trust) -> None:
        claims = oligo.locate(inserts, *spec.head_seal(0)[1:])
        rows = np.flatnonzero(
            (claims != oligo.NO_ADDRESS) & (inserts.lengths >= spec.MIN_INSERT_LENGTH)
        )
        claims, distinct = np.unique(claims[rows], return_index=True)
        names = claims >> 16
        repeated = names[1:][names[1:] == names[:-1]]
        known = np.array([name.first >> 16 for name in self._inserts], np.uint64)
        small = (names & 0xFFFF <= 64) & (claims & 0xFFFF < 1024)
        kept = small | np.isin(names, np.concatenate([repeated, known]))
        new = self._keep(inserts.take(rows[distinct[kept]]), claims[kept])
        if trust == Trust.GUESS:
            self._guesses |= new

    def mend(self, reads: Reads) -> None:
        for name in self.leads()[:_MAX_LEADS]:
            anywhere = np.ones(2**spec.HEAD_WORD_BITS, bool)
            _, inserts, claims = oligo.repair(
                reads, spec.head_seal(name.length), name.first, anywhere
            )
            self._keep(Reads.from_dense(inserts), claims)

    def mend_unnamed(self, reads: Reads, length: int) -> None:
        """Tries every edit against any small head, where none has yet given its name.

        A large pool has few head oligos, and may be read many times over before one is exact.
        """
        early = np.zeros((_SMALL_HEAD + 1, 2**spec.HEAD_WORD_BITS), bool)  # By `needed` and point.
        early[1:, :_FIRST_POINTS] = True
        _, inserts, claims = oligo.repair(reads, spec.head_seal(length), 0, early.ravel(), 32)
        self._guesses |= self._keep(Reads.from_dense(inserts), claims)

    def open(self) -> Iterator[Head]:
        """Yields, once, each head that has enough oligos and hashes to its pool's name."""
        changed, self._changed = self._changed, {}
        for name in changed:
            inserts = self._inserts[name]
            if name in self._opened or len(inserts) < name.needed:
                continue
            points, span = np.array(list(inserts)), max(name.needed, max(inserts) + 1)
            words = spec.head_words(name.length)
            stream = Stream(0, spec.HEAD_WORD_BITS, words, 1, name.needed, span, span)
            block = Block(stream, spec.head_seal(name.length), name.first)
            symbols = block.symbols(np.stack(list(inserts.values())), points)
            symbols = erasure.interpolate(
                points[: name.needed], symbols[: name.needed], span, stream.word_bits
            )
            data = np.zeros(stream.capacity, np.uint8)
            to_bytes(symbols[: name.needed], stream, 0, data)
            if spec.pool_id(data.tobytes()) == name.identity:
                self._opened.add(name)
                yield Head(name, data.tobytes(), points)

    def take_in(self, other: HeadFinder) -> None:
        self._opened |= other._opened
        self._guesses |= other._guesses
        for name, inserts in other._inserts.items():
            self._inserts[name].update(inserts)
            self._changed[name] = None

    def give_up(self, identities: set[int]) -> None:
        """These pools' heads are no longer wanted."""
        self._opened.update(name for name in self._inserts if name.identity in identities)

    def _is_likely(self, name: HeadName) -> bool:
        is_early = name.needed <= _SMALL_HEAD and min(self._inserts[name]) < _FIRST_POINTS
        return is_early and name not in self._guesses

    def _keep(self, inserts: Reads, claims: Addresses) -> set[HeadName]:
        """Returns the names that are new."""
        new = set()
        for row, claim in enumerate(claims.tolist()):
            name = HeadName(len(inserts[row]), claim >> 32, claim >> 16 & 0xFFFF)
            if name.needed and claim & 0xFFFF not in self._inserts.get(name, ()):
                if name not in self._inserts:
                    new.add(name)
                self._inserts[name][claim & 0xFFFF] = inserts[row].copy()
                self._changed[name] = None
        return new
