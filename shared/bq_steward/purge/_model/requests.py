"""A request is a plan and the operators' decisions about it. Nothing else authorizes a delete."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

from bq_steward.ledger._erasures import STAGES, record_erasure
from bq_steward.purge._model.records import DECISIONS, PLANS, REQUEST_ID, Decision, Plan
from bq_steward.purge._model.selection import Selection
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import StateTable, Stored, read_together
from bq_steward.warehouse.shards import as_shard

#: How long a plan waits for its first `apply`.
PLAN_LIFE = timedelta(days=14)
#: How long an `apply` lets rows be erased: past GA4's last rewrite of that day's shard.
OPEN_FOR = timedelta(days=5)
#: GA4 rewrites a shard for three days. The fourth is for time zones and late sweeps.
REWRITTEN_FOR = timedelta(days=4)

_GROWTH_FACTOR = 2
_GROWTH_ROWS = 100
_CACHED_PLANS = 16

# A plan never changes, and each of its thousands of messages would read it again.
_plans: dict[tuple[TableName, str], Plan] = {}


@dataclass(frozen=True)
class Request:
    plan: Plan
    #: Oldest first.
    decisions: tuple[Decision, ...]

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def approvals(self) -> list[Decision]:
        return [each for each in self.decisions if each.action == "applied"]

    @property
    def stopped(self) -> bool:
        """Cancelling and restoring are final, whatever is decided after them."""
        return any(each.action != "applied" for each in self.decisions)

    @property
    def open_until(self) -> datetime | None:
        return self.approvals[-1].at + OPEN_FOR if self.approvals else None

    def is_open(self, now: datetime) -> bool:
        return self.open_until is not None and now < self.open_until and not self.stopped

    def last(self, action: str) -> Decision | None:
        return next((each for each in reversed(self.decisions) if each.action == action), None)

    def planned_rows(self, table: TableName) -> int:
        return self._planned.get(table, 0)

    def most_rows(self, table: TableName) -> int:
        """The matches above which a shard stops. One that was still being written when it was
        planned, or not there yet, is expected to be like the largest."""
        shard = as_shard(table)
        young = shard and shard.day >= self.plan.planned_at.date() - REWRITTEN_FOR
        expected = max(self._planned.values(), default=0) if young else self.planned_rows(table)
        return _GROWTH_FACTOR * expected + _GROWTH_ROWS

    def refreshed(self, cloud: Cloud) -> Self:
        return replace(self, decisions=tuple(DECISIONS.read(cloud, scopes=[self.id])))

    def decide(self, cloud: Cloud, decision: Decision) -> Self:
        DECISIONS.load(cloud, [decision])
        if stage := STAGES.get(decision.action):
            record_erasure(cloud, self.id, self.plan.selection, stage, decision.at)
        return replace(self, decisions=(*self.decisions, decision))

    @cached_property
    def _planned(self) -> dict[TableName, int]:
        return {shard.table: shard.rows for shard in self.plan.shards}


def load_request(cloud: Cloud, request_id: str) -> Request:
    key = PLANS.table(cloud), request_id
    if plan := _plans.get(key):
        required(cloud.config.purge, "purge")
        return Request(plan, ()).refreshed(cloud)
    [request], _ = load_with(cloud, [request_id], [])
    if len(_plans) >= _CACHED_PLANS:
        _plans.clear()
    _plans[key] = request.plan
    return request


def load_with(
    cloud: Cloud, ids: Sequence[str], tables: Sequence[StateTable[Any]]
) -> tuple[list[Request], Stored]:
    """These requests, and what `tables` hold of them, in one job."""
    required(cloud.config.purge, "purge")
    if not all(re.fullmatch(REQUEST_ID, each) for each in ids):
        raise InputError("That is no purge request's id. `bq-steward purge list` shows them.")
    stored = read_together(cloud, [PLANS, DECISIONS, *tables], scopes=ids)
    found = {request.id: request for request in requests_in(stored)}
    if missing := [each for each in ids if each not in found]:
        raise InputError(
            f"There is no purge request {missing[0]}. `bq-steward purge list` shows them."
        )
    return [found[each] for each in ids], stored


def load_requests(cloud: Cloud, *, since: datetime | None = None) -> list[Request]:
    """The requests planned since then, oldest first."""
    return requests_in(read_together(cloud, [PLANS, DECISIONS], since=since))


def requests_in(stored: Stored) -> list[Request]:
    decisions = stored.by_scope(DECISIONS)
    return [Request(plan, tuple(decisions[plan.id])) for plan in stored.of(PLANS)]


def check_allowed(cloud: Cloud, selection: Selection) -> None:
    """Today's configuration binds yesterday's plan too."""
    allowed = required(cloud.config.purge, "purge").datasets
    for dataset in selection.datasets:
        if dataset not in allowed:
            raise InputError(f"{dataset} is not in `purge.datasets`, so it cannot be touched.")
