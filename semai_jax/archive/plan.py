"""How much sequencing an order needs, and which protection would make it cheapest."""

import os
from pathlib import Path

from semai_jax.archive.orders import Group, load_order
from semai_jax.archive.plan_report import GroupPlan, PlanReport
from semai_jax.errors import InputError, require
from semai_jax.files import PathLike
from semai_jax.pages.files import check_page_path, write_page
from semai_jax.pool.loose.format import rosters_of
from semai_jax.pool.planning.costs import Design, Prices, as_stored, check_price, choices
from semai_jax.pool.planning.coverage import Forecast
from semai_jax.pool.primers import PrimersLike
from semai_jax.pool.simulation.profiles import load_profile
lazy from semai_jax.archive.plan_page import plan_page


def plan(
    pool: PathLike,
    *,
    profile: PathLike = "illumina",
    error_rate: float | None = None,
    dropout: float | None = None,
    spread: float | None = None,
    price: float | None = None,
    read_price: float | None = None,
    out: PathLike | None = None,
    primers: PrimersLike = None,
    force: bool = False,
) -> PlanReport:
    """Finds the least coverage that returns all of an order 99 times in 100.

    Args:
      pool: what `store` wrote.
      profile: as for `simulate`. The next three default to its values.
      error_rate: the chance of an error at each base.
      dropout: the chance that an oligo is lost outright, in synthesis or in storage.
      spread: the sigma of the oligos' lognormal abundance.
      price: of one nucleotide, primers included, in any currency.
      read_price: of a million reads, or pairs of them. With both prices, the cheapest `loss` is
        found too.
      out: a web page for the plots.
      primers: as for `inspect`.
      force: overwrite `out`.
    """
    run = load_profile(profile).overridden(error_rate=error_rate, dropout=dropout, spread=spread)
    prices = None
    if price is not None or read_price is not None:
        require(None not in (price, read_price), "give both --price and --read-price, or neither")
        prices = Prices(check_price(price or 0), check_price(read_price or 0))
    if out is not None:
        check_page_path(out, force=force, inputs=[pool, profile])
    order = load_order(pool, primers)
    if fault := next(order.lacks(), None):
        raise InputError(f"{pool} is not the whole order that `store` wrote: {fault}")
    if any(rosters_of(group.pool.description) for group in order.groups):
        raise InputError(
            f"{pool} holds a direct picture, which has no least coverage to plan for; "
            "`semai evaluate direct` shows its quality at a given --coverage"
        )

    forecast = Forecast(run)
    designs = [Design(group.pool.description, group.primers) for group in order.groups]
    descriptions = [design.description for design in designs]
    stored, others = as_stored(designs, forecast, prices), choices(designs, forecast, prices)
    priced = [choice for choice in (stored, *others) if choice.cost is not None]
    report = PlanReport(
        profile=os.fspath(profile),
        error_rate=run.error_rate,
        spread=run.spread,
        dropout=run.dropout,
        usable_share=run.usable_share,
        coverage=stored.coverage,
        reads=stored.reads,
        unrecoverable_share=max(float(forecast.losses(d.length).share[-1]) for d in descriptions),
        as_stored=stored,
        cheapest=min(priced, key=lambda choice: choice.cost or 0, default=None),
        choices=others,
        groups=[_alone(group, forecast) for group in order.groups],
        out=None if out is None else Path(out),
    )
    if out is not None:
        page = plan_page(report, Path(pool).name, forecast.chances(descriptions))
        write_page(page, out, force=force)
    return report


def _alone(group: Group, forecast: Forecast) -> GroupPlan:
    description = group.pool.description
    coverage = forecast.least_coverage([description])
    return GroupPlan(
        number=group.number,
        name=group.name,
        oligos=description.oligos,
        coverage=coverage,
        reads=forecast.reads(coverage, description.oligos),
    )
