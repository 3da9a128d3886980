"""The two fixed sequences that flank every oligo of a pool."""

import contextlib
import csv
import dataclasses
import re
from collections.abc import Sequence
from importlib import resources
from typing import cast

from rapidfuzz.distance import Levenshtein

from semai_jax.dna.bases import from_text, reverse_complement, to_text
from semai_jax.errors import UsageError

MIN_LENGTH = 12  # A shorter primer turns up by chance in most reads, once errors are allowed.
MAX_LENGTH = 60  # The search holds a primer in one 64-bit word.
_MIN_STRAND_DISTANCE = 4


def on_other_strand(primer: str) -> str:
    return to_text(reverse_complement(from_text(primer)))


@dataclasses.dataclass(frozen=True)
class Primers:
    """Both as they appear on the written strand: an oligo is `left + insert + right`.

    The reverse primer that a laboratory orders is the reverse complement of `right`.
    """

    left: str
    right: str
    # Set for flanks that were found in reads, which may be one adapter at both ends.
    may_mirror: bool = dataclasses.field(default=False, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for side in ("left", "right"):
            primer = "".join(getattr(self, side).split()).upper()
            if stray := re.search("[^ACGT]", primer):
                raise UsageError(f"the {side} primer holds {stray[0]!r}; use only A, C, G and T")
            if not MIN_LENGTH <= len(primer) <= MAX_LENGTH:
                raise UsageError(
                    f"the {side} primer has {len(primer)} bases; "
                    f"it needs {MIN_LENGTH} to {MAX_LENGTH}"
                )
            object.__setattr__(self, side, primer)
        distance = Levenshtein.distance(self.left, on_other_strand(self.right))
        if distance < _MIN_STRAND_DISTANCE and not self.may_mirror:
            raise UsageError(
                "the right primer is the left one's reverse complement, or nearly, "
                "so a read's strand could not be told; choose two different primers"
            )

    @property
    def other_strand(self) -> tuple[str, str]:
        """What a read of the complementary strand starts and ends with."""
        return on_other_strand(self.right), on_other_strand(self.left)

    @property
    def as_ordered(self) -> tuple[str, str]:
        """The forward and the reverse primer that a laboratory orders, each from 5' to 3'."""
        return self.left, on_other_strand(self.right)

    def turned(self) -> Primers:
        return Primers(*self.other_strand, may_mirror=self.may_mirror)

    def readings(self) -> list[Primers]:
        """The pairs that someone may mean by this: as written, as ordered for PCR, or exchanged."""
        pairs = [
            (self.left, self.right),
            (self.left, on_other_strand(self.right)),
            (self.right, self.left),
        ]
        readings = []
        for pair in pairs:
            with contextlib.suppress(UsageError):
                readings.append(Primers(*pair))
        return readings

    def __str__(self) -> str:
        return f"{self.left},{self.right}"


# Pools already synthesised depend on these: never change them. docs/reads.md gives their design.
DEFAULT = Primers("ACCGACCTTGCTAATGTGAG", "GTTGGTGTCAATCCACAAGC")


def _designed_pairs() -> tuple[Primers, ...]:
    table = resources.files("semai_jax.pool").joinpath("primer_pairs.csv").read_text()
    rows = csv.DictReader(table.splitlines())
    return tuple(Primers(row["forward"], on_other_strand(row["reverse"])) for row in rows)


# For pools that share a tube. These never change either. docs/random-access.md gives their design.
PAIRS: Sequence[Primers] = _designed_pairs()
_NUMBERS = {
    either: number for number, pair in enumerate(PAIRS, 1) for either in (pair, pair.turned())
}


def pair_number(primers: Primers) -> int | None:
    """Which of PAIRS these are, on either strand, counted from 1."""
    return _NUMBERS.get(primers)


PrimersLike = Primers | str | Sequence[str] | None


def primers_or_default(given: PrimersLike) -> Primers:
    """Takes "LEFT,RIGHT" or a pair, in either letter case."""
    if given is None or isinstance(given, Primers):
        return given or DEFAULT
    pair = given.split(",") if isinstance(given, str) else given
    if len(pair) != 2:
        raise UsageError(f"give two primers, as LEFT,RIGHT, not {given!r}")
    return Primers(*pair)


def all_primers(given: PrimersLike | Sequence[PrimersLike]) -> list[Primers]:
    """Takes no pair, one, or a list of them."""
    if given is None:
        return []
    if isinstance(given, str | Primers) or any(isinstance(p, str) and "," not in p for p in given):
        return [primers_or_default(cast(PrimersLike, given))]
    return [primers_or_default(pair) for pair in given]
