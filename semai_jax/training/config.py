"""The settings that every model shares, and configs as plain JSON."""

import dataclasses
import difflib
import math
import os
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

from semai_jax.errors import InputError, UsageError, require, require_choice

# By JAX's names. Its default is bfloat16 on a TPU, TF32 on a recent GPU and float32 on a CPU.
PRECISIONS = {"default": None, "float32": "highest", "bfloat16": "BF16_BF16_F32"}

_HASHED = "_hashed"


@dataclasses.dataclass
class Settings:
    """A config, or a section of one. A mistyped setting is an error, and not a new attribute.

    Settings can be hashed, so `jax.jit` takes them, and modules that hold them, as static. They
    cannot change after that, since `jit` might then run the program for their old values.
    """

    def __init_subclass__(cls) -> None:
        # A dataclass that can change loses its hash, unless it has one of its own.
        cls.__hash__ = Settings.__hash__  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: object) -> None:
        owner = type(self).__name__
        require_setting(owner, name, self.__dataclass_fields__)
        if _HASHED in vars(self):
            raise UsageError(
                f"this {owner} has been hashed, as by jax.jit, so its {name} cannot change; "
                "change a copy.deepcopy of it"
            )
        super().__setattr__(name, os.fspath(value) if isinstance(value, os.PathLike) else value)

    def __hash__(self) -> int:
        vars(self)[_HASHED] = True
        return hash(tuple(self.__getstate__().values()))

    def __getstate__(self) -> dict[str, Any]:
        """The settings alone, so that a copy is free to change."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def validate(self) -> None:
        """Raises UsageError for an impossible value. Overrides skip `__post_init__`."""
        for section in vars(self).values():
            if isinstance(section, Settings):
                section.validate()


@dataclasses.dataclass
class TrainSettings(Settings):
    steps: int = 1000
    batch_size: int = 32  # Over all devices.
    learning_rate: float = 1e-3
    final_learning_rate: float = 0.0
    schedule: str = "cosine"  # Or "step": drop to the final rate at 80% of the steps.
    checkpoint_every: int = 1000
    keep_checkpoints: int = 3
    log_every: int = 50
    optimizer: str = "adam"  # Or "muon".
    weight_decay: float = 0.0  # Of the kernels of 2-D convolutions, times the learning rate.
    precision: str = "default"  # Of a product's operands: or "float32", or "bfloat16".
    init_from: str = ""  # A work directory, a checkpoint or shipped weights, to fine-tune.
    score_every: int = 0  # Steps between held-out scores for TensorBoard; 0 for each checkpoint.


@dataclasses.dataclass
class DataSettings(Settings):
    path: str = ""  # The training data.
    test_path: str = ""  # If empty, test data is held out of `path`.


@dataclasses.dataclass
class Config(Settings):
    """What every config has. A model's own config extends it."""

    model: str = ""  # Its name in `experiments.registry`.
    seed: int = 0
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    train: TrainSettings = dataclasses.field(default_factory=TrainSettings)

    def validate(self) -> None:
        for key, value in flatten(as_json(self)):
            if isinstance(value, int | float):
                require(0 <= value < math.inf, f"{key} must be 0 or more, not {value}")
        require(self.seed < 2**32, f"seed must be below 2**32, not {self.seed}")
        counts = ("steps", "batch_size", "checkpoint_every", "keep_checkpoints", "log_every")
        for name in (*counts, "learning_rate"):
            require(getattr(self.train, name) > 0, f"train.{name} must be above 0")
        require_choice("train.schedule", self.train.schedule, "cosine", "step")
        require_choice("train.optimizer", self.train.optimizer, "adam", "muon")
        require_choice("train.precision", self.train.precision, *PRECISIONS)
        super().validate()

    def continuing(self, begun: Mapping[str, Any]) -> Self:
        """The config with which to resume a run that began with the config `begun`, in JSON.

        Where a config file's defaults have changed, this lets the same command go on as it began.
        """
        return self


def require_setting(owner: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise UsageError(f"{owner} has no setting {name}{hint}")


def require_variant(variant: str, known: str) -> None:
    """For a config file that has a plain form and one other."""
    require(variant in ("", known), f"this config has no variant :{variant}, only :{known}")


def as_json(config: Config) -> dict[str, Any]:
    return dataclasses.asdict(
        config, dict_factory=lambda items: {k: list(v) if type(v) is tuple else v for k, v in items}
    )


def from_json[Kind](kind: type[Kind], values: Mapping[str, Any]) -> Kind:
    """Rebuilds a config. A setting that is newer than the JSON takes its default."""
    types = typing.get_type_hints(kind)
    if unknown := sorted(values.keys() - types.keys()):
        raise InputError(f"this version has no setting {unknown[0]}; upgrade semai_jax")

    def rebuilt(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return from_json(types[name], value)
        return tuple(value) if isinstance(value, list) else value

    return kind(**{name: rebuilt(name, value) for name, value in values.items()})


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields ("train.steps", 1000) and the like."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
