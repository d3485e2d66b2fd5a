"""The demo's erasure request, and the backfill that undoes it."""

import random
import re
from dataclasses import dataclass

from bq_steward import erasure, purge
from bq_steward.demo.pipelines import OFFICER
from bq_steward.demo.seeding import add_shard
from bq_steward.demo.tour import Tour

#: The people of people.csv.
_ERASED = (7, 23, 142)
_THEIRS = re.compile("|".join(f"u{user:04}" for user in _ERASED))
_TABLES = (
    "analytics.events_*",
    *(f"crm.{name}" for name in ("customers", "subscriptions", "tickets")),
    *(f"shop.{name}" for name in ("accounts", "orders", "invoices", "spend")),
)


@dataclass(frozen=True)
class Erased:
    planned: erasure.Planned
    receipt: purge.Receipt
    #: The request's, afterwards.
    state: str
    #: Other people's rows, and how many of those are not as they were.
    other_rows: int
    other_rows_changed: int


def register(tour: Tour) -> int:
    return erasure.add_people(tour.acting_as(OFFICER), tour.cloud.config.path("people.csv")).added


def erase(tour: Tour) -> Erased:
    before = {row for row in _rows(tour) if not _THEIRS.search(row)}
    planned = erasure.plan_erasure(tour.acting_as(OFFICER))
    assert planned.plan
    receipt = tour.approve_and_apply(planned.plan.id)
    [request] = erasure.read_requests(tour.cloud).requests
    return Erased(planned, receipt, request.state, len(before), len(before - _rows(tour)))


def backfill(tour: Tour) -> erasure.Register:
    """An old day is loaded again, and the worker's sweep makes its daily check."""
    add_shard(tour.sandbox, 400, (*_ERASED, *range(200, 220)), random.Random(0))
    tour.schedule("shard-purge-worker")
    return erasure.read_requests(tour.cloud)


def _rows(tour: Tour) -> set[str]:
    selects = (f"SELECT TO_JSON_STRING(t) AS text FROM `acme.{name}` AS t" for name in _TABLES)
    return {row["text"] for row in tour.sandbox.rows(" UNION ALL ".join(selects))}
