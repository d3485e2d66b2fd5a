"""Where each noticed or retired table stands, and what has been saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import get_args

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._savings import Saving, total
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import Config, required
from bq_steward.runtime.errors import cause_of
from bq_steward.runtime.names import TableName
from bq_steward.unused._evidence.observation import observe
from bq_steward.unused._lifecycle.deciding import with_agreements
from bq_steward.unused._lifecycle.tracking import (
    find_news,
    read_cases,
    record,
    savings_of,
    untracked,
    watched,
)
from bq_steward.unused._model.findings import Writer
from bq_steward.unused._model.stages import Case, Cases, Happening, Stage
from bq_steward.unused._verdicts.verdicts import judge
from bq_steward.warehouse.prices import prices_for


@dataclass(frozen=True)
class TableStage:
    table: TableName
    stage: Stage
    owner: str | None
    #: When its notice ends: the day in `time_zone`, and the moment. None until somebody is told.
    due: date | None
    due_at: datetime | None
    reason: str
    monthly_cost: float | None
    writer: Writer | None
    #: Whether `retire` dropped it, whatever came after.
    was_retired: bool


@dataclass(frozen=True)
class Status:
    tables: tuple[TableStage, ...]
    saving: Saving
    notes: tuple[str, ...] = ()


def read_status(cloud: Cloud, *, fresh: bool = True) -> Status:
    """With `fresh` it looks at the evidence and remembers what it finds. It posts nothing."""
    required(cloud.config.unused, "unused")
    cases = read_cases(cloud)
    notes = _catch_up(cloud, cases) if fresh else ()
    cases, now = with_agreements(cloud, cases), cloud.now()
    saving = total(savings_of(cases), now, prices_for(cloud.config).currency)
    return Status(stages_of(cases.latest.values(), cloud.config, now), saving, notes)


def stages_of(cases: Iterable[Case], config: Config, now: datetime) -> tuple[TableStage, ...]:
    stages = (
        TableStage(
            case.table,
            stage,
            case.owner,
            case.due_at.astimezone(config.zone).date() if case.due_at else None,
            case.due_at,
            case.reason(now),
            case.finding.monthly_cost if case.finding else None,
            case.finding.writer if case.finding else None,
            case.dropped,
        )
        for case in cases
        if (stage := case.stage(now))
    )
    return tuple(sorted(stages, key=lambda each: (get_args(Stage).index(each.stage), each.table)))


def _catch_up(cloud: Cloud, cases: Cases) -> tuple[str, ...]:
    notes = []

    def remember(events: list[Happening]) -> None:
        try:
            record(cloud, cases, events)
        except Forbidden as error:
            notes.append(f"What has changed is not remembered: {cause_of(error)}")

    remember(untracked(cloud, cases))
    if watched(cases):
        observed = observe(cloud)
        notes += observed.notes
        remember(find_news(cloud, cases, observed, judge(observed.evidence)))
    return tuple(dict.fromkeys(notes))
