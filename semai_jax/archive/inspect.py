"""What a pool holds, and what ordering it takes."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from semai_jax.archive.contents import StoredFile, stored_files, table
from semai_jax.archive.names import printable
from semai_jax.dna.bases import to_text
from semai_jax.dna.ragged import Reads
from semai_jax.errors import InputError, UsageError
from semai_jax.files import PathLike
from semai_jax.pool.decoding.decode import Decoded, decode
from semai_jax.pool.primers import Primers, PrimersLike, primers_or_default
from semai_jax.pool.reads import read_batches
from semai_jax.pool.simulation.profiles import PROFILES, coverage_to_order
from semai_jax.pool.trim import trim
from semai_jax.pool.writing import screen


@dataclasses.dataclass(frozen=True)
class InspectReport:
    files: list[StoredFile]
    format_version: int
    oligos: int
    oligo_length: int  # The longest.
    nucleotides: int  # Between the primers.
    nucleotides_with_primers: int
    bits_per_nucleotide: float
    primers: str
    constraints: screen.Constraints
    coverage_to_order: dict[str, int]  # Reads per oligo, for each kind of sequencer.
    cost: float | None
    faults: list[str]  # What is wrong with this copy of the pool.

    def __str__(self) -> str:
        coverage = ", ".join(
            f"{name} {times}x ({times * self.oligos:,} reads)"
            for name, times in self.coverage_to_order.items()
        )
        lines = [
            f"{table(self.files)}\n",
            f"Oligos       {self.oligos:,} of {self.oligo_length} nt, "
            f"format version {self.format_version}",
            f"Nucleotides  {self.nucleotides_with_primers:,} with primers, {self.nucleotides:,} "
            f"without, at {self.bits_per_nucleotide:.3f} bits each",
            f"Primers      {self.primers}",
            f"Constraints  {self.constraints}",
            f"Coverage     {coverage}",
        ]
        if self.cost is not None:
            lines.append(f"Cost         {self.cost:,.2f}")
        return "\n".join(lines + [f"Fault        {fault}" for fault in self.faults])


def inspect(
    pool: PathLike, *, price: float | None = None, primers: PrimersLike = None
) -> InspectReport:
    """Decodes a pool's own file, and measures its oligos.

    Args:
      pool: what `store` wrote.
      price: of one nucleotide, in any currency. The primers are paid for too.
      primers: as for `store`. By default, the usual ones, or else the ends that all oligos share.
    """
    if price is not None and not 0 <= price < math.inf:
        raise UsageError(f"the price must be a number, 0 or more, not {price:g}")
    flanks = primers_or_default(primers)
    batches = [_refuse_reads(pool, batch, flanks) for batch in read_batches(pool)]
    for guess in itertools.chain([flanks], [] if primers else _shared_ends(batches)):
        inserts = [trim(batch, guess).inserts for batch in batches]
        decoded = decode(inserts, noisy=False)
        if decoded.pools or decoded.unreadable:
            break
    if not decoded.pools:
        reason = "; ".join(map(str, decoded.unreadable)) or "it is not a pool from `semai store`"
        raise InputError(f"{pool}: {reason} (for sequencing reads, use `semai retrieve`)")

    files = [f for found in decoded.pools for f in stored_files(found.identity, found.description)]
    oligos = sum(map(len, batches))
    nucleotides = sum(len(batch.bases) for batch in inserts)
    with_primers = sum(len(batch.bases) for batch in batches)
    descriptions = [found.description for found in decoded.pools]
    return InspectReport(
        files=files,
        format_version=max(description.version for description in descriptions),
        oligos=oligos,
        oligo_length=max(int(batch.lengths.max()) for batch in batches),
        nucleotides=nucleotides,
        nucleotides_with_primers=with_primers,
        bits_per_nucleotide=8 * sum(file.bytes for file in files) / nucleotides,
        primers=str(guess),
        constraints=screen.measure(batches, inserts, guess),
        coverage_to_order={
            name: max(coverage_to_order(each, PROFILES[name]) for each in descriptions)
            for name in ("illumina", "nanopore")
        },
        cost=None if price is None else price * with_primers,
        faults=list(_faults(decoded, oligos)),
    )


def _refuse_reads(pool: PathLike, batch: Reads, primers: Primers) -> Reads:
    """An order has no qualities, and all of its oligos are on one strand."""
    flipped = trim(batch.sample(200), primers).flipped
    if batch.qualities is not None or min(flipped.sum(), (~flipped).sum()) > len(flipped) / 10 + 1:
        raise InputError(f"{pool} holds sequencing reads, not an order; use `semai retrieve`")
    return batch


def _shared_ends(batches: list[Reads]) -> Iterator[Primers]:
    """A few oligos may share a base or two more than their primers, so shorter ends follow."""
    length = int(batches[0].lengths[0])
    if any((batch.lengths != length).any() for batch in batches):
        return
    first = batches[0][0]
    shared = np.all([(b.bases.reshape(len(b), length) == first).all(0) for b in batches], axis=0)
    if shared.all():
        return
    left, right = int(shared.argmin()), int(shared[::-1].argmin())
    for opening, closing in itertools.product(
        range(left, max(left - 3, 0), -1), range(right, max(right - 3, 0), -1)
    ):
        try:
            yield Primers(to_text(first[:opening]), to_text(first[length - closing :]))
        except UsageError:
            continue


def _faults(decoded: Decoded, oligos: int) -> Iterator[str]:
    yield from map(str, decoded.unreadable)
    intact = 0
    for found in decoded.pools:
        intact += found.oligos_intact
        if lacking := max(0, found.description.oligos - found.oligos_intact):
            yield f"pool {found.report.pool} has oligos missing or altered: {lacking:,}"
        for entry in found.entries:
            if any(part.data is None for part in entry.parts):
                yield f"{printable(entry.name)} cannot be decoded in full"
    if oligos > intact:
        yield f"sequences that are altered, repeated or foreign: {oligos - intact:,}"
