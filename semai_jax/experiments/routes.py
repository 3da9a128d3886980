"""How a picture goes to DNA and back while it is scored, and the conditions that it meets."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import jax

from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.codecs.paper.trained import Codec
from semai_jax.dna.bases import Bases
from semai_jax.errors import InputError, require, require_choice
from semai_jax.experiments.profiles import channel_values
from semai_jax.files import PathLike
from semai_jax.images.io import Pixels


@dataclasses.dataclass(frozen=True)
class Conditions:
    """What to change in a route's channel. The profile comes first, and the rest override it."""

    profile: PathLike | None = None
    error_rate: float | None = None
    dropout: float | None = None
    coverage: float | None = None
    spread: float | None = None
    reads: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, f"the seed must be from 0 to 2**32 - 1, not {self.seed}")
        if self.reads:
            require_choice("the choice of reads", self.reads, "mrs", "random", "consensus")
        require(self.coverage != 0, "the coverage must be a number above 0, not 0")
        ChannelSettings(**self.overrides).validate()

    @property
    def overrides(self) -> dict[str, Any]:
        names = "error_rate", "dropout", "coverage", "spread"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def with_setting(self, name: str, value: Any) -> Conditions:
        return dataclasses.replace(self, **{name: value})

    def applied_to(self, channel: ChannelSettings) -> ChannelSettings:
        return dataclasses.replace(channel, **self._from_profile | self.overrides)

    @functools.cached_property
    def _from_profile(self) -> dict[str, Any]:
        return channel_values(self.profile) if self.profile else {}


AS_USUAL = Conditions()


class NoPoolError(InputError):
    """The codec cannot store this picture at this rate."""


@contextlib.contextmanager
def about_picture(path: PathLike) -> Iterator[None]:
    """A route sees only pixels, so its failure needs the file's name."""
    try:
        yield
    except NoPoolError as error:
        raise NoPoolError(f"{path} was not stored: {error}") from error


class Trip(NamedTuple):
    strands: Bases  # [groups, strands a group, length].
    nucleotides: int  # That count towards the rate.
    decoded: list[Pixels | None]  # For each of the conditions; None if nothing came back.


class Route(Protocol):
    """A codec, with a way to read its DNA."""

    mode: str
    extract: bool

    def prepare(self, pixels: Pixels) -> Pixels:
        """The picture that the codec is given."""

    def channel(self, conditions: Conditions) -> ChannelSettings:
        """What the DNA meets under these conditions."""

    def reads(self, conditions: Conditions) -> str:
        """What the decoder gets of it."""

    def send(self, pixels: Pixels, number: int, conditions: Sequence[Conditions]) -> Trip:
        """Writes a picture once, and reads it under each condition. Its number seeds the errors."""


class CodecRoute:
    """One of the paper's systems, as the paper has it: each read's strand is known for free."""

    def __init__(self, codec: Codec, mode: str | None = None, extract: bool | None = None) -> None:
        self._codec = copy.copy(codec)  # It shares the compiled programs, and has its own mode.
        self.mode = self._codec.mode = mode or codec.mode
        self.extract = codec.extract if extract is None else extract
        require_choice("the mode", self.mode, "tiles", "resize")

    def prepare(self, pixels: Pixels) -> Pixels:
        return self._codec.prepare(pixels)

    def channel(self, conditions: Conditions) -> ChannelSettings:
        return conditions.applied_to(self._codec.network.channel)

    def reads(self, conditions: Conditions) -> str:
        return conditions.reads or self._codec.network.channel.select

    def send(self, pixels: Pixels, number: int, conditions: Sequence[Conditions]) -> Trip:
        strands, decoded = self._codec.compress(pixels), []
        for each in conditions:
            key = jax.random.fold_in(jax.random.key(each.seed), number)
            reads = self._codec.read(strands, key, select=each.reads, channel=self.channel(each))
            decoded.append(self._codec.decompress(reads, *pixels.shape[:2]))
        return Trip(strands, strands.size, list(decoded))
