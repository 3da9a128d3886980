"""The `raw` codec: any file, bit for bit, as one part."""

from collections.abc import Sequence

from semai_jax.archive.restored import Restored
from semai_jax.archive.sources import Source
from semai_jax.errors import UnknownFormError
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.format.description import MAX_BYTES
from semai_jax.pool.writing.plan import Entry, Part, refuse_size

NAME = "raw"


def pack(sources: Sequence[Source], loss: float) -> list[Entry]:
    refuse_size(sum(source.path.stat().st_size for source in sources))
    entries = []
    for path, name in sources:
        with path.open("rb") as file:
            # A pipe has no size, and may have no end.
            data = file.read(-1 if path.is_file() else MAX_BYTES + 1)
        entries.append(Entry(name, NAME, b"", [Part(data, loss)]))
    return entries


def unpack(entry: RecoveredEntry) -> Restored:
    if len(entry.parts) != 1 or entry.settings:
        raise UnknownFormError
    data = entry.parts[0].data
    return Restored([] if data is None else [data])
