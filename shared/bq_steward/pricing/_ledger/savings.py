"""`pricing savings`: the ledger, and what is still to be had."""

from dataclasses import dataclass, replace

from bq_steward.pricing._advice.advising import advise_beside, find_leaving
from bq_steward.pricing._ledger.months import SavingsLedger, read_ledger
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.wording import counted


@dataclass(frozen=True)
class ToBeHad:
    """For a month of 30 days, with no dollar in two parts. None is unknown."""

    routing: float | None
    retirement: float | None
    storage: float
    capacity: float | None
    total: float


@dataclass(frozen=True)
class Savings(SavingsLedger):
    still_to_be_had: ToBeHad


def report_savings(cloud: Cloud) -> Savings:
    """It changes nothing, and takes as long as `advise_pricing`."""
    ledger = read_ledger(cloud)
    leaving, notes = find_leaving(cloud)
    found = advise_beside(cloud, leaving.tables)

    def advised(*kinds: str) -> float:
        return round(sum(each.monthly_saving for each in found.advice if each.kind in kinds), 2)

    routing = round(found.bill.today - found.bill.routed, 2) if found.bill else None
    retirement = leaving.monthly_cost and round(leaving.monthly_cost, 2)
    capacity = advised("capacity", "commitment") if found.bill else None
    storage = advised("storage", "time_travel")
    total = round(sum(filter(None, (routing, retirement, storage, capacity))), 2)
    if found.unjudged:
        left = counted(len(found.unjudged), "question")
        notes.append(f"More may be had: `bq-steward pricing advise` leaves {left} open.")
    ledger = replace(ledger, notes=[*ledger.notes, *notes])
    had = ToBeHad(routing, retirement, storage, capacity, total)
    return Savings(**vars(ledger), still_to_be_had=had)
