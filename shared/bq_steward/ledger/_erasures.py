"""Where each purge erased, and when. A record holds no identifier and no condition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Literal

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._reach import Action, Reach
from bq_steward.runtime._migrations import Migration
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable, read_together

#: `open` is an approval, or news of matching rows. `erased` is a recount that found none.
Stage = Literal["open", "erased", "cancelled", "restored"]

#: The stage that each of the purge's decisions and recounts begins.
STAGES: dict[str, Stage] = {
    "applied": "open",
    "matching": "open",
    "clean": "erased",
    "cancelled": "cancelled",
    "restored": "restored",
}


class Erasure(Event):
    """When a purge of these tables last reached a stage."""

    request: str
    reach: Reach
    stage: Stage
    at: datetime


_REQUEST = attrgetter("request")
ERASURES = StateTable("purge", "erasures", Erasure, key=lambda e: e.stage, scope=_REQUEST)


@dataclass(frozen=True)
class Purge:
    """One that was applied, and not restored."""

    request: str
    reach: Reach
    #: When it last had anything to do. None while it is unfinished.
    ended: datetime | None

    def was_missed_by(self, table: TableName, copied_at: datetime) -> bool:
        return self.reach.covers(table) and (self.ended is None or copied_at <= self.ended)


def record_erasure(cloud: Cloud, request: str, reach: Reach, stage: Stage, at: datetime) -> None:
    tables_only = Reach.model_validate(dict(reach))
    ERASURES.stream(cloud, [Erasure(request=request, reach=tables_only, stage=stage, at=at)])


def read_purges(cloud: Cloud) -> list[Purge]:
    """Raises Forbidden rather than leave one out."""
    recorded = ERASURES.read(cloud)
    by_request = defaultdict(list)
    for each in (*recorded, *_from_the_purges_state(cloud, recorded)):
        by_request[each.request].append(each)
    purges = []
    for request, events in sorted(by_request.items()):
        stages = {each.stage for each in events}
        if "restored" in stages or stages == {"cancelled"}:
            continue
        opened = max((each.at for each in events if each.stage == "open"), default=None)
        ends = [e.at for e in events if e.stage != "open" and e.at >= (opened or e.at)]
        erased = [e.at for e in events if e.stage == "erased" and e.at in ends]
        purges.append(Purge(request, events[0].reach, max(erased or ends, default=None)))
    return purges


class _Plan(Event):
    id: str
    selection: Reach


class _Step(Event):
    """As much as is needed of a decision, a recount or a backup."""

    request: str
    at: datetime
    action: Action | None = None
    state: Literal["clean", "matching", "waiting", "failed"] | None = None


def _selection_gains(name: str, default: object, release: str) -> Migration:
    return Migration(
        lambda plan: plan | {"selection": {name: default} | plan["selection"]},
        release,
        lambda plan: (
            plan | {"selection": {k: v for k, v in plan["selection"].items() if k != name}}
        ),
    )


#: Here, so that this partial reader and the purge's own understand the same versions.
PLAN_MIGRATIONS = (
    # 0.1.0 would skip `ignore_case`, erase too little, and call the request done.
    _selection_gains("ignore_case", False, "0.2.0"),
    # It would find no condition in a batch, and take every row for a match.
    _selection_gains("batch", None, "0.2.0"),
)

_PLANS = StateTable(
    "purge_requests", "plans", _Plan, key=str, first_wins=True, migrations=PLAN_MIGRATIONS
)
_DECISIONS = StateTable("purge_requests", "decisions", _Step, key=str)
_RECOUNTS = StateTable("purge", "recounts", _Step, key=str)
_BACKUPS = StateTable("purge", "backups", _Step, key=str)


def _from_the_purges_state(cloud: Cloud, recorded: Sequence[Erasure]) -> Iterator[Erasure]:
    """The first release wrote no record, and a step can die before it has written its own."""
    reaches = {each.request: each.reach for each in recorded}
    try:
        stored = read_together(cloud, [_DECISIONS, _RECOUNTS])
    except Forbidden:
        # Few may read the plans. They are not needed if all that ever ran has its record.
        stored = read_together(cloud, [_RECOUNTS, _BACKUPS])
        if any(s.request not in reaches for s in stored.of(_RECOUNTS) + stored.of(_BACKUPS)):
            raise
    applied = {step.request for step in stored.of(_DECISIONS) if step.action == "applied"}
    if unrecorded := sorted(applied - reaches.keys()):
        reaches |= {plan.id: plan.selection for plan in _PLANS.read(cloud, scopes=unrecorded)}
    for step in stored.of(_DECISIONS) + stored.of(_RECOUNTS):
        if step.request in reaches and (stage := STAGES.get(step.action or step.state or "")):
            yield Erasure(
                request=step.request, reach=reaches[step.request], stage=stage, at=step.at
            )
