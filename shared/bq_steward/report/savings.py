"""The page's headline: what retiring and routing would save together."""

from collections.abc import Sequence
from dataclasses import dataclass

from bq_steward.report.contents import Contents
from bq_steward.runtime.wording import money

DAYS_A_MONTH = 30


@dataclass(frozen=True)
class Savings:
    """Estimates for a month. A part is None where its job is off or has no prices."""

    currency: str
    retiring: float | None
    routing: float | None
    #: A mart that is retired saves nothing more by moving, so the parts do not simply add up.
    at_least: float
    at_most: float

    def __str__(self) -> str:
        low, high = (
            money(each, self.currency, cents=False) for each in (self.at_least, self.at_most)
        )
        return high if low == high else f"{low} to {high}"


def estimate_savings(contents: Contents) -> Savings | None:
    scan, pricing = contents.scan, contents.pricing
    retiring = scan.summary.monthly_cost if scan else None
    routing = pricing.estimate.saving_against_today * DAYS_A_MONTH if pricing else None
    if retiring is None and routing is None:
        return None
    moved = {mart.table for mart in pricing.marts if mart.route != mart.today} if pricing else set()
    twice = sum(f.compute_cost or 0 for f in scan.candidates if f.table in moved) if scan else 0
    # New routes can cost more than today's, to keep a mart eligible. That is no saving to add.
    gain = max(routing or 0, 0)
    total = (retiring or 0) + gain
    currency = contents.config.prices.currency
    return Savings(currency, retiring, routing, total - min(twice, gain), total)


def total_savings(parts: Sequence[Contents]) -> Savings | None:
    """None where they do not add up: two currencies, or two files that may cover one table."""
    found = [(part.config.location.casefold(), estimate_savings(part)) for part in parts]
    places = [place for place, saving in found if saving]
    savings = [saving for _, saving in found if saving]
    if len({each.currency for each in savings}) != 1 or len(set(places)) < len(places):
        return None

    def added(amounts: list[float | None]) -> float | None:
        known = [amount for amount in amounts if amount is not None]
        return sum(known) if known else None

    return Savings(
        savings[0].currency,
        added([each.retiring for each in savings]),
        added([each.routing for each in savings]),
        sum(each.at_least for each in savings),
        sum(each.at_most for each in savings),
    )
