"""What an order holds, and what ordering and reading it take."""

from pathlib import Path

from semai_jax.archive.contents import bits_per_nucleotide, listing, note_of
from semai_jax.archive.inspect_report import InspectedGroup, InspectReport
from semai_jax.archive.orders import Group, Order, batched, load_order
from semai_jax.archive.tube_page import tube_page
from semai_jax.files import PathLike
from semai_jax.pages.files import check_page_path, write_page
from semai_jax.pool.loose.format import ordered_oligos, rosters_of
from semai_jax.pool.planning.costs import check_price
from semai_jax.pool.planning.coverage import Forecast
from semai_jax.pool.primers import PrimersLike, pair_number
from semai_jax.pool.simulation.profiles import PROFILES
from semai_jax.pool.writing import screen

_SEQUENCERS = ("illumina", "nanopore")


def inspect(
    pool: PathLike,
    *,
    price: float | None = None,
    primers: PrimersLike = None,
    out: PathLike | None = None,
    force: bool = False,
) -> InspectReport:
    """Decodes an order's own file, and measures its oligos.

    Args:
      pool: what `store` wrote.
      price: of one nucleotide, in any currency. The primers are paid for too.
      primers: as for `store`. By default, those that we ship, or else the ends that oligos share.
      out: a web page to print and keep with the tube.
      force: overwrite `out`.
    """
    check_price(price or 0)
    if out is not None:
        check_page_path(out, force=force, inputs=pool)
    order = load_order(pool, primers)
    descriptions = [group.pool.description for group in order.groups]
    files = [file for group in order.groups for file in listing(group.pool)]
    nucleotides = sum(len(kind.inserts.bases) for kind in order.kinds)
    forecasts = {name: Forecast(PROFILES[name]) for name in _SEQUENCERS}
    coverages = {name: each.least_coverage(descriptions) for name, each in forecasts.items()}
    if any(map(rosters_of, descriptions)):  # A direct picture gains from every strand that is read.
        coverages = {name: c and max(c, PROFILES[name].coverage) for name, c in coverages.items()}
    written = sum(map(ordered_oligos, descriptions))
    report = InspectReport(
        files=files,
        groups=[_described(group) for group in order.groups],
        format_version=max(description.version for description in descriptions),
        oligos=len(order.oligos),
        oligo_length=int(order.oligos.lengths.max()),
        nucleotides=nucleotides,
        nucleotides_with_primers=len(order.oligos.bases),
        bits_per_nucleotide=bits_per_nucleotide(files, nucleotides),
        primers=str(order.groups[0].primers),
        constraints=_constraints(order),
        coverage_to_order=coverages,
        reads_to_order={name: forecasts[name].reads(c, written) for name, c in coverages.items()},
        cost=None if price is None else price * len(order.oligos.bases),
        faults=[*order.lacks(), *order.extras()],
        out=None if out is None else Path(out),
    )
    if out is not None:
        write_page(tube_page(report, Path(pool).name), out, force=force)
    return report


def _described(group: Group) -> InspectedGroup:
    return InspectedGroup(
        number=group.number,
        name=group.name,
        pool=group.pool.report.pool,
        oligos=ordered_oligos(group.pool.description),
        primers=str(group.primers),
        primers_to_order=group.primers.as_ordered,
        pair=pair_number(group.primers),
        note=note_of(group.pool),
    )


def _constraints(order: Order) -> screen.Constraints:
    each = [
        screen.measure(batched(kind.oligos), batched(kind.inserts), kind.primers)
        for kind in order.kinds
    ]
    return screen.Constraints(
        longest_run=max(worst.longest_run for worst in each),
        gc_min=min(worst.gc_min for worst in each),
        gc_max=max(worst.gc_max for worst in each),
        primer_distance=min(worst.primer_distance for worst in each),
    )
