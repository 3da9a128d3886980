"""What sequencing runs are like: by name, or as one was measured."""

import dataclasses
import json
import logging
import math
import os
from pathlib import Path
from typing import Any

from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike, as_paths, read_text
from semai_jax.pool.writing.parity import binomial_tail

_log = logging.getLogger(__name__)

MAX_ERROR_RATE = 0.3
_RATES = ("substitution_rate", "insertion_rate", "deletion_rate")
_UNLESS_MEASURED = {"dropout": 0.0, "coverage": 20.0, "usable_share": 1.0, "fragment_share": 0.0}
_MANY_FRAGMENTS = 0.25
_MAX_RUN_BYTES = 1 << 29  # Room for the names of all the oligos of the largest pool.
_MAX_VOTERS = 30
_TIES = 6  # Differences between two reads that the check can settle.


@dataclasses.dataclass(frozen=True)
class Decay:
    """How old strands break, and what the library that is made of their pieces keeps."""

    breaks: float = 0.023  # A base, on each strand apart. The base at a break is lost.
    at_purines: float = 0.9  # The share of the breaks that are at A or G.
    tail: tuple[int, int] = (6, 8)  # The fewest and most C and T added to a piece's 3' end.
    selection: tuple[int, int] = (19, 99)  # Between these lengths, ever more pieces are kept.


@dataclasses.dataclass(frozen=True)
class Profile:
    error_rate: float  # Per base of a read, from synthesis and sequencing together.
    mix: tuple[float, ...]  # Substitutions, insertions and deletions, in proportion.
    coverage: float  # The mean reads of an oligo that was not lost.
    spread: float  # The sigma of the oligos' lognormal abundance.
    dropout: float  # The chance that an oligo is lost outright.
    miscalled: float = 1  # The share of the substitutions that the sequencer makes.
    bursts: float = 0  # The share of synthesis errors that span 2 to 4 bases.
    ragged: float = 0  # The chance that each end of a molecule lacks 1 to 9 bases.
    molecules: float | None = None  # Physical copies of an oligo; None if each read has its own.
    decay: Decay | None = None
    usable_share: float = (
        1  # Of a run's reads. The others are foreign, and no coverage counts them.
    )

    def __post_init__(self) -> None:
        if not 0 <= self.error_rate <= MAX_ERROR_RATE:
            raise UsageError(
                f"the error rate must be a fraction from 0 to {MAX_ERROR_RATE}, "
                f"not {self.error_rate:g}"
            )
        if not 0 < self.coverage < math.inf:
            raise UsageError(f"the coverage must be a number above 0, not {self.coverage:g}")
        if not 0 <= self.dropout < 1:
            raise UsageError(f"the dropout must be a fraction under 1, not {self.dropout:g}")
        if not 0 <= self.spread <= 3:
            raise UsageError(f"the spread must be from 0 to 3, not {self.spread:g}")
        if not 0 < self.usable_share <= 1:
            raise UsageError(
                f"the usable share must be above 0 and at most 1, not {self.usable_share:g}"
            )

    @property
    def rates(self) -> tuple[float, ...]:
        """The substitutions, insertions and deletions of a base."""
        return tuple(self.error_rate * share / sum(self.mix) for share in self.mix)

    def overridden(self, **figures: float | None) -> Profile:
        """With those of the figures that are not None."""
        given: dict[str, Any] = {key: value for key, value in figures.items() if value is not None}
        return dataclasses.replace(self, **given)


PROFILES = {
    "paper": Profile(0.01, (0.17, 0.40, 0.43), coverage=8, spread=0.3, dropout=0),
    "illumina": Profile(0.00085, (0.05, 0.005, 0.03), coverage=8, spread=0.3, dropout=0.004),
    # A sigma of 0.6 is the coefficient of variation of 0.66 seen in nanopore runs.
    "nanopore": Profile(0.058, (1.7, 1.9, 2.2), coverage=30, spread=0.6, dropout=0.004),
    # A sigma of 0.66 is a coefficient of variation of 0.74.
    "electrochemical": Profile(
        0.014, (0.9, 0.1, 0.4), coverage=15, spread=0.66, dropout=0.02, miscalled=0.05 / 0.9
    ),
    # The two challenges of Gimpel, Stark, Heckel and Grass (2024), with 0.2% miscalls.
    "photolithography": Profile(
        0.114,
        (2.7, 1.2, 7.5),
        coverage=50,
        spread=0.44,
        dropout=0,
        miscalled=0.2 / 2.7,
        bursts=0.15,
        ragged=0.37,
        molecules=200,
    ),
    "decay": Profile(
        0.0077,
        (0.7, 0, 0.07),
        coverage=30,
        spread=0.3,
        dropout=0,
        miscalled=0.2 / 0.7,
        molecules=10,
        decay=Decay(),
    ),
}


def load_profile(given: PathLike) -> Profile:
    """A profile by its name, or from a JSON file such as `semai check --json` prints.

    The file needs `substitution_rate`, `insertion_rate`, `deletion_rate` and `spread`. It may have
    `dropout`, `usable_share` and `coverage`, which there is the mean over lost oligos too.
    """
    name = os.fspath(given)
    if name.lower() in PROFILES:
        return PROFILES[name.lower()]
    (path,) = as_paths(given)
    if not path.exists() and not path.suffix:
        raise UsageError(
            f"there is no profile {name!r}; use {', '.join(PROFILES)}, "
            "or a file from `semai check --json`"
        )
    run = _figures(path)
    rates = tuple(run[key] for key in _RATES)
    try:
        profile = Profile(
            error_rate=sum(rates),
            mix=rates if any(rates) else PROFILES["paper"].mix,
            coverage=run["coverage"],
            spread=run["spread"],
            dropout=run["dropout"],
            usable_share=run["usable_share"],
        )
    except UsageError as error:
        raise InputError(f"{path}: {error}") from error
    if run["fragment_share"] > _MANY_FRAGMENTS:
        _log.warning(
            "%.0f%% of the reads in %s held only part of an oligo, but its profile has whole ones; "
            "a run like it will need more coverage than is shown here",
            100 * run["fragment_share"],
            path,
        )
    return dataclasses.replace(profile, coverage=profile.coverage / (1 - profile.dropout))


def _figures(path: Path) -> dict[str, float]:
    not_a_run = f"{path} is not a run's figures, as `semai check --json` prints them"
    if path.stat().st_size > _MAX_RUN_BYTES:
        raise InputError(not_a_run)
    try:
        run = json.loads(read_text(path), parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"{not_a_run}: line {error.lineno} is not JSON") from error
    except RecursionError as error:
        raise InputError(not_a_run) from error
    if not isinstance(run, dict):
        raise InputError(not_a_run)
    figures = {}
    for key in (*_RATES, "spread", *_UNLESS_MEASURED):
        value = _UNLESS_MEASURED.get(key) if run.get(key) is None else run[key]
        if value is None:
            raise InputError(f"{path} gives no {key}, which a profile needs")
        if not (isinstance(value, float) and value >= 0):
            shown = json.dumps(value)[:40]
            raise InputError(f"{path}: {key} must be a number, 0 or more, not {shown}")
        figures[key] = value
    return figures


def reads_per_oligo(error_rate: float, length: int) -> int:
    """The fewest reads that usually give an oligo: by a majority at every base, as a rule."""
    for reads in range(1, _MAX_VOTERS):
        if length * binomial_tail(reads, min(error_rate, 0.5), (reads + 1) // 2) < 0.5:
            return reads
        if reads == 2 and 2 * length * error_rate <= _TIES:
            return reads
    return _MAX_VOTERS
