"""Files that must return bit for bit: their cheapest entries, and previews of the photos."""

import bisect
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from semai_jax import runtime
from semai_jax.archive import layered, packed, raw
from semai_jax.archive.restored import Restored
from semai_jax.archive.sources import Source, read_all
from semai_jax.defaults import DEFAULT_RATE
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.images.io import read_header
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.writing.plan import Entry, Layout, Part, PartSize, plan, preview_loss

STAND_IN = "stand-in"  # The codec of an exact photo's preview.

_PREVIEWS_SHARE = 0.02  # Of the oligos that their photos take.
_LARGEST_PREVIEW = 2**14
_SMALLEST_PICTURE = 2**13  # Stored bytes. A smaller one gains from no preview and no lossy codec.
_FACTS = bytes(16)  # As long as a preview's settings can be.
_STEPS = 10_000


class Exact(NamedTuple):
    entries: list[Entry]
    stand_ins: list[Entry]
    lossy_oligos: int | None = None  # About what the default rate gives, if pictures dominate.


class _Picture(NamedTuple):
    source: Source
    stored: int  # Bytes.
    pixels: int  # That a picture codec would be given; 0 if it cannot hold the picture.


def pack(sources: Sequence[Source], layout: Layout, loss: float) -> Exact:
    if not sources:
        return Exact([], [])
    entries = cheapest(read_all(sources), layout, loss)
    stored = _stored_bytes(entries)
    pictures = [p for source in sources if (p := _as_picture(source, stored[source.name]))]
    if not pictures:
        return Exact(entries, [])
    oligos = plan(entries, layout).oligos
    per_byte = oligos / sum(stored.values())
    allowed = oligos + _PREVIEWS_SHARE * per_byte * sum(picture.stored for picture in pictures)
    stand_ins = _stand_ins(pictures, entries, layout, preview_loss(loss), allowed)

    for_pictures = per_byte * sum(picture.stored for picture in pictures if picture.pixels)
    at_rate = DEFAULT_RATE * sum(picture.pixels for picture in pictures) / layout.insert_length
    would_save = for_pictures > oligos / 2 and at_rate < 0.9 * for_pictures
    return Exact(entries, stand_ins, round(oligos - for_pictures + at_rate) if would_save else None)


def cheapest(files: Mapping[str, bytes], layout: Layout, loss: float) -> list[Entry]:
    """The files packed, or as they are if that takes no more oligos."""
    if len(files) > packed.MAX_FILES:
        raise InputError(f"a pool holds at most {packed.MAX_FILES:,} files; store fewer in each")
    together, plain = [packed.pack(files, loss)], raw.entries(files, loss)
    oligos = plan(together, layout).oligos
    try:
        return plain if plan(plain, layout).oligos <= oligos else together
    except InputError:  # So many names overfill a description, unless they are compressed.
        return together


def _stored_bytes(entries: Sequence[Entry]) -> dict[str, int]:
    first = entries[0]
    if first.codec == raw.NAME:
        return {entry.name: entry.parts[0].size for entry in entries}
    sizes = packed.sizes(first.settings, [part.size for part in first.parts])
    return {name: stored for name, (_, stored) in sizes.items()}


def _as_picture(source: Source, stored: int) -> _Picture | None:
    if stored < _SMALLEST_PICTURE or not source.path.is_file():
        return None
    try:
        header = read_header(source.path)
    except InputError:
        return None
    is_plain = header.frames == 1 and not (header.deep or header.unshowable)
    return _Picture(source, stored, header.pixels if is_plain else 0)


def _stand_ins(
    pictures: Sequence[_Picture], entries: list[Entry], layout: Layout, loss: float, allowed: float
) -> list[Entry]:
    """Each picture gets the same share of its own size: the most that keeps the pool in bounds."""

    def budgets(step: int) -> list[int]:
        share = _PREVIEWS_SHARE * step / _STEPS
        return [min(int(share * picture.stored), _LARGEST_PREVIEW) for picture in pictures]

    def is_too_dear(step: int) -> bool:
        blanks = [
            Entry(picture.source.name, STAND_IN, _FACTS, [PartSize(budget, loss)])
            for picture, budget in zip(pictures, budgets(step), strict=True)
        ]
        try:
            return plan(entries + blanks, layout).oligos > allowed
        except InputError:  # The pool is full.
            return True

    step = bisect.bisect_left(range(_STEPS), True, key=is_too_dear) - 1
    sources = [picture.source for picture in pictures]
    with ThreadPoolExecutor(runtime.cores()) as threads:
        previews = list(threads.map(layered.stand_in, sources, budgets(step)))
    return [
        Entry(source.name, STAND_IN, preview[0], [Part(preview[1], loss)])
        for source, preview in zip(sources, previews, strict=True)
        if preview
    ]


def unpack_stand_in(entry: RecoveredEntry) -> Restored:
    if len(entry.parts) != 1 or entry.parts[0].data is None:
        raise UnknownFormError
    png = layered.open_stand_in(entry.settings, entry.parts[0].data)
    return Restored([png], "PREVIEW ONLY, not the file itself", whole=False)
