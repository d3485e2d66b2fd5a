"""Which tables are to be retired, from the few fields of the unused job's state that say so."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TypeVar

from pydantic import BaseModel

from bq_steward.runtime._events import Event
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import StateTable

E = TypeVar("E", bound=Event)


class _Summary(BaseModel):
    scanned_at: datetime
    currency: str


class _Scan(Event):
    run_id: str
    summary: _Summary


class _Verdict(Event):
    table: TableName
    verdict: str
    monthly_cost: float | None


class _Keep(Event):
    table: TableName
    kept: bool = True
    until: date | None = None


class _Happening(Event):
    table: TableName
    kind: str
    at: datetime


@dataclass(frozen=True)
class Candidates:
    #: A shard family is `P.D.events_*`. Those that were retired since the scan are among them.
    tables: frozenset[TableName] = field(default_factory=frozenset)
    #: What those that are still there cost. None is unknown: no scan, or no price in this currency.
    monthly_cost: float | None = None


def read_candidates(cloud: Cloud) -> Candidates:
    """The last scan's, less those that were kept, objected to or brought back since."""
    scans = _table("scans", _Scan).read(cloud) if cloud.config.unused else []
    if not scans:
        return Candidates()
    scan = max(scans, key=lambda each: each.summary.scanned_at)
    costs = {
        each.table: each.monthly_cost
        for each in _table("verdicts", _Verdict).read(cloud, scopes=[scan.run_id])
        if each.verdict in ("unused", "likely_unused")
    }
    for keep in _table("keeps", _Keep).read(cloud):
        if keep.kept and (keep.until or date.max) >= cloud.today():
            costs.pop(keep.table, None)
    for event in _table("stages", _Happening).read(cloud, since=scan.summary.scanned_at):
        if event.table in costs and event.at >= scan.summary.scanned_at:
            if event.kind == "dropped":
                costs[event.table] = 0
            elif event.kind in ("objected", "restored"):
                del costs[event.table]
    is_priced = scan.summary.currency == cloud.config.prices.currency
    is_priced &= set(costs.values()) != {None}
    total = sum(filter(None, costs.values()), 0.0)
    return Candidates(frozenset(costs), total if is_priced else None)


def _table(name: str, event: type[E]) -> StateTable[E]:
    """Only for reading, which needs no key."""
    return StateTable("unused", name, event, key=repr)
