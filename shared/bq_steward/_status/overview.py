"""The status of one configuration: one query, however many jobs there are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bq_steward._status.health import JobStatus, judge, moment, unrecorded
from bq_steward._status.reading import Reading, read_looks
from bq_steward._status.schedules import next_due, read_schedule
from bq_steward.erasure._outlook import OUTLOOK as ERASURE
from bq_steward.ledger._outlooks import Look, Standing, Waiting
from bq_steward.ledger._runs import RUNS, WITHHELD
from bq_steward.pricing._outlook import OUTLOOK as PRICING
from bq_steward.purge._outlook import OUTLOOK as PURGE
from bq_steward.runtime.checks import Check
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.faults import faults_of
from bq_steward.runtime.wording import first
from bq_steward.unused._outlook import OUTLOOK as UNUSED
from bq_steward.views._outlook import OUTLOOK as VIEWS

OUTLOOKS = {
    "unused": UNUSED,
    "views": VIEWS,
    "purge": PURGE,
    "erasure": ERASURE,
    "pricing": PRICING,
}
#: A monthly function that fails each time has a fault this recent.
_FAULT_DAYS = 35


@dataclass(frozen=True)
class Unseen:
    job: str
    cause: str
    #: Whether the job's health is unknown, and not only what waits.
    hides_health: bool


@dataclass(frozen=True)
class Overview:
    jobs: Sequence[JobStatus]
    waiting: Sequence[Waiting] = ()
    unseen: Sequence[Unseen] = ()

    def is_hidden(self, job: str) -> bool:
        return any(each.job == job and each.hides_health for each in self.unseen)

    @property
    def ok(self) -> bool:
        """To have seen nothing is no good news."""
        on = [each for each in self.jobs if each.health != "off"]
        is_blind = on and all(self.is_hidden(each.job) for each in on)
        return not (is_blind or any(each.is_bad for each in on))


def read_overview(cloud: Cloud) -> Overview:
    looks = {job: _looks(cloud, job) for job in OUTLOOKS if getattr(cloud.config, job)}
    found = read_looks(cloud, [look for each in looks.values() for look in each])
    parts = [
        _of_job(cloud, job, found) if job in looks else Overview([JobStatus(job, "off")])
        for job in OUTLOOKS
        if job in looks or job != "erasure"  # it builds on the purge, whose line says enough
    ]
    return Overview(
        [job for part in parts for job in part.jobs],
        [item for part in parts for item in part.waiting],
        [gap for part in parts for gap in part.unseen],
    )


def runs_check(overview: Overview, job: str) -> Check:
    """A job's line of `status`, as `doctor` shows it."""
    [status] = (each for each in overview.jobs if each.job == job)
    if status.is_bad:
        fix = f"Remove the cause. Then: {status.command}"
        return Check("Runs", "failed", f"It is {status.health}. {status.cause}", fix)
    if overview.is_hidden(job):
        fix = "Ask for roles/bigquery.dataViewer on it, or a place in Terraform's status_readers."
        return Check("Runs", "warning", str(status.cause), fix)
    said = f"It last ran at {moment(status.last_run)}." if status.last_run else "It has not run."
    waits = (f"{item.what} See: {item.command}" for item in overview.waiting if item.job == job)
    return Check("Runs", "ok", " ".join([said, *first(list(waits), 3)]))


def _looks(cloud: Cloud, job: str) -> list[Look]:
    outlook = OUTLOOKS[job]
    optional = [*outlook.optional, *(outlook.with_buttons if cloud.config.has_buttons else ())]
    return [Look(RUNS[job]), Look(faults_of(job), _FAULT_DAYS), *outlook.looks, *optional]


def _of_job(cloud: Cloud, job: str, found: Reading) -> Overview:
    outlook, records, now = OUTLOOKS[job], RUNS[job], cloud.now()
    tables = {look.table for look in _looks(cloud, job)}
    unread = {table: cause for table, cause in found.unread.items() if table in tables}
    stored = found.stored
    runs = stored.of(records)
    old = unrecorded(found.rows[faults_of(job)], runs)
    if job == "purge":
        old = [fault.model_copy(update={"cause": WITHHELD.format("in `faults`")}) for fault in old]
    standing = Standing()
    if not any(look.table in unread for look in outlook.looks):
        standing = outlook.judge(cloud.config, stored, runs, now)
    # State that nobody can read stops the job too.
    broken = dict.fromkeys(cause for table, cause in unread.items() if table in found.broken)
    failures = [*broken, *standing.failures]
    dues = []
    for rhythm in () if records in unread else outlook.rhythms:
        try:
            dues.append(next_due(rhythm, read_schedule(cloud, job, rhythm), runs))
        except StewardError as error:
            failures.append(str(error))
    due = min(filter(None, dues), default=None)
    status = judge(job, outlook, replace(standing, failures=failures), [*runs, *old], due, now)
    refusal = found.refused.get(records)
    if refusal and not status.is_bad:
        status = JobStatus(job, "never", cause=f"Unknown. {refusal}")
    causes = sorted(set(unread.values()) - set(failures[:1]))
    return Overview([status], standing.waiting, [Unseen(job, c, c == refusal) for c in causes])
