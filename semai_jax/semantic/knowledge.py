"""The knowledge base: SAM's segments and embeddings, kept on disk to be computed only once."""

import dataclasses
import functools
import io
import json
from pathlib import Path

import numpy as np

from semai_jax.cache import Cache, digest
from semai_jax.images.io import Pixels
from semai_jax.semantic.segments import SamSettings, Segmenter, Segments, squeeze

_FORMAT = 1  # Raise it whenever the same settings would give other segments.


class KnowledgeBase:
    """Segments by picture content and SAM settings. SAM is loaded only for a new picture."""

    def __init__(self, settings: SamSettings) -> None:
        settings.validate()
        self.settings = settings
        # A folder may be given other weights under the same name.
        files = sorted(Path(settings.model).glob("*.safetensors"))
        stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        about = json.dumps([_FORMAT, dataclasses.asdict(settings), stamps], sort_keys=True)
        self.fingerprint = digest(about.encode())
        self.cache = Cache("segments")

    @functools.cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.settings)

    def __call__(self, pixels: Pixels) -> Segments:
        """The segments of [height, width, 3] pixels."""
        seen = squeeze(pixels, self.settings.size)
        stored = self.cache.fetch(self.entry(seen), lambda: _packed(self.segmenter(seen)))
        return Segments(**np.load(io.BytesIO(stored)))

    def entry(self, pixels: Pixels) -> str:
        """The name that a picture's segments are kept under."""
        return digest(self.fingerprint.encode(), squeeze(pixels, self.settings.size).tobytes())

    def keep(self, entry: str, segments: Segments) -> None:
        """Adds what another host has found."""
        self.cache.fetch(entry, lambda: _packed(segments))


def _packed(segments: Segments) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, **segments._asdict())
    return file.getvalue()
