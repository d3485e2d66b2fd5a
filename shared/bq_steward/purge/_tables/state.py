"""The purge's state tables, and the requests in them.

Plans and decisions live in `purge_requests`, which the worker cannot write: they alone say what
may be erased. The rest lives in `purge`, which the worker writes: it only says how far the work is.
"""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any, Self, TypeVar, cast

from bq_steward.ledger._erasures import PLAN_MIGRATIONS, STAGES, record_erasure
from bq_steward.ledger._reach import Action
from bq_steward.ledger._rulings import RULINGS, latest
from bq_steward.purge._model.progress import Progress, fold
from bq_steward.purge._model.records import (
    JOB,
    REQUEST_ID,
    Backup,
    CountedShard,
    Decision,
    Deletion,
    FanOut,
    Finding,
    Handover,
    Plan,
    Recount,
    Rest,
    Selection,
    Sighting,
    Signature,
)
from bq_steward.purge._model.requests import History
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.queries import current_user
from bq_steward.runtime.state import E, StateTable, Stored, read_together

_REQUEST = attrgetter("request")

PLANS = StateTable(
    "purge_requests",
    "plans",
    Plan,
    key=lambda p: p.id,
    scope=lambda p: p.id,
    first_wins=True,
    migrations=PLAN_MIGRATIONS,
    strict=True,
)
DECISIONS = StateTable(
    "purge_requests",
    "decisions",
    Decision,
    key=lambda d: f"{d.action} {d.at.isoformat()}",
    scope=_REQUEST,
    strict=True,
)
#: Tells `status` and dashboards of an approval. Its job is what counts.
APPROVALS = StateTable("purge_requests", "approvals", Signature, lambda s: s.job, _REQUEST)
#: Those that were found in BigQuery's records before rows changed. It outlasts the records.
CHECKED_APPROVALS = StateTable(JOB, "checked_approvals", Signature, lambda s: s.job, _REQUEST)
HANDOVERS = StateTable(
    JOB, "handovers", Handover, lambda h: f"{h.asked.isoformat()} {h.tables} {h.state}", _REQUEST
)
BACKUPS = StateTable(JOB, "backups", Backup, lambda b: f"{b.table} {b.round}", _REQUEST)
DELETIONS = StateTable(
    JOB, "deletions", Deletion, lambda d: f"{d.table} {d.round}", _REQUEST, first_wins=True
)
FINDINGS = StateTable(JOB, "findings", Finding, lambda f: f"{f.run} {f.table}", _REQUEST)
SIGHTINGS = StateTable(JOB, "sightings", Sighting, lambda s: s.seen.table, _REQUEST)
RECOUNTS = StateTable(JOB, "recounts", Recount, lambda r: r.run, _REQUEST)
FAN_OUTS = StateTable(JOB, "fan_outs", FanOut, lambda f: f.run, _REQUEST)
COUNTED = StateTable(JOB, "counted", CountedShard, lambda c: c.table, _REQUEST)
RESTS = StateTable(JOB, "rests", Rest, _REQUEST, _REQUEST)

#: What `requests_in` reads.
REQUESTS: tuple[StateTable[Any], ...] = (PLANS, DECISIONS, HANDOVERS)

T = TypeVar("T")

_MOST_KEPT = 32
# Somebody might prune the table by as many rows as are then added.
_TRUSTED_SECONDS = 300


@dataclass
class _Place:
    value: Any = None


@lru_cache(_MOST_KEPT)
def _kept(table: TableName, scope: str, key: str) -> _Place:
    """Plans and the order of fan-outs never change, and each message would read them again."""
    return _Place()


class Request(History):
    """A history that can read its decisions again, and add to them."""

    def refreshed(self, cloud: Cloud) -> Self:
        """Every shard asks. Decisions are only added, so it takes no job until they are more."""
        kept, rows = _kept(DECISIONS.table(cloud), self.id, ""), DECISIONS.count_rows(cloud)
        seen, until, decisions = kept.value or (None, 0, ())
        if rows is None or rows != seen or time.monotonic() > until:
            decisions = tuple(DECISIONS.read(cloud, scopes=[self.id]))
            kept.value = (rows, time.monotonic() + _TRUSTED_SECONDS, decisions)
        return replace(self, decisions=decisions)

    def decide(self, cloud: Cloud, decision: Decision) -> Self:
        DECISIONS.load(cloud, [decision])
        if stage := STAGES.get(decision.action):
            record_erasure(cloud, self.id, self.plan.selection, stage, decision.at)
        return replace(self, decisions=(*self.decisions, decision))


def load_request(cloud: Cloud, request_id: str) -> Request:
    if plan := recall(cloud, PLANS, request_id, request_id):
        required(cloud.config.purge, "purge")
        request = Request(plan, ()).refreshed(cloud)
        if not request.last("restoring"):  # else the worker may have news of it
            return request
    [request], _ = load_with(cloud, [request_id], [])
    remember(cloud, PLANS, request.plan)
    return request


def load_with(
    cloud: Cloud, ids: Sequence[str], tables: Sequence[StateTable[Any]]
) -> tuple[list[Request], Stored]:
    """These requests, and what `tables` hold of them, in one job."""
    required(cloud.config.purge, "purge")
    if not all(re.fullmatch(REQUEST_ID, each) for each in ids):
        raise InputError("That is no purge request's id. `bq-steward purge list` shows them.")
    stored = read_together(cloud, [*request_tables(cloud), *tables], scopes=ids)
    found = {request.id: request for request in requests_in(stored)}
    if missing := [each for each in ids if each not in found]:
        raise InputError(
            f"There is no purge request {missing[0]}. `bq-steward purge list` shows them."
        )
    return [found[each] for each in ids], stored


def load_requests(cloud: Cloud, *, since: datetime | None = None) -> list[Request]:
    """The requests planned since then, oldest first."""
    return requests_in(read_together(cloud, request_tables(cloud), since=since))


def request_tables(cloud: Cloud) -> list[StateTable[Any]]:
    return [*REQUESTS, *[RULINGS[JOB]] * cloud.config.has_buttons]


def requests_in(stored: Stored) -> list[Request]:
    decisions, handovers = stored.by_scope(DECISIONS), stored.by_scope(HANDOVERS)
    # The worker may write no decision, so a rejection in Slack is in its rulings.
    for each in latest(stored.of(RULINGS[JOB])).values():
        if (each.choice, each.state) == ("reject", "accepted"):
            own = decisions[each.subject]
            own.append(
                Decision(request=each.subject, action="cancelled", by=each.by, at=each.ruled_at)
            )
            own.sort(key=attrgetter("at"))
    return [
        Request(plan, tuple(decisions[plan.id]), tuple(handovers[plan.id]))
        for plan in stored.of(PLANS)
    ]


def check_allowed(cloud: Cloud, selection: Selection) -> None:
    """Today's configuration binds yesterday's plan too."""
    allowed = required(cloud.config.purge, "purge").datasets
    for dataset in selection.datasets:
        if dataset not in allowed:
            raise InputError(f"{dataset} is not in `purge.datasets`, so it cannot be touched.")


def remember(cloud: Cloud, table: StateTable[E], event: E) -> E:
    _kept(table.table(cloud), str(table.scope(event)), str(table.key(event))).value = event
    return event


def recall(cloud: Cloud, table: StateTable[E], scope: str, key: str) -> E | None:
    return cast(E | None, _kept(table.table(cloud), scope, key).value)


def lately(cloud: Cloud, plan: Plan, look: Callable[[], T]) -> T:
    """What `look` found out about this very plan, under this configuration, in the last minutes."""
    kept, about = _kept(APPROVALS.table(cloud), plan.id, ""), (plan, cloud.config)
    seen, until, found = kept.value or (None, 0, None)
    if seen != about or time.monotonic() > until:
        found = look()
        kept.value = (about, time.monotonic() + _TRUSTED_SECONDS, found)
    return cast(T, found)


def claimants(request: Request, known: Sequence[Request]) -> list[Request]:
    """The other applied, unrestored requests that may be about the same rows."""
    datasets = set(request.plan.selection.datasets)
    return [
        other
        for other in known
        if other.id != request.id
        and other.approvals
        and not other.last("restored")
        and datasets.intersection(other.plan.selection.datasets)
    ]


def record_decision(
    cloud: Cloud, request: Request, action: Action, **limits: float | None
) -> Request:
    by, at = current_user(cloud), cloud.now()
    return request.decide(
        cloud, Decision(request=request.id, action=action, by=by, at=at, **limits)
    )


def record_restored(cloud: Cloud, request: Request, at: datetime) -> None:
    """Tell the other jobs, as the decision `restored` would."""
    record_erasure(cloud, request.id, request.plan.selection, "restored", at)


def read_progress(cloud: Cloud, request: Request) -> Progress:
    stored = read_together(cloud, [FINDINGS, RECOUNTS], scopes=[request.id])
    return fold(request, stored.of(FINDINGS), stored.of(RECOUNTS), cloud.now())


def read_rounds(cloud: Cloud, request: Request) -> tuple[list[Backup], list[Deletion]]:
    return rounds_in(request, read_together(cloud, [BACKUPS, DELETIONS], scopes=[request.id]))


def rounds_in(request: Request, own: Stored) -> tuple[list[Backup], list[Deletion]]:
    """The worker writes these, so any that lie outside the plan are ignored."""
    backups, deletions = own.of(BACKUPS), own.of(DELETIONS)
    covers = request.plan.selection.covers
    return [b for b in backups if covers(b.table)], [d for d in deletions if covers(d.table)]
