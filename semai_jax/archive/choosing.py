"""The files among some decoded pools that a user asked for, each with its parts that came back."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from semai_jax.archive import packed
from semai_jax.archive.contents import Member, members
from semai_jax.archive.names import printable
from semai_jax.archive.patterns import Pattern
from semai_jax.errors import InputError
from semai_jax.pool.decoding.decode import Decoded, DecodedPool
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.decoding.traces import Trace, mention


class Held(NamedTuple):
    pool: str
    member: Member
    path: str  # Where it goes in the output folder, before that is made safe.
    entry: RecoveredEntry  # A packed file is unpacked, and has one part of its own.
    stand_in: RecoveredEntry | None  # Its preview, if that came back and the file did not.

    @property
    def has_anything(self) -> bool:
        return bool(self.stand_in) or any(part.data is not None for part in self.entry.parts)


def choose(decoded: Decoded, only: Sequence[Pattern], traces: Sequence[Trace] = ()) -> list[Held]:
    """The files that some pattern picks, or all of them if there is no pattern."""
    listed = [(pool, members(pool.description)) for pool in decoded.pools]
    everything = [member for _, own in listed for member in own]
    for pattern in only:
        if not any(_picks(pattern, pool, member) for pool, own in listed for member in own):
            faint = f"; {mention(traces)}" if traces else ""
            raise InputError(_unknown(pattern, everything, decoded) + faint)

    tops = collections.Counter(top for _, own in listed for top in _top_names(own))
    groups = collections.Counter(_group(pool).casefold() for pool in decoded.pools)
    chosen: list[Held] = []
    for pool, own in listed:
        # The pools of a separate order were parts of one collection, and return as one.
        group = _group(pool)
        if len(listed) == 1 or (group and all(tops[top] == 1 for top in _top_names(own))):
            folder = ""
        else:
            folder = f"{group if group and groups[group.casefold()] == 1 else pool.report.pool}/"
        wanted = [m for m in own if not only or any(_picks(each, pool, m) for each in only)]
        chosen += _held(pool, wanted, folder)
    return chosen


def _group(pool: DecodedPool) -> str:
    return pool.description.label.group


def _picks(pattern: Pattern, pool: DecodedPool, member: Member) -> bool:
    names = {member.name, member.returns_as}
    if group := _group(pool):
        names.add(f"{group}/{member.name}")
    return any(map(pattern.matches, names)) or pattern.text == PurePosixPath(member.name).stem


def _top_names(own: Sequence[Member]) -> set[str]:
    return {member.returns_as.partition("/")[0].casefold() for member in own}


def _unknown(pattern: Pattern, everything: Sequence[Member], decoded: Decoded) -> str:
    names = [printable(member.name) for member in everything[:10]]
    more = ", ... (see --list)" if everything[10:] else ""
    unopened = "".join(f"; {pool}" for pool in decoded.unreadable[:3])
    return f"no file is named {pattern.text!r}; the reads hold {', '.join(names)}{more}{unopened}"


def _held(pool: DecodedPool, wanted: Sequence[Member], folder: str) -> Iterator[Held]:
    in_packs = collections.defaultdict(set)
    for member in wanted:
        if pool.entries[member.entry].codec == packed.NAME and member.size is not None:
            in_packs[member.entry].add(member.name)
    unpacked = {n: packed.extract(pool.entries[n], names) for n, names in in_packs.items()}

    for member in wanted:
        entry = pool.entries[member.entry]
        if member.entry in unpacked:
            part = unpacked[member.entry][member.name]
            entry = RecoveredEntry(member.name, packed.NAME, b"", (part,))
        stand_in = None if member.stand_in is None else pool.entries[member.stand_in]
        if stand_in and not _is_whole(entry) and _is_whole(stand_in):
            path = f"{folder}{member.name}.preview.png"
            yield Held(pool.report.pool, member, path, entry, stand_in)
        else:
            yield Held(pool.report.pool, member, folder + member.returns_as, entry, None)


def _is_whole(entry: RecoveredEntry) -> bool:
    return all(part.data is not None for part in entry.parts)
