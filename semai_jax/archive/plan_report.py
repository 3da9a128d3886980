"""What `plan` found."""

import dataclasses
from pathlib import Path

from semai_jax.pool.planning.costs import Choice

_SHOWN = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)  # The losses in the printed table.


@dataclasses.dataclass(frozen=True)
class GroupPlan:
    """For one group that is read alone. Reads carried over from the others come on top."""

    number: int
    name: str
    oligos: int
    coverage: float | None
    reads: int | None


@dataclasses.dataclass(frozen=True)
class PlanReport:
    profile: str
    error_rate: float
    spread: float
    dropout: float
    usable_share: float
    coverage: float | None  # The least that returns everything 99 times in 100; None if none does.
    reads: int | None
    unrecoverable_share: float  # The oligos that the greatest coverage would not give.
    as_stored: Choice
    cheapest: Choice | None  # None without prices, or if nothing would do.
    choices: list[Choice]  # The same bytes, stored with each `--loss`.
    groups: list[GroupPlan]
    out: Path | None

    @property
    def run(self) -> str:
        usable = f", {self.usable_share:.0%} of the reads usable" * (self.usable_share < 1)
        return (
            f"{self.profile}: {100 * self.error_rate:.3g}% errors, a spread of {self.spread:.3g}, "
            f"{100 * self.dropout:.3g}% of the oligos lost{usable}"
        )

    @property
    def verdict(self) -> str:
        if self.coverage is not None:
            return (
                f"A coverage of {self.coverage:g}x, or {self.reads:,} reads, "
                "returns everything 99 times in 100."
            )
        return (
            f"No coverage would do. Even with the most reads, about "
            f"{self.unrecoverable_share:.1%} of the oligos would not be recovered, and this order "
            f"was stored with --loss {self.as_stored.loss:g}."
        )

    @property
    def advice(self) -> str:
        possible = [choice for choice in self.choices if choice.coverage is not None]
        if best := self.cheapest:
            now = "" if self.as_stored.cost is None else f", against {self.as_stored.cost:,.2f} now"
            if best == self.as_stored:
                return (
                    f"No other --loss is cheaper: this order costs {best.cost:,.2f} with its reads."
                )
            return (
                f"The cheapest is --loss {best.loss:g} at {best.coverage:g}x, "
                f"for {best.cost:,.2f}{now}."
            )
        if self.coverage is not None:
            return "Give --price and --read-price to find the cheapest --loss."
        if possible:
            return f"Store the files again with --loss {possible[0].loss:g} or more."
        return "No --loss would do either. Use shorter oligos, or a better synthesis."

    @property
    def caution(self) -> str:
        return (
            f"This allows for the loss of only {100 * self.dropout:.3g}% of the oligos. "
            "For DNA that will age, raise --dropout."
        )

    @property
    def choice_table(self) -> list[list[str]]:
        """A heading, and the choices that are worth a line."""
        shown = {choice.loss: choice for choice in self.choices if choice.loss in _SHOWN}
        shown |= {choice.loss: choice for choice in (self.as_stored, self.cheapest) if choice}
        priced = self.as_stored.synthesis_cost is not None
        rows = [
            ["--loss", "Oligos", "Coverage", "Reads"]
            + ["Synthesis", "Sequencing", "Total"] * priced
        ]
        for loss, choice in sorted(shown.items()):
            costs = [choice.synthesis_cost, choice.sequencing_cost, choice.cost] * priced
            rows.append(
                [f"{loss:g}", f"{choice.oligos:,}", *_reading(choice)]
                + ["-" if cost is None else f"{cost:,.2f}" for cost in costs]
            )
        return rows

    @property
    def group_table(self) -> list[list[str]]:
        rows = [[str(g.number), f"{g.oligos:,}", *_reading(g), g.name] for g in self.groups]
        return [["Group", "Oligos", "Coverage", "Reads", "Name"], *rows]

    def __str__(self) -> str:
        sections = [f"{self.run}.\n{self.verdict}\n{self.advice}"]
        sections.append("\n".join(_aligned(row) for row in self.choice_table))
        sections.append(self.caution)
        if len(self.groups) > 1:
            rows = (f"{_aligned(row[:-1])}  {row[-1]}" for row in self.group_table)
            sections.append("\n".join(["To read one group alone:", *rows]))
        return "\n\n".join(sections + [f"Wrote {self.out}."] * bool(self.out))


def _reading(needs: Choice | GroupPlan) -> list[str]:
    if needs.coverage is None:
        return ["none", "-"]
    return [f"{needs.coverage:g}x", f"{needs.reads:,}"]


def _aligned(row: list[str]) -> str:
    return f"{row[0]:6}" + "".join(f" {cell:>12}" for cell in row[1:])
