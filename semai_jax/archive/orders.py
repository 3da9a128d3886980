"""Reading an order back: its oligos, and the pools that they make, each with its primers."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semai_jax.archive.contents import group_name
from semai_jax.archive.names import printable
from semai_jax.dna.bases import to_text
from semai_jax.dna.ragged import Indices, Reads
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike
from semai_jax.pool.decoding.decode import Decoded, DecodedPool, decode
from semai_jax.pool.decoding.ledger import UnreadablePool
from semai_jax.pool.format.description import MIN_INSERT_LENGTH, pool_name
from semai_jax.pool.loose.format import ordered_oligos
from semai_jax.pool.primers import DEFAULT, MIN_LENGTH, PAIRS, Primers, PrimersLike, all_primers
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import find_primers

_SAMPLE = 200  # Oligos that show what all of their kind share.
_AGREEMENT = 0.9  # A few of them may have been altered.
_PATIENCE = 20  # Kinds of oligo that hold no pool, after which the smaller ones are not tried.
_BATCH = 1 << 15
_NAMED = 8  # Groups, in a message.


class Group(NamedTuple):
    """One pool of an order."""

    number: int  # From 1, by its first oligo's place.
    name: str
    primers: Primers
    pool: DecodedPool


class Kind(NamedTuple):
    """An order's oligos that have one length and one pair of primers."""

    rows: Indices
    primers: Primers
    oligos: Reads
    inserts: Reads
    decoded: Decoded


@dataclasses.dataclass(frozen=True, eq=False)
class Order:
    oligos: Reads  # With any that belong to no pool.
    kinds: list[Kind]
    groups: list[Group]
    unreadable: list[UnreadablePool]

    def group(self, wanted: str | int) -> Group:
        """By its name, or else by its number or its pool's id."""
        text = str(wanted)
        named = [group for group in self.groups if group.name == text.rstrip("/")]
        if isinstance(wanted, int) or not named:
            named = [g for g in self.groups if text in (str(g.number), pool_name(g.pool.identity))]
        if len(named) == 1:
            return named[0]
        shown = named or self.groups
        listed = ", ".join(f"{group.number} ({group.name})" for group in shown[:_NAMED])
        more = f" and {len(shown) - _NAMED} more" if len(shown) > _NAMED else ""
        fault = "several groups are named" if named else "the order has no group"
        raise InputError(f"{fault} {printable(text)!r}; use one of {listed}{more}")

    def amplified_by(self, primers: Primers) -> NDArray[np.bool_]:
        """Which oligos have these primers."""
        rows = [kind.rows for kind in self.kinds if kind.primers == primers]
        return np.isin(np.arange(len(self.oligos)), np.concatenate(rows))

    def lacks(self) -> Iterator[str]:
        """What `store` wrote that this copy does not have."""
        yield from map(str, self.unreadable)
        for pool in (group.pool for group in self.groups):
            if (lacking := ordered_oligos(pool.description) - pool.oligos_intact) > 0:
                yield f"pool {pool.report.pool} has oligos missing or altered: {lacking:,}"
            if any(part.data is None for entry in pool.entries for part in entry.parts):
                yield f"pool {pool.report.pool} cannot be decoded in full"

    def extras(self) -> Iterator[str]:
        """What this copy has that `store` did not write."""
        extra = len(self.oligos) - sum(group.pool.oligos_intact for group in self.groups)
        if extra > 0:
            yield f"sequences that are altered, repeated or foreign: {extra:,}"


def batched(oligos: Reads) -> Iterator[Reads]:
    """Keeps the working memory small, however large the order is."""
    for start in range(0, len(oligos), _BATCH):
        yield oligos.take(np.arange(start, min(start + _BATCH, len(oligos))))


def read_oligos(path: PathLike) -> Reads:
    """The sequences in any order file, ours or not."""
    return Reads.concatenate(read_batches(path))


def load_order(path: PathLike, primers: PrimersLike = None) -> Order:
    """Decodes what `store` wrote. `primers` is a hint, for a pair that the oligos do not show."""
    known = [reading for hint in all_primers(primers) for reading in hint.readings()]
    oligos = read_oligos(path)
    alike = _alike(oligos)
    if oligos.qualities is not None or _has_both_strands(oligos, alike):
        raise InputError(f"{path} holds sequencing reads, not an order; use `semai retrieve`")

    kinds, misses = [], 0
    for rows in alike:
        if kind := _decoded(oligos, rows, [*known, DEFAULT, *PAIRS]):
            kinds.append(kind)
        elif (misses := misses + 1) == _PATIENCE:
            break
    kinds.sort(key=lambda kind: kind.rows[0])
    pools = [(kind.primers, pool) for kind in kinds for pool in kind.decoded.pools]
    unreadable = [pool for kind in kinds for pool in kind.decoded.unreadable]
    if not pools:
        reason = "; ".join(map(str, unreadable)) or "it is not a pool from `semai store`"
        raise InputError(f"{path}: {reason} (for sequencing reads, use `semai retrieve`)")
    groups = [
        Group(number, group_name(pool), pair, pool) for number, (pair, pool) in enumerate(pools, 1)
    ]
    return Order(oligos, kinds, groups, unreadable)


def _alike(oligos: Reads) -> list[Indices]:
    """The rows of the oligos that share a length and both ends, the commonest kind first."""
    rows = np.flatnonzero(oligos.lengths >= MIN_INSERT_LENGTH + 2 * MIN_LENGTH)
    lengths = oligos.lengths[rows]
    ends = oligos.spans(rows, 0, MIN_LENGTH), oligos.spans(rows, lengths - MIN_LENGTH, lengths)
    words = [end.bases.view(np.uint32).reshape(len(rows), MIN_LENGTH // 4) for end in ends]
    table = np.column_stack([lengths, np.hstack(words)])
    order = np.lexsort(table.T)
    breaks = np.flatnonzero(np.diff(table[order], axis=0).any(axis=1)) + 1
    kinds = [kind for kind in np.split(rows[order], breaks) if len(kind)]
    return sorted(kinds, key=len, reverse=True)


def _has_both_strands(oligos: Reads, alike: list[Indices]) -> bool:
    """Reads do, and an order does not."""
    if not alike or len(alike[0]) == 1:
        return False
    (turned,) = oligos.take(alike[0][:1]).other_strand().texts()
    opening, closing = turned[:MIN_LENGTH], turned[-MIN_LENGTH:]
    sample = oligos.sample(25 * _SAMPLE).texts()
    others = sum(text.startswith(opening) and text.endswith(closing) for text in sample)
    mirrored = to_text(oligos[alike[0][0]]).startswith(opening)
    return not mirrored and others > 1 + len(sample) * len(alike[0]) / len(oligos) / 10


def _decoded(oligos: Reads, rows: Indices, known: Sequence[Primers]) -> Kind | None:
    """The oligos in these rows, under the first pair of primers that shows a pool among them."""
    own = oligos if len(rows) == len(oligos) else oligos.take(rows)
    sample = own.sample(_SAMPLE)
    for primers in itertools.chain(_contained(sample, known), _shared_ends(sample)):
        found = find_primers(own, primers)
        inserts = found.whole(np.logical_and(*found.present.T))
        decoded = decode(batched(inserts), noisy=False)
        if decoded.pools or decoded.unreadable:
            return Kind(rows, primers, own, inserts, decoded)
    return None


def _contained(sample: Reads, known: Sequence[Primers]) -> Iterator[Primers]:
    text = " ".join(sample.sample(4).both_strands().texts())
    return (pair for pair in known if pair.left in text and pair.right in text)


def _shared_ends(sample: Reads) -> Iterator[Primers]:
    """A few oligos may share a base or two more than their primers, so shorter ends follow."""
    columns = sample.bases.reshape(len(sample), -1).T
    usual = np.array([np.bincount(column).argmax() for column in columns], np.uint8)
    shared = (columns == usual[:, None]).mean(axis=1) >= _AGREEMENT
    left, right = int(shared.argmin()), int(shared[::-1].argmin())
    for opening, closing in itertools.product(
        range(left, max(left - 3, 0), -1), range(right, max(right - 3, 0), -1)
    ):
        try:
            yield Primers(to_text(usual[:opening]), to_text(usual[-closing:]))
        except UsageError:
            continue
