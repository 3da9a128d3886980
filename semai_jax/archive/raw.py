"""The `raw` codec: any file, bit for bit and not compressed, as one part."""

from collections.abc import Mapping, Sequence

from semai_jax.archive.restored import Restored
from semai_jax.archive.sources import Source, read_all
from semai_jax.errors import UnknownFormError
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.writing.plan import Entry, Part

NAME = "raw"


def pack(sources: Sequence[Source], loss: float) -> list[Entry]:
    return entries(read_all(sources), loss)


def entries(files: Mapping[str, bytes], loss: float) -> list[Entry]:
    return [Entry(name, NAME, b"", [Part(data, loss)]) for name, data in files.items()]


def unpack(entry: RecoveredEntry) -> Restored:
    if len(entry.parts) != 1 or entry.settings:
        raise UnknownFormError
    data = entry.parts[0].data
    return Restored([] if data is None else [data])
