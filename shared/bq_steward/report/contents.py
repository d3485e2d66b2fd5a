"""Gathering what the page shows, from each configured job. Nothing is changed or sampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar

from google.api_core.exceptions import Forbidden

from bq_steward._status.overview import Overview, read_overview
from bq_steward.erasure import Register, read_requests
from bq_steward.pricing import PricingReport, Prospects, SavingsLedger, find_prospects, read_ledger
from bq_steward.purge import Receipt, list_requests, read_receipts
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import EXPECTED, InputError, cause_of, describe
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.unused import Scan, TableStage, read_status, scan
from bq_steward.views import ViewPlan, plan_views

T = TypeVar("T")

_RECEIPTS_SHOWN = 20


@dataclass(frozen=True)
class Contents:
    """A job's part is None where the job is off, or could not be read."""

    config: Config
    made_at: datetime
    made_by: str
    scan: Scan | None
    pricing: PricingReport | None
    views: list[ViewPlan] | None
    receipts: list[Receipt] | None
    #: What the figures assume or leave out.
    notes: list[str]
    #: Why a section is missing, by its title.
    failures: dict[str, str]
    overview: Overview | None = None
    prospects: Prospects | None = None
    ledger: SavingsLedger | None = None
    stages: Sequence[TableStage] | None = None
    register: Register | None = None
    #: The stored state that this account may not read, which is no failure. `notes` says why.
    refused: list[str] = field(default_factory=list)
    #: What a command needs at its end to use this configuration.
    config_flag: str = ""

    @property
    def complete(self) -> bool:
        return not self.failures and (self.scan is None or self.scan.summary.complete)


def gather(cloud: Cloud) -> Contents:
    config = cloud.config
    if not (config.unused or config.pricing or config.views or config.purge):
        raise InputError("There is nothing to report: the configuration has no job's section.")
    made_by = current_user(cloud)  # without credentials there is no page, only the one message
    notes: list[str] = []
    refused: list[str] = []
    failures: dict[str, str] = {}

    def section(title: str, configured: object, read: Callable[[], T]) -> T | None:
        try:
            return read() if configured else None
        except EXPECTED as error:
            failures[title] = describe(error)
            return None

    def state(title: str, what: str, configured: object, read: Callable[[Cloud], T]) -> T | None:
        def if_allowed() -> T | None:
            try:
                return read(cloud)
            except Forbidden as error:  # as it should be, for most who read the warehouse
                refused.append(what)
                notes.append(f"The {what} are left out: {cause_of(error)}")
                return None

        return section(title, configured, if_allowed)

    scanned = section("Unused tables", config.unused, lambda: scan(cloud, remember=False))
    prospects = section("Pricing", config.pricing, lambda: find_prospects(cloud, leaving(scanned)))
    plans = [
        section(f"Views of {entry.source}", entry, partial(plan_views, entry, cloud, sample=False))
        for entry in config.views
    ]
    views = [plan for plan in plans if plan]
    ledger = state("Savings", "savings so far", config.unused or config.pricing, read_ledger)
    status = state("Retirements", "retirements", config.unused, partial(read_status, fresh=False))
    receipts = state("Purges", "purge receipts", config.purge, partial(_receipts, notes=notes))
    register = state("Erasures", "erasure requests", config.erasure, read_requests)
    overview = section("Status", True, partial(read_overview, cloud))
    notes += scanned.summary.notes if scanned else ()
    notes += (*prospects.report.notes, *prospects.advice.notes) if prospects else ()
    notes += ledger.notes if ledger and config.pricing else ()
    notes += [note for plan in views for note in (*plan.warnings, *map(str, plan.problems))]
    return Contents(
        config=config,
        made_at=cloud.now(),
        made_by=made_by,
        scan=scanned,
        pricing=prospects.report if prospects else None,
        views=views or None,
        receipts=receipts,
        notes=list(dict.fromkeys(notes)),
        failures=failures,
        overview=overview,
        prospects=prospects,
        # Without pricing it holds the retirements alone, and is empty where they are refused.
        ledger=ledger if config.pricing or status else None,
        stages=status.tables if status else None,
        register=register,
        refused=refused,
    )


def leaving(scanned: Scan | None) -> set[TableName]:
    return {finding.table for finding in scanned.candidates} if scanned else set()


def _receipts(cloud: Cloud, notes: list[str]) -> list[Receipt]:
    requests = list_requests(cloud)
    if (older := len(requests) - _RECEIPTS_SHOWN) > 0:
        notes.append(f"`bq-steward purge list` has {older:,} older purges.")
    return read_receipts(cloud, [request.id for request in requests[:_RECEIPTS_SHOWN]])
