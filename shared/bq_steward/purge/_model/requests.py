"""A request is a plan and the operators' decisions about it. Nothing else authorizes a delete."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TypedDict

from bq_steward.purge._model.records import Decision, Handover, Plan
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.warehouse.shards import as_shard

#: How long a plan waits for its first `apply`.
PLAN_LIFE = timedelta(days=14)
#: Well within the six months for which BigQuery remembers the jobs of rounds and signatures.
RENEWABLE_FOR = timedelta(days=90)
#: Work is taken for lost after this long without news: a step lasts up to 10 minutes, and so does
#: Pub/Sub's pause before it delivers a message again.
LOST_AFTER = timedelta(minutes=30)
#: How long an `apply` lets rows be erased: past GA4's last rewrite of that day's shard.
OPEN_FOR = timedelta(days=5)
#: GA4 rewrites a shard for three days. The fourth is for time zones and late sweeps.
REWRITTEN_FOR = timedelta(days=4)

_GROWTH_FACTOR = 2
_GROWTH_ROWS = 100


class Stamp(TypedDict):
    """The fields of a `Step`."""

    request: str
    run: str
    approvals: int
    at: datetime


@dataclass(frozen=True)
class History:
    """A plan, and what has been decided about it."""

    plan: Plan
    #: Oldest first.
    decisions: tuple[Decision, ...]
    handovers: tuple[Handover, ...] = ()

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def approvals(self) -> list[Decision]:
        """Each `apply`. A second person's approval is a `Signature`."""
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

    @property
    def handover(self) -> Handover | None:
        """The furthest news of the last restore, if the worker was handed it."""
        asked = self.last("restoring")
        news = (each for each in self.handovers if asked and each.asked == asked.at)
        return max(news, key=lambda h: (h.tables, h.state != "running"), default=None)

    @property
    def timeline(self) -> tuple[Decision, ...]:
        """The decisions, and the ends of the worker's restores: it may record no decision."""
        ends = {each.asked: each.at for each in self.handovers if each.state == "restored"}
        restored = [
            each.model_copy(update={"action": "restored", "at": ends[each.at]})
            for each in self.decisions
            if each.action == "restoring" and each.at in ends
        ]
        return (*self.decisions, *restored)

    def last(self, action: str) -> Decision | None:
        return next((each for each in reversed(self.timeline) if each.action == action), None)

    def stamp(self, run: str, at: datetime) -> Stamp:
        return Stamp(request=self.id, run=run, approvals=len(self.approvals), at=at)

    def planned_rows(self, table: TableName) -> int:
        return self._planned.get(table, 0)

    def most_rows(self, table: TableName) -> int:
        """The matches above which a shard stops. One that was still being written when it was
        planned, or not there yet, is expected to be like the largest."""
        shard = as_shard(table)
        young = shard and shard.day >= self.plan.planned_at.date() - REWRITTEN_FOR
        expected = max(self._planned.values(), default=0) if young else self.planned_rows(table)
        return _GROWTH_FACTOR * expected + _GROWTH_ROWS

    @cached_property
    def _planned(self) -> dict[TableName, int]:
        return {shard.table: shard.rows for shard in self.plan.shards}


@dataclass(frozen=True)
class Round:
    plan: Plan
    table: TableName
    number: int

    @property
    def snapshot(self) -> TableName:
        return backup_name(self.plan.backup_dataset, self.plan.id, self.table, self.number)

    def job_id(self, step: str) -> str:
        return f"bq_steward_{_stem(self.plan.id, self.table, self.number)}_{step}"


def backup_name(dataset: DatasetName, request: str, table: TableName, number: int) -> TableName:
    return dataset.table(f"{_stem(request, table, number)}_{table.table[-100:]}")


def _stem(request: str, table: TableName, number: int) -> str:
    digest = hashlib.sha256(str(table).encode()).hexdigest()[:16]
    return f"purge_{request}_{digest}_r{number}"
