"""A researcher's own encoder, decoder, channel or loss, in place of SemAI-DNA's.

A checkpoint holds only a description of each. The objects always come from the caller's own code,
and nothing is ever imported by a name that was read from a file.
"""

import dataclasses
import functools
from collections.abc import Callable

import flax.linen as nn
from jax import Array
from jax.typing import ArrayLike

from semai_jax.codecs.paper.settings import ChannelSettings, PartNames
from semai_jax.errors import UsageError, require


def _described(part: object) -> str:
    """Its name, with those of its attributes that are plain values, such as Wide(features=48)."""
    values = {}
    if isinstance(part, functools.partial):
        values = part.keywords
        part = part.func
    elif dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = (field.name for field in dataclasses.fields(part))
        values = {name: getattr(part, name) for name in fields if name not in ("name", "parent")}
    name = getattr(part, "__name__", type(part).__name__)
    plain = [f"{key}={value!r}" for key, value in values.items() if _is_plain(value)]
    return f"{name}({', '.join(plain)})" if plain else name


def _is_plain(value: object) -> bool:
    """Whether it is written the same in every process, as a function's address is not."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, str)


@dataclasses.dataclass(frozen=True)
class Parts:
    """Each part that is None stays as it is in the config's model.

    Attributes:
      encoder: a Flax module, called with (tiles, train). It maps [batch, size, size, 3] pixels on
        the 0-255 scale to [batch, size / 4, size / 4, codec.channels] logits, one for each base.
      decoder: a Flax module, called with (reads, train). It maps [batch, strands, keep_reads,
        strand_length] bases 1-4 as floats, with 0 for none, to pixels like the encoder's input.
      channel: a function with the arguments and the result of `reading.read_strand`.
      loss: a function from (tiles, decoded tiles, strands) to the number that training lowers.
    """

    encoder: nn.Module | None = None
    decoder: nn.Module | None = None
    channel: Callable[[Array, Array, ArrayLike, ChannelSettings], Array] | None = None
    loss: Callable[[Array, Array, Array], Array] | None = None

    def __post_init__(self) -> None:
        for name, part in (("encoder", self.encoder), ("decoder", self.decoder)):
            require(
                part is None or isinstance(part, nn.Module),
                f"the {name} must be an instance of a flax.linen module, not {_described(part)}",
            )
        for name, function in (("channel", self.channel), ("loss", self.loss)):
            require(
                function is None or (callable(function) and not isinstance(function, nn.Module)),
                f"the {name} must be a function with no weights, not {_described(function)}",
            )

    @property
    def names(self) -> PartNames:
        given = {role: part for role, part in vars(self).items() if part is not None}
        return PartNames(**{role: _described(part) for role, part in given.items()})


NO_PARTS = Parts()


def require_parts(trained: PartNames, given: PartNames, source: object, *roles: str) -> None:
    """Refuses a model whose parts in these roles were not the given ones."""
    for role in roles:
        theirs, ours = getattr(trained, role), getattr(given, role)
        if theirs and not ours:
            raise missing(source, role, theirs)
        require(
            theirs == ours,
            f"{source} was trained with {theirs or 'the usual one'} as its {role}, not {ours}",
        )


def missing(source: object, role: str, name: str) -> UsageError:
    return UsageError(
        f"{source} was trained with a custom {role}, {name}; "
        f"give it from Python, as parts=semai_jax.Parts({role}=...)"
    )
