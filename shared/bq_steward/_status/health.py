"""A job's health: a pure fold over its run records and the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from bq_steward.ledger._outlooks import Outlook, Standing
from bq_steward.ledger._runs import PATIENCE, Run, is_junk
from bq_steward.runtime.faults import Fault
from bq_steward.runtime.wording import counted

Health = Literal["ok", "failing", "late", "never", "off"]

#: A message's fault is written just after the record of the same failure.
_FAULT_LAG = timedelta(minutes=10)


@dataclass(frozen=True)
class JobStatus:
    job: str
    health: Health
    last_run: datetime | None = None
    last_success: datetime | None = None
    cause: str | None = None
    #: What to run about it.
    command: str | None = None
    next_due: datetime | None = None

    @property
    def is_bad(self) -> bool:
        return self.health in ("failing", "late")


def moment(at: datetime | None) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if at else "-"


def unrecorded(faults: Sequence[tuple[Fault, datetime]], runs: Sequence[Run]) -> list[Run]:
    """Each function's last fault, if it has no record since: earlier releases wrote none."""
    last = {
        fault.function: Run(by=fault.function, outcome="failed", at=at, cause=fault.cause)
        for fault, at in faults
        if not is_junk(fault.cause)
    }
    return [
        fault
        for fault in last.values()
        if not any(
            run.by == fault.by
            and run.outcome != "started"
            and run.at >= (fault.at - _FAULT_LAG if run.outcome == "failed" else fault.at)
            for run in runs
        )
    ]


def judge(
    job: str,
    outlook: Outlook,
    standing: Standing,
    runs: Sequence[Run],
    due: datetime | None,
    now: datetime,
) -> JobStatus:
    last_run = max((run.at for run in runs), default=None)
    last_success = max((run.at for run in runs if run.outcome == "done"), default=None)
    status = JobStatus(job, "ok" if last_run else "never", last_run, last_success, next_due=due)
    newest_first = sorted(runs, key=lambda run: run.at, reverse=True)
    causes = [*standing.failures, *_failures(outlook, standing, newest_first, now)]
    if causes:
        others = f" Also failing: {counted(len(causes) - 1, 'other')}." if causes[1:] else ""
        return replace(status, health="failing", cause=causes[0] + others, command=outlook.command)
    if due and now - due > PATIENCE:
        cause = (
            f"A scheduled run was due by {moment(due)}, and none has ended since. "
            "Look at its Cloud Scheduler job and at the function's log."
        )
        return replace(status, health="late", cause=cause, command=outlook.command)
    return status


def _failures(
    outlook: Outlook, standing: Standing, runs: Sequence[Run], now: datetime
) -> Iterator[str]:
    told = set()
    for run in runs:
        part = run.by, run.subject
        is_open = not run.subject or run.subject in standing.subjects
        if part in told or (run.is_command and not is_open):
            continue
        if any(_answers(each, run, outlook, is_open) for each in runs):
            continue
        who = f"{run.by} ({run.subject})" if run.subject else run.by
        is_timed = is_open and not (run.subject and outlook.times_its_work)
        if run.outcome == "failed":
            yield f"{who} failed at {moment(run.at)}: {run.cause}"
        elif run.outcome == "started" and is_timed and now - run.at > PATIENCE:
            yield f"{who} started at {moment(run.at)} and never ended."
        else:
            continue
        told.add(part)


def _answers(later: Run, run: Run, outlook: Outlook, is_open: bool) -> bool:
    """Whether `later` shows that the failure of `run`, or its start, is over."""
    # A command that failed as a whole has no subject, and its next run has several.
    is_particular = is_open and (run.subject or not run.is_command)
    if later.at <= run.at or (is_particular and later.subject != run.subject):
        return False
    if run.outcome == "started" and later.by == run.by:
        return True
    if later.outcome not in ("done", "handed_on"):
        return False
    # A person's success says nothing of a function, which has other rights and another schedule.
    is_regular = not later.is_command or later.by == outlook.command
    return later.by == run.by or (run.is_command and is_regular and later.outcome == "done")
