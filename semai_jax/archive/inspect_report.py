"""What `inspect` found."""

import dataclasses
from pathlib import Path

from semai_jax.archive.contents import StoredFile, table
from semai_jax.pool.writing.screen import Constraints


@dataclasses.dataclass(frozen=True)
class InspectedGroup:
    """One pool of the order."""

    number: int
    name: str
    pool: str
    oligos: int
    primers: str  # As on the written strand.
    primers_to_order: tuple[str, str]  # The forward and the reverse one, each from 5' to 3'.
    pair: int | None  # Their number, if they are among the pairs for a shared tube.
    note: str


@dataclasses.dataclass(frozen=True)
class InspectReport:
    files: list[StoredFile]
    groups: list[InspectedGroup]
    format_version: int
    oligos: int
    oligo_length: int  # The longest.
    nucleotides: int  # Between the primers.
    nucleotides_with_primers: int
    bits_per_nucleotide: float
    primers: str  # The first group's.
    constraints: Constraints
    coverage_to_order: dict[str, float | None]  # As `plan` gives it, for each kind of sequencer.
    reads_to_order: dict[str, int | None]
    cost: float | None
    faults: list[str]  # What is wrong with this copy of the pool.
    out: Path | None

    def __str__(self) -> str:
        coverage = ", ".join(
            f"{name} at least {times:g}x ({self.reads_to_order[name]:,} reads)"
            if times is not None
            else f"{name} none would do (see `semai plan`)"
            for name, times in self.coverage_to_order.items()
        )
        notes = dict.fromkeys(group.note for group in self.groups)
        lines = [
            f"{table(self.files)}\n",
            *(f"Note         {line}" for note in notes for line in note.splitlines()),
            f"Oligos       {self.oligos:,} of {self.oligo_length} nt, "
            f"format version {self.format_version}",
            f"Nucleotides  {self.nucleotides_with_primers:,} with primers, {self.nucleotides:,} "
            f"without, at {self.bits_per_nucleotide:.3f} bits each",
            *self._primer_lines(),
            f"Constraints  {self.constraints}",
            f"Coverage     {coverage}",
        ]
        if self.cost is not None:
            lines.append(f"Cost         {self.cost:,.2f}")
        if self.out is not None:
            lines.append(f"Page         {self.out}")
        return "\n".join(lines + [f"Fault        {fault}" for fault in self.faults])

    def _primer_lines(self) -> list[str]:
        def to_order(group: InspectedGroup) -> str:
            return "forward {}, reverse {}".format(*group.primers_to_order)

        if len(self.groups) == 1:
            return [f"Primers      {self.primers}", f"To order     {to_order(self.groups[0])}"]
        return [f"Group {g.number:<6} {to_order(g)}  {g.name}" for g in self.groups]
