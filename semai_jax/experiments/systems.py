"""What `evaluate` can score: models by their folder, name or object, and two classical codecs."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from semai_jax.codecs.paper.trained import Codec
from semai_jax.errors import UsageError, require
from semai_jax.experiments.routes import CodecRoute, Route
from semai_jax.training import checkpoints
from semai_jax.training.checkpoints import Checkpoint
lazy from semai_jax.experiments.pool_route import PoolRoute

BASELINES = ("layered", "jpeg")


class System(NamedTuple):
    name: str
    codec: Codec | Checkpoint | str  # The paper's kind; a direct codec; or one of BASELINES.

    @property
    def own_rate(self) -> float | None:
        """None if it serves any rate, as those that write a real pool do."""
        return self.codec.network.codec.rate if isinstance(self.codec, Codec) else None

    def route(self, rate: float, mode: str | None, extract: bool | None) -> Route:
        if isinstance(self.codec, Codec):
            return CodecRoute(self.codec, mode, extract)
        require(mode in (None, "tiles"), f"{self.name} stores pictures at full size, as tiles")
        return PoolRoute(self.codec, rate, bool(extract))


def open_system(model: Any, name: str | None = None) -> System:
    """From what `restore` takes or gives, or from the name of a baseline."""
    if isinstance(model, Codec):
        return System(name or type(model.network).__name__, model)
    if isinstance(model, str | os.PathLike):
        source = os.fspath(model)
        if source in BASELINES and not Path(source, "checkpoints").exists():
            return System(name or source, source)
        checkpoint = checkpoints.load(source)
        is_direct = checkpoint.config["model"] == "direct"
        return System(name or source, checkpoint if is_direct else Codec.of(checkpoint, source))
    held = getattr(model, "checkpoint", None)
    if isinstance(held, Checkpoint) and held.config["model"] == "direct":
        return System(name or "direct", held)
    raise UsageError(f"a {type(model).__name__} is not a DNA codec, or the folder of one")
