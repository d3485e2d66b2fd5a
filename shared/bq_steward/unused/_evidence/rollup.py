"""The reads and writes behind a verdict, from the rollup in the state, and how long state stays."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of
from bq_steward.runtime.jobs import run_statement
from bq_steward.runtime.state import StateTable
from bq_steward.runtime.templates import render
from bq_steward.unused._store import EDGES, JOB, LINKS, SCANS, SEARCHES, STARTS, VERDICTS
from bq_steward.warehouse._rollup import Rollup
from bq_steward.warehouse._rollup_days import (
    Days,
    coverage_of,
    days_of_jobs,
    midnight,
    utc_day,
)
from bq_steward.warehouse._usage import Activity, Question
from bq_steward.warehouse.audit_log import COVERAGE_LEAD, Coverage, log_coverage
from bq_steward.warehouse.history import History

#: Which of the rollup's days are read again: those that had not ended when they were read, those
#: that may since have got late entries, or all.
Overlap = Literal["least", "late", "all"]

#: Enough for a window of 400 days, which sees a yearly reader. A longer window keeps more.
_KEPT = timedelta(days=435)
#: Pub/Sub keeps a message for 31 days at most, so no run goes on after this.
_RUN = timedelta(days=35)


@dataclass(frozen=True)
class Past:
    activity: Activity
    #: None without an audit log.
    coverage: Coverage | None
    #: How many days back the job histories reach.
    job_days: int
    notes: tuple[str, ...]


def open_rollup(
    cloud: Cloud, history: History, question: Question, key: str | None = None
) -> Rollup:
    now = question.now or cloud.now()
    table = cloud.config.state_dataset(JOB).table("rollup")
    kept_from = utc_day(min(now - _KEPT, question.horizon))
    return Rollup(cloud, table, history, question, now, kept_from, key)


def read_past(rollup: Rollup, *, remember: bool, overlap: Overlap) -> Past:
    """With `remember`, what the rollup lacks is stored, if we may. Otherwise it is only read."""
    days: Days = {}
    found, notes, exists = None, [], True
    try:
        days = rollup.days()
    except NotFound:
        exists = False
    except Forbidden as error:
        remember = False
        notes.append(f"The rollup is refused, so all of the log was read: {cause_of(error)}")
    if overlap == "all":
        days = {day: replace(each, read_at=None) for day, each in days.items()}
    if remember:
        try:
            if not exists:
                rollup.create()
            _prune(rollup, days)
            rollup.extend(days)
            found = rollup.stored()
        except Forbidden as error:
            notes.append(f"What was read of the log is not remembered: {cause_of(error)}")
    found = found or rollup.with_rest(days, glance=overlap == "least")
    first = utc_day(rollup.question.since - COVERAGE_LEAD)
    coverage = coverage_of(found.days, first) if rollup.history.log else None
    job_days = days_of_jobs(found.days, rollup.sources, rollup.now)
    return Past(found.activity, coverage, job_days, tuple(notes))


def logged_days(rollup: Rollup) -> Coverage | None:
    """The coverage that a scan would find, for less than its price."""
    if (log := rollup.history.log) is None:
        return None
    days: Days = {}
    with suppress(NotFound, Forbidden):
        days = rollup.days()
    first = rollup.question.since - COVERAGE_LEAD
    unread = (each.start for each in rollup.lacking(days) if not each.end or each.end > first)
    fresh = log_coverage(rollup.cloud, log, max(first, min(unread)))
    parts = [each for each in (coverage_of(days, utc_day(first)), fresh) if each.days]
    heard: dict[str, frozenset[date]] = {}
    for project, logged in (item for each in parts for item in each.days.items()):
        heard[project] = heard.get(project, frozenset()) | logged
    return Coverage(heard, bool(parts) and all(each.jobs_only for each in parts))


def last_extended(days: Days) -> datetime | None:
    return max((day.read_at for day in days.values() if day.read_at), default=None)


def _prune(rollup: Rollup, days: Days) -> None:
    """Once a month, drop the months that nothing reads any more. No record of a deed is listed."""
    cloud, last = rollup.cloud, last_extended(days)
    if last is None or _month(last) >= _month(rollup.now):
        return
    kept = midnight(rollup.kept_from)
    # Counted from the last scan, which the next report and the page still need.
    scanned = max((each.summary.scanned_at for each in SCANS.read(cloud)), default=rollup.now)
    cuts: dict[StateTable[Any], datetime] = {
        **dict.fromkeys([SEARCHES, LINKS, STARTS], rollup.now - _RUN),
        **dict.fromkeys([SCANS, VERDICTS], min(scanned, rollup.now) - _KEPT),
        EDGES: kept,
    }
    for state, cut in cuts.items():
        sql = render("bq_steward.unused._evidence", "prune", table=state.table(cloud))
        # It was never written, or another run is pruning it. Whole partitions go for free.
        with suppress(NotFound, BadRequest):
            run_statement(cloud, sql, {"before": _month(cut)}, step="unused-prune")


def _month(moment: datetime) -> datetime:
    return midnight(utc_day(moment).replace(day=1))
