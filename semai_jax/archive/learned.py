"""The `learned` codec: a trained SemAI, DJSCC or VAEU-QC model, whose bases travel as bytes.

Training moves on and prunes its checkpoints, so the model is frozen beside the pool, and the pool
names it by hash.

An entry's last part holds the bases. If only the subject is kept, and some tiles hold none of it,
a part before that has a bit for each tile: 1 if its bases are there, and 0 if it is black.
"""

import functools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semai_jax.archive.photos import Keeper, Packed, Photo
from semai_jax.archive.restored import Restored
from semai_jax.codecs.photo import layered
from semai_jax.dna.bases import A, Bases
from semai_jax.errors import InputError, UnknownFormError
from semai_jax.files import PathLike, scratch_folder
from semai_jax.images.io import Picture, to_png
from semai_jax.images.tiles import from_tiles, to_tiles
from semai_jax.pool.decoding.recovery import RecoveredEntry
from semai_jax.pool.loose.format import CODEC as DIRECT
from semai_jax.pool.writing.plan import Entry, Part
lazy from semai_jax.codecs.paper.trained import Codec
lazy from semai_jax.training import checkpoints

_log = logging.getLogger(__name__)

NAME = "learned"

# By hash, the folders of the decoders that have ever shipped. Pools depend on them: only add to it.
SHIPPED = {bytes.fromhex("9705f3e54c703140"): Path(__file__).parents[1] / "weights" / "semai"}

_HASH_BYTES = 8
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


class Model:
    """A trained codec, read once so that a run still training cannot change it."""

    def __init__(self, source: PathLike) -> None:
        self.checkpoint = checkpoints.load(source)
        self.is_direct = self.checkpoint.config["model"] == DIRECT
        if not self.is_direct:  # `archive.direct` opens those.
            self._codec = Codec.of(self.checkpoint, source)
            self._tile_size = self._codec.network.codec.tile_size
        self.hash = self.checkpoint.digest()[:_HASH_BYTES]

    def pack(self, photos: Sequence[Photo], keeper: Keeper, loss: float) -> Iterator[Packed]:
        """Encodes one photo at a time, at its full size."""
        if self._codec.mode == "resize":
            _log.warning("this codec was trained on thumbnails, and is given full-size tiles")
        if self._codec.extract and keeper.keep != "subject":
            _log.warning("this codec was trained on subjects alone; --keep subject gives it those")
        for number, photo in enumerate(photos):
            kept = keeper(photo).flattened()
            pixels = kept.picture.rgb()
            strands = self._codec.compress(pixels)
            stored = to_tiles(pixels, self._tile_size).any((1, 2, 3)) | (kept.keep != "subject")
            parts = [_to_bytes(strands[stored])]
            if not stored.all():
                parts.insert(0, np.packbits(stored).tobytes())
            settings = self.hash + layered.to_bytes(photo.facts)
            entry = Entry(kept.name, NAME, settings, [Part(data, loss) for data in parts])
            decoded = self.decode(photo.facts, parts)
            yield Packed(number, entry, kept.score(decoded), decoded)

    def decode(self, facts: layered.Facts, parts: Sequence[bytes]) -> Picture:
        height, width, size = facts.height, facts.width, self._tile_size
        tiles, *shape = self._codec.strands_shape(height, width)
        stored = _stored_tiles(parts[0], tiles) if len(parts) == 2 else np.ones(tiles, bool)
        count = int(stored.sum())
        strands = _from_bytes(parts[-1], (count, *shape))
        pixels = np.zeros((tiles, size, size, 3), np.uint8)
        if count:  # Tiles decode apart, so those that were stored can go through as one column.
            column = self._codec.decompress(strands, count * size, size)
            pixels[stored] = to_tiles(column, size)
        return facts.picture(from_tiles(pixels, height, width))

    def freeze(self, pool: Path) -> Path:
        """Writes the model beside a pool. Its name holds its hash, so it replaces no other."""
        folder = pool.with_name(f"{pool.stem}.decoder-{self.hash.hex()}")
        if not folder.exists():
            with scratch_folder(folder) as scratch:
                checkpoints.export(self.checkpoint, scratch / "decoder")
                folder.parent.mkdir(parents=True, exist_ok=True)
                (scratch / "decoder").rename(folder)
        if Model(folder).hash != self.hash:
            raise InputError(f"{folder} holds another decoder than its name says; move it away")
        return folder


_shipped_model = functools.cache(Model)


def decoder_for(wanted: bytes, model: Model | None, shipped: Mapping[bytes, Path]) -> Model:
    """The user's model or a shipped one, whichever has the hash that a pool names."""
    if wanted in shipped and not (model and model.hash == wanted):
        model = _shipped_model(shipped[wanted])
    if model is None or model.hash != wanted:
        given = f", not {model.hash.hex()}" if model else ""
        raise InputError(
            f"it needs the decoder {wanted.hex()}{given}; give --codec the folder "
            f"NAME.decoder-{wanted.hex()} that `semai store` wrote beside the pool"
        )
    return model


def unpack(entry: RecoveredEntry, model: Model | None) -> Restored:
    if len(entry.parts) not in (1, 2):
        raise UnknownFormError
    facts = layered.read_facts(entry.settings[_HASH_BYTES:])
    model = decoder_for(entry.settings[:_HASH_BYTES], model, SHIPPED)
    if model.is_direct:
        raise UnknownFormError
    parts = [part.data for part in entry.parts if part.data is not None]
    return Restored([to_png(model.decode(facts, parts))] if len(parts) == len(entry.parts) else [])


def _stored_tiles(bits: bytes, tiles: int) -> NDArray[np.bool_]:
    if len(bits) != math.ceil(tiles / 8):
        raise InputError("its tiles do not match the size that it declares")
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=tiles).astype(bool)


def _from_bytes(data: bytes, shape: tuple[int, ...]) -> Bases:
    if len(data) != math.ceil(math.prod(shape) / 4):
        raise InputError("its bases do not match the size that it declares")
    bases = (np.frombuffer(data, np.uint8)[:, None] >> _SHIFTS & 3) + np.uint8(A)
    return bases.ravel()[: math.prod(shape)].reshape(shape)


def _to_bytes(strands: Bases) -> bytes:
    """Four bases a byte, the first in the top bits."""
    values = np.pad(strands.ravel() - A, (0, -strands.size % 4)).reshape(-1, 4)
    return (values << _SHIFTS).sum(1, dtype=np.uint8).tobytes()
