"""The knowledge base: SAM's segments and embeddings, kept on disk to be computed only once."""

import dataclasses
import functools
import hashlib
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from semai_jax.files import PathLike, output_file
from semai_jax.images.io import Pixels
from semai_jax.runtime import cache_folder
from semai_jax.semantic.segments import SamSettings, Segmenter, Segments, squeeze

_FORMAT = 1  # Raise it whenever the same settings would give other segments.


class KnowledgeBase:
    """Segments by picture content and SAM settings. SAM is loaded only for a new picture."""

    def __init__(self, settings: SamSettings, folder: PathLike | None = None) -> None:
        settings.validate()
        self.settings = settings
        # A folder may be given other weights under the same name.
        files = sorted(Path(settings.model).glob("*.safetensors"))
        stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        about = json.dumps([_FORMAT, dataclasses.asdict(settings), stamps], sort_keys=True)
        self.folder = Path(folder or cache_folder() / "segments", _name(about.encode()))

    @functools.cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.settings)

    def __call__(self, pixels: Pixels) -> Segments:
        """The segments of [height, width, 3] pixels."""
        seen = squeeze(pixels, self.settings.size)
        entry = self.folder / f"{_name(seen.tobytes())}.npz"
        try:
            with entry.open("rb") as file, np.load(file) as arrays:
                return Segments(*(arrays[name] for name in Segments._fields))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            pass  # Missing or damaged, so computed again.
        segments = self.segmenter(seen)
        # Entries show what the photographs show, so only their owner may read them.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with output_file(entry, force=True) as scratch:
            np.savez_compressed(scratch, **segments._asdict())
        return segments


def _name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
