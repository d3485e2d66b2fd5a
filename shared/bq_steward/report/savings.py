"""The page's headline: what was saved, and what is still to be had. No dollar counts twice."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace

from bq_steward.pricing import ToBeHad
from bq_steward.report.contents import Contents, leaving
from bq_steward.runtime.wording import money

DAYS_A_MONTH = 30


@dataclass(frozen=True)
class Savings:
    """Estimates. A part is None where its job is off, has no prices or could not be read."""

    currency: str
    #: For a month, each if it were done alone.
    retiring: float | None
    routing: float | None
    #: Both are what the two save together: a mart that is retired saves nothing more by moving.
    at_least: float
    at_most: float
    #: So far, by the ledger.
    saved: float | None = None
    #: For a month, the advice included, in the parts of `pricing savings`.
    still_to_be_had: ToBeHad | None = None

    def __str__(self) -> str:
        had = self.still_to_be_had
        return money(had.total if had else self.at_most, self.currency, cents=False)


def estimate_savings(contents: Contents) -> Savings | None:
    scan, pricing, prospects = contents.scan, contents.pricing, contents.prospects
    retiring = scan.summary.monthly_cost if scan else None
    routing = pricing.estimate.saving_against_today * DAYS_A_MONTH if pricing else None
    saved = contents.ledger.total if contents.ledger else None
    if retiring is None and routing is None and not saved:
        return None
    going = leaving(scan)
    had = ToBeHad.of(prospects.advice if prospects else None, retiring if going or not scan else 0)
    if pricing and not prospects:
        daily = sum(mart.daily_saving for mart in pricing.marts if mart.table not in going)
        moves = round(daily * DAYS_A_MONTH, 2)
        had = replace(had, routing=moves, total=had.total + moves)
    # New routes can cost more than today's, to keep a mart eligible. That is no saving to add.
    both = (retiring or 0) + max(had.routing or 0, 0)
    return Savings(contents.config.prices.currency, retiring, routing, both, both, saved, had)


def total_savings(parts: Sequence[Contents]) -> Savings | None:
    """None where they do not add up: two currencies, or two files that may cover one table."""
    found = [(part.config.location.casefold(), estimate_savings(part)) for part in parts]
    places = [place for place, saving in found if saving]
    savings = [saving for _, saving in found if saving]
    if len({each.currency for each in savings}) != 1 or len(set(places)) < len(places):
        return None
    had = [astuple(each.still_to_be_had) for each in savings if each.still_to_be_had]
    routing, retirement, storage, capacity, total = (
        (amount := _added(lever)) and round(amount, 2) for lever in zip(*had, strict=True)
    )
    return Savings(
        savings[0].currency,
        _added(each.retiring for each in savings),
        _added(each.routing for each in savings),
        sum(each.at_least for each in savings),
        sum(each.at_most for each in savings),
        _added(each.saved for each in savings),
        ToBeHad(routing, retirement, storage, capacity, total or 0.0),
    )


def _added(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
