"""The files that a pool's description lists, and the names that they return under."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from semai_jax.archive import direct, exact, layered, learned, packed, raw
from semai_jax.archive.names import printable
from semai_jax.archive.photos import with_suffix
from semai_jax.errors import InputError
from semai_jax.pool.decoding.decode import DecodedPool
from semai_jax.pool.format.description import Description, EntryRecord, pool_name
from semai_jax.pool.loose.format import rosters_of

LOSSY_CODECS = (layered.NAME, learned.NAME, direct.NAME)


class Member(NamedTuple):
    """One file of a pool."""

    name: str
    entry: int  # The entry that holds it.
    size: int | None  # As it will return, if that is bit for bit.
    stored: int  # Its bytes in the pool, or its share of them.
    stand_in: int | None = None  # The entry that holds the preview of an exact photo.
    returns_as: str = ""
    preview_bytes: int = 0


@dataclasses.dataclass(frozen=True)
class StoredFile:
    pool: str
    name: str
    codec: str
    bytes: int  # In the pool, after the codec. Files that are compressed together share theirs.
    loss: float  # The share of oligos that may be lost with all of the file still returning.
    size: int | None  # Of the file itself, unless it is a lossy copy.
    lossy: bool
    returns_as: str  # A lossy copy is a PNG file.
    preview_bytes: int = 0  # Of an exact photo's preview, which `bytes` leaves out.

    def __str__(self) -> str:
        size = "lossy" if self.lossy else "" if self.size is None else f"{self.size:,}"
        renamed = "" if self.returns_as == self.name else f" (returns as {self.returns_as})"
        return (
            f"{self.pool:10}{self.codec:10}{size:>13}{self.bytes:13,}{self.loss:7.1%}  "
            f"{self.name}{renamed}"
        )


def table(files: Sequence[StoredFile]) -> str:
    heading = f"{'Pool':10}{'Codec':10}{'File bytes':>13}{'Stored':>13}{'Loss':>7}  Name"
    return "\n".join([heading, *map(str, files)])


def bits_per_nucleotide(files: Sequence[StoredFile], nucleotides: int) -> float:
    return 8 * sum(file.bytes + file.preview_bytes for file in files) / nucleotides


def stored_files(identity: int, description: Description) -> list[StoredFile]:
    losses = [stream.loss_permille / 1000 for stream in description.streams]
    # A direct picture has no parts, and any loss takes a little of it.
    least = [
        min((losses[part.stream] for part in entry.parts), default=0.0)
        for entry in description.entries
    ]
    return [
        StoredFile(
            pool=pool_name(identity),
            name=printable(member.name),
            codec=printable(description.entries[member.entry].codec),
            bytes=member.stored,
            loss=least[member.entry],
            size=member.size,
            lossy=description.entries[member.entry].codec in LOSSY_CODECS,
            returns_as=printable(member.returns_as),
            preview_bytes=member.preview_bytes,
        )
        for member in members(description)
    ]


def listing(pool: DecodedPool) -> list[StoredFile]:
    return stored_files(pool.identity, pool.description)


def group_name(pool: DecodedPool) -> str:
    """Its name in an order of separate pools, or else that of its first file or folder."""
    names = (member.name.partition("/")[0] for member in members(pool.description))
    return printable(pool.description.label.group or next(names, ""))


def note_of(pool: DecodedPool) -> str:
    return "\n".join(map(printable, pool.description.label.note.splitlines()))


def members(description: Description) -> list[Member]:
    entries = description.entries
    previews = {entry.name: n for n, entry in enumerate(entries) if entry.codec == exact.STAND_IN}
    found, rosters = [], rosters_of(description)
    for number, entry in enumerate(entries):
        for member in _members_of(number, entry):
            if roster := rosters.get(number):  # At two bits a base.
                bases = roster.written * (description.length - roster.address_length)
                member = member._replace(stored=bases // 4)
            if (preview := previews.get(member.name)) is not None:
                size = _bytes_of(entries[preview])
                member = member._replace(stand_in=preview, preview_bytes=size)
            found.append(member)
    lossy = [entries[member.entry].codec in LOSSY_CODECS for member in found]
    names = _returned_names([member.name for member in found], lossy)
    return [member._replace(returns_as=name) for member, name in zip(found, names, strict=True)]


def _members_of(number: int, entry: EntryRecord) -> Iterator[Member]:
    if entry.codec == packed.NAME:
        try:
            shares = packed.sizes(entry.settings, [part.size for part in entry.parts])
        except InputError:  # It is listed as one file, and `retrieve` says what is wrong with it.
            yield Member(entry.name, number, None, _bytes_of(entry))
        else:
            for name, (size, stored) in shares.items():
                yield Member(name, number, size, stored)
    elif entry.codec != exact.STAND_IN:
        size = _bytes_of(entry)
        yield Member(entry.name, number, size if entry.codec == raw.NAME else None, size)


def _bytes_of(entry: EntryRecord) -> int:
    return sum(part.size for part in entry.parts)


def _returned_names(names: Sequence[str], lossy: Sequence[bool]) -> list[str]:
    """A lossy a.jpg returns as a.png, or as a.jpg.png if another file has a claim to that name."""
    usual = [
        with_suffix(n, ".png") if is_lossy else n for n, is_lossy in zip(names, lossy, strict=True)
    ]
    claims = collections.Counter(name.casefold() for name in usual)
    claims.update(
        {str(folder).casefold() for name in names for folder in PurePosixPath(name).parents}
    )
    return [
        png if claims[png.casefold()] == 1 or png.casefold() == name.casefold() else f"{name}.png"
        for name, png in zip(names, usual, strict=True)
    ]
