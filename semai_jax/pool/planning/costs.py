"""What the same files would take with another `--loss`: more oligos, or more reads."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from semai_jax.errors import InputError, require
from semai_jax.pool.format.description import Description
from semai_jax.pool.planning.coverage import Forecast
from semai_jax.pool.primers import Primers
from semai_jax.pool.writing.plan import Entry, Layout, PartSize, plan, preview_loss

LOSSES = tuple(percent / 100 for percent in (*range(10), *range(10, 30, 2), *range(30, 91, 5)))


class Prices(NamedTuple):
    nucleotide: float
    million_reads: float


class Design(NamedTuple):
    """A pool, as far as its cost goes."""

    description: Description
    primers: Primers

    @property
    def oligo_length(self) -> int:
        return self.description.length + len(self.primers.left) + len(self.primers.right)


@dataclasses.dataclass(frozen=True)
class Choice:
    """One way to store and read some files. It has no reads or cost if no coverage would do."""

    loss: float
    oligos: int
    nucleotides_with_primers: int
    coverage: float | None  # The least that returns everything 99 times in 100.
    reads: int | None
    synthesis_cost: float | None  # The costs are None without prices, too.
    sequencing_cost: float | None
    cost: float | None


def check_price(price: float) -> float:
    require(0 <= price < math.inf, f"a price must be a number, 0 or more, not {price:g}")
    return price


def as_stored(designs: Sequence[Design], forecast: Forecast, prices: Prices | None) -> Choice:
    loss = min(design.description.streams[-1].loss_permille for design in designs) / 1000
    return _choice(loss, designs, forecast, prices)


def choices(designs: Sequence[Design], forecast: Forecast, prices: Prices | None) -> list[Choice]:
    """One for each of LOSSES at which the same bytes still fit their pools."""
    found = []
    for loss in LOSSES:
        with contextlib.suppress(InputError):
            redesigned = [_with_loss(design, loss) for design in designs]
            found.append(_choice(loss, redesigned, forecast, prices))
    return found


def _choice(
    loss: float, designs: Sequence[Design], forecast: Forecast, prices: Prices | None
) -> Choice:
    oligos = sum(design.description.oligos for design in designs)
    nucleotides = sum(design.description.oligos * design.oligo_length for design in designs)
    coverage = forecast.least_coverage(design.description for design in designs)
    reads = forecast.reads(coverage, oligos)
    synthesis = sequencing = cost = None
    if prices:
        synthesis = prices.nucleotide * nucleotides
        if reads is not None:
            sequencing = prices.million_reads * reads / 1e6
            cost = synthesis + sequencing
    return Choice(
        loss=loss,
        oligos=oligos,
        nucleotides_with_primers=nucleotides,
        coverage=coverage,
        reads=reads,
        synthesis_cost=synthesis,
        sequencing_cost=sequencing,
        cost=cost,
    )


def _with_loss(design: Design, loss: float) -> Design:
    """The last stream is the one that `--loss` protects. Any before it hold previews."""
    description = design.description
    losses = [preview_loss(loss)] * (len(description.streams) - 1) + [loss]
    entries = [
        Entry(*entry[:3], [PartSize(part.size, losses[part.stream]) for part in entry.parts])
        for entry in description.entries
    ]
    layout = Layout(design.oligo_length, design.primers, description.label)
    return Design(plan(entries, layout), design.primers)
