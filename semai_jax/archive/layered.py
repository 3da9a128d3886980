"""Opening the `layered` codec's entries. `budget` writes them."""

from semai_jax.archive.photos import with_suffix
from semai_jax.archive.restored import Restored
from semai_jax.codecs.photo import layered
from semai_jax.codecs.photo.layered import Detail, Preview, from_bytes
from semai_jax.errors import UnknownFormError
from semai_jax.images.io import to_png
from semai_jax.pool.decoding.recovery import RecoveredEntry

NAME = "layered"


def unpack(entry: RecoveredEntry, *, avif: bool = False) -> list[Restored]:
    if len(entry.parts) != 2:
        raise UnknownFormError
    facts, name = layered.read_facts(entry.settings), with_suffix(entry.name, ".png")
    preview, detail = (part.data for part in entry.parts)
    if detail is not None:
        layer = from_bytes(Detail, detail)
        picture, unrestored = layered.decode_detail(facts, layer)
        note = "without its restoring network, which this release lacks" if unrestored else ""
        files = [Restored(name, to_png(picture), note)]
        if avif:
            files.append(Restored(with_suffix(entry.name, ".avif"), layered.to_avif(facts, layer)))
        return files
    if preview is not None:
        picture = layered.decode_preview(facts, from_bytes(Preview, preview))
        return [Restored(name, to_png(picture), "PREVIEW ONLY, without the detail", whole=False)]
    return []
