"""Gathering what the page shows, from each configured job. Nothing is changed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

from google.api_core.exceptions import Forbidden

from bq_steward._status.overview import Overview, read_overview
from bq_steward.pricing import PricingReport, report_pricing
from bq_steward.purge import Receipt, list_requests, read_receipts
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import EXPECTED, InputError, cause_of, describe
from bq_steward.runtime.queries import current_user
from bq_steward.unused import Scan, scan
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

    @property
    def complete(self) -> bool:
        return not self.failures and (self.scan is None or self.scan.summary.complete)


def gather(cloud: Cloud) -> Contents:
    config = cloud.config
    if not (config.unused or config.pricing or config.views or config.purge):
        raise InputError("There is nothing to report: the configuration has no job's section.")
    made_by = current_user(cloud)  # without credentials there is no page, only the one message
    notes: list[str] = []
    failures: dict[str, str] = {}

    def section(title: str, configured: object, read: Callable[[], T]) -> T | None:
        try:
            return read() if configured else None
        except EXPECTED as error:
            failures[title] = describe(error)
            return None

    scanned = section("Unused tables", config.unused, lambda: scan(cloud, remember=False))
    pricing = section("Pricing", config.pricing, lambda: report_pricing(cloud))
    plans = [
        section(f"Views of {entry.source}", entry, partial(plan_views, entry, cloud, sample=False))
        for entry in config.views
    ]
    views = [plan for plan in plans if plan]
    receipts = section("Purges", config.purge, lambda: _receipts(cloud, notes))
    overview = section("Status", True, partial(read_overview, cloud))
    notes += scanned.summary.notes if scanned else ()
    notes += pricing.notes if pricing else ()
    notes += [note for plan in views for note in (*plan.warnings, *map(str, plan.problems))]
    parts = scanned, pricing, views or None, receipts
    return Contents(config, cloud.now(), made_by, *parts, notes, failures, overview)


def _receipts(cloud: Cloud, notes: list[str]) -> list[Receipt] | None:
    try:
        requests = list_requests(cloud)
    except Forbidden as error:  # as it should be, for most who read the warehouse
        notes.append(f"The purge receipts are left out: {cause_of(error)}")
        return None
    if (older := len(requests) - _RECEIPTS_SHOWN) > 0:
        notes.append(f"`bq-steward purge list` has {older:,} older requests.")
    return read_receipts(cloud, [request.id for request in requests[:_RECEIPTS_SHOWN]])
