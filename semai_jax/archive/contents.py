"""The table of a pool's contents that `store` and `inspect` print."""

import dataclasses
from collections.abc import Sequence

from semai_jax.archive.names import printable
from semai_jax.pool.format.description import Description, pool_name


@dataclasses.dataclass(frozen=True)
class StoredFile:
    pool: str
    name: str
    codec: str
    bytes: int  # In the pool, after the codec.
    loss: float  # The share of oligos that may be lost with all of the file still returning.


def stored_files(identity: int, description: Description) -> list[StoredFile]:
    losses = [stream.loss_permille / 1000 for stream in description.streams]
    return [
        StoredFile(
            pool=pool_name(identity),
            name=printable(entry.name),
            codec=printable(entry.codec),
            bytes=sum(part.size for part in entry.parts),
            loss=min((losses[part.stream] for part in entry.parts), default=losses[0]),
        )
        for entry in description.entries
    ]


def table(files: Sequence[StoredFile]) -> str:
    rows = [f"{'Pool':10}{'Codec':10}{'Bytes':>11}{'Loss':>7}  Name"]
    rows += [f"{f.pool:10}{f.codec:10}{f.bytes:11,}{f.loss:7.1%}  {f.name}" for f in files]
    return "\n".join(rows)
