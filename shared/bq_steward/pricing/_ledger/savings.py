"""`pricing savings`: the ledger, and what is still to be had."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from bq_steward.pricing._advice.advising import advise_beside, find_leaving
from bq_steward.pricing._advice.compute import Adviser, advise_on_compute, consult
from bq_steward.pricing._advice.values import PricingAdvice
from bq_steward.pricing._ledger.months import SavingsLedger, read_ledger
from bq_steward.pricing.decision import decide
from bq_steward.pricing.history import holding_jobs
from bq_steward.pricing.refresh import observe_pricing
from bq_steward.pricing.report import PricingReport
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted


@dataclass(frozen=True)
class ToBeHad:
    """For a month of 30 days, with no dollar in two parts. None is unknown."""

    routing: float | None
    retirement: float | None
    storage: float | None
    capacity: float | None
    total: float

    @staticmethod
    def of(found: PricingAdvice | None, retirement: float | None) -> "ToBeHad":
        """`retirement` is what the tables cost that the advice has left out."""

        def advised(*kinds: str) -> float:
            pieces = found.advice if found else ()
            return round(sum(each.monthly_saving for each in pieces if each.kind in kinds), 2)

        bill = found.bill if found else None
        routing = round(bill.today - bill.routed, 2) if bill else None
        retirement = retirement and round(retirement, 2)
        capacity = advised("capacity", "commitment") if bill else None
        is_open = not found or any(each.kind == "storage" for each in found.unjudged)
        storage = advised("storage", "time_travel") or (None if is_open else 0.0)
        total = round(sum(filter(None, (routing, retirement, storage, capacity))), 2)
        return ToBeHad(routing, retirement, storage, capacity, total)


@dataclass(frozen=True)
class Savings(SavingsLedger):
    still_to_be_had: ToBeHad


@dataclass(frozen=True)
class Prospects:
    #: As `report_pricing` gives it.
    report: PricingReport
    #: The same with the marts that are to be retired left where they run, under the reservations'
    #: real settings. The advice counts on top of these routes.
    staying: PricingReport
    advice: PricingAdvice


def report_savings(cloud: Cloud) -> Savings:
    """It changes nothing, and takes as long as `advise_pricing`."""
    ledger = read_ledger(cloud)
    leaving, notes = find_leaving(cloud)
    found = advise_beside(cloud, leaving.tables, advise_on_compute(cloud, leaving.tables))
    if found.unjudged:
        left = counted(len(found.unjudged), "question")
        notes.append(f"More may be had: `bq-steward pricing advise` leaves {left} open.")
    ledger = replace(ledger, notes=[*ledger.notes, *notes])
    return Savings(**vars(ledger), still_to_be_had=ToBeHad.of(found, leaving.monthly_cost))


@holding_jobs()
def find_prospects(cloud: Cloud, leaving: Collection[TableName]) -> Prospects:
    """The routes and the advice beside retiring `leaving`, from one reading of the job history."""
    observed, notes = observe_pricing(cloud)
    report = decide(observed, cloud.config)
    adviser = Adviser(observed, cloud.config, leaving)
    advice = advise_beside(cloud, leaving, consult(cloud, adviser))
    return Prospects(replace(report, notes=[*report.notes, *notes]), adviser.report, advice)
